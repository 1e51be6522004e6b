#pragma once

#include <miracle/core/linear_algebra.hpp>

namespace miracle {

/// Least squares on a fixed design of samples × covariates and an intercept. Collinear columns share
/// their slope.
struct Adjustment {
    Eigen::VectorXd centre;
    Eigen::MatrixXd design; ///< X, centred
    Eigen::MatrixXd solver; ///< X (XᵀX)⁻¹, whose transpose takes an outcome to its slopes
    double rank = 0;

    explicit Adjustment(const Eigen::MatrixXd& covariates)
        : centre(column_means(covariates)), design(shifted_columns(covariates, centre)),
          solver(solve_symmetric(cross_product(design, design), design.transpose()).transpose()) {
        for (Index k = 0; k < design.cols(); ++k) rank += dot(column(solver, k), column(design, k));
        rank = std::round(rank);
    }

    /// Centred, and without the covariates' part.
    Eigen::VectorXd residuals(Values x) const {
        const Eigen::VectorXd whole = centred(x);
        Eigen::VectorXd rest = whole;
        for (Index k = 0; k < design.cols(); ++k)
            add_multiple(rest.data(), -dot(column(solver, k), as_values(whole)), column(design, k));
        return rest;
    }
};

} // namespace miracle
