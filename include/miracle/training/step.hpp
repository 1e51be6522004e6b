#pragma once

#include <miracle/core/optimisers/adam.hpp>
#include <miracle/training/options.hpp>
#include <miracle/training/trainee.hpp>
#include <miracle/weighting/policy.hpp>

namespace miracle::detail {

/// The training steps of one network in one stage. Once warm, a step allocates nothing, but for survival
/// tasks.
template <class T>
class TrainingStep {
public:
    /// What the last step measured.
    struct Losses {
        double total = 0;
        double reconstruction = 0;
        double latent_penalty = 0;
    };

    /// The trainee and the options must outlive it.
    TrainingStep(Trainee<T>& trainee, const FitOptions& options, AnyWeighting weighting, Random random)
        : trainee_(trainee), options_(options), weighting_(std::move(weighting)), random_(random),
          tape_(options.execution), roles_(trainee.roles()), parameters_(roles_.all()),
          draws_(trainee.draws()), starts_(draws_.size()), columns_(draws_.size()), positions_(draws_.size()),
          task_losses_(tasks()), loss_weights_(tasks()) {
        const Eigen::VectorXd zero = Eigen::VectorXd::Zero(tasks());
        state_ = {zero, zero, zero, {}};
        gamma_ = Eigen::VectorXd::Constant(tasks(), 1 / static_cast<double>(tasks()));
        for (Index stream = 0; stream < std::ssize(draws_); ++stream) {
            for (Index i = 0; i < draws_[stream]; ++i) order_.push_back({0, stream, i});
            columns_[stream].reserve(options.batch);
            positions_[stream].reserve(options.batch);
        }
        terms_.reserve(tasks() + 2);
        if (weighting_.gradients() == TaskGradients::last_shared_layer) shared_ = roles_.last_shared;
        if (weighting_.gradients() == TaskGradients::all_shared)
            shared_ = joined(roles_.encoder, roles_.shared);
    }

    Index tasks() const { return std::ssize(roles_.weights); }
    Index steps_per_epoch() const { return divide_up(std::ssize(order_), options_.batch); }
    Trainee<T>& trainee() { return trainee_; }
    const ParameterRoles<T>& roles() const { return roles_; }
    Adam<T>& optimiser() { return optimiser_; }
    TaskStep& state() { return state_; }
    const Eigen::VectorXd& task_weights() const { return gamma_; }

    /// Starts a fresh optimiser. With `classifiers_only`, all that the tasks share is frozen.
    void begin_stage(double rate, bool classifiers_only) {
        classifiers_only_ = classifiers_only;
        for (auto* parameter : parameters_) parameter->freeze(false);
        for (auto* parameter : joined(roles_.autoencoder(), roles_.shared))
            parameter->freeze(classifiers_only);
        optimiser_ = Adam<T>({{parameters_, rate * trainee_.rate_factor()}});
    }

    /// Shuffles each stream's samples and interleaves the streams, so that every batch holds each in
    /// proportion.
    void begin_epoch(double warmth = 1) {
        random_.shuffle(order_);
        for (double& start : starts_) start = random_.uniform();
        for (Draw& draw : order_)
            draw.key = starts_[draw.stream]++ / static_cast<double>(draws_[draw.stream]);
        std::ranges::sort(order_, {}, [](const Draw& draw) { return std::pair(draw.key, draw.stream); });
        trainee_.begin_epoch(warmth, random_);
    }

