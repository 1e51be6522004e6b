#pragma once

#include <funcge/data/design.hpp>

namespace funcge {

/// The centres and scales, from training rows, that turn U and the variables into a Design.
struct Standardisation {
    miracle::Coding exposures;
    miracle::Coding covariates;
    VectorXd exposure_scales;
    VectorXd covariate_scales;
    VectorXd input_means;
    VectorXd input_scales;

    /// With `norms` of the basis functions, all inputs share one scale relative to them: a stretch
    /// where X hardly varies is then not inflated. Without, each has its own.
    static Standardisation fit(const MatrixXd& u, const VectorXd& norms, const Variables& exposures,
                               const Variables& covariates) {
        Standardisation fitted{miracle::Coding::fit(exposures),
                               miracle::Coding::fit(covariates),
                               {},
                               {},
                               u.colwise().mean(),
                               {}};
        const Index terms = fitted.exposures.width() + 1;
        if (terms > max_terms)
            fail("the exposures make ", terms - 1, " columns; the limit is ", max_terms - 1);
        const Index base = terms * (fitted.covariates.width() + 1);
        if (base > max_base_columns || base >= u.rows())
            fail("the exposures, the covariates and their products make ", base, " columns, too many for ",
                 u.rows(), " rows (the limit is ", max_base_columns, ")");
        for (const Variable& exposure : exposures)
            if (distinct(exposure.numbers).size() + distinct(exposure.categories).size() < 2)
                fail("the exposure '", exposure.name,
                     "' is constant, so its effects cannot be told from the main ones");
        const MatrixXd z = fitted.exposures.encode(exposures, u.rows(), miracle::Coding::Unseen::refuse);
        fitted.exposure_scales = scales(z, fitted.exposures.means());
        require_independent(per_unit(z, fitted.exposure_scales), fitted.exposures.column_names());
        fitted.covariate_scales =
            scales(fitted.covariates.encode(covariates, u.rows(), miracle::Coding::Unseen::refuse),
                   fitted.covariates.means());

        miracle::require_moderate(std::span(u.data(), u.size()), "the genetic input");
        const MatrixXd centred = centred_columns(u);
        if (centred.norm() <= 1e-10 * u.norm()) fail("the genetic input is the same in every sample");
        fitted.input_scales = scales(centred, fitted.input_means);
        if (norms.size() > 0)
            fitted.input_scales = norms * (per_unit(centred, norms).norm() / std::sqrt(u.size()));
        return fitted;
    }

    Design apply(const MatrixXd& u, const Variables& exposure_values, const Variables& covariate_values,
                 miracle::Coding::Unseen unseen) const {
        Design design;
        design.u = per_unit(u.rowwise() - input_means.transpose(), input_scales);
        design.set_exposures(
            per_unit(exposures.encode(exposure_values, u.rows(), unseen), exposure_scales),
            per_unit(covariates.encode(covariate_values, u.rows(), unseen), covariate_scales));
        return design;
    }

private:
    static MatrixXd per_unit(const MatrixXd& x, const VectorXd& units) {
        return x * units.cwiseInverse().asDiagonal();
    }

    /// Standard deviations. A constant column, whose spread is only rounding, is scaled to nothing.
    static VectorXd scales(const MatrixXd& centred, const VectorXd& means) {
        VectorXd spread(centred.cols());
        for (Index c = 0; c < spread.size(); ++c) {
            spread[c] = centred.col(c).norm() / std::sqrt(centred.rows());
            if (spread[c] <= 1e-10 * std::abs(means[c])) spread[c] = 1e100;
        }
        return spread;
    }

    static void require_independent(const MatrixXd& z, const Names& names) {
        const MatrixXd inverse = solve_symmetric(cross_product(z, z), MatrixXd::Identity(z.cols(), z.cols()));
        Names tied;
        for (Index k = 0; k < z.cols(); ++k)
            if (inverse(k, k) * static_cast<double>(z.rows()) > 1e8) tied.push_back(names[k]);
        if (!tied.empty()) fail("the exposures ", examples(tied, 6), " determine one another; leave one out");
    }
};

} // namespace funcge
