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
        VectorXd scores = product(base, b.head(base.cols()));
        MatrixXd sums = MatrixXd::Zero(rows(), terms());
        for_pieces([&]<class P>(Index j, Index k, Index first, Index count) MIRACLE_KERNEL {
            if (const double weight = b[position(j, k)]; weight != 0)
                miracle::kernels::add_multiple<P>(weight, &u(first, j), count, &sums(first, k));
        });
        for (Index k = 0; k < terms(); ++k) scores += sums.col(k).cwiseProduct(z.col(k));
        return scores;
    }

    /// Xᵀ v
    VectorXd transposed_times(const VectorXd& v) const {
        VectorXd result = VectorXd::Zero(size());
        result.head(base.cols()) = cross_product(base, v);
        const MatrixXd weighted = v.asDiagonal() * z;
        for_pieces([&]<class P>(Index j, Index k, Index first, Index count) MIRACLE_KERNEL {
            result[position(j, k)] += miracle::kernels::dot<P>(&u(first, j), &weighted(first, k), count);
        });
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

private:
    /// Runs kernel<P>(input, term, first row, rows) on runs of rows that stay in cache, so that U is read
    /// once.
    template <class Kernel>
    void for_pieces(const Kernel& kernel) const {
        const Index run = miracle::round_up(4096 / (terms() + 1), 32);
        miracle::kernels::dispatch<double>(miracle::widest_instruction_set(), [&]<class P>() MIRACLE_KERNEL {
            for (Index first = 0; first < rows(); first += run)
                for (Index j = 0; j < inputs(); ++j)
                    for (Index k = 0; k < terms(); ++k)
                        kernel.template operator()<P>(j, k, first, std::min(run, rows() - first));
        });
    }
};

} // namespace funcge
