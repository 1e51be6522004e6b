#pragma once

#include <miracle/core/autodiff/loss.hpp>
#include <miracle/core/optimisers/adam.hpp>
#include <miracle/data/study.hpp>
#include <miracle/network/model.hpp>
#include <miracle/training/options.hpp>
#include <miracle/weighting/policy.hpp>

namespace miracle {

/// What one network learns one task from.
template <class T>
struct TaskData {
    Index classifier; ///< its place in the network
    SlicedFeed<T> feed;
    AnyLoss loss;
    Indices training;         ///< samples
    Outcome training_targets; ///< scaled by the family's rule
    Indices validation;
    Outcome validation_targets;
    bool is_trained = true; ///< otherwise its loss moves no weight
};

/// The training steps of one network in one stage. Once warm, a step allocates nothing, but for survival
/// tasks.
template <class T, TaskWeighting Weighting>
class TrainingStep {
public:
    /// What the last step measured.
    struct Losses {
        double total = 0;
        double reconstruction = 0;
        double latent_penalty = 0;
    };

    /// The arguments must outlive the trainer.
    TrainingStep(Network<T>& network, const std::vector<TaskData<T>>& data, const FitOptions& options,
                 Weighting weighting, Random random)
        : network_(network), data_(data), options_(options), weighting_(std::move(weighting)),
          random_(random), tape_(options.execution), batch_(options.execution),
          parameters_(network.parameters()), columns_(data.size()), targets_(data.size()),
          events_(data.size()), task_losses_(data.size()) {
        const Eigen::VectorXd zero = Eigen::VectorXd::Zero(tasks());
        state_ = {zero, zero, zero, {}};
        gamma_ = Eigen::VectorXd::Constant(tasks(), 1 / static_cast<double>(tasks()));
        for (Index task = 0; task < tasks(); ++task) {
            for (Index i = 0; i < std::ssize(data[task].training); ++i) order_.push_back({0, task, i});
            columns_[task].reserve(options.batch);
            targets_[task].reserve(options.batch);
            events_[task].reserve(options.batch);
        }
        batch_.reserve(options.batch);
        terms_.reserve(tasks() + 2);
        if (gradients_wanted(weighting_) == TaskGradients::last_shared_layer)
            shared_ = {&network.to_mean.weights};
        if (gradients_wanted(weighting_) == TaskGradients::all_shared)
            shared_ = joined(network.encoder_parameters(), network.evidence_parameters());
        else if (!shared_.empty() && network.evidence)
            shared_.push_back(&network.evidence->to_pathways.weights);
    }

    Index tasks() const { return std::ssize(data_); }
    Index steps_per_epoch() const { return divide_up(std::ssize(order_), options_.batch); }
    Adam<T>& optimiser() { return optimiser_; }
    TaskStep& state() { return state_; }
    const Eigen::VectorXd& task_weights() const { return gamma_; }

    /// Starts a fresh optimiser. With `classifiers_only`, the autoencoder is frozen.
    void begin_stage(double rate, bool classifiers_only) {
        classifiers_only_ = classifiers_only;
        for (auto* parameter : parameters_) parameter->freeze();
        ParameterGroups<T> groups;
        for (const auto& task : data_)
            groups.push_back({network_.classifiers[task.classifier].weights(), rate});
        for (const auto& task : data_)
            groups.push_back({joined(network_.classifiers[task.classifier].biases(),
                                     network_.head_parameters(task.classifier)),
                              rate});
        if (!classifiers_only)
            groups.push_back(
                {joined(network_.autoencoder_parameters(), network_.evidence_parameters()), rate});
        for (const auto& group : groups)
            for (auto* parameter : group.parameters) parameter->freeze(false);
        optimiser_ = Adam<T>(std::move(groups));
    }

    /// Shuffles each task's samples and interleaves the tasks, so that every batch holds each in
    /// proportion.
    void begin_epoch() {
        random_.shuffle(order_);
        auto& position = state_.losses;
        for (double& start : position) start = random_.uniform();
        for (Draw& draw : order_)
            draw.key = position[draw.task]++ / static_cast<double>(data_[draw.task].training.size());
        std::ranges::sort(order_, {}, [](const Draw& draw) { return std::pair(draw.key, draw.task); });
        batch_.draw_dropout(options_.dropout, random_);
    }

