#pragma once

#include <miracle/autoencoder/sample_space.hpp>

namespace miracle::detail {

/// The label of some samples, set against nuisance columns and against the factors of what both leave.
/// A label of several classes has a column for each, against all the others.
struct Contrast {
    Indices rows;              ///< of X
    Eigen::MatrixXd nuisance;  ///< orthonormal, on those rows; with the constant
    Eigen::MatrixXd span;      ///< orthonormal too, of what those leave of the label; no columns if nothing
    Eigen::MatrixXd to_slopes; ///< span × columns: turns products with the span into slopes on each column
    Eigen::VectorXd precision; ///< of each column's slope, for noise of variance 1
    double degrees;            ///< of freedom after the nuisance and the label

    Factors factors;
    Eigen::MatrixXd imbalance; ///< factors × columns: the factors' slopes

    /// `labels` and `design` cover all samples of the space; `sites` is the number that vary.
    Contrast(const SampleSpace& space, Indices own, const Eigen::MatrixXd& labels,
             const Eigen::MatrixXd& design, Index sites)
        : rows(std::move(own)), nuisance(orthonormal_span(design(rows, every))) {
        const Eigen::MatrixXd label = projected_out(nuisance, labels(rows, every));
        const double least = 1e-10 * labels.squaredNorm();
        span = product(label, Spectrum(cross_product(label, label)).whitening(1e-10));
        degrees = static_cast<double>(std::ssize(rows) - nuisance.cols() - span.cols());
        if (degrees < 1 || label.squaredNorm() <= least) span.resize(span.rows(), 0);
        precision = label.colwise().squaredNorm().transpose().cwiseMax(least + 1e-100);
        to_slopes = cross_product(span, label) * precision.cwiseInverse().asDiagonal();
        if (is_empty()) return;
        Eigen::MatrixXd rest = projected_out(nuisance, space.coordinates(rows, every));
        const Eigen::MatrixXd along = cross_product(span, rest);
        rest -= product(span, along);
        factors = Factors(space, rest, degrees, sites);
        imbalance = cross_product(product(along, factors.axes()), to_slopes);
    }

    bool is_empty() const { return span.cols() == 0; }
};

/// Each site's slopes on the label beside the factors, with its moderated residual variance.
struct SiteEffects {
    Eigen::MatrixXf slopes; ///< sites × the label's columns
    Eigen::VectorXf variance;
    Eigen::VectorXd uncertainty; ///< by column: a slope's variance over the residual one

    Eigen::VectorXf z(Index c) const {
        return slopes.col(c).array() / (static_cast<float>(uncertainty[c]) * variance.array()).sqrt();
    }
};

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

/// Regresses every site under each contrast, in one pass.
inline std::vector<SiteEffects> site_effects(const SiteMatrix& x, const std::vector<Contrast>& contrasts) {
    std::vector<SiteEffects> results;
    std::vector<Eigen::MatrixXf> columns;   // each contrast's label, factors and nuisance, on all of X's rows
    std::vector<Eigen::MatrixXf> to_slopes; // from the products with the first two
    Eigen::MatrixXf is_used = Eigen::MatrixXf::Zero(x.samples(), std::ssize(contrasts));
    for (const Contrast& c : contrasts) {
        const Index outputs = c.precision.size();
        SiteEffects& effects =
            results.emplace_back(SiteEffects{Eigen::MatrixXf::Zero(x.sites(), outputs),
                                             Eigen::VectorXf::Zero(x.sites()), c.precision.cwiseInverse()});
        Eigen::MatrixXd all =
            Eigen::MatrixXd::Zero(x.samples(), c.span.cols() + c.factors.count() + c.nuisance.cols());
        Eigen::MatrixXd slopes(c.span.cols() + c.factors.count(), outputs);
        if (!c.is_empty()) {
            const Eigen::MatrixXd per_score = c.factors.sizes().cwiseInverse().asDiagonal() * c.imbalance;
            Eigen::MatrixXd own(std::ssize(c.rows), all.cols());
            own << c.span, c.factors.scores, c.nuisance;
            all(c.rows, every) = own;
            slopes << c.to_slopes, -per_score;
            effects.uncertainty += per_score.colwise().squaredNorm().transpose();
        }
        for (const Index row : c.rows) is_used(row, std::ssize(columns)) = 1;
        columns.emplace_back(all.cast<float>());
        to_slopes.emplace_back(slopes.cast<float>());
    }
    x.for_runs([&](Index first, const single::View& run) {
        const Eigen::MatrixXf totals = single::cross_product(run.cwiseAbs2(), is_used);
        for (Index k = 0; k < std::ssize(contrasts); ++k) {
            if (contrasts[k].is_empty()) continue;
            const Eigen::MatrixXf along = single::cross_product(run, columns[k]);
            results[k].slopes.middleRows(first, run.cols()) =
                single::product(along.leftCols(to_slopes[k].rows()), to_slopes[k]);
            results[k].variance.segment(first, run.cols()) = totals.col(k) - along.rowwise().squaredNorm();
        }
    });
    for (std::size_t k = 0; k < contrasts.size(); ++k)
        results[k].variance = moderated(
            results[k].variance, contrasts[k].degrees - static_cast<double>(contrasts[k].factors.count()));
    return results;
}

} // namespace miracle::detail
