#pragma once

#include <miracle/core/statistics/cox.hpp>

namespace miracle {

/// A built-in family's usual loss; with family_named(), a loss by name.
inline AnyLoss loss_of(const Family& family, Ties ties = Ties::efron) {
    if (family == Family::binary) return CrossEntropy{};
    if (family == Family::poisson) return Poisson{};
    if (family == Family::cox) return Cox{ties};
    require(family == Family::gaussian, "the family '", family.name, "' has no built-in loss");
    return SquaredError{};
}

} // namespace miracle
