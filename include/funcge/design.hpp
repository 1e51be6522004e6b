#pragma once

#include <funcge/data.hpp>

namespace funcge {

inline constexpr Index max_terms = 64;
inline constexpr Index max_base_columns = 2000;

/// Standardised predictors. Coefficients come in one vector: those of `base`, then for each input j
/// its main effect and its interactions. The products of U and Z are never stored.
struct Design {
    MatrixXd base; ///< 1, the exposures, the covariates, and the products of those two
    MatrixXd u;    ///< rows × inputs
    MatrixXd z;    ///< 1 and the exposures: rows × terms

    Index rows() const { return u.rows(); }
    Index inputs() const { return u.cols(); }
    Index terms() const { return z.cols(); }
    Index size() const { return base.cols() + inputs() * terms(); }
    Index position(Index input, Index term = 0) const { return base.cols() + input * terms() + term; }

    /// The genetic part of some coefficients, as terms × inputs.
    Eigen::Map<const MatrixXd> effects(const VectorXd& b) const {
        return {b.data() + base.cols(), terms(), inputs()};
    }
    Eigen::Map<MatrixXd> effects(VectorXd& b) const { return {b.data() + base.cols(), terms(), inputs()}; }

    Design take(const Indices& positions) const {
        return {take_rows(base, positions), take_rows(u, positions), take_rows(z, positions)};
    }

    /// X b
    VectorXd times(const VectorXd& b) const {
        VectorXd scores = VectorXd::Zero(rows());
        for (Index c = 0; c < base.cols(); ++c) scores += b[c] * base.col(c);
        MatrixXd sums = MatrixXd::Zero(rows(), terms());
        for (Index j = 0; j < inputs(); ++j)
            for (Index k = 0; k < terms(); ++k)
                if (b[position(j, k)] != 0) sums.col(k) += b[position(j, k)] * u.col(j);
        for (Index k = 0; k < terms(); ++k) scores += sums.col(k).cwiseProduct(z.col(k));
        return scores;
    }

    /// Xᵀ v
    VectorXd transposed_times(const VectorXd& v) const {
        VectorXd result(size());
        for (Index c = 0; c < base.cols(); ++c) result[c] = base.col(c).dot(v);
        const MatrixXd weighted = v.asDiagonal() * z;
        if (terms() > 2) effects(result) = cross_product(u, weighted).transpose();
        else
            for (Index j = 0; j < inputs(); ++j)
                for (Index k = 0; k < terms(); ++k) result[position(j, k)] = u.col(j).dot(weighted.col(k));
        return result;
    }

    /// The columns of X that go with these coefficients.
    MatrixXd columns(const Indices& positions) const {
        MatrixXd x(rows(), std::ssize(positions));
        for (Index c = 0; c < x.cols(); ++c) {
            const Index genetic = positions[c] - base.cols();
            if (genetic < 0) x.col(c) = base.col(positions[c]);
            else x.col(c) = u.col(genetic / terms()).cwiseProduct(z.col(genetic % terms()));
        }
        return x;
    }

    /// Sets the exposures, and with them their products with `covariates`.
    void set_exposures(const MatrixXd& exposures, const MatrixXd& covariates) {
        z.setOnes(exposures.rows(), exposures.cols() + 1);
        z.rightCols(exposures.cols()) = exposures;
        base.resize(z.rows(), terms() * (covariates.cols() + 1));
        base.leftCols(terms()) = z;
        for (Index c = 0; c < covariates.cols(); ++c)
            base.middleCols((c + 1) * terms(), terms()) = covariates.col(c).asDiagonal() * z;
    }

    MatrixXd covariates() const {
        MatrixXd values(rows(), base.cols() / terms() - 1);
        for (Index c = 0; c < values.cols(); ++c) values.col(c) = base.col((c + 1) * terms());
        return values;
    }
};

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
        require_independent(z * fitted.exposure_scales.cwiseInverse().asDiagonal(),
                            fitted.exposures.column_names());
        fitted.covariate_scales =
            scales(fitted.covariates.encode(covariates, u.rows(), miracle::Coding::Unseen::refuse),
                   fitted.covariates.means());

        const MatrixXd centred = u.rowwise() - fitted.input_means.transpose();
        if (centred.norm() <= 1e-10 * u.norm()) fail("the genetic input is the same in every sample");
        fitted.input_scales = scales(centred, fitted.input_means);
        if (norms.size() > 0)
            fitted.input_scales =
                norms * ((centred * norms.cwiseInverse().asDiagonal()).norm() / std::sqrt(u.size()));
        return fitted;
    }

    Design apply(const MatrixXd& u, const Variables& exposure_values, const Variables& covariate_values,
                 miracle::Coding::Unseen unseen) const {
        Design design;
        design.u = (u.rowwise() - input_means.transpose()) * input_scales.cwiseInverse().asDiagonal();
        design.set_exposures(exposures.encode(exposure_values, u.rows(), unseen) *
                                 exposure_scales.cwiseInverse().asDiagonal(),
                             covariates.encode(covariate_values, u.rows(), unseen) *
                                 covariate_scales.cwiseInverse().asDiagonal());
        return design;
    }

private:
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
        const VectorXd inflation =
            solve_symmetric(cross_product(z, z) / z.rows(), MatrixXd::Identity(z.cols(), z.cols()))
                .diagonal();
        Names tied;
        for (Index k = 0; k < z.cols(); ++k)
            if (inflation[k] > 1e8) tied.push_back(names[k]);
        if (!tied.empty()) fail("the exposures ", examples(tied, 6), " determine one another; leave one out");
    }
};

} // namespace funcge
