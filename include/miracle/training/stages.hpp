#pragma once

#include <miracle/training/step.hpp>

#include <chrono>

namespace miracle {

/// Takes one network through the three stages, with validation, rate drops and early stopping.
template <class T, TaskWeighting Weighting>
class StagedTraining {
public:
    /// `advance` is told how many of options.total_epochs() have passed since its last call.
    StagedTraining(Member<T>& member, const std::vector<TaskData<T>>& data, const FitOptions& options,
                   Weighting weighting, Random random, std::function<void(double)> advance)
        : member_(member), data_(data), options_(options),
          trainer_(member.network, data, options, std::move(weighting), random), tape_(options.execution),
          advance_(std::move(advance)), validation_scores_(data.size()),
          validation_losses_(Eigen::VectorXd::Zero(std::ssize(data))) {
        tape_.track_parameters(false);
    }

    /// Stages count from 1. `run_key` stands for the data, the options and the policy, if there are
    /// checkpoints.
    void run(std::vector<int> stages, std::uint64_t run_key) {
        std::erase_if(stages, [&](int stage) { return options_.stages[stage - 1].epochs == 0; });
        if (options_.checkpoints) resume(run_key);
        for (const int stage : stages) {
            if (stage > stage_) begin(stage);
            advance_(stage < stage_ ? options_.stages[stage - 1].epochs : epoch_);
            if (stage == stage_) complete_stage();
        }
        for (auto* parameter : member_.network.parameters()) parameter->freeze(false);
        stage_ = finished;
        checkpoint();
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
        bool is_the_start = true; ///< of this stage
        double first_loss = 0;    ///< there
    };

    static constexpr int finished = 4;
    /// The log likelihood of the validation samples by which training must beat the prior's rule. Of many
    /// epochs, one would beat it by luck.
    static constexpr double gain_over_prior = 3;
    /// From this size on, epochs are dear enough to give up on them early.
    static constexpr Index many_sites = 100'000;

    void begin(int stage) {
        stage_ = stage;
        epoch_ = 0;
        trainer_.begin_stage(options_.stages[stage - 1].rate, stage == 2);
        plateau_ = ReduceOnPlateau(options_.plateau);
        bests_ = contenders(stage);
        if (history_.empty()) validate(); // otherwise the last stage did
        // Untrained weights do not compete: they would score every sample the same.
        if (!history_.empty() || options_.has_prior()) keep_improvements();
    }

    void complete_stage() {
        const Stage& plan = options_.stages[stage_ - 1];
        const auto has_stalled = [&](const Best& best) {
            return best.stall.epochs() >= options_.patience || is_hopeless(best);
        };
        while (epoch_ < plan.epochs && (bests_.empty() || !std::ranges::all_of(bests_, has_stalled))) {
            LossWeights weights = plan.weights;
            if (options_.schedule) options_.schedule(stage_, epoch_ + 1, weights);
            history_.push_back(run_epoch(stage_, ++epoch_, weights));
            plateau_.observe(history_.back().validation_accuracy, trainer_.optimiser());
            keep_improvements();
            checkpoint();
        }
        advance_(plan.epochs - epoch_);
        for (const Best& best : bests_) {
            // The prior's rule does not depend on the autoencoder, which may then keep what it has learned.
            const bool keeps_autoencoder = stage_ == 1 && best.is_the_start;
            for (std::size_t k = keeps_autoencoder ? member_.network.autoencoder_parameters().size() : 0;
                 k < best.values.size(); ++k)
                best.parameters[k]->values() = best.values[k];
        }
        if (!bests_.empty()) validate();
        for (auto* parameter : member_.network.parameters()) {
            if (!is_finite(parameter->values().sum())) diverged(stage_, epoch_);
            parameter->release_gradient();
        }
    }

    void persist(StateStream& stream) {
        const int before = stage_;
        stream(stage_);
        if (stage_ != before && stage_ != finished) begin(stage_); // gives the rest its shape
        stream(epoch_, history_, validation_scores_, validation_losses_);
        for (auto* parameter : member_.network.parameters())
            stream(std::span(parameter->values().data(), parameter->size()));
        if (stage_ == finished) return;
        stream(trainer_);
        if (stage_ > 0) stream(plateau_);
        for (Best& best : bests_) stream(best.stall, best.values, best.is_the_start, best.first_loss);
    }

