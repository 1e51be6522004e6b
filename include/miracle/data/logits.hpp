#pragma once

#include <miracle/core/kernels/slices.hpp>

namespace miracle {

/// Added to a beta and to its complement, so that 0 and 1 have logits, and noise near them is not blown up.
inline constexpr double logit_margin = 0.005;

/// Logits are held in this unit, which keeps them far below the value that marks a gap.
inline constexpr double logit_unit = 64;

/// What undoes one array's own shift and stretch of all its logits.
struct Level {
    float multiplier = 1;
    float offset = 0;
    float shift = 0; ///< the sample's mean difference from the reference, which those two take out
};

/// The shifts and stretches that training samples had, which are left as they are.
struct UsualLevels {
    double least_shift;
    double most_shift;
    double least_stretch;
    double most_stretch;
};

/// multiplier · logit(beta) / logit_unit + offset. A gap gives any bits.
template <class P>
MIRACLE_KERNEL inline P levelled_logit(const P& beta, Level level) {
    using T = typename P::Scalar;
    return kernels::multiply_add(
        kernels::log_ratio(beta + T(logit_margin), P::all(T(1 + logit_margin)) - beta),
        P::all(level.multiplier / T(logit_unit)), P::all(level.offset));
}

/// The scale on which a pass reads betas.
struct Reading {
    bool is_logit = false;
    std::vector<Level> levels{}; ///< by the betas' samples; empty for none

    Level level(Index sample) const { return levels.empty() ? Level{} : levels[sample]; }
};

} // namespace miracle
