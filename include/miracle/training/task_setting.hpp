#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/core/statistics/outcome_scale.hpp>
#include <miracle/data/study.hpp>
#include <miracle/network/task.hpp>
#include <miracle/ontology/ontology.hpp>

namespace miracle::detail {

/// One task's training samples, as every member needs them.
struct TaskSetting {
    Task task;
    OutcomeScale scale;
    Indices rows;
    Indices samples;
    Eigen::MatrixXd design{};   ///< all of the cohort's samples × the columns of task.covariates
    Eigen::MatrixXd nuisance{}; ///< `samples` × all that the label must be compared within
    bool has_strata = false;    ///< some of those are in `nuisance` alone
};

/// Whether each level lies within one unit, as with `--adjust slide --group slide`. No new sample then has a
/// known level.
inline bool is_nested(const Variable& covariate, const Indices& units) {
    const NameIndex first(covariate.categories);
    for (std::size_t i = 0; i < covariate.categories.size(); ++i)
        if (units[first.find(covariate.categories[i])] != units[i]) return false;
    return covariate.is_categorical();
}

/// The units as a variable, if they are matched sets, which hold nearly all of the label's variance within
/// them.
inline Variables matched_sets(Values labels, const Indices& units) {
    std::map<Index, std::pair<double, double>> totals;
    const Eigen::VectorXd deviations = centred(labels);
    Variable sets{"(matched set)"};
    for (Index i = 0; i < deviations.size(); ++i) {
        totals[units[i]].first += deviations[i];
        ++totals[units[i]].second;
        sets.categories.push_back(std::to_string(units[i]));
    }
    double between = 0;
    for (const auto& [unit, total] : totals) between += total.first * total.first / total.second;
    return between < 0.2 * deviations.squaredNorm() && std::ssize(totals) <= max_categories ? Variables{sets}
                                                                                            : Variables{};
}

/// With `stratifies`, a nested covariate is not taken out of the sites, but only compared within.
inline TaskSetting task_setting(const Study& study, Index task, const Indices& rows,
                                bool stratifies = false) {
    const Cohort& cohort = study.cohort(task);
    const Indices own = study.rows_of(task, rows);
    const Indices units = study.units(own);
    const Outcome outcome = study.outcome(own);
    const OutcomeScale scale(cohort.loss, outcome, "the label of cohort '" + cohort.name + "'");
    TaskSetting setting{{cohort.name,
                         study.family(task),
                         {},
                         scale.intercept,
                         scale.slope,
                         scale.intercept,
                         0,
                         cohort.cells,
                         cohort.class_of},
                        scale,
                        own,
                        study.samples(own)};
    if (study.is_disease(task)) setting.task.neutral = logit(mean(outcome.values()));
    const Index count = std::ssize(own);
    const auto encoded = [&](const Variables& variables) {
        return Coding::fit(variables).encode(variables, count, Coding::Unseen::refuse);
    };

    Variables covariates = take_rows(cohort.covariates, setting.samples);
    const Eigen::MatrixXd all = encoded(covariates);
    if (all.cols() > 0 && 2 * all.cols() > count)
        fail("cohort '", cohort.name, "' has ", count, " training samples, too few to adjust for ",
             all.cols(), " covariate columns");
    if (projected_out(orthonormal_span(all), as_vector(outcome.values())).norm() <
        1e-4 * centred(outcome.values()).norm()) {
        Names names;
        for (const Variable& covariate : covariates) names.push_back(covariate.name);
        fail("in cohort '", cohort.name, "' the label is determined by ", examples(names, 10),
             ", so the data cannot tell their effects apart; a study needs both classes within a batch or a "
             "file");
    }
    const Eigen::MatrixXd sets = encoded(matched_sets(outcome.values(), units));
    setting.nuisance.resize(count, all.cols() + sets.cols());
    setting.nuisance.leftCols(all.cols()) = all;
    setting.nuisance.rightCols(sets.cols()) = sets;

    if (stratifies)
        setting.has_strata =
            std::erase_if(covariates,
                          [&](const Variable& covariate) { return is_nested(covariate, units); }) > 0 ||
            sets.cols() > 0;
    setting.task.covariates = Coding::fit(covariates);
    setting.design.setZero(cohort.betas.sample_count(), setting.task.covariates.width());
    setting.design(setting.samples, every) = encoded(covariates);
    return setting;
}

/// Those of the `selected` among `sites` that an ontology built on them has kept.
inline Indices kept_sites(const Ontology& ontology, const Names& sites, const Indices& selected) {
    Indices kept;
    for (const Index site : selected)
        if (kept.size() < ontology.sites.size() && ontology.sites[kept.size()] == sites[site])
            kept.push_back(site);
    return kept;
}

/// The cases' mean score less the controls', or 0 if that is more.
inline double separation(Values scores, Values labels) {
    if (!has_both_classes(labels)) return 0;
    const Eigen::VectorXd deviations = centred(labels);
    return std::max(0.0, deviations.dot(as_vector(scores)) / deviations.squaredNorm());
}

} // namespace miracle::detail
