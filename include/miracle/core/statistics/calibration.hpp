#pragma once

#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/statistics/metrics.hpp>

namespace miracle {

struct Calibration {
    double intercept = 0;
    double slope = 1;
};

/// The intercept that makes the mean of sigmoid(intercept + slope · score) the share of cases.
inline double matching_intercept(Values scores, Values labels, double slope) {
    const double cases = sum(labels);
    double high = 20;
    for (const double score : scores) high = std::max(high, slope * std::abs(score) + 20);
    double low = -high;
    for (int halving = 0; halving < 50; ++halving) {
        const double middle = (low + high) / 2;
        double expected = 0;
        for (const double score : scores) expected += sigmoid(middle + slope * score);
        (expected < cases ? low : high) = middle;
    }
    return (low + high) / 2;
}

/// Platt scaling of held-out scores, as the posterior mean of the slope under a prior near 1.
/// The slope is positive, so calibration never reverses a ranking, and few samples move it little.
inline Calibration calibrate(Values scores, Values labels) {
    if (!has_both_classes(labels)) return {};
    constexpr int points = 101;
    const auto log_slope = [](int k) { return -5 + 0.1 * k; };
    std::array<double, points> log_posterior{};
    for (int k = 0; k < points; ++k) {
        const double slope = std::exp(log_slope(k));
        const double intercept = matching_intercept(scores, labels, slope);
        log_posterior[k] =
            -2.5 * std::log1p(std::pow(log_slope(k), 2) / 0.25); // Student's t, 4 degrees, scale ¼
        for (std::size_t i = 0; i < scores.size(); ++i) {
            const double logit = intercept + slope * scores[i];
            log_posterior[k] -= softplus(logit) - labels[i] * logit;
        }
    }
    const double peak = *std::max_element(log_posterior.begin(), log_posterior.end());
    double mass = 0;
    double moment = 0;
    for (int k = 0; k < points; ++k) {
        mass += std::exp(log_posterior[k] - peak);
        moment += std::exp(log_posterior[k] - peak) * log_slope(k);
    }
    const double slope = std::exp(moment / mass);
    return {matching_intercept(scores, labels, slope), slope};
}

} // namespace miracle
