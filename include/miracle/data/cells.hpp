#pragma once

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/core/statistics/variables.hpp>
#include <miracle/core/support/result_table.hpp>
#include <miracle/data/betas.hpp>

namespace miracle {

/// The betas of purified cell types, at probes that tell them apart.
struct CellReference {
    Names cells;
    Names probes;
    Eigen::MatrixXd betas; ///< probes × cells
};

namespace detail {
/// The w ≥ 0 with sum 1 that minimises ½ wᵀ G w − cᵀ w, by moving weight between the two most unequal cells.
inline Eigen::VectorXd simplex_least_squares(const Eigen::MatrixXd& gram, const Eigen::VectorXd& target) {
    Eigen::VectorXd w = Eigen::VectorXd::Constant(target.size(), 1 / static_cast<double>(target.size()));
    Eigen::VectorXd slopes = product(gram, w) - target;
    for (int iteration = 0; iteration < 10'000; ++iteration) {
        Index to = 0;
        slopes.minCoeff(&to);
        Index from = to;
        for (Index k = 0; k < w.size(); ++k)
            if (w[k] > 0 && slopes[k] > slopes[from]) from = k;
        if (slopes[from] - slopes[to] <= 1e-10 * gram.trace()) break;
        const double amount =
            std::min(w[from], (slopes[from] - slopes[to]) /
                                  (gram(from, from) + gram(to, to) - 2 * gram(from, to) + 1e-300));
        w[from] -= amount;
        w[to] += amount;
        slopes += amount * (gram.col(to) - gram.col(from));
    }
    return w;
}

/// The cell types that some rows of a reference cannot tell from a mixture of the others. A fraction's
/// standard error is inverse to its type's distance from those mixtures, which must keep a part of its size.
inline Names confused_cells(const CellReference& reference, const Indices& rows) {
    constexpr double least_part = 0.15; // a random tenth of the probes keeps 0.3
    const auto variances = [](const Eigen::MatrixXd& betas) -> Eigen::VectorXd {
        const Eigen::MatrixXd contrasts = betas.colwise() - betas.rowwise().mean();
        Eigen::MatrixXd information = cross_product(contrasts, contrasts).array() + 1e6; // the sum is known
        information.diagonal().array() += 1e-3;
        return solve_symmetric(information, Eigen::MatrixXd::Identity(betas.cols(), betas.cols())).diagonal();
    };
    const Eigen::VectorXd ratios =
        variances(reference.betas).cwiseQuotient(variances(reference.betas(rows, every)));
    Names confused;
    for (Index k = 0; k < ratios.size(); ++k)
        if (ratios[k] < least_part * least_part) confused.push_back(reference.cells[k]);
    return confused;
}
} // namespace detail

/// samples × cells: the mixture of the reference that lies nearest to each sample, on the probes that it has.
/// A sample with less than three of them for each cell type gets `missing`.
inline Eigen::MatrixXd cell_fractions(const Betas& betas, const CellReference& reference) {
    const Index cells = std::ssize(reference.cells);
    require(cells >= 2 && reference.betas.cols() == cells &&
                reference.betas.rows() == std::ssize(reference.probes),
            "a cell reference needs two cell types or more, with a beta of each for every probe");
    const Indices probes = NameIndex(betas.probes()).find_all(reference.probes);
    if (const Index found = std::ssize(probes) - std::ranges::count(probes, -1); found < 3 * cells)
        fail("the betas have only ", found, " of the cell reference's ", probes.size(), " probes, such as ",
             examples(reference.probes), "; ", 3 * cells, " are needed");
    Indices present = sequence(std::ssize(probes));
    std::erase_if(present, [&](Index k) { return probes[k] < 0; });
    const auto require_markers = [&](const Indices& rows, const std::string& who) {
        if (const Names confused = detail::confused_cells(reference, rows); !confused.empty())
            fail(who, " the probes of the cell reference that tell ", examples(confused, 20), " apart");
    };
    require_markers(present, "the betas lack");
    Eigen::MatrixXd fractions = Eigen::MatrixXd::Constant(betas.sample_count(), cells, missing);
    for (Index sample = 0; sample < fractions.rows(); ++sample) {
        Indices rows;
        std::vector<double> values;
        for (Index k = 0; k < std::ssize(probes); ++k)
            if (probes[k] >= 0 && !is_missing(betas(sample, probes[k]))) {
                rows.push_back(k);
                values.push_back(betas(sample, probes[k]));
            }
        if (std::ssize(rows) < 3 * cells) continue;
        if (rows.size() < present.size())
            require_markers(rows, "sample '" + betas.samples()[sample] + "' lacks");
        const Eigen::MatrixXd x = reference.betas(rows, every);
        fractions.row(sample) =
            detail::simplex_least_squares(cross_product(x, x), cross_product(x, as_vector(values)))
                .transpose();
    }
    return fractions;
}

/// The fractions as covariates. They sum to 1, so the last adds nothing.
inline Variables cell_covariates(const Betas& betas, const CellReference& reference) {
    const Eigen::MatrixXd fractions = cell_fractions(betas, reference);
    Variables covariates;
    for (Index k = 0; k + 1 < fractions.cols(); ++k)
        covariates.push_back(
            {"(" + reference.cells[k] + " fraction)", {fractions.col(k).begin(), fractions.col(k).end()}});
    return covariates;
}

} // namespace miracle
