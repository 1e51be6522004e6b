#pragma once

#include <funcge/support/vocabulary.hpp>

namespace funcge {

/// Σⱼ ρ(‖bⱼ‖; λ₁) + Σⱼ Σ_{k ≥ 1} ρ(|b_kj|; λ₂), with ρ′(t; λ) = (λ − t/s)₊. Coefficients are terms × inputs:
/// row 0 holds the main effects, and a column is a group.
struct Mcp {
    double lambda1 = 0;
    double lambda2 = 0;
    double s = 3;

    double slope(double t, double lambda) const { return std::max(0.0, lambda - t / s); }
    double value(double t, double lambda) const {
        return t < s * lambda ? t * (lambda - t / (2 * s)) : s * lambda * lambda / 2;
    }

    double operator()(const MatrixView& b) const {
        double sum = 0;
        for (Index j = 0; j < b.cols(); ++j) {
            sum += value(b.col(j).norm(), lambda1);
            for (Index k = 1; k < b.rows(); ++k) sum += value(std::abs(b(k, j)), lambda2);
        }
        return sum;
    }
};

/// A convex stand-in for the penalty near the current coefficients:
/// Σ quadratic ∘ b² + Σ absolute ∘ |b| + Σⱼ groupⱼ ‖bⱼ‖.
struct Surrogate {
    MatrixXd quadratic;
    MatrixXd absolute;
    VectorXd group;

    void clear(Index terms, Index inputs) {
        quadratic.setZero(terms, inputs);
        absolute.setZero(terms, inputs);
        group.setZero(inputs);
    }

    /// Replaces column j of some coefficients by its proximal point for the two norms.
    void shrink(Index j, double step, double* column) const {
        double squares = 0;
        for (Index k = 0; k < absolute.rows(); ++k) {
            column[k] = std::copysign(std::max(0.0, std::abs(column[k]) - step * absolute(k, j)), column[k]);
            squares += column[k] * column[k];
        }
        const double kept = squares > 0 ? std::max(0.0, 1 - step * group[j] / std::sqrt(squares)) : 0;
        for (Index k = 0; k < absolute.rows(); ++k) column[k] *= kept;
    }
};

/// A penalty-approximation policy fills in a surrogate, which arrives cleared, at the coefficients b.
template <class A>
concept PenaltyApproximation =
    std::copy_constructible<A> && requires(const A& approximate, const Mcp& mcp, const MatrixView& b,
                                           Surrogate& surrogate) { approximate(mcp, b, surrogate); };

using AnyApproximation = std::function<void(const Mcp&, const MatrixView&, Surrogate&)>;

} // namespace funcge
