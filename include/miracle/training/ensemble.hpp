#pragma once

#include <miracle/core/statistics/calibration.hpp>
#include <miracle/core/support/progress.hpp>
#include <miracle/training/run_key.hpp>
#include <miracle/training/stages.hpp>
#include <miracle/training/task_setting.hpp>
#include <miracle/weighting/uniform.hpp>

#include <map>
#include <memory>

namespace miracle {

/// A trained model with the record of its training.
template <class T>
struct Fit {
    Model<T> model;
    std::vector<EpochRecord> history;
    /// For each of the study's observations, the prediction of the networks that validated on it,
    /// or `missing`. Early stopping and calibration saw these samples, so the figure is optimistic.
    std::vector<double> validation;
};

namespace detail {

/// Runs jobs that train networks. Side by side they keep the cores busiest, but the largest would
/// multiply their memory, so those run in turn and thread their kernels instead.
template <class Job>
void for_networks(const Execution& execution, Index sites, Index count, const Job& job) {
    const bool is_even = count >= Index{3} * execution.workers(execution.parallel_work);
    if (count > 1 && sites < (is_even ? 100'000 : 8192)) return parallel_jobs(execution, count, job);
    for (Index index = 0; index < count; ++index) job(index);
}

/// Trains the members of an ensemble on a study's `rows`, and pools what they found.
template <class T, TaskWeighting Weighting>
class EnsembleTraining {
public:
    EnsembleTraining(const Study& study, Indices rows, const FitOptions& options, Weighting weighting)
        : study_(study), rows_(std::move(rows)), options_(options), weighting_(std::move(weighting)),
          random_(options.seed) {
        options.validate();
        study.require_contrast(rows_, "");
        for (Index task = 0; task < study.tasks(); ++task)
            settings_.push_back(task_setting(study, task, rows_));
    }

    /// A member's training and validation rows.
    Split split(Index member) const {
        const Index folds = feasible_folds(study_.units(rows_), options_.validation_folds);
        const Split positions =
            split_at(study_.folds(rows_, folds, random_.fork(member / folds)), member % folds);
        return {take(rows_, positions.kept), take(rows_, positions.held_out)};
    }

    /// A network at its first weights, with what it is to learn from.
    struct Prepared {
        Member<T> member;
        std::vector<TaskData<T>> data{};
    };

    /// Filters and scales the sites on the training rows alone.
    Prepared prepare(const Knowledge& knowledge, const Split& rows, Random& random) {
        std::vector<SiteStatistics> statistics;
        for (Index task = 0; task < study_.tasks(); ++task)
            statistics.push_back(measure(task, rows.kept, study_.probes(task)));
        const Indices selected = select_sites(statistics, options_.top_sites);
        if (selected.empty())
            fail("no site varies among a network's ", rows.kept.size(),
                 " training samples; the cohorts are too small or their betas constant");
        const auto [ontology, sites] = ontology_of(selected, knowledge);

        Prepared prepared{{ontology, {}, Network<T>(*ontology, options_.architecture)}};
        for (SiteStatistics& task : statistics) {
            task = task.at(sites);
            prepared.member.scalings.push_back(scaling_from<T>(task, options_.variance_shrinkage));
        }
        for (Index task = 0; task < study_.tasks(); ++task)
            attach(prepared, task, take(study_.probes(task), sites), rows, random);
        initialise_autoencoder(prepared.member.network, statistics, options_.start, random);
        return prepared;
    }

    Fit<T> train(const Knowledge& knowledge) {
        return run({}, options_.ensemble, {1, 2, 3}, [&](Index, const Split& rows, Random& random) {
            return prepare(knowledge, rows, random);
        });
    }

    /// Gives each of a model's networks classifiers for the study's tasks, and changes nothing else.
    Fit<T> extend(const Model<T>& model) {
        for (const Cohort& cohort : study_.cohorts())
            require(std::ranges::count(model.tasks, cohort.name, &Task::name) == 0,
                    "the model already has a task '", cohort.name, "'");
        return run(model.tasks, std::ssize(model.members), {2},
                   [&](Index index, const Split& rows, Random& random) {
                       Prepared prepared{model.members[index]};
                       prepared.member.network.architecture.hidden = options_.architecture.hidden;
                       std::vector<std::vector<int>> probes;
                       for (const Cohort& cohort : study_.cohorts()) {
                           const Indices found =
                               NameIndex(cohort.betas.probes()).find_all(prepared.member.ontology->sites);
                           const Index present = std::ssize(found) - std::ranges::count(found, -1);
                           if (2 * present < std::ssize(found))
                               fail("cohort '", cohort.name, "' has only ", present, " of the model's ",
                                    found.size(), " sites; half are needed");
                           const Index task = std::ssize(probes);
                           prepared.member.scalings.push_back(scaling_from<T>(
                               measure(task, rows.kept, probes.emplace_back(found.begin(), found.end())),
                               options_.variance_shrinkage));
                       }
                       for (Index task = 0; task < study_.tasks(); ++task)
                           attach(prepared, task, probes[task], rows, random);
                       return prepared;
                   });
    }

private:
    struct Trained {
        Member<T> member;
        std::vector<EpochRecord> history;
        Indices validation_rows;
        std::vector<Eigen::VectorXd> validation_scores;
    };

    SiteStatistics measure(Index task, const Indices& rows, const std::vector<int>& probes) const {
        const Indices own = study_.rows_of(task, rows);
        const Indices samples = study_.samples(own);
        return site_statistics(options_.execution, study_.cohort(task).betas, samples, probes,
                               study_.labels(own), settings_[task].design(samples, every));
    }

    /// The ontology of some of the study's sites, and those of them that it kept. Members that
    /// select the same sites share it.
    std::pair<std::shared_ptr<const Ontology>, Indices> ontology_of(const Indices& selected,
                                                                    const Knowledge& knowledge) {
        const std::scoped_lock lock(mutex_);
        auto& [ontology, kept] = ontologies_[selected];
        if (!ontology) {
            ontology = std::make_shared<const Ontology>(
                build_ontology(take(study_.sites(), selected), knowledge, options_.ontology));
            for (const Index site : selected)
                if (kept.size() < ontology->sites.size() &&
                    ontology->sites[kept.size()] == study_.sites()[site])
                    kept.push_back(site);
        }
        return {ontology, kept};
    }

    std::vector<double> targets(Index task, const Indices& rows) const {
        return settings_[task].scale.scaled(study_.outcome(rows)).values();
    }

    /// Gives a task, whose scaling is in place, a classifier that starts at the share of cases.
    void attach(Prepared& prepared, Index task, std::vector<int> probes, const Split& rows,
                Random& random) const {
        const Cohort& cohort = study_.cohort(task);
        const Indices training = study_.rows_of(task, rows.kept);
        const Indices validation = study_.rows_of(task, rows.held_out);
        Betas betas = cohort.betas.narrowed(probes);
        const Index place = std::ssize(prepared.member.network.classifiers);
        const TaskData<T>& data = prepared.data.emplace_back(
            TaskData<T>{place,
                        Feed<T>(std::move(betas), std::move(probes), prepared.member.scalings[place],
                                settings_[task].design),
                        settings_[task].scale.loss, study_.samples(training), targets(task, training),
                        study_.samples(validation), targets(task, validation)});
        Perceptron<T>& classifier = prepared.member.network.add_classifier(random);
        if (!study_.is_disease(task)) return;
        const double cases = as_vector(data.training_targets).sum();
        classifier.layers.back().bias.values()[0] =
            static_cast<T>(std::log((cases + 0.5) / (static_cast<double>(training.size()) - cases + 0.5)));
    }

    template <class Prepare>
    Fit<T> run(std::vector<Task> earlier_tasks, Index members, const std::vector<int>& stages,
               const Prepare& prepare_member) {
        double epochs = 0;
        for (const int stage : stages) epochs += options_.stages[stage - 1].epochs;
        ProgressMeter meter(options_.progress, static_cast<double>(members) * epochs);
        StateStream key;
        if (options_.checkpoints) {
            write_data_key(key, study_, rows_, options_.execution);
            write_options_key(key, options_);
            write_weighting_key(key, weighting_, study_.tasks());
        }
        std::vector<std::unique_ptr<Trained>> trained(members);
        const auto train_member = [&](Index index) {
            const Split rows = split(index);
            Random random = random_.fork(index).fork(1);
            Prepared prepared = prepare_member(index, rows, random);
            StagedTraining<T, Weighting> training(prepared.member, prepared.data, options_, weighting_,
                                                  random, [&](double done) { meter.advance(done); });
            training.run(stages, digest(key.bytes()));
            trained[index] = std::make_unique<Trained>(Trained{std::move(prepared.member), training.history(),
                                                               rows.held_out, training.validation_scores()});
        };
        for_networks(options_.execution, std::ssize(study_.sites()), members, train_member);
        return pool(std::move(earlier_tasks), trained);
    }

    Fit<T> pool(std::vector<Task> earlier_tasks, std::vector<std::unique_ptr<Trained>>& trained) const {
        Fit<T> fit{
            {std::move(earlier_tasks), {}}, {}, std::vector<double>(study_.observations().size(), missing)};
        std::vector<std::vector<double>> scores(fit.validation.size());
        for (const auto& outcome : trained) {
            Trained& one = *outcome;
            fit.model.members.push_back(std::move(one.member));
            for (EpochRecord& record : one.history) {
                record.member = std::ssize(fit.model.members);
                fit.history.push_back(std::move(record));
            }
            for (Index task = 0; task < study_.tasks(); ++task) {
                Index next = 0;
                for (const Index row : study_.rows_of(task, one.validation_rows))
                    scores[row].push_back(one.validation_scores[task][next++]);
            }
        }
        for (Index t = 0; t < study_.tasks(); ++t) {
            Indices rows = study_.rows_of(t, rows_);
            std::erase_if(rows, [&](Index row) { return scores[row].empty(); });
            for (const Index row : rows) fit.validation[row] = as_vector(scores[row]).mean();
            Task& task = fit.model.tasks.emplace_back(settings_[t].task);
            if (study_.is_disease(t)) {
                const Calibration calibration = calibrate(take(fit.validation, rows), study_.labels(rows));
                task.intercept = calibration.intercept;
                task.slope = calibration.slope;
            }
            for (const Index row : rows) fit.validation[row] = task.response(fit.validation[row]);
        }
        return fit;
    }

    const Study& study_;
    Indices rows_;
    const FitOptions& options_;
    Weighting weighting_;
    Random random_;
    std::vector<TaskSetting> settings_;
    std::mutex mutex_;
    std::map<Indices, std::pair<std::shared_ptr<const Ontology>, Indices>> ontologies_;
};

} // namespace detail

} // namespace miracle