    /// One update from the epoch's batch number `index`.
    Losses step(Index index, const LossWeights& weights) {
        draw_batch(index);
        tape_.reset();
        terms_.clear();
        Losses losses;
        const auto [z, penalty] = trainee_.encode(tape_, random_);
        classify(trainee_.features(tape_, z));
        if (!classifiers_only_) {
            weigh_tasks();
            if (weights.alpha > 0)
                losses.reconstruction = add_term(trainee_.reconstruction_error(tape_, z), weights.alpha);
            if (penalty) losses.latent_penalty = add_term(penalty, weights.beta);
        }
        for (Index task = 0; task < tasks(); ++task) {
            loss_weights_[task] =
                state_.present[task] * weights.gamma * (classifiers_only_ ? 1 : gamma_[task]);
            if (task_losses_[task]) add_term(task_losses_[task], loss_weights_[task]);
        }
        if (terms_.empty()) return losses;
        const Var<T> total = weighted_sum(tape_, std::span(terms_));
        losses.total = total.scalar();
        tape_.backward(total);
        trainee_.penalise(
            loss_weights_); // part of each task's loss, so a policy does not change its strength
        optimiser_.step(options_.execution);
        return losses;
    }

    /// Between epochs, once the stage has begun.
    void persist(StateStream& stream) {
        stream(random_, optimiser_, gamma_, order_, state_.validation_accuracy);
        weighting_.persist(stream);
    }

private:
    struct Draw {
        double key;
        Index stream;
        Index position;
    };

    /// Batches differ in size by at most one, so the last is never a noisy remnant.
    void draw_batch(Index index) {
        trainee_.begin_batch();
        for (Indices& some : columns_) some.clear();
        for (Indices& some : positions_) some.clear();
        const Index count = std::ssize(order_);
        const Index first = count * index / steps_per_epoch();
        for (Index i = first; i < count * (index + 1) / steps_per_epoch(); ++i) {
            const auto& [key, stream, position] = order_[i];
            columns_[stream].push_back(i - first);
            positions_[stream].push_back(position);
            trainee_.add_to_batch(stream, position, random_);
        }
    }

    void classify(Var<T> features) {
        for (Index task = 0; task < tasks(); ++task) {
            const bool present = !columns_[task].empty();
            task_losses_[task] =
                present ? trainee_.task_loss(tape_, features, task, columns_[task], positions_[task])
                        : Var<T>{};
            state_.present[task] = present ? 1 : 0;
            state_.losses[task] = present ? task_losses_[task].scalar() : 0;
        }
    }

    void weigh_tasks() {
        if (!shared_.empty()) measure_task_gradients();
        weighting_.weigh(state_, gamma_, random_);
        require(gamma_.size() == tasks(), "the weighting policy gave ", gamma_.size(), " weights for ",
                tasks(), " tasks");
    }

    void measure_task_gradients() {
        Index size = 0;
        for (auto* parameter : parameters_) parameter->freeze();
        for (auto* parameter : shared_) {
            parameter->freeze(false);
            size += parameter->size();
        }
        state_.gradients.setZero(size, tasks());
        for (Index task = 0; task < tasks(); ++task) {
            if (!task_losses_[task]) continue;
            tape_.backward(task_losses_[task]);
            double* next = state_.gradients.data() + task * size;
            for (auto* parameter : shared_)
                for (T& slope : std::span(parameter->gradient().data(), parameter->size()))
                    *next++ = std::exchange(slope, T{0});
        }
        for (auto* parameter : parameters_) parameter->freeze(false);
    }

    double add_term(Var<T> value, double weight) {
        terms_.push_back({value, weight});
        return value.scalar();
    }

    Trainee<T>& trainee_;
    const FitOptions& options_;
    AnyWeighting weighting_;
    Random random_;
    Tape<T> tape_;
    ParameterRoles<T> roles_;
    Parameters<T> parameters_;
    Parameters<T> shared_; ///< those over which the policy wants each task's gradient
    Adam<T> optimiser_{{}};
    bool classifiers_only_ = false;
    TaskStep state_;
    Eigen::VectorXd gamma_;
    Indices draws_; ///< by stream, as are the next three
    std::vector<double> starts_;
    std::vector<Indices> columns_;
    std::vector<Indices> positions_;
    std::vector<Draw> order_;
    std::vector<Var<T>> task_losses_;
    Eigen::VectorXd loss_weights_;
    std::vector<Term<T>> terms_;
};

} // namespace miracle::detail