    /// One update from the epoch's batch number `index`.
    Losses step(Index index, const LossWeights& weights) {
        draw_batch(index);
        tape_.reset();
        terms_.clear();
        Losses losses;
        const auto [z, penalty] = network_.sample(tape_, batch_.inputs(), random_);
        classify(z);
        if (!classifiers_only_) {
            weigh_tasks();
            if (weights.alpha > 0)
                losses.reconstruction =
                    add_term(network_.reconstruction_error(tape_, z, batch_.targets()), weights.alpha);
            if (penalty) losses.latent_penalty = add_term(penalty, weights.beta);
        }
        for (Index task = 0; task < tasks(); ++task) {
            // The decay is part of the task's loss, so a policy's weight does not change its strength.
            const double weight = (data_[task].is_trained ? state_.present[task] : 0) * weights.gamma *
                                  (classifiers_only_ ? 1 : gamma_[task]);
            optimiser_.groups()[task].weight_decay = weight * options_.classifier_decay;
            if (task_losses_[task]) add_term(task_losses_[task], weight);
        }
        const Var<T> total = weighted_sum(tape_, std::span(terms_));
        losses.total = total.scalar();
        tape_.backward(total);
        optimiser_.step(options_.execution);
        return losses;
    }

    /// Between epochs, once the stage has begun.
    void persist(StateStream& stream) {
        stream(random_, optimiser_, gamma_, order_, state_.validation_accuracy);
        persist_policy(weighting_, stream);
    }

private:
    struct Draw {
        double key;
        Index task;
        Index position;
    };

    /// Batches differ in size by at most one, so the last is never a noisy remnant.
    void draw_batch(Index index) {
        batch_.clear();
        for (Index task = 0; task < tasks(); ++task) {
            columns_[task].clear();
            targets_[task].clear();
            events_[task].clear();
        }
        const Index count = std::ssize(order_);
        for (Index i = count * index / steps_per_epoch(); i < count * (index + 1) / steps_per_epoch(); ++i) {
            const auto& [key, task, position] = order_[i];
            columns_[task].push_back(batch_.size());
            const Outcome& outcome = data_[task].training_targets;
            targets_[task].push_back(outcome.values()[position]);
            if (!outcome.events().empty()) events_[task].push_back(outcome.events()[position]);
            batch_.add(data_[task].feed, data_[task].training[position], random_.bits());
        }
        batch_.load();
    }

    void classify(Var<T> z) {
        typename Network<T>::Bottleneck pathways{z};
        for (Index task = 0; task < tasks(); ++task) {
            const bool present = !columns_[task].empty();
            task_losses_[task] = {};
            if (present) {
                network_.complete(tape_, pathways, batch_, data_[task].classifier);
                const Indices by_time = events_[task].empty() ? Indices{} : sorted_order(targets_[task]);
                task_losses_[task] = apply_loss(tape_, data_[task].loss,
                                                network_.score(tape_, pathways, data_[task].classifier),
                                                {targets_[task], events_[task], by_time}, columns_[task]);
            }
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
        for (const auto& group : optimiser_.groups())
            for (auto* parameter : group.parameters) parameter->freeze(false);
    }

    double add_term(Var<T> value, double weight) {
        terms_.push_back({value, weight});
        return value.scalar();
    }

    Network<T>& network_;
    const std::vector<TaskData<T>>& data_;
    const FitOptions& options_;
    Weighting weighting_;
    Random random_;
    Tape<T> tape_;
    Batch<T> batch_;
    Parameters<T> parameters_;
    Parameters<T> shared_; ///< those over which the policy wants each task's gradient
    Adam<T> optimiser_{{}};
    bool classifiers_only_ = false;
    TaskStep state_;
    Eigen::VectorXd gamma_;
    std::vector<Draw> order_;
    std::vector<Indices> columns_;
    std::vector<std::vector<double>> targets_;
    std::vector<std::vector<double>> events_;
    std::vector<Var<T>> task_losses_;
    std::vector<Term<T>> terms_;
};

} // namespace miracle
