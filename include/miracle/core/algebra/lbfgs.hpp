#pragma once

#include <miracle/core/algebra/vectors.hpp>

#include <functional>

namespace miracle {

/// Returns its value at x, and writes its gradient.
using SmoothObjective = std::function<double(const Eigen::VectorXd& x, Eigen::VectorXd& gradient)>;

/// Limited-memory BFGS from x, until a step promises less than `tolerance`. `scales` are a guess at the
/// diagonal of the inverse Hessian, up to a factor.
inline Eigen::VectorXd minimise(const SmoothObjective& objective, Eigen::VectorXd x,
                                const Eigen::VectorXd& scales, double tolerance, int most_steps = 200) {
    constexpr std::size_t memory = 8;
    struct Pair {
        Eigen::VectorXd step;
        Eigen::VectorXd change; ///< of the gradient
        double curvature;       ///< their product
        double weight = 0;
    };
    std::vector<Pair> pairs;
    Eigen::VectorXd gradient(x.size());
    Eigen::VectorXd next_gradient(x.size());
    double value = objective(x, gradient);
    double size = 1;
    for (int iteration = 0; iteration < most_steps; ++iteration) {
        Eigen::VectorXd step = -gradient;
        for (auto pair = pairs.rbegin(); pair != pairs.rend(); ++pair)
            step -= (pair->weight = pair->step.dot(step) / pair->curvature) * pair->change;
        step.array() *= size * scales.array();
        for (const Pair& pair : pairs)
            step += (pair.weight - pair.change.dot(step) / pair.curvature) * pair.step;
        if (-step.dot(gradient) < (pairs.empty() ? 1e-3 : 1) * tolerance) break;

        double next_value = objective(x + step, next_gradient);
        for (int cuts = 0; !is_finite(next_value) || next_value > value + 1e-4 * step.dot(gradient); ++cuts) {
            if (cuts == 30) return x; // a loss with kinks ends at one
            step /= 3;
            next_value = objective(x + step, next_gradient);
        }
        x += step;
        value = next_value;
        Eigen::VectorXd change = next_gradient - gradient;
        gradient.swap(next_gradient);
        const double curvature = step.dot(change);
        if (curvature <= 1e-10 * step.norm() * change.norm()) {
            pairs.clear();
            size *= 2;
            continue;
        }
        size = curvature / change.dot(scales.cwiseProduct(change));
        if (pairs.size() == memory) pairs.erase(pairs.begin());
        pairs.push_back({std::move(step), std::move(change), curvature});
    }
    return x;
}

} // namespace miracle
