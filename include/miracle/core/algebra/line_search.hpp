#pragma once

#include <miracle/core/support/error.hpp>

#include <cmath>
#include <optional>

namespace miracle {

/// A step along a direction, with the objective's value there.
struct LineStep {
    double length;
    double value;
};

/// Backtracks from a whole step until value_at(length) ≤ value − 10⁻⁴ length gain, up to rounding. `gain` is
/// the decrease that a whole step promises, or 0 to accept any. Nothing, if no step is acceptable.
template <class ValueAt>
std::optional<LineStep> backtrack(const ValueAt& value_at, double value, double gain, double shrink = 0.5) {
    for (double length = 1; length > 1e-6; length *= shrink) {
        const double next = value_at(length);
        if (is_finite(next) && next <= value - 1e-4 * length * gain + 1e-12 * std::abs(value))
            return LineStep{length, next};
    }
    return {};
}

} // namespace miracle
