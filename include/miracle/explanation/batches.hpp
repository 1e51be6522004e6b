#pragma once

#include <miracle/explanation/site_model.hpp>

namespace miracle {

/// The categorical columns whose levels differ much less than random groups of samples would, given the
/// label, each with the sites' median F over its usual value. A batch correction leaves that mark, and one
/// that protects the label also writes the label into the betas (Nygaard et al. 2016).
inline std::vector<std::pair<std::string, double>>
too_alike_batches(const Study& study, Index task, const Variables& columns, const Execution& execution = {}) {
    constexpr Index sites = 512;
    constexpr Index least_sites = 100;
    constexpr Index most_levels = 300;
    // With few levels, the samples' strongest component alone can be alike among them by chance.
    const auto limit = [](double degrees) { return degrees < 4 ? 0.1 : 0.4; };
    const auto median_square = [](double degrees) {
        return std::pow(1 - 2 / (9 * degrees), 3);
    }; // of χ² over its degrees
    std::vector<std::pair<std::string, double>> found;
    for (const Variable& column : columns) {
        if (!column.is_categorical()) continue;
        Indices rows = study.rows_of(task, study.all_rows());
        std::erase_if(rows, [&](Index row) { return column.has_gap(study[row].sample); });
        const Variables batch{column.rows(study.samples(rows))};
        const Index levels = std::ssize(distinct(batch[0].categories));
        // Repeats of one unit are alike by right.
        if (levels < 2 || levels > most_levels || 3 * levels > std::ssize(distinct(study.units(rows))))
            continue;
        const Eigen::MatrixXd label = orthonormal_span(as_vector(study.labels(rows)));
        const Eigen::MatrixXd coded =
            projected_out(label, Coding::fit(batch).encode(batch, std::ssize(rows), Coding::Unseen::refuse));
        if (coded.norm() < 1e-6) continue;
        const Eigen::MatrixXd between = product(coded, Spectrum(cross_product(coded, coded)).whitening(1e-8));
        Eigen::MatrixXd x = detail::sampled_logits(study.cohort(task).betas, study.samples(rows),
                                                   study.probes(task), sites, execution);
        Indices whole = sequence(x.cols());
        std::erase_if(whole, [&](Index j) {
            return is_missing(x.col(j).sum()) || centred(miracle::column(x, j)).norm() < 1e-6;
        });
        if (std::ssize(whole) < least_sites) continue;
        x = projected_out(label, x(every, whole));
        const Eigen::ArrayXd explained = cross_product(between, x).colwise().squaredNorm();
        const auto degrees = static_cast<double>(between.cols());
        const double rest = static_cast<double>(x.rows() - label.cols()) - degrees;
        const Eigen::VectorXd f =
            explained / degrees /
            ((x.colwise().squaredNorm().transpose().array() - explained).max(1e-12) / rest);
        const double ratio = median({f.begin(), f.end()}) * median_square(rest) / median_square(degrees);
        if (ratio < limit(degrees)) found.emplace_back(column.name, ratio);
    }
    return found;
}

} // namespace miracle
