#pragma once

#include <miracle/core/algebra/products.hpp>
#include <miracle/core/support/random.hpp>

#include <Eigen/Eigenvalues>

namespace miracle {

/// A symmetric matrix as V diag(values) Vᵀ, the largest value first.
struct Spectrum {
    Eigen::VectorXd values;
    Eigen::MatrixXd vectors;

    explicit Spectrum(const Eigen::MatrixXd& symmetric) {
        if (symmetric.size() == 0) return;
        const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(symmetric);
        if (solver.info() != Eigen::Success || !is_finite(solver.eigenvalues().sum()))
            fail("a matrix has no eigenvalues; it may hold a value that is missing or infinite");
        values = solver.eigenvalues().reverse();
        vectors = solver.eigenvectors().rowwise().reverse();
    }

    /// At least the first `count` pairs of a matrix without negative values. Those of a large one come from a
    /// Krylov space, as Lanczos's do, and are exact where they stand apart from the rest.
    static Spectrum leading(const Eigen::MatrixXd& symmetric, Index count) {
        const Index steps = 40 + 3 * count;
        if (symmetric.rows() <= 3 * steps / 2) return Spectrum(symmetric);
        Random random(1);
        Eigen::MatrixXd basis(symmetric.rows(), steps);
        Eigen::MatrixXd images(symmetric.rows(), steps);
        for (Index k = 0; k < steps; ++k) {
            // A trace of noise carries on where the space closes.
            Eigen::VectorXd next =
                Eigen::VectorXd::NullaryExpr(basis.rows(), [&] { return 1e-12 * random.normal(); });
            if (k > 0) next += images.col(k - 1).normalized();
            for (int pass = 0; pass < 2 && k > 0; ++pass)
                next -= product(basis.leftCols(k), cross_product(basis.leftCols(k), next));
            basis.col(k) = next.normalized();
            images.col(k) = product(symmetric, basis.col(k));
        }
        Spectrum found(cross_product(basis, images));
        found.vectors = product(basis, found.vectors);
        return found;
    }

    /// V diag(values)^−½ over the values above `tolerance` times the largest. For XᵀX, it makes X
    /// orthonormal.
    Eigen::MatrixXd whitening(double tolerance) const {
        const Index rank =
            values.size() == 0 ? 0 : (values.array() > std::max(0.0, tolerance * values[0])).count();
        return vectors.leftCols(rank) * values.head(rank).cwiseSqrt().cwiseInverse().asDiagonal();
    }
};

/// Orthonormal columns that span a constant and the columns of x, whatever their units.
inline Eigen::MatrixXd orthonormal_span(const Eigen::MatrixXd& x) {
    Eigen::MatrixXd unit(x.rows(), x.cols() + 1);
    unit.col(0).setConstant(1 / std::sqrt(static_cast<double>(x.rows())));
    unit.rightCols(x.cols()) = centred_varying_columns(x);
    for (Index c = 1; c < unit.cols(); ++c) unit.col(c) /= unit.col(c).norm() + 1e-300;
    return product(unit, Spectrum(cross_product(unit, unit)).whitening(1e-10));
}

/// x without its part along orthonormal columns.
inline Eigen::MatrixXd projected_out(const Eigen::MatrixXd& orthonormal, const Eigen::MatrixXd& x) {
    return x - product(orthonormal, cross_product(orthonormal, x));
}

} // namespace miracle
