#pragma once

#include <miracle/core/statistics/outcome_scale.hpp>
#include <miracle/data/study.hpp>
#include <miracle/network/model.hpp>

namespace miracle::detail {

/// One task's training samples, as every member needs them.
struct TaskSetting {
    Task task;
    OutcomeScale scale;
    Eigen::MatrixXd design; ///< all of the cohort's samples × covariate columns
};

inline TaskSetting task_setting(const Study& study, Index task, const Indices& rows) {
    const Cohort& cohort = study.cohort(task);
    const Indices own = study.rows_of(task, rows);
    const Indices samples = study.samples(own);
    const Variables covariates = take_rows(cohort.covariates, samples);
    const OutcomeScale scale(cohort.loss, study.outcome(own), "the label of cohort '" + cohort.name + "'");
    TaskSetting setting{
        {cohort.name, study.family(task), Coding::fit(covariates), scale.intercept, scale.slope}, scale, {}};
    const Coding& coding = setting.task.covariates;
    if (coding.width() > 0 && 2 * coding.width() > std::ssize(samples))
        fail("cohort '", cohort.name, "' has ", samples.size(), " training samples, too few to adjust for ",
             coding.width(), " covariate columns");
    setting.design.setZero(cohort.betas.sample_count(), coding.width());
    setting.design(samples, every) = coding.encode(covariates, std::ssize(samples), Coding::Unseen::refuse);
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

} // namespace miracle::detail
