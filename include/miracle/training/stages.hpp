#pragma once

#include <miracle/training/step.hpp>

#include <chrono>
#include <deque>

namespace miracle::detail {

/// Takes some networks through the three stages in step, with validation, rate drops and early stopping.
/// They are judged together, so that no one network is stopped where its own validation samples were lucky.
template <class T>
class StagedTraining {
public:
    /// `advance` is told how many of options.total_epochs() have passed since its last call. The trainees and
    /// the options must outlive it.
    StagedTraining(const std::vector<Trainee<T>*>& trainees, const FitOptions& options,
                   const AnyWeighting& weighting, Random random, std::function<void(double)> advance)
        : options_(options), advance_(std::move(advance)), warm_up_share_(trainees[0]->warm_up_share()) {
        for (Trainee<T>* trainee : trainees) {
            trainers_.emplace_back(*trainee, options, weighting, random.fork(trainers_.size()));
            append(parameters_, trainers_.back().roles().all());
        }
    }

    /// `run_key` stands for the data, the options and the policy, if there are checkpoints.
    std::vector<EpochRecord> run(std::uint64_t run_key) {
        if (options_.checkpoints) resume(run_key);
        for (int stage = 1; stage <= 3; ++stage) {
            if (options_.stages[stage - 1].epochs == 0) continue;
            if (stage > stage_) begin(stage);
            advance_(stage < stage_ ? options_.stages[stage - 1].epochs : epoch_);
            if (stage == stage_) complete_stage();
        }
        for (auto* parameter : parameters_) parameter->freeze(false);
        stage_ = finished;
        checkpoint();
        return history_;
    }

private:
    /// Parameters that early stopping judges together, and their best values so far.
    struct Best {
        Parameters<T> parameters;
        Index judge; ///< the task whose validation loss decides, or one of the two below
        Stall stall{};
        std::vector<Vector<T>> values{};
    };

    static constexpr Index all_tasks = -1;
    static constexpr Index reconstruction = -2;
    static constexpr int finished = 4;

    Index tasks() const { return trainers_[0].tasks(); }

    double warmth() const {
        return stage_ == 1 ? std::min(1.0, epoch_ / std::max(1.0, warm_up_share_ * options_.stages[0].epochs))
                           : 1;
    }

    void begin(int stage) {
        stage_ = stage;
        epoch_ = 0;
        for (auto& trainer : trainers_) trainer.begin_stage(options_.stages[stage - 1].rate, stage == 2);
        plateaus_.assign(trainers_.size(), ReduceOnPlateau(options_.plateau));
        if (history_.empty()) validate(); // otherwise the last stage did
        bests_ = contenders(stage);
        // Untrained weights do not compete.
        for (Best& best : bests_)
            if (!history_.empty()) keep_if_better(best);
    }

    void complete_stage() {
        const Stage& plan = options_.stages[stage_ - 1];
        const auto has_stalled = [&](const Best& best) { return best.stall.epochs() >= options_.patience; };
        while (epoch_ < plan.epochs && (bests_.empty() || !std::ranges::all_of(bests_, has_stalled))) {
            LossWeights weights = plan.weights;
            if (options_.schedule) options_.schedule(stage_, epoch_ + 1, weights);
            ++epoch_;
            history_.push_back(run_epoch(weights));
            for (std::size_t k = 0; k < trainers_.size() && warmth() == 1; ++k)
                plateaus_[k].observe(history_.back().validation_accuracy, trainers_[k].optimiser());
            for (Best& best : bests_) {
                keep_if_better(best);
                if (warmth() < 1) best.stall.restart();
            }
            checkpoint();
        }
        advance_(plan.epochs - epoch_);
        for (const Best& best : bests_)
            for (std::size_t k = 0; k < best.values.size(); ++k)
                best.parameters[k]->values() = best.values[k];
        if (!bests_.empty()) validate();
        for (auto* parameter : parameters_) {
            if (!is_finite(parameter->values().sum())) diverged();
            parameter->release_gradient();
        }
    }

    void persist(StateStream& stream) {
        const int before = stage_;
        stream(stage_);
        if (stage_ != before && stage_ != finished) begin(stage_); // gives the rest its shape
        stream(epoch_, history_, validation_);
        for (auto* parameter : parameters_) stream(std::span(parameter->values().data(), parameter->size()));
        if (stage_ == finished) return;
        for (auto& trainer : trainers_) stream(trainer);
        for (ReduceOnPlateau& plateau : plateaus_) stream(plateau);
        for (Best& best : bests_) stream(best.stall, best.values);
    }

