#pragma once

#include <miracle/core/autodiff/loss.hpp>
#include <miracle/network/network.hpp>

namespace miracle::detail {

/// A network's parameters, by what the stages and the weighting policies do with them.
template <class T>
struct ParameterRoles {
    Parameters<T> encoder;
    Parameters<T> decoder{};
    Parameters<T> shared{};      ///< the classifiers' layers that serve every task; frozen in stage 2 too
    Parameters<T> last_shared{}; ///< the weights nearest to the tasks that all pass through
    std::vector<Parameters<T>> weights{}; ///< each task's own, as are the next
    std::vector<Parameters<T>> biases{};

    Parameters<T> of_task(Index task) const { return joined(weights[task], biases[task]); }
    Parameters<T> autoencoder() const { return joined(encoder, decoder); }
    Parameters<T> classifiers() const {
        Parameters<T> all = shared;
        for (Index task = 0; task < std::ssize(weights); ++task) append(all, of_task(task));
        return all;
    }
    Parameters<T> all() const { return joined(autoencoder(), classifiers()); }
};

/// Sums over validation samples, by task. They add up over networks.
struct Validation {
    Eigen::VectorXd samples;
    Eigen::VectorXd losses;
    Eigen::VectorXd accuracies;
    double reconstructed = 0; ///< samples; 0 if the autoencoder is judged with the classifiers
    double reconstruction = 0;

    explicit Validation(Index tasks = 0)
        : samples(Eigen::VectorXd::Zero(tasks)), losses(samples), accuracies(samples) {}

    void add(Index task, double count, double loss, double accuracy) {
        samples[task] += count;
        losses[task] += count * loss;
        accuracies[task] += count * accuracy;
    }

    void add(const Validation& other) {
        samples += other.samples;
        losses += other.losses;
        accuracies += other.accuracies;
        reconstructed += other.reconstructed;
        reconstruction += other.reconstruction;
    }

    /// Of one task, or with -1 the mean over the tasks; `missing` without validation samples.
    double loss(Index only) const {
        double sum = 0;
        double count = 0;
        for (Index task = 0; task < samples.size(); ++task) {
            if ((only >= 0 && task != only) || samples[task] == 0) continue;
            sum += losses[task] / samples[task];
            ++count;
        }
        return count > 0 ? sum / count : missing;
    }

    Eigen::VectorXd accuracy() const { return accuracies.cwiseQuotient(samples.cwiseMax(1)); }
    void persist(StateStream& stream) { stream(samples, losses, accuracies, reconstructed, reconstruction); }
};

/// A network with its samples, as a training step needs them. Each task's samples are a stream, and any
/// without a label are one more.
template <class T>
class Trainee {
public:
    Trainee() = default;
    Trainee(const Trainee&) = delete;
    Trainee& operator=(const Trainee&) = delete;
    virtual ~Trainee() = default;

    virtual ParameterRoles<T> roles() = 0;
    /// By stream: how many positions an epoch draws.
    virtual Indices draws() const = 0;
    /// What multiplies the stages' rates.
    virtual double rate_factor() const = 0;
    /// The share of the first stage in which no rate drops and nothing stops early.
    virtual double warm_up_share() const = 0;
    /// Its samples and its graph, for the key of a checkpoint.
    virtual void write_key(StateStream& key) const = 0;

    /// `warmth` rises to 1 over the warm-up.
    virtual void begin_epoch(double warmth, Random& random) = 0;
    virtual void begin_batch() = 0;
    virtual void add_to_batch(Index stream, Index position, Random& random) = 0;
    virtual Code<T> encode(Tape<T>& tape, Random& random) = 0;
    /// What the classifiers read of z.
    virtual Var<T> features(Tape<T>& tape, Var<T> z) = 0;
    /// On the batch's columns that were drawn from the task, at these positions.
    virtual Var<T> task_loss(Tape<T>& tape, Var<T> features, Index task, const Indices& columns,
                             const Indices& positions) = 0;
    virtual Var<T> reconstruction_error(Tape<T>& tape, Var<T> z) = 0;
    /// Adds the gradient of the penalty that is part of each task's loss, given those losses' weights.
    virtual void penalise(const Eigen::VectorXd& task_weights) = 0;

    virtual Validation validate() = 0;

protected:
    /// A loss on some positions of an outcome. Once warm it allocates nothing, but for survival.
    Var<T> loss_at(Tape<T>& tape, const AnyLoss& loss, Var<T> scores, const Outcome& outcome,
                   const Indices& columns, const Indices& positions) {
        const auto pick = [&](const std::vector<double>& all) -> Values {
            const std::span picked(tape.template scratch<double>(std::ssize(positions)),
                                   all.empty() ? 0 : positions.size());
            for (std::size_t i = 0; i < picked.size(); ++i) picked[i] = all[positions[i] % all.size()];
            return picked;
        };
        const Values values = pick(outcome.values());
        if (scores.rows() > 1) return softmax_cross_entropy(tape, scores, values, columns);
        const Indices by_time = outcome.events().empty() ? Indices{} : sorted_order(values);
        return apply_loss(tape, loss, scores, {values, pick(outcome.events()), by_time}, columns);
    }

    static void add_decay(Parameter<T>& weights, double decay) {
        if (!weights.is_frozen()) weights.gradient() += static_cast<T>(decay) * weights.values();
    }
};

} // namespace miracle::detail
