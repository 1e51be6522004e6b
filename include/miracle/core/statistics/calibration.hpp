#pragma once

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/core/algebra/line_search.hpp>
#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/statistics/metrics.hpp>

namespace miracle {

struct Calibration {
    double intercept = 0;
    double slope = 1;
};

/// The line through standardised scores that, added to any offsets, minimises a loss. A N(0, 4²) prior keeps
/// it finite when classes separate.
inline Calibration fit_line(const AnyLoss& loss, const Targets& targets, const Eigen::VectorXd& scores,
                            const Eigen::VectorXd& offsets = {}) {
    Eigen::MatrixXd x = Eigen::MatrixXd::Ones(scores.size(), 2);
    x.col(1) = scores;
    const Eigen::VectorXd ridge = Eigen::Vector2d(1e-3, 1.0 / 16) / static_cast<double>(scores.size());
    std::vector<double> slopes(scores.size());
    const auto line = [&](const Eigen::VectorXd& b) {
        Eigen::VectorXd fitted = product(x, b);
        if (offsets.size() > 0) fitted += offsets;
        return fitted;
    };
    const auto objective = [&](const Eigen::VectorXd& b) {
        return loss.evaluate(as_values(line(b)), targets, {.gradient = slopes}) +
               b.dot(ridge.cwiseProduct(b)) / 2;
    };
    Eigen::VectorXd b = Eigen::VectorXd::Zero(2);
    for (int iteration = 0; iteration < 100; ++iteration) {
        const double value = objective(b);
        const Eigen::VectorXd gradient = cross_product(x, as_vector(slopes)) + ridge.cwiseProduct(b);
        Eigen::MatrixXd hessian = cross_product(x, loss.hessian_times(as_values(line(b)), targets, x));
        hessian.diagonal() += ridge;
        const Eigen::VectorXd change = -solve_symmetric(hessian, gradient);
        const double gain = -change.dot(gradient);
        const auto step =
            backtrack([&](double length) { return objective(b + length * change); }, value, gain);
        if (gain < 1e-10 || !step) break; // a loss with kinks ends at one
        b += step->length * change;
    }
    return {b[0], b[1]};
}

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