    /// The key adds the networks' samples, graphs and starting points.
    void resume(std::uint64_t run_key) {
        StateStream run;
        run.write(run_key);
        for (auto& trainer : trainers_) trainer.trainee().write_key(run);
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

    std::vector<Best> contenders(int stage) const {
        std::vector<Best> bests;
        const auto add = [&](Index judge,
                             const std::function<Parameters<T>(const ParameterRoles<T>&)>& pick) {
            if (!options_.early_stop || is_missing(loss_of(judge))) return;
            Best& best = bests.emplace_back(Best{{}, judge});
            for (const auto& trainer : trainers_) append(best.parameters, pick(trainer.roles()));
        };
        if (stage == 2) {
            for (Index task = 0; task < tasks(); ++task)
                add(task, [&](const ParameterRoles<T>& roles) { return roles.of_task(task); });
        } else if (validation_.reconstructed > 0) {
            add(reconstruction, &ParameterRoles<T>::autoencoder);
            add(all_tasks, &ParameterRoles<T>::classifiers);
        } else {
            add(all_tasks, &ParameterRoles<T>::all);
        }
        return bests;
    }

    double loss_of(Index judge) const {
        return judge == reconstruction ? validation_.reconstruction / validation_.reconstructed
                                       : validation_.loss(judge);
    }

    void keep_if_better(Best& best) const {
        if (!best.stall.improves(-loss_of(best.judge))) return;
        best.values.resize(best.parameters.size());
        for (std::size_t k = 0; k < best.values.size(); ++k) best.values[k] = best.parameters[k]->values();
    }

    void for_trainers(const std::function<void(Index)>& job) {
        parallel_jobs(options_.execution, std::ssize(trainers_), job);
    }

    void validate() {
        std::vector<Validation> found(trainers_.size());
        for_trainers([&](Index k) { found[k] = trainers_[k].trainee().validate(); });
        pool(found);
    }

    void pool(const std::vector<Validation>& found) {
        validation_ = Validation(tasks());
        for (const Validation& one : found) validation_.add(one);
        if (!is_finite(validation_.losses.sum() + validation_.reconstruction)) diverged();
        for (auto& trainer : trainers_) trainer.state().validation_accuracy = validation_.accuracy();
    }

    /// The record holds means over the networks, but their seconds added up.
    EpochRecord run_epoch(const LossWeights& weights) {
        std::vector<EpochRecord> records(trainers_.size());
        std::vector<Validation> found(trainers_.size());
        for_trainers([&](Index k) {
            records[k] = take_steps(trainers_[k], weights);
            found[k] = trainers_[k].trainee().validate();
        });
        pool(found);
        EpochRecord record = records[0];
        for (const EpochRecord& other : std::span(records).subspan(1)) {
            for (const auto field : {&EpochRecord::seconds, &EpochRecord::loss, &EpochRecord::reconstruction,
                                     &EpochRecord::latent_penalty})
                record.*field += other.*field;
            record.steps += other.steps;
            record.task_losses += other.task_losses;
            record.task_weights += other.task_weights;
        }
        if (stage_ == 2) record.task_weights.setOnes();
        if (stage_ == 2) record.latent_penalty = missing;
        if (stage_ == 2 || weights.alpha == 0) record.reconstruction = missing;
        record.validation_loss = loss_of(all_tasks);
        record.validation_accuracy = validation_.accuracy().mean();
        return record;
    }

    /// The losses and the weights are this network's part of their means.
    EpochRecord take_steps(TrainingStep<T>& trainer, const LossWeights& weights) const {
        const Index steps = trainer.steps_per_epoch();
        const auto networks = static_cast<double>(trainers_.size());
        const double share = 1 / (static_cast<double>(steps) * networks);
        const Eigen::VectorXd zero = Eigen::VectorXd::Zero(tasks());
        EpochRecord record{
            1,       stage_, epoch_, steps, 0, 0, 0, 0, 0, 0, trainer.optimiser().groups().back().rate,
            weights, zero,   zero};
        Eigen::VectorXd appearances = zero;
        const auto start = std::chrono::steady_clock::now();
        trainer.begin_epoch(warmth());
        for (Index index = 0; index < steps; ++index) {
            options_.execution.check_stop();
            const auto losses = trainer.step(index, weights);
            if (!is_finite(losses.total)) diverged();
            record.loss += share * losses.total;
            record.reconstruction += share * losses.reconstruction;
            record.latent_penalty += share * losses.latent_penalty;
            record.task_losses += trainer.state().losses;
            record.task_weights += share * trainer.task_weights();
            appearances += trainer.state().present;
            advance_(share);
        }
        record.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
        record.task_losses.array() /= networks * appearances.array().max(1);
        return record;
    }

    [[noreturn]] void diverged() const {
        fail("training diverged in stage ", stage_, ", epoch ", epoch_,
             "; lower the learning rates or the loss weights");
    }

    const FitOptions& options_;
    std::function<void(double)> advance_;
    double warm_up_share_;
    std::deque<TrainingStep<T>> trainers_;
    Parameters<T> parameters_;
    Validation validation_;
    std::vector<EpochRecord> history_;
    int stage_ = 0;
    int epoch_ = 0;
    std::vector<ReduceOnPlateau> plateaus_;
    std::vector<Best> bests_;
    std::uint64_t key_ = 0;
};

} // namespace miracle::detail
