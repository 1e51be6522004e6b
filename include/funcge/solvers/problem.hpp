#pragma once

#include <funcge/data/design.hpp>

namespace funcge {

/// ½ bᵀ P b = ½ Σ_k w_k (ridge ‖b_k‖² + smoothness b_kᵀ R b_k), with w = 1 for the main effects and
/// `interactions` for the others.
struct Shrinkage {
    double ridge = 0;
    double smoothness = 0;
    double interactions = 1;
};

/// A linear model's loss on some rows, with its quadratic penalty.
struct LinearProblem {
    Design design;
    Outcome outcome;
    AnyLoss loss;
    MatrixXd roughness; ///< R; empty for genes
    Shrinkage shrinkage{};
    double independent_share = 1; ///< samples per row: repeated rows are not fresh evidence

    /// Keeps unpenalised coefficients finite when classes separate or covariates are collinear.
    static constexpr double base_ridge = 1e-6;

    LinearProblem take(const Indices& rows) const {
        return {design.take(rows), outcome.rows(rows), loss, roughness, shrinkage, independent_share};
    }

    double evidence() const { return independent_share * outcome.count(); }

    double loss_at(const VectorXd& scores) const {
        return loss.evaluate(as_values(scores), outcome.targets(), {});
    }

    /// The loss's gradient in the scores.
    VectorXd slopes_at(const VectorXd& scores) const {
        VectorXd slopes(scores.size());
        loss.evaluate(as_values(scores), outcome.targets(),
                      {.gradient = std::span(slopes.data(), slopes.size())});
        return slopes;
    }

    /// H X for some columns X, with H the loss's Hessian in the scores.
    MatrixXd hessian_times(const VectorXd& scores, const MatrixXd& x) const {
        return loss.hessian_times(as_values(scores), outcome.targets(), x);
    }

    /// Xᵀ H X
    MatrixXd hessian_at(const VectorXd& scores, const MatrixXd& x) const {
        return miracle::symmetric_product(x, hessian_times(scores, x));
    }

    /// P b
    VectorXd penalty_times(const VectorXd& b) const {
        VectorXd result = base_ridge * b;
        result[0] = intercept_ridge() * b[0];
        VectorXd term(design.inputs());
        const bool is_rough = shrinkage.smoothness > 0 && roughness.size() > 0;
        for (Index k = 0; k < design.terms(); ++k) {
            for (Index j = 0; j < term.size(); ++j) term[j] = b[design.position(j, k)];
            for (Index j = 0; j < term.size(); ++j) {
                const double rough = is_rough ? roughness.col(j).dot(term) : 0;
                result[design.position(j, k)] = (k == 0 ? 1 : shrinkage.interactions) *
                                                (shrinkage.ridge * term[j] + shrinkage.smoothness * rough);
            }
        }
        return result;
    }

    double penalty_entry(Index a, Index b) const {
        const Index base = design.base.cols();
        if (a < base || b < base) return a != b ? 0 : (a == 0 ? intercept_ridge() : base_ridge);
        const Index term = (a - base) % design.terms();
        if (term != (b - base) % design.terms()) return 0;
        const double rough =
            roughness.size() > 0 ? roughness((a - base) / design.terms(), (b - base) / design.terms()) : 0;
        return (term == 0 ? 1 : shrinkage.interactions) *
               ((a == b ? shrinkage.ridge : 0) + shrinkage.smoothness * rough);
    }

    /// Adds P, at these coefficients, to a matrix.
    MatrixXd plus_penalty(MatrixXd matrix, const Indices& positions) const {
        std::vector<Indices> by_term(design.terms());
        for (Index r = 0; r < matrix.rows(); ++r) {
            const Index genetic = positions[r] - design.base.cols();
            if (genetic < 0 || roughness.size() == 0)
                matrix(r, r) += penalty_entry(positions[r], positions[r]);
            else by_term[genetic % design.terms()].push_back(r);
        }
        for (const Indices& term : by_term)
            for (const Index c : term)
                for (const Index r : term) matrix(r, c) += penalty_entry(positions[r], positions[c]);
        return matrix;
    }

    /// The mean loss on the scale of −2 log likelihood, where a difference of 2 is one parameter's worth.
    double deviance(double mean_loss) const {
        return evidence() *
               (loss.family().has_dispersion() ? std::log(std::max(mean_loss, 1e-12)) : 2 * mean_loss);
    }

private:
    /// The Cox loss ignores a common shift, so its intercept is held at zero.
    double intercept_ridge() const { return loss.family().range == Range::time ? 1 : 0; }
};

struct LinearFit {
    VectorXd coefficients;
    bool converged = false;
};

} // namespace funcge
