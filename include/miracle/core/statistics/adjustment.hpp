#pragma once

#include <miracle/core/algebra/cholesky.hpp>

namespace miracle {

/// Least squares on a fixed design of samples × covariates and an intercept. Collinear columns share
/// their slope.
struct Adjustment {
    Eigen::VectorXd centre;
    Eigen::MatrixXd design; ///< X, centred
    Eigen::MatrixXd solver; ///< X (XᵀX)⁻¹, whose transpose takes an outcome to its slopes
    double rank = 0;

    explicit Adjustment(const Eigen::MatrixXd& covariates)
        : centre(covariates.colwise().mean()), design(centred_varying_columns(covariates)),
          solver(solve_symmetric(cross_product(design, design), design.transpose()).transpose()) {
        rank = std::round(solver.cwiseProduct(design).sum());
    }

    /// Centred, and without the covariates' part.
    Eigen::VectorXd residuals(Values x) const {
        const Eigen::VectorXd whole = centred(x);
        Eigen::VectorXd rest = whole;
        for (Index k = 0; k < design.cols(); ++k) rest -= solver.col(k).dot(whole) * design.col(k);
        return rest;
    }
};

} // namespace miracle
