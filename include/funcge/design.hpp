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

    /// The same as one array, input by input.
    Values genetic(const VectorXd& b) const { return as_values(b).subspan(base.cols()); }

    /// One input's main effect and interactions.
    Values group(const VectorXd& b, Index input) const {
        return as_values(b).subspan(position(input), terms());
    }

    Design take(const Indices& positions) const {
        return {take_rows(base, positions), take_rows(u, positions), take_rows(z, positions)};
    }

    /// X b
    VectorXd times(const VectorXd& b) const {
        VectorXd scores = VectorXd::Zero(rows());
        for (Index c = 0; c < base.cols(); ++c) add_multiple(scores.data(), b[c], column(base, c));
        MatrixXd sums = MatrixXd::Zero(rows(), terms());
        for (Index j = 0; j < inputs(); ++j)
            for (Index k = 0; k < terms(); ++k)
                if (b[position(j, k)] != 0)
                    add_multiple(sums.data() + k * rows(), b[position(j, k)], column(u, j));
        for (Index k = 0; k < terms(); ++k)
            for (Index i = 0; i < rows(); ++i) scores[i] += sums(i, k) * z(i, k);
        return scores;
    }

    /// Xᵀ v
    VectorXd transposed_times(const VectorXd& v) const {
        VectorXd result(size());
        for (Index c = 0; c < base.cols(); ++c) result[c] = dot(column(base, c), as_values(v));
        const MatrixXd weighted = weighted_rows(as_values(v), z);
        const MatrixXd all = terms() > 2 ? cross_product(u, weighted) : MatrixXd();
        for (Index j = 0; j < inputs(); ++j)
            for (Index k = 0; k < terms(); ++k)
                result[position(j, k)] = terms() > 2 ? all(j, k) : dot(column(u, j), column(weighted, k));
        return result;
    }

    /// The columns of X that go with these coefficients.
    MatrixXd columns(const Indices& positions) const {
        MatrixXd x(rows(), std::ssize(positions));
        for (Index c = 0; c < x.cols(); ++c) {
            const Index offset = positions[c] - base.cols();
            if (offset < 0) std::ranges::copy(column(base, positions[c]), x.data() + c * rows());
            else
                x.col(c) = as_vector(column(u, offset / terms()))
                               .cwiseProduct(as_vector(column(z, offset % terms())));
        }
        return x;
    }

    /// Sets the exposures, and with them their products with `covariates`.
    void set_exposures(const MatrixXd& exposures, const MatrixXd& covariates) {
        z.setOnes(exposures.rows(), exposures.cols() + 1);
        std::ranges::copy(entries(exposures), z.data() + z.rows());
        base.resize(z.rows(), terms() * (covariates.cols() + 1));
        double* next = std::ranges::copy(entries(z), base.data()).out;
        for (Index c = 0; c < covariates.cols(); ++c) {
            const MatrixXd products = weighted_rows(column(covariates, c), z);
            next = std::ranges::copy(entries(products), next).out;
        }
    }

    /// The design with one exposure, counted from 0, raised by `amount` in every row.
    Design with_shifted_exposure(Index exposure, double amount) const {
        Indices exposure_columns;
        Indices covariate_columns;
        for (Index k = 1; k < terms(); ++k) exposure_columns.push_back(k);
        for (Index c = terms(); c < base.cols(); c += terms()) covariate_columns.push_back(c);
        MatrixXd exposures = take_columns(base, exposure_columns);
        for (Index i = 0; i < rows(); ++i) exposures(i, exposure) += amount;
        Design shifted = *this;
        shifted.set_exposures(exposures, take_columns(base, covariate_columns));
        return shifted;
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
        Standardisation fitted{
            miracle::Coding::fit(exposures), miracle::Coding::fit(covariates), {}, {}, column_means(u), {}};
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
        require_independent(divided_columns(z, fitted.exposure_scales), fitted.exposures.column_names());
        fitted.covariate_scales =
            scales(fitted.covariates.encode(covariates, u.rows(), miracle::Coding::Unseen::refuse),
                   fitted.covariates.means());

        const MatrixXd centred = shifted_columns(u, fitted.input_means);
        if (norm(entries(centred)) <= 1e-10 * norm(entries(u)))
            fail("the genetic input is the same in every sample");
        fitted.input_scales = scales(centred, fitted.input_means);
        if (norms.size() > 0)
            fitted.input_scales =
                norms * (norm(entries(divided_columns(centred, norms))) / std::sqrt(u.size()));
        return fitted;
    }

    Design apply(const MatrixXd& u, const Variables& exposure_values, const Variables& covariate_values,
                 miracle::Coding::Unseen unseen) const {
        Design design;
        design.u = divided_columns(shifted_columns(u, input_means), input_scales);
        design.set_exposures(
            divided_columns(exposures.encode(exposure_values, u.rows(), unseen), exposure_scales),
            divided_columns(covariates.encode(covariate_values, u.rows(), unseen), covariate_scales));
        return design;
    }

private:
    /// Standard deviations. A constant column, whose spread is only rounding, is scaled to nothing.
    static VectorXd scales(const MatrixXd& centred, const VectorXd& means) {
        VectorXd spread(centred.cols());
        for (Index c = 0; c < spread.size(); ++c) {
            spread[c] = norm(column(centred, c)) / std::sqrt(centred.rows());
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
