#pragma once

#include <miracle/prior/sample_space.hpp>

namespace miracle::prior {

/// The label of some samples, set against nuisance columns and against the factors: the principal components
/// of what both leave, as far as they stand above the noise. These stand for cell composition and batch.
struct Contrast {
    static constexpr Index most_factors = 30;

    Indices rows;             ///< of X
    Eigen::MatrixXd nuisance; ///< orthonormal, on those rows; with the constant
    Eigen::VectorXd label;    ///< without its nuisance part
    double squares;           ///< of that; 0 if nothing is left
    double degrees;           ///< of freedom after the nuisance and the label

    Spectrum within;             ///< of the coordinates' scatter after those two
    Eigen::VectorXd difference;  ///< the coordinates' slopes on the label
    Eigen::MatrixXd factors;     ///< rows × factors, orthonormal
    Eigen::VectorXd reliability; ///< the share of each factor's eigenvalue that is not noise
    Eigen::VectorXd imbalance;   ///< each factor's slope on the label

    /// `labels` and `design` cover all samples of the space; `sites` is the number that vary.
    Contrast(const SampleSpace& space, Indices own, const Eigen::VectorXd& labels,
             const Eigen::MatrixXd& design, Index sites)
        : rows(std::move(own)), nuisance(orthonormal_span(design(rows, every))),
          label(projected_out(nuisance, labels(rows))), squares(label.squaredNorm()),
          degrees(static_cast<double>(std::ssize(rows) - nuisance.cols() - 1)), within(Eigen::MatrixXd()) {
        if (degrees < 1 || squares <= 1e-10 * labels.squaredNorm()) {
            squares = 0;
            return;
        }
        Eigen::MatrixXd rest = projected_out(nuisance, space.coordinates(rows, every));
        difference = cross_product(rest, label) / squares;
        rest -= product_transposed(label, difference);
        within = Spectrum(cross_product(rest, rest));

        // Marchenko and Pastur's edge, for the samples whose noise the space holds.
        const bool is_complete = std::ssize(space.landmarks) >= std::min(sites, space.coordinates.rows());
        const double samples = is_complete ? degrees
                                           : degrees * static_cast<double>(space.landmarks.size()) /
                                                 static_cast<double>(space.coordinates.rows());
        double left = within.values.sum();
        Index count = 0;
        for (; count < std::min({most_factors, static_cast<Index>(degrees / 4), within.values.size() - 1});
             ++count) {
            const double free = samples - static_cast<double>(count);
            if (within.values[count] <=
                1.02 * left / free * std::pow(1 + std::sqrt(free / static_cast<double>(sites)), 2))
                break;
            left -= within.values[count];
        }
        const Eigen::VectorXd values = within.values.head(count);
        factors =
            product(rest, within.vectors.leftCols(count)) * values.cwiseSqrt().cwiseInverse().asDiagonal();
        reliability = 1 - left / (degrees - static_cast<double>(count)) / values.array();
        imbalance = cross_product(factor_axes(), difference);
    }

    bool is_empty() const { return squares == 0; }
    Index factor_count() const { return factors.cols(); }
    Eigen::VectorXd factor_sizes() const { return within.values.head(factor_count()).cwiseSqrt(); }

    /// coordinates × factors. An estimated axis is partly noise, so a new sample's score on it is too small
    /// by the reliability, which this undoes.
    Eigen::MatrixXd factor_axes() const {
        return within.vectors.leftCols(factor_count()) * reliability.cwiseInverse().asDiagonal();
    }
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
        Eigen::MatrixXd all = Eigen::MatrixXd::Zero(x.samples(), 1 + c.factor_count() + c.nuisance.cols());
        if (!c.is_empty()) {
            Eigen::MatrixXd own(std::ssize(c.rows), all.cols());
            own << c.label / std::sqrt(c.squares), c.factors, c.nuisance;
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
            const Eigen::MatrixXf loadings = along.middleCols(1, c.factor_count());
            auto& [plain, adjusted] = results[k];
            const auto part = [&](Eigen::VectorXf& all) { return all.segment(first, run.cols()); };
            part(plain.slope) = along.col(0) / static_cast<float>(std::sqrt(c.squares));
            part(adjusted.slope) =
                part(plain.slope) -
                single::product(loadings, c.imbalance.cwiseQuotient(c.factor_sizes()).cast<float>());
            part(adjusted.variance) = totals.col(static_cast<Index>(k)) - along.rowwise().squaredNorm();
            part(plain.variance) = part(adjusted.variance) + loadings.rowwise().squaredNorm();
        }
    });
    for (std::size_t k = 0; k < contrasts.size(); ++k) {
        const Contrast& c = contrasts[k];
        auto& [plain, adjusted] = results[k];
        plain.variance = detail::moderated(plain.variance, c.degrees);
        adjusted.variance =
            detail::moderated(adjusted.variance, c.degrees - static_cast<double>(c.factor_count()));
        if (c.is_empty()) continue;
        plain.uncertainty = 1 / c.squares;
        adjusted.uncertainty = 1 / c.squares + c.imbalance.cwiseQuotient(c.factor_sizes()).squaredNorm();
    }
    return results;
}

} // namespace miracle::prior
