#pragma once

#include <miracle/core/loss.hpp>
#include <miracle/core/statistics/metrics.hpp>

namespace miracle {

struct Calibration {
    double intercept = 0;
    double slope = 1;
};

/// The intercept that makes the mean of sigmoid(intercept + slope · score) the share of cases.
inline double matching_intercept(Values scores, Values labels, double slope) {
    const double share = as_vector(labels).mean();
    const double reach = slope * as_vector(scores).cwiseAbs().maxCoeff() + 20;
    double low = -reach;
    double high = reach;
    for (int halving = 0; halving < 50; ++halving) {
        const double middle = (low + high) / 2;
        ((middle + slope * as_vector(scores).array()).unaryExpr(&sigmoid).mean() < share ? low : high) =
            middle;
    }
    return (low + high) / 2;
}

/// Platt scaling of held-out scores, as the posterior mean of the slope under a prior near 1.
/// The slope is positive, so calibration never reverses a ranking, and few samples move it little.
inline Calibration calibrate(Values scores, Values labels) {
    if (!has_both_classes(labels)) return {};

    const Eigen::ArrayXd log_slopes = Eigen::ArrayXd::LinSpaced(101, -5, 5);
    Eigen::ArrayXd log_posterior =
        -2.5 * (log_slopes.square() / 0.25).log1p(); // Student's t, 4 degrees, scale ¼
    for (Index k = 0; k < log_slopes.size(); ++k) {
        const double slope = std::exp(log_slopes[k]);
        const Eigen::VectorXd logits =
            matching_intercept(scores, labels, slope) + slope * as_vector(scores).array();
        log_posterior[k] -=
            static_cast<double>(labels.size()) * CrossEntropy::evaluate(as_values(logits), {labels}, {});
    }
    const Eigen::ArrayXd weights = (log_posterior - log_posterior.maxCoeff()).exp();
    const double slope = std::exp((weights * log_slopes).sum() / weights.sum());
    return {matching_intercept(scores, labels, slope), slope};
}

} // namespace miracle
