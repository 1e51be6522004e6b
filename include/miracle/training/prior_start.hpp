#pragma once

#include <miracle/prior/starting_rules.hpp>
#include <miracle/training/options.hpp>
#include <miracle/training/task_setting.hpp>

namespace miracle::detail {

/// One task's sites on the logit scale, measured on all its training samples. No label enters.
struct LogitSites {
    static constexpr Index least_sites_to_level = 100; ///< of fewer, the mean is mostly signal

    std::vector<int> probes;
    SiteStatistics statistics;
    Reading reading;

    /// `plain` are the statistics of the probes' logits, adjusted and not levelled.
    LogitSites(const Study& study, Index task, const TaskSetting& setting, std::vector<int> own_probes,
               const SiteStatistics& plain, bool levels, const FitOptions& options)
        : probes(std::move(own_probes)), statistics(plain), reading{.is_logit = true} {
        if (!levels || std::ssize(probes) - std::ranges::count(plain.spread, 0.0F) < least_sites_to_level)
            return;
        const Betas& betas = study.cohort(task).betas;
        reading = levelled_reading(options.execution, betas, setting.samples, probes,
                                   Scaling<float>(plain, options.variance_shrinkage));
        statistics =
            site_statistics(options.execution, betas, setting.samples, probes, study.labels(setting.rows),
                            setting.design(setting.samples, every), reading);
        for (std::size_t site = 0; site < probes.size(); ++site)
            if (plain.spread[site] == 0)
                statistics.spread[site] = 0; // a constant would now vary with the level
    }
};

/// What the prior gives a network to start from.
struct PriorStart {
    static constexpr Index most_folds = 5;

    std::vector<LogitSites> sites; ///< by task, as are the next two
    std::vector<prior::StartingRule> rules;
    std::vector<Indices> fold_of; ///< by the cohort's samples

    /// `probes` and `plain` are at the ontology's sites.
    PriorStart(const Study& study, const Indices& rows, const std::vector<TaskSetting>& settings,
               const Ontology& ontology, const std::vector<std::vector<int>>& probes,
               const std::vector<SiteStatistics>& plain, const FitOptions& options) {
        const Index folds = feasible_folds(study.units(rows), most_folds);
        const Indices assigned = study.folds(rows, folds, Random(options.seed).fork(~2ULL));
        for (Index task = 0; task < study.tasks(); ++task) {
            fold_of.emplace_back(study.cohort(task).betas.sample_count());
            sites.emplace_back(study, task, settings[task], probes[task], plain[task], true, options);
        }
        for (std::size_t i = 0; i < rows.size(); ++i)
            fold_of[study[rows[i]].task][study[rows[i]].sample] = assigned[i];

        const Indices shifted = learn(study, settings, ontology, folds, options);
        for (const Index task : shifted)
            sites[task] = LogitSites(study, task, settings[task], probes[task], plain[task], false, options);
        if (!shifted.empty()) learn(study, settings, ontology, folds, options);
    }

private:
    /// Returns the tasks whose label goes with a shift of the whole array, far beyond chance and better than
    /// with all that levelling leaves. They should not be levelled.
    Indices learn(const Study& study, const std::vector<TaskSetting>& settings, const Ontology& ontology,
                  Index folds, const FitOptions& options) {
        constexpr double clear_t = 5;
        std::deque<Scaling<float>> scalings;
        std::deque<Feed<float>> feeds;
        std::vector<prior::TaskInput> inputs;
        for (Index task = 0; task < study.tasks(); ++task) {
            const TaskSetting& setting = settings[task];
            scalings.emplace_back(sites[task].statistics, options.variance_shrinkage, sites[task].reading);
            feeds.emplace_back(study.cohort(task).betas, sites[task].probes, scalings.back(), setting.design,
                               setting.samples, options.execution);
            inputs.push_back({&feeds.back(), setting.samples, setting.scale.loss,
                              setting.scale.scaled(study.outcome(setting.rows)), setting.nuisance,
                              take(fold_of[task], setting.samples)});
        }
        rules = prior::starting_rules(inputs, ontology, folds, options.execution);

        Indices shifted;
        for (Index task = 0; task < study.tasks(); ++task) {
            std::vector<double> shifts;
            for (const Index sample : inputs[task].samples)
                shifts.push_back(feeds[task].reading().level(sample).shift);
            const Eigen::MatrixXd nuisance = orthonormal_span(inputs[task].nuisance);
            const Eigen::VectorXd rest = projected_out(nuisance, as_vector(shifts));
            const Eigen::VectorXd label = projected_out(nuisance, inputs[task].label());
            const prior::Agreement level(rest.dot(label) * rest, label,
                                         static_cast<double>(rest.size() - nuisance.cols()));
            if (level.t > clear_t && level.r > rules[task].agreement) shifted.push_back(task);
        }
        return shifted;
    }
};

} // namespace miracle::detail
