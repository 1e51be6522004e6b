#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/support/random.hpp>

namespace miracle {

/// Refuses a loss whose derivatives are not those of its value. The solvers would stop early on such a
/// loss, and report effects that are too small, or none.
inline void check_derivatives(const AnyLoss& loss, const Targets& targets) {
    constexpr double step = 1e-3;
    Random random(1);
    std::vector<double> above(targets.value.size(), missing);
    std::vector<double> gradient = above;
    std::vector<double> curvature = above;
    for (int attempt = 1;; ++attempt) { // a score that falls on a kink may spoil one
        for (double& score : above) score = random.uniform(-3, 3);
        loss.evaluate(above, targets, {gradient, curvature});
        require(is_finite(sum(curvature)) && sum(curvature) > 0 && std::ranges::min(curvature) >= 0,
                "the loss must give its curvature; where the second derivative is not positive, give a "
                "positive bound");
        std::vector<double> below = above;
        double claimed = 0;
        for (std::size_t i = 0; i < above.size(); ++i) {
            // Uphill in every score, so that errors cannot cancel.
            const double move = std::copysign(random.uniform(0.5, 1), gradient[i]);
            above[i] += step * move;
            below[i] -= step * move;
            claimed += move * gradient[i];
        }
        const double found =
            (loss.evaluate(above, targets, {}) - loss.evaluate(below, targets, {})) / (2 * step);
        if (is_finite(found - claimed) && std::abs(found - claimed) <= 0.02 * claimed) return;
        require(attempt < 4,
                "the loss's gradient is not the derivative of its value: along one direction it gives ",
                claimed, ", but the value changes by ", found);
    }
}

/// Refuses a loss that claims an identity link but has another, such as a Poisson loss that calls itself
/// gaussian. Its scores would be reported as means.
inline void check_link(const AnyLoss& loss, const Targets& targets) {
    if (loss.family().scaling != OutcomeScaling::standardise) return;
    const auto shifted_by = [&](double shift) {
        return loss.evaluate(as_values(as_vector(targets.value).array() + shift), targets, {});
    };
    require(
        shifted_by(0) <= std::min(shifted_by(-0.25), shifted_by(0.25)), "the loss's family is '",
        loss.family().name,
        "', but the loss is not lowest where the scores equal the outcome; for counts give Family::poisson, "
        "and for another link a family of your own");
}

} // namespace miracle
