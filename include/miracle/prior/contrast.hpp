#pragma once

#include <miracle/prior/sample_space.hpp>

namespace miracle::prior {

/// The label of some samples, set against nuisance columns and against the factors of what both leave.
struct Contrast {
    Indices rows;             ///< of X
    Eigen::MatrixXd nuisance; ///< orthonormal, on those rows; with the constant
    Eigen::VectorXd label;    ///< without its nuisance part
    double squares;           ///< of that; 0 if nothing is left
    double degrees;           ///< of freedom after the nuisance and the label

    Factors factors;
    Eigen::VectorXd difference; ///< the coordinates' slopes on the label
    Eigen::VectorXd imbalance;  ///< and the factors'

    /// `labels` and `design` cover all samples of the space; `sites` is the number that vary.
    Contrast(const SampleSpace& space, Indices own, const Eigen::VectorXd& labels,
             const Eigen::MatrixXd& design, Index sites)
        : rows(std::move(own)), nuisance(orthonormal_span(design(rows, every))),
          label(projected_out(nuisance, labels(rows))), squares(label.squaredNorm()),
          degrees(static_cast<double>(std::ssize(rows) - nuisance.cols() - 1)) {
        if (degrees < 1 || squares <= 1e-10 * labels.squaredNorm()) {
            squares = 0;
            return;
        }
        Eigen::MatrixXd rest = projected_out(nuisance, space.coordinates(rows, every));
        difference = cross_product(rest, label) / squares;
        rest -= product_transposed(label, difference);
        factors = Factors(space, rest, degrees, sites);
        imbalance = cross_product(factors.axes(), difference);
    }

    bool is_empty() const { return squares == 0; }
};

/// Each site's slope on the label, with its moderated residual variance.
struct SiteEffects {
    Eigen::VectorXf slope;
    Eigen::VectorXf variance;
    double uncertainty = 1; ///< a slope's variance over the residual one

    Eigen::VectorXf z() const {
        return slope.array() / (static_cast<float>(uncertainty) * variance.array()).sqrt();
    }
};

struct SiteContrast {
    SiteEffects plain;
    SiteEffects adjusted; ///< for the factors too
};

namespace detail {
/// Draws variances toward their geometric mean, as far as their logarithms vary no more than `degrees`
/// explain.
inline Eigen::VectorXf moderated(const Eigen::VectorXf& squares, double degrees) {
    std::vector<double> logarithms;
    for (const float square : squares)
        if (square > 1e-6F) logarithms.push_back(std::log(square / degrees));
    if (logarithms.empty()) return Eigen::VectorXf::Ones(squares.size());
    const double weight = 2 / std::max(1e-3, std::pow(standard_deviation(logarithms), 2) - 2 / degrees);
    const auto pull = static_cast<float>(weight * std::exp(mean(logarithms) + 1 / degrees));
    return (squares.array().max(0) + pull) / static_cast<float>(degrees + weight);
}
} // namespace detail

/// Regresses every site under each contrast, in one pass.
inline std::vector<SiteContrast> site_contrasts(const SiteMatrix& x, const std::vector<Contrast>& contrasts) {
    const Eigen::VectorXf zero = Eigen::VectorXf::Zero(x.sites());
    std::vector<SiteContrast> results(contrasts.size(), {{zero, zero}, {zero, zero}});
    std::vector<Eigen::MatrixXf> columns; // each contrast's label, factors and nuisance, on all of X's rows
    Eigen::MatrixXf is_used = Eigen::MatrixXf::Zero(x.samples(), std::ssize(contrasts));
    for (const Contrast& c : contrasts) {
        Eigen::MatrixXd all = Eigen::MatrixXd::Zero(x.samples(), 1 + c.factors.count() + c.nuisance.cols());
        if (!c.is_empty()) {
            Eigen::MatrixXd own(std::ssize(c.rows), all.cols());
            own << c.label / std::sqrt(c.squares), c.factors.scores, c.nuisance;
            all(c.rows, every) = own;
        }
        for (const Index row : c.rows) is_used(row, std::ssize(columns)) = 1;
        columns.emplace_back(all.cast<float>());
    }
    x.for_runs([&](Index first, const single::View& run) {
        const Eigen::MatrixXf totals = single::cross_product(run.cwiseAbs2(), is_used);
        for (std::size_t k = 0; k < contrasts.size(); ++k) {
            const Contrast& c = contrasts[k];
            if (c.is_empty()) continue;
            const Eigen::MatrixXf along = single::cross_product(run, columns[k]);
            const Eigen::MatrixXf loadings = along.middleCols(1, c.factors.count());
            auto& [plain, adjusted] = results[k];
            const auto part = [&](Eigen::VectorXf& all) { return all.segment(first, run.cols()); };
            part(plain.slope) = along.col(0) / static_cast<float>(std::sqrt(c.squares));
            part(adjusted.slope) =
                part(plain.slope) -
                single::product(loadings, c.imbalance.cwiseQuotient(c.factors.sizes()).cast<float>());
            part(adjusted.variance) = totals.col(static_cast<Index>(k)) - along.rowwise().squaredNorm();
            part(plain.variance) = part(adjusted.variance) + loadings.rowwise().squaredNorm();
        }
    });
    for (std::size_t k = 0; k < contrasts.size(); ++k) {
        const Contrast& c = contrasts[k];
        auto& [plain, adjusted] = results[k];
        plain.variance = detail::moderated(plain.variance, c.degrees);
        adjusted.variance =
            detail::moderated(adjusted.variance, c.degrees - static_cast<double>(c.factors.count()));
        if (c.is_empty()) continue;
        plain.uncertainty = 1 / c.squares;
        adjusted.uncertainty = 1 / c.squares + c.imbalance.cwiseQuotient(c.factors.sizes()).squaredNorm();
    }
    return results;
}

} // namespace miracle::prior
