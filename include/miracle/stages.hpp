#pragma once

#include <miracle/trainer.hpp>

#include <chrono>

namespace miracle {

/// Takes one network through the three stages, with validation, rate drops and early stopping.
template <class T, TaskWeighting Weighting>
class StagedTraining {
public:
    /// `advance` is told how many of options.total_epochs() have passed since its last call.
    StagedTraining(Member<T>& member, const std::vector<TaskData<T>>& data, const TrainOptions& options,
                   Weighting weighting, Random random, std::function<void(double)> advance)
        : member_(member), data_(data), options_(options),
          trainer_(member.network, data, options, std::move(weighting), random), tape_(options.execution),
          advance_(std::move(advance)), validation_scores_(data.size()),
          validation_losses_(std::ssize(data)) {
        tape_.track_parameters(false);
    }

    /// Stages count from 1.
    void run(int stage) {
        const Stage& plan = options_.stages[stage - 1];
        if (plan.epochs == 0) return;
        trainer_.begin_stage(plan.rate, stage == 2);
        ReduceOnPlateau plateau(options_.plateau);
        std::vector<Best> bests = contenders(stage);
        validate();
        // Untrained weights do not compete: they would score every sample the same.
        if (!history_.empty()) keep_improvements(bests);

        int epoch = 0;
        while (epoch < plan.epochs) {
            LossWeights weights = plan.weights;
            if (options_.schedule) options_.schedule(stage, epoch + 1, weights);
            history_.push_back(run_epoch(stage, ++epoch, weights));
            plateau.observe(history_.back().validation_accuracy, trainer_.optimiser());
            keep_improvements(bests);
            if (!bests.empty() && std::ranges::all_of(bests, [&](const Best& best) {
                    return best.stall.epochs() >= options_.patience;
                }))
                break;
        }
        advance_(plan.epochs - epoch);
        for (const Best& best : bests)
            for (std::size_t k = 0; k < best.values.size(); ++k)
                best.parameters[k]->values() = best.values[k];
        if (!bests.empty()) validate();
        for (auto* parameter : member_.network.parameters()) {
            if (!is_finite(parameter->values().template cast<double>().sum())) diverged(stage, epoch);
            parameter->release_gradient();
            parameter->freeze(false);
        }
    }

    const std::vector<EpochRecord>& history() const { return history_; }

    /// Per task, of the current weights.
    const std::vector<Eigen::VectorXd>& validation_scores() const { return validation_scores_; }

private:
    /// Parameters that early stopping judges together, and their best values so far.
    struct Best {
        Parameters<T> parameters;
        Index task; ///< whose validation loss decides; -1 for the mean of all
        Stall stall{};
        std::vector<Vector<T>> values{};
    };

    std::vector<Best> contenders(int stage) {
        std::vector<Best> bests;
        if (!options_.early_stop) return bests;
        if (stage != 2) bests.push_back({member_.network.parameters(), -1});
        else
            for (Index task = 0; task < std::ssize(data_); ++task)
                bests.push_back({member_.network.classifier_parameters(data_[task].classifier), task});
        std::erase_if(bests, [&](const Best& best) { return is_missing(loss_of(best.task, true)); });
        return bests;
    }

    /// `missing` without validation samples.
    double loss_of(Index only, bool count_only = false) const {
        double sum = 0;
        double count = 0;
        for (Index task = 0; task < std::ssize(data_); ++task) {
            if ((only >= 0 && task != only) || data_[task].validation.empty()) continue;
            sum += count_only ? 0 : validation_losses_[task];
            ++count;
        }
        return count > 0 ? sum / count : missing;
    }

    void keep_improvements(std::vector<Best>& bests) const {
        for (Best& best : bests) {
            if (!best.stall.improves(-loss_of(best.task))) continue;
            best.values.resize(best.parameters.size());
            for (std::size_t k = 0; k < best.values.size(); ++k)
                best.values[k] = best.parameters[k]->values();
        }
    }

    void validate() {
        for (Index task = 0; task < std::ssize(data_); ++task) {
            const TaskData<T>& data = data_[task];
            if (data.validation.empty()) continue;
            const Eigen::VectorXd& scores = validation_scores_[task] =
                member_.scores(tape_, data.feed, data.classifier, data.validation);
            validation_losses_[task] = data.loss.evaluate(as_values(scores), {data.validation_targets}, {});
            // A trait's targets have variance 1, so 1 − MSE is its R².
            trainer_.state().validation_accuracy[task] =
                data.loss.family() == Family::binary
                    ? accuracy(as_values(scores.unaryExpr(&sigmoid)), data.validation_targets)
                    : std::max(0.0, 1 - mean_squared_error(as_values(scores), data.validation_targets));
        }
    }

    EpochRecord run_epoch(int stage, int epoch, const LossWeights& weights) {
        const Index steps = trainer_.steps_per_epoch();
        const double share = 1 / static_cast<double>(steps);
        const Eigen::VectorXd zero = Eigen::VectorXd::Zero(trainer_.tasks());
        EpochRecord record{
            0,       stage, epoch, steps, 0, 0, 0, 0, 0, 0, trainer_.optimiser().groups().back().rate,
            weights, zero,  zero};
        Eigen::VectorXd appearances = zero;
        const auto start = std::chrono::steady_clock::now();
        trainer_.begin_epoch();
        for (Index index = 0; index < steps; ++index) {
            const auto losses = trainer_.step(index, weights);
            if (!is_finite(losses.total)) diverged(stage, epoch);
            record.loss += share * losses.total;
            record.reconstruction += share * losses.reconstruction;
            record.latent_penalty += share * losses.latent_penalty;
            record.task_losses += trainer_.state().losses;
            record.task_weights += share * trainer_.task_weights();
            appearances += trainer_.state().present;
            advance_(share);
        }
        record.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        record.task_losses.array() /= appearances.array().max(1);
        if (stage == 2) record.task_weights.setOnes();
        if (stage == 2) record.latent_penalty = missing;
        if (stage == 2 || weights.alpha == 0) record.reconstruction = missing;
        validate();
        record.validation_loss = loss_of(-1);
        record.validation_accuracy = trainer_.state().validation_accuracy.mean();
        return record;
    }

    [[noreturn]] static void diverged(int stage, int epoch) {
        fail("training diverged in stage ", stage, ", epoch ", epoch,
             "; lower the learning rates or the loss weights");
    }

    Member<T>& member_;
    const std::vector<TaskData<T>>& data_;
    const TrainOptions& options_;
    Trainer<T, Weighting> trainer_;
    Tape<T> tape_;
    std::function<void(double)> advance_;
    std::vector<Eigen::VectorXd> validation_scores_;
    Eigen::VectorXd validation_losses_;
    std::vector<EpochRecord> history_;
};

} // namespace miracle
