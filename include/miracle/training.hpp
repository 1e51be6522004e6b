#pragma once

#include <miracle/core/loss_check.hpp>
#include <miracle/core/progress.hpp>
#include <miracle/core/statistics/calibration.hpp>
#include <miracle/initialisation.hpp>
#include <miracle/stages.hpp>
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

/// One task's training samples, as every member needs them.
struct TaskSetting {
    Task task;
    Eigen::MatrixXd design; ///< all of the cohort's samples × covariate columns
};

inline TaskSetting task_setting(const Study& study, Index task, const Indices& rows) {
    const Cohort& cohort = study.cohort(task);
    const Indices own = study.rows_of(task, rows);
    const Indices samples = study.samples(own);
    const Variables covariates = take_rows(cohort.covariates, samples);
    TaskSetting setting{{cohort.name, study.family(task), Coding::fit(covariates)}, {}};
    const Coding& coding = setting.task.covariates;
    if (coding.width() > 0 && 2 * coding.width() > std::ssize(samples))
        fail("cohort '", cohort.name, "' has ", samples.size(), " training samples, too few to adjust for ",
             coding.width(), " covariate columns");
    setting.design = place_rows(coding.encode(covariates, std::ssize(samples), Coding::Unseen::refuse),
                                samples, cohort.betas.sample_count());
    if (setting.task.family == Family::gaussian) {
        const std::vector<double> labels = study.labels(own);
        setting.task.intercept = mean(labels);
        setting.task.slope = standard_deviation(labels);
    }
    return setting;
}

/// Each site's variance is averaged with `shrinkage` times the median one.
template <class T>
Scaling<T> scaling_from(const SiteStatistics& statistics, double shrinkage) {
    const Index sites = std::ssize(statistics.t);
    Scaling<T> scaling(sites, statistics.slopes.cols());
    std::ranges::copy(statistics.mean, scaling.mean.data());
    for (Index k = 0; k < scaling.slopes.cols(); ++k)
        std::copy_n(&statistics.slopes(0, k), sites, &scaling.slopes(0, k));
    std::vector<float> spreads = statistics.spread;
    std::erase(spreads, 0.0F);
    if (spreads.empty()) return scaling;
    std::ranges::nth_element(spreads, spreads.begin() + std::ssize(spreads) / 2);
    const double prior = shrinkage * std::pow(spreads[spreads.size() / 2], 2);
    for (Index site = 0; site < sites; ++site)
        if (statistics.spread[site] > 0)
            scaling.factor[site] =
                static_cast<T>(std::sqrt((1 + shrinkage) / (std::pow(statistics.spread[site], 2) + prior)));
    return scaling;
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
        for (Index task = 0; task < study.tasks(); ++task) {
            settings_.push_back(task_setting(study, task, rows_));
            check_derivatives(study.cohort(task).loss, {targets(task, study.rows_of(task, rows_))});
        }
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
                               study_.labels(own), take_rows(settings_[task].design, samples));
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
        std::vector<double> values = study_.labels(rows);
        for (double& value : values)
            value = (value - settings_[task].task.intercept) / settings_[task].task.slope;
        return values;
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
                        cohort.loss, study_.samples(training), targets(task, training),
                        study_.samples(validation), targets(task, validation)});
        Perceptron<T>& classifier = prepared.member.network.add_classifier(random);
        if (study_.family(task) != Family::binary) return;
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
        std::vector<std::unique_ptr<Trained>> trained(members);
        const auto train_member = [&](Index index) {
            const Split rows = split(index);
            Random random = random_.fork(index).fork(1);
            Prepared prepared = prepare_member(index, rows, random);
            StagedTraining<T, Weighting> training(prepared.member, prepared.data, options_, weighting_,
                                                  random, [&](double done) { meter.advance(done); });
            training.run(stages);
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
            if (task.family == Family::binary) {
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

/// Trains on some of a study's observations; no other sample's betas or label is read.
template <class T = float, TaskWeighting Weighting = Uniform>
Fit<T> fit_rows(const Study& study, const Indices& rows, const Knowledge& knowledge,
                const FitOptions& options = {}, Weighting weighting = {}) {
    return detail::EnsembleTraining<T, Weighting>(study, rows, options, std::move(weighting))
        .train(knowledge);
}

template <class T = float, TaskWeighting Weighting = Uniform>
Fit<T> fit(const Study& study, const Knowledge& knowledge, const FitOptions& options = {},
           Weighting weighting = {}) {
    return fit_rows<T>(study, study.all_rows(), knowledge, options, std::move(weighting));
}

/// Adds tasks to a model without its original data. The autoencoder stays frozen, so the earlier
/// tasks' predictions do not change by a bit. The new classifiers train at the first stage's pace.
template <class T>
Fit<T> extend_rows(const Model<T>& model, const Study& study, const Indices& rows, FitOptions options = {}) {
    options.stages[1] = options.stages[0];
    require(options.stages[1].epochs > 0,
            "a new task trains for the first stage's epochs, which cannot be 0");
    return detail::EnsembleTraining<T, AnyWeighting>(study, rows, options, Uniform{}).extend(model);
}

template <class T>
Fit<T> extend(const Model<T>& model, const Study& study, const FitOptions& options = {}) {
    return extend_rows(model, study, study.all_rows(), options);
}

/// For each of `rows`, the prediction of its own task.
template <class T>
std::vector<double> predict_rows(const Model<T>& model, const Study& study, const Indices& rows,
                                 const Execution& execution = {}) {
    std::vector<double> predictions(study.observations().size());
    for (Index task = 0; task < study.tasks(); ++task) {
        const Cohort& cohort = study.cohort(task);
        const Indices own = study.rows_of(task, rows);
        if (own.empty()) continue;
        const Eigen::MatrixXd values =
            model.predict(cohort.betas, {{cohort.name}, study.samples(own), cohort.covariates, 0, execution})
                .values;
        for (Index i = 0; i < values.rows(); ++i) predictions[own[i]] = values(i, 0);
    }
    return take(predictions, rows);
}

} // namespace miracle