    /// The key adds this network's samples, graph and starting point.
    void resume(std::uint64_t run_key) {
        StateStream run;
        run.write(run_key);
        for (const TaskData<T>& task : data_) run.write(task.training, task.validation, task.feed.probes());
        for (const auto* mask : {&member_.ontology->site_gene, &member_.ontology->pathway_gene})
            run.write(std::span(mask->outerIndexPtr(), mask->rows()),
                      std::span(mask->innerIndexPtr(), mask->nonZeros()),
                      std::span(mask->valuePtr(), mask->nonZeros()));
        persist(run);
        key_ = std::hash<std::string>{}(run.bytes());
        if (auto saved = options_.checkpoints->load(key_)) {
            StateStream stream(std::move(*saved));
            persist(stream);
        }
    }

    void checkpoint() {
        if (!options_.checkpoints || !options_.checkpoints->is_due(key_, stage_ == finished)) return;
        StateStream stream;
        persist(stream);
        options_.checkpoints->save(key_, stream.bytes());
    }

    std::vector<Best> contenders(int stage) {
        std::vector<Best> bests;
        if (!options_.early_stop) return bests;
        if (stage != 2 && !is_missing(loss_of(-1))) bests.push_back({member_.network.parameters(), -1});
        for (Index task = 0; stage == 2 && task < std::ssize(data_); ++task)
            if (!is_missing(loss_of(task)))
                bests.push_back({member_.network.classifier_parameters(data_[task].classifier), task});
        return bests;
    }

    /// `missing` without validation samples.
    double loss_of(Index only) const {
        double sum = 0;
        double count = 0;
        for (Index task = 0; task < std::ssize(data_); ++task) {
            if ((only >= 0 && task != only) || data_[task].validation.empty()) continue;
            sum += validation_losses_[task];
            ++count;
        }
        return count > 0 ? sum / count : missing;
    }

    /// By how much the mean validation loss must fall below that of the prior's rule.
    double head_start(const Best& best) const {
        double samples = 0;
        for (Index task = 0; task < std::ssize(data_); ++task)
            samples +=
                best.task < 0 || best.task == task ? static_cast<double>(data_[task].validation.size()) : 0;
        return options_.has_prior() ? gain_over_prior / samples : 0;
    }

    /// A fifth of the patience has gone, at a pace that would not beat the prior's rule in all of it.
    bool is_hopeless(const Best& best) const {
        return options_.has_prior() && best.is_the_start &&
               std::ssize(member_.ontology->sites) >= many_sites && 5 * epoch_ >= options_.patience &&
               (best.first_loss - loss_of(best.task)) * options_.patience < head_start(best) * epoch_;
    }

    void keep_improvements() {
        for (Best& best : bests_) {
            if (epoch_ == 0) best.first_loss = loss_of(best.task);
            if (!best.stall.improves((epoch_ == 0 ? head_start(best) : 0) - loss_of(best.task))) continue;
            best.is_the_start = epoch_ == 0;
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
            if (!is_finite(sum(as_values(scores)))) diverged(stage_, epoch_);
            validation_losses_[task] =
                data.loss.evaluate(as_values(scores), data.validation_targets.targets(), {});
            // A trait or a count is scaled so that a score of zero has a loss of about 1.
            trainer_.state().validation_accuracy[task] =
                data.loss.family().range == Range::flag
                    ? accuracy_at(0, as_values(scores), data.validation_targets.values())
                : data.loss.family().range == Range::time
                    ? concordance_or_half(scores, data.validation_targets)
                    : std::max(0.0, 1 - validation_losses_[task]);
        }
    }

    static double concordance_or_half(const Eigen::VectorXd& scores, const Outcome& outcome) {
        const double found = concordance(as_values(scores), outcome);
        return is_missing(found) ? 0.5 : found;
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
            options_.execution.check_stop();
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
        for (Index task = 0; task < zero.size(); ++task)
            record.task_losses[task] /= std::max(1.0, appearances[task]);
        if (stage == 2) record.task_weights.setOnes();
        if (stage == 2) record.latent_penalty = missing;
        if (stage == 2 || weights.alpha == 0) record.reconstruction = missing;
        validate();
        record.validation_loss = loss_of(-1);
        record.validation_accuracy = mean(as_values(trainer_.state().validation_accuracy));
        return record;
    }

    [[noreturn]] static void diverged(int stage, int epoch) {
        fail("training diverged in stage ", stage, ", epoch ", epoch,
             "; lower the learning rates or the loss weights");
    }

    Member<T>& member_;
    const std::vector<TaskData<T>>& data_;
    const FitOptions& options_;
    TrainingStep<T, Weighting> trainer_;
    Tape<T> tape_;
    std::function<void(double)> advance_;
    std::vector<Eigen::VectorXd> validation_scores_;
    Eigen::VectorXd validation_losses_;
    std::vector<EpochRecord> history_;
    int stage_ = 0;
    int epoch_ = 0;
    ReduceOnPlateau plateau_;
    std::vector<Best> bests_;
    std::uint64_t key_ = 0;
};

} // namespace miracle
