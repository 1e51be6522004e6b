#pragma once

#include <miracle/core/statistics/kernel_ridge.hpp>
#include <miracle/training/fit.hpp>

// What MIRACLE is compared with. Each trains on split.kept and predicts split.held_out, which are
// observations of one task.

namespace miracle {

/// Ridge regression on all the standardised, adjusted sites, tuned on inner folds.
inline std::vector<double> ridge_predictions(const Study& study, Index task, const Split& split,
                                             Random random, const Execution& execution) {
    const Cohort& cohort = study.cohort(task);
    const detail::TaskSetting setting = detail::task_setting(study, task, split.kept);
    Indices samples = study.samples(split.kept);
    std::vector<double> targets = study.labels(split.kept);
    const SiteStatistics statistics = site_statistics(execution, cohort.betas, samples, study.probes(task),
                                                      targets, setting.design(samples, every));
    for (const Index sample : study.samples(split.held_out)) samples.push_back(sample);
    const Eigen::MatrixXd design = setting.task.covariates.encode(
        take_rows(cohort.covariates, samples), std::ssize(samples), Coding::Unseen::average);

    const Indices sites = select_sites({statistics}, 0);
    LinearKernel kernel(std::ssize(samples), std::ssize(sites));
    constexpr Index run = 16 * tile_rows;
    for (Index first = 0; first < std::ssize(sites); first += run) {
        const Indices part(sites.begin() + first, sites.begin() + std::min(first + run, std::ssize(sites)));
        Eigen::MatrixXd x(std::ssize(samples), std::ssize(part));
        for_site_blocks(execution, cohort.betas, samples, take(study.probes(task), part),
                        [&](Index offset, Block<double> betas) {
                            for (Index j = 0; j < betas.cols; ++j)
                                for (Index i = 0, site = part[offset + j]; i < betas.rows; ++i) {
                                    double residual = betas(i, j) - statistics.mean[site];
                                    for (Index k = 0; k < design.cols(); ++k)
                                        residual -= statistics.slopes(site, k) * design(i, k);
                                    x(i, offset + j) =
                                        betas(i, j) > missing_above ? 0 : residual / statistics.spread[site];
                                }
                        });
        kernel.add(x, execution);
    }
    targets = setting.scale.scaled(Outcome(targets)).values();
    const Index folds = feasible_folds(study.units(split.kept), 5);
    const Eigen::VectorXd scores =
        tuned_ridge_scores(kernel, setting.scale.loss, targets, study.folds(split.kept, folds, random));
    std::vector<double> predictions;
    for (Index i = std::ssize(targets); i < scores.size(); ++i)
        predictions.push_back(setting.task.response(scores[i]));
    return predictions;
}

/// From one sample-sheet column alone: a line in a number, or a category's mean label, shrunk by one
/// sample's worth. A gap or a new category gets the overall mean.
inline std::vector<double> column_predictions(const Study& study, const Variable& column,
                                              const Split& split) {
    const std::vector<double> labels = study.labels(split.kept);
    const double mean = as_vector(labels).mean();
    std::map<std::string, std::pair<double, double>> sum_and_count;
    std::vector<double> xs;
    std::vector<double> ys;
    for (const Index row : split.kept) {
        const Index sample = study[row].sample;
        if (column.has_gap(sample)) continue;
        if (column.is_categorical()) {
            auto& [sum, count] = sum_and_count[column.categories[sample]];
            sum += study[row].label - mean;
            ++count;
        } else {
            xs.push_back(column.numbers[sample]);
            ys.push_back(study[row].label - mean);
        }
    }
    const double centre = xs.empty() ? 0 : as_vector(xs).mean();
    const Eigen::VectorXd x = centred(xs);
    const double slope = x.squaredNorm() > 0 ? x.dot(as_vector(ys)) / x.squaredNorm() : 0;
    std::vector<double> predictions;
    for (const Index sample : study.samples(split.held_out)) {
        double shift = 0;
        if (!column.has_gap(sample) && !column.is_categorical())
            shift = slope * (column.numbers[sample] - centre);
        if (!column.has_gap(sample) && column.is_categorical())
            shift = sum_and_count[column.categories[sample]].first /
                    (sum_and_count[column.categories[sample]].second + 1);
        predictions.push_back(mean + shift);
    }
    return predictions;
}

/// The same graph without its biology: `sites` with equally many genes trade their annotations, so
/// every site, gene and pathway keeps its degree.
inline Knowledge shuffled_knowledge(const Knowledge& knowledge, const Names& sites, Random random) {
    std::map<std::size_t, Names> sites_by_degree;
    for (const auto& site : sites)
        if (const auto found = knowledge.annotation.find(site); found != knowledge.annotation.end())
            sites_by_degree[found->second.size()].push_back(site);
    Knowledge shuffled{{}, knowledge.pathways};
    for (const auto& [degree, alike] : sites_by_degree) {
        Names donors = alike;
        random.shuffle(donors);
        for (std::size_t k = 0; k < alike.size(); ++k)
            shuffled.annotation[alike[k]] = knowledge.annotation.at(donors[k]);
    }
    return shuffled;
}

} // namespace miracle
