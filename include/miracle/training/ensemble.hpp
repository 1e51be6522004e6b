#pragma once

#include <miracle/core/statistics/calibration.hpp>
#include <miracle/core/support/progress.hpp>
#include <miracle/network/reconstruction.hpp>
#include <miracle/training/members.hpp>
#include <miracle/training/run_key.hpp>
#include <miracle/training/stages.hpp>
#include <miracle/weighting/uniform.hpp>

#include <memory>

namespace miracle {

/// A trained model with the record of its training.
template <class T>
struct Fit {
    Model<T> model;
    std::vector<EpochRecord> history;
    /// For each of the study's observations, a prediction made without its label, or `missing`. The choice
    /// among rules,
    /// early stopping and calibration saw these samples, so the figure is optimistic.
    std::vector<double> validation;
    Eigen::MatrixXd
        rule_shares{}; ///< prior::rule_names × the study's tasks: the blend that each started from, if any
};

namespace detail {

/// Runs jobs that train networks. Side by side they keep the cores busiest, unless too few jobs would leave
/// some idle or their memory would add up to too much. They then run in turn, and thread their kernels.
template <class Job>
void for_networks(const Execution& execution, const Study& study, Index count, const Job& job) {
    constexpr Index most_bytes = Index{2} << 30U;
    const Index workers = execution.workers(execution.parallel_work);
    const Index sites = std::ssize(study.sites());
    const Index samples = std::ssize(study.observations());
    const Index bytes =
        sites * (600 + 300 * study.tasks() + (keeps_arranged_betas(samples, sites) ? 2 * samples : 0));
    if (count > 1 && (sites < 8192 || (count >= 3 * workers && workers * bytes <= most_bytes)))
        return parallel_jobs(execution, count, job);
    for (Index index = 0; index < count; ++index) job(index);
}

/// Trains the members of an ensemble on a study's `rows`, and pools what they found.
template <class T, TaskWeighting Weighting>
class EnsembleTraining {
public:
    EnsembleTraining(const Study& study, const Indices& rows, const FitOptions& options, Weighting weighting)
        : study_(study), options_(options), weighting_(std::move(weighting)), builder_(study, rows, options) {
    }

    Fit<T> train(const Knowledge& knowledge) {
        return run({}, options_.members(), {1, 2, 3}, [&](Index, const Split& rows, Random& random) {
            return builder_.prepare(knowledge, rows, random);
        });
    }

    /// Gives each of a model's networks classifiers for the study's tasks, and changes nothing else.
    Fit<T> extend(const Model<T>& model) {
        for (const Cohort& cohort : study_.cohorts())
            require(std::ranges::count(model.tasks, cohort.name, &Task::name) == 0,
                    "the model already has a task '", cohort.name, "'");
        return run(model.tasks, std::ssize(model.members), {2},
                   [&](Index index, const Split& rows, Random& random) {
                       return builder_.extend(model.members[index], rows, random);
                   });
    }

private:
    struct Trained {
        Member<T> member;
        std::shared_ptr<const PriorStart> start;
        std::vector<EpochRecord> history;
        Indices validation_rows;
        std::vector<Eigen::VectorXd> validation_scores;
    };

    template <class Prepare>
    Fit<T> run(std::vector<Task> tasks, Index members, const std::vector<int>& stages,
               const Prepare& prepare_member) {
        double epochs = 1; // for preparing
        for (const int stage : stages) epochs += options_.stages[stage - 1].epochs;
        ProgressMeter meter(options_.progress, static_cast<double>(members) * epochs);
        StateStream key;
        if (options_.checkpoints) {
            write_data_key(key, study_, builder_.rows(), options_.execution);
            write_options_key(key, options_);
            write_weighting_key(key, weighting_, study_.tasks());
        }
        for (Index task = 0; task < study_.tasks(); ++task) tasks.push_back(builder_.setting(task).task);
        std::vector<std::unique_ptr<Trained>> trained(members);
        const auto train_member = [&](Index index) {
            const Split rows = builder_.split(index);
            Random random = Random(options_.seed).fork(index).fork(1);
            Prepared<T> prepared = prepare_member(index, rows, random);
            meter.advance(1);
            StagedTraining<T, Weighting> training(prepared.member, prepared.data, options_, weighting_,
                                                  random, [&](double done) { meter.advance(done); });
            training.run(stages, digest(key.bytes()));
            for (Index task = 0; task < study_.tasks(); ++task) {
                if (index == 0)
                    tasks[prepared.data[task].classifier].familiarity =
                        familiarity(prepared.data[task].feed, task);
                if (!options_.predicts_only) describe_samples(prepared, task);
            }
            trained[index] = std::make_unique<Trained>(Trained{std::move(prepared.member), prepared.start,
                                                               training.history(), rows.held_out,
                                                               training.validation_scores()});
        };
        for_networks(options_.execution, study_, members, train_member);
        return pool(std::move(tasks), trained);
    }

