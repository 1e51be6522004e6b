#pragma once

#include <funcge/penalty/mcp.hpp>

namespace funcge {

/// ρ(|b|) becomes ρ′(|b₀|) |b|, and likewise for a group's norm. Its proximal step gives exact zeros.
struct LocalLinear {
    void operator()(const Mcp& mcp, const MatrixView& b, Surrogate& surrogate) const {
        for (Index j = 0; j < b.cols(); ++j) {
            surrogate.group[j] = mcp.slope(b.col(j).norm(), mcp.lambda1);
            for (Index k = 1; k < b.rows(); ++k)
                surrogate.absolute(k, j) = mcp.slope(std::abs(b(k, j)), mcp.lambda2);
        }
    }
};

static_assert(PenaltyApproximation<LocalLinear>);

} // namespace funcge
