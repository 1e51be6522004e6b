#pragma once

#include <funcge/penalty/mcp.hpp>

namespace funcge {

/// ρ(|b|) becomes ρ′(|b₀|) b² / (2 |b₀|), and likewise for a group's norm: the published form.
/// Coefficients approach zero but never reach it.
struct LocalQuadratic {
    double floor = 1e-8; ///< for |b₀|

    void operator()(const Mcp& mcp, const MatrixView& b, Surrogate& surrogate) const {
        const auto weight = [&](double size, double lambda) {
            return mcp.slope(size, lambda) / (2 * std::max(size, floor));
        };
        for (Index j = 0; j < b.cols(); ++j) {
            surrogate.quadratic.col(j).setConstant(weight(b.col(j).norm(), mcp.lambda1));
            for (Index k = 1; k < b.rows(); ++k)
                surrogate.quadratic(k, j) += weight(std::abs(b(k, j)), mcp.lambda2);
        }
    }
};

static_assert(PenaltyApproximation<LocalQuadratic>);

} // namespace funcge