    /// A task's samples of one class, or all if it has no classes.
    Indices samples_of(Index task, double label) const {
        Indices rows = builder_.setting(task).rows;
        std::erase_if(rows, [&](Index row) { return study_.is_disease(task) && study_[row].label != label; });
        return study_.samples(rows);
    }

    Familiarity familiarity(const Feed<T>& feed, Index task) const {
        Indices samples;
        std::vector<double> is_case;
        std::array<double, 2> sizes{};
        for (int label = 0; label < (study_.is_disease(task) ? 2 : 1); ++label) {
            const Indices own = samples_of(task, label);
            sizes[label] = static_cast<double>(own.size());
            for (Index i = 0; i < std::ssize(own);
                 i += divide_up(2 * std::ssize(own), Familiarity::most_samples)) {
                samples.push_back(own[i]);
                is_case.push_back(label);
            }
        }
        Familiarity found = Familiarity::fit(telling_sites(feed, samples, options_.execution), is_case);
        for (const int label : {0, 1}) found.classes[label].size = sizes[label];
        return found;
    }

    void describe_samples(Prepared<T>& prepared, Index task) const {
        const TaskData<T>& data = prepared.data[task];
        Member<T>& member = prepared.member;
        if (study_.is_disease(task))
            member.controls[data.classifier] =
                ControlProfile::of(data.feed, samples_of(task, 0), options_.execution);
        if (prepared.start)
            member.variation[data.classifier] = fit_shared_variation(
                member.network, data.feed, builder_.setting(task).samples, options_.execution);
    }

    Fit<T> pool(std::vector<Task> tasks, std::vector<std::unique_ptr<Trained>>& trained) const {
        Fit<T> fit{{std::move(tasks), {}}, {}, std::vector<double>(study_.observations().size(), missing)};
        std::vector<std::vector<double>> scores(fit.validation.size());
        for (const auto& outcome : trained) {
            Trained& one = *outcome;
            fit.model.members.push_back(std::move(one.member));
            for (EpochRecord& record : one.history) {
                record.member = std::ssize(fit.model.members);
                fit.history.push_back(std::move(record));
            }
            for (Index task = 0; task < study_.tasks(); ++task) {
                const Indices rows = study_.rows_of(task, one.validation_rows);
                for (Index i = 0; i < one.validation_scores[task].size(); ++i)
                    scores[rows[i]].push_back(one.validation_scores[task][i]);
            }
        }
        const PriorStart* start = trained[0]->start.get();
        if (start != nullptr) fit.rule_shares.resize(prior::Rules::count, study_.tasks());
        for (Index t = 0; t < study_.tasks(); ++t) {
            Task& task = fit.model.tasks.end()[t - study_.tasks()];
            const Indices& rows = builder_.setting(t).rows;
            Indices validated = rows;
            std::erase_if(validated, [&](Index row) { return scores[row].empty(); });
            for (Index i = 0; start != nullptr && i < std::ssize(rows); ++i)
                fit.validation[rows[i]] = start->rules[t].held_out[i];
            for (const Index row : validated) fit.validation[row] = mean(scores[row]);
            if (start != nullptr) fit.rule_shares.col(t) = start->rules[t].shares;
            // The prior's rule is calibrated on all the samples, and early stopping keeps only what improves
            // on it.
            if (study_.is_disease(t) && (start == nullptr || !options_.early_stop)) {
                const Calibration calibration =
                    calibrate(take(fit.validation, validated), study_.labels(validated));
                task.intercept = calibration.intercept;
                task.slope = calibration.slope;
            }
            std::array<std::vector<double>, 2> links; // of controls and of cases
            for (const Index row : rows)
                if (study_.is_disease(t) && !is_missing(fit.validation[row]))
                    links[study_[row].label == 1 ? 1 : 0].push_back(task.link(fit.validation[row]));
            if (!links[0].empty() && !links[1].empty())
                task.separation = std::max(0.0, mean(links[1]) - mean(links[0]));
            for (const Index row : rows)
                if (!is_missing(fit.validation[row]))
                    fit.validation[row] = task.response(fit.validation[row]);
        }
        return fit;
    }

    const Study& study_;
    const FitOptions& options_;
    Weighting weighting_;
    MemberBuilder<T> builder_;
};

} // namespace detail

} // namespace miracle
