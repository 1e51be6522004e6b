#pragma once

#include <funcge/data/data.hpp>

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

    Design take(const Indices& positions) const {
        return {base(positions, every), u(positions, every), z(positions, every)};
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
        const MatrixXd all = terms() > 2 ? cross_product(u, weighted) : MatrixXd();
        for (Index j = 0; j < inputs(); ++j)
            for (Index k = 0; k < terms(); ++k)
                result[position(j, k)] = terms() > 2 ? all(j, k) : u.col(j).dot(weighted.col(k));
        return result;
    }

    /// The columns of X that go with these coefficients.
    MatrixXd columns(const Indices& positions) const {
        MatrixXd x(rows(), std::ssize(positions));
        for (Index c = 0; c < x.cols(); ++c) {
            const Index offset = positions[c] - base.cols();
            if (offset < 0) x.col(c) = base.col(positions[c]);
            else x.col(c) = u.col(offset / terms()).cwiseProduct(z.col(offset % terms()));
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

    /// The design with one exposure, counted from 0, raised by `amount` in every row.
    Design with_shifted_exposure(Index exposure, double amount) const {
        Indices covariate_columns;
        for (Index c = terms(); c < base.cols(); c += terms()) covariate_columns.push_back(c);
        MatrixXd exposures = z.rightCols(terms() - 1);
        exposures.col(exposure).array() += amount;
        Design shifted = *this;
        shifted.set_exposures(exposures, base(every, covariate_columns));
        return shifted;
    }
};

} // namespace funcge
