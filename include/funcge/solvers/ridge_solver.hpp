#pragma once

#include <funcge/solvers/problem.hpp>
#include <miracle/core/algebra/line_search.hpp>

namespace funcge {

/// Minimises loss + ½ bᵀ P b by L-BFGS. A narrow problem is preconditioned with its whole Hessian,
/// which makes least squares one step and collinearity harmless; a wide one with a diagonal.
class RidgeSolver {
public:
    static constexpr Index max_narrow = 1100;

    /// The problem must outlive the solver, and may change its shrinkage between solves.
    explicit RidgeSolver(const LinearProblem& problem)
        : problem_(problem), b_(VectorXd::Zero(problem.design.size())) {
        const Design& design = problem.design;
        is_narrow_ = design.size() <= max_narrow || problem.roughness.size() > 0;
        const VectorXd zero = VectorXd::Zero(design.rows());
        hessian_ = problem.hessian_at(
            zero, design.columns(sequence(is_narrow_ ? design.size() : design.base.cols())));
        if (!is_narrow_)
            curvature_ = problem.hessian_at(zero, design.u.leftCols(std::min<Index>(design.inputs(), 20)))
                             .diagonal()
                             .maxCoeff();
    }

    /// Starts from the last solution.
    LinearFit solve(double tolerance = 1e-7) {
        const Design& design = problem_.design;
        VectorXd scores = design.times(b_);
        precondition();
        VectorXd pull = problem_.penalty_times(b_);
        double value = problem_.loss_at(scores) + b_.dot(pull) / 2;
        VectorXd gradient = design.transposed_times(problem_.slopes_at(scores)) + pull;
        for (int iteration = 1; iteration <= 300; ++iteration) {
            const VectorXd direction = descent(gradient);
            const double gain = -direction.dot(gradient);
            if (gain <= tolerance * std::abs(value) + 1e-15) return {b_, true};
            const VectorXd score_change = design.times(direction);
            const VectorXd pull_change = problem_.penalty_times(direction);
            const auto value_at = [&](double step) {
                return problem_.loss_at(scores + step * score_change) +
                       (b_ + step * direction).dot(pull + step * pull_change) / 2;
            };
            const auto found = miracle::backtrack(value_at, value, gain, 0.3);
            if (!found) return {b_, false};
            const double step = found->length;
            value = found->value;
            b_ += step * direction;
            scores += step * score_change;
            pull += step * pull_change;
            const VectorXd previous =
                std::exchange(gradient, design.transposed_times(problem_.slopes_at(scores)) + pull);
            remember(step * direction, gradient - previous);
            if (is_narrow_ && iteration % 20 == 0) {
                hessian_ = problem_.hessian_at(scores, design.columns(sequence(design.size())));
                precondition();
            }
        }
        return {b_, false};
    }

private:
    void precondition() {
        factor_ = miracle::Cholesky(problem_.plus_penalty(hessian_, sequence(hessian_.rows())));
        history_.clear();
    }

    VectorXd initial_inverse(const VectorXd& v) const {
        VectorXd result(v.size());
        result.head(hessian_.rows()) = factor_.solve(v.head(hessian_.rows()));
        for (Index i = hessian_.rows(); i < v.size(); ++i)
            result[i] = v[i] / (curvature_ + problem_.penalty_entry(i, i));
        return result;
    }

    void remember(VectorXd step, VectorXd change) {
        if (step.dot(change) <= 0) return;
        if (history_.size() == 10) history_.erase(history_.begin());
        history_.emplace_back(std::move(step), std::move(change));
    }

    /// The two-loop recursion.
    VectorXd descent(VectorXd v) const {
        std::vector<double> shares(history_.size());
        for (Index k = std::ssize(history_) - 1; k >= 0; --k) {
            const auto& [step, change] = history_[k];
            shares[k] = step.dot(v) / step.dot(change);
            v += -shares[k] * change;
        }
        v = initial_inverse(v);
        if (!history_.empty()) {
            const auto& [step, change] = history_.back();
            v *= step.dot(change) / change.dot(initial_inverse(change));
        }
        for (std::size_t k = 0; k < history_.size(); ++k) {
            const auto& [step, change] = history_[k];
            v += (shares[k] - change.dot(v) / step.dot(change)) * step;
        }
        return -1.0 * v;
    }

    const LinearProblem& problem_;
    VectorXd b_;
    bool is_narrow_;
    MatrixXd hessian_; ///< of the loss; if wide, only for the base columns
    double curvature_ = 0;
    miracle::Cholesky factor_;
    std::vector<std::pair<VectorXd, VectorXd>> history_; ///< steps and their gradients' changes, oldest first
};

} // namespace funcge
