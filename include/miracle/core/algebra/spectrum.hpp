#pragma once

#include <miracle/core/algebra/products.hpp>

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
};

} // namespace miracle
