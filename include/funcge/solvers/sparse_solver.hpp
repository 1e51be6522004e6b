#pragma once

#include <funcge/penalty/mcp.hpp>
#include <funcge/solvers/problem.hpp>
#include <miracle/core/algebra/line_search.hpp>

namespace funcge {

/// Minimises loss + ½ bᵀ P b + MCP by proximal Newton steps on the groups that are, or want to be,
/// in the model. Each step minimises a quadratic model of the loss plus the policy's surrogate.
class SparseSolver {
public:
    static constexpr Index max_working_size = 6000;

    /// The problem must outlive the solver.
    SparseSolver(const LinearProblem& problem, AnyApproximation approximate, VectorXd start)
        : problem_(problem), design_(problem.design), approximate_(std::move(approximate)),
          b_(std::move(start)) {}

    /// Starts from the last solution.
    LinearFit solve(const Mcp& mcp, double tolerance = 1e-6) {
        const auto objective = [&](const VectorXd& b, const VectorXd& scores) {
            return problem_.loss_at(scores) + b.dot(problem_.penalty_times(b)) / 2 + mcp(design_.effects(b));
        };
        hessian_ /= std::exchange(damping_, 1);
        VectorXd scores = design_.times(b_);
        double value = objective(b_, scores);
        for (int iteration = 0; iteration < 200; ++iteration) {
            const VectorXd gradient =
                design_.transposed_times(problem_.slopes_at(scores)) + problem_.penalty_times(b_);
            surrogate_.clear(design_.terms(), design_.inputs());
            approximate_(mcp, design_.effects(b_), surrogate_);
            update_working_set(gradient, scores);

            const VectorXd target = minimise_model(gradient, tolerance * std::abs(value) / 10);
            const VectorXd target_scores = design_.times(target);
            const VectorXd change = target - b_;
            const VectorXd score_change = target_scores - scores;
            const auto found = miracle::backtrack(
                [&](double length) {
                    return objective(b_ + length * change, scores + length * score_change);
                },
                value, 0);
            if (!found) return {b_, false};
            const auto [step, next] = *found;
            if (step == 1) b_ = target; // with its exact zeros
            else b_ += step * change;
            scores += step * score_change;
            if (step < 1) stiffen(scores);
            if (std::exchange(value, next) - next <= tolerance / damping_ * std::abs(next) + 1e-15 &&
                step == 1)
                return {b_, true};
        }
        return {b_, false};
    }

private:
    /// The groups that are not zero, and those that would gain most by leaving zero.
    Indices wanted_groups(const VectorXd& gradient) const {
        Indices wanted;
        Indices entering;
        std::vector<double> negated_gains;
        for (Index j = 0; j < design_.inputs(); ++j) {
            if (design_.effects(b_).col(j).norm() > 0) {
                wanted.push_back(j);
                continue;
            }
            VectorXd move = design_.effects(gradient).col(j);
            surrogate_.shrink(j, 1, move.data());
            if (const double gain = move.norm(); gain > 0) {
                entering.push_back(j);
                negated_gains.push_back(-gain);
            }
        }
        entering = take(entering, miracle::sorted_order(negated_gains));
        entering.resize(std::min(entering.size(), 10 + wanted.size() / 2));
        append(wanted, entering);
        return distinct(wanted);
    }

    /// After a step that was too long. Either the Hessian was out of date, or it understates the curvature,
    /// as Gauss and Newton's can, and is then damped.
    void stiffen(const VectorXd& scores) {
        if (miracle::mean_squared_error(as_values(scores), as_values(hessian_scores_)) > 1e-3)
            return working_.clear();
        hessian_ *= 2;
        damping_ *= 2;
    }

    /// The Hessian is kept while it covers the wanted groups and the scores have moved little.
    void update_working_set(const VectorXd& gradient, const VectorXd& scores) {
        const Indices wanted = wanted_groups(gradient);
        const bool is_current =
            !working_.empty() &&
            (problem_.loss.family().scaling == OutcomeScaling::standardise ||
             miracle::mean_squared_error(as_values(scores), as_values(hessian_scores_)) < 0.1);
        if (is_current && std::ranges::includes(groups_, wanted)) return;
        groups_ = wanted;
        working_ = sequence(design_.base.cols());
        for (const Index j : groups_)
            for (Index k = 0; k < design_.terms(); ++k) working_.push_back(design_.position(j, k));
        if (std::ssize(working_) > max_working_size)
            fail("more than ", max_working_size,
                 " coefficients are in the model at once; use a larger lambda or the default approximation");
        hessian_ = problem_.plus_penalty(problem_.hessian_at(scores, design_.columns(working_)), working_);
        hessian_scores_ = scores;
        damping_ = 1;
    }

    /// Coordinate sweeps find the zeros. Between them, a Newton step on the other coefficients does
    /// what sweeps would take thousands of rounds for when neighbours are collinear.
    VectorXd minimise_model(const VectorXd& gradient, double tolerance) {
        x_ = as_vector(take(b_, working_));
        slope_ = as_vector(take(gradient, working_));
        for (int round = 0; round < 30; ++round) {
            double gain = 0;
            for (int sweep = 0; sweep < 4; ++sweep) gain = sweep_groups();
            if (round > 0 && gain <= tolerance) break;
            if (newton_step() <= tolerance && gain <= tolerance) break;
        }
        sweep_groups();
        VectorXd b = b_;
        for (Index i = 0; i < x_.size(); ++i) b[working_[i]] = x_[i];
        return b;
    }

    void move(Index i, double to) {
        if (to != x_[i]) slope_ += (to - std::exchange(x_[i], to)) * hessian_.col(i);
    }

    /// Returns a lower bound on twice the decrease.
    double sweep_groups() {
        const Index terms = design_.terms();
        double gain = 0;
        Index first = 0;
        for (; first < design_.base.cols(); ++first)
            if (hessian_(first, first) > 0) {
                gain += slope_[first] * slope_[first] / hessian_(first, first);
                move(first, x_[first] - slope_[first] / hessian_(first, first));
            }
        VectorXd next(terms);
        for (const Index j : groups_) {
            double bound = 1e-12; // Gershgorin's, on the group's curvature
            for (Index k = 0; k < terms; ++k) {
                double size = 0;
                for (Index l = 0; l < terms; ++l) size += std::abs(hessian_(first + l, first + k));
                bound = std::max(bound, size);
            }
            for (Index k = 0; k < terms; ++k)
                next[k] =
                    (bound * x_[first + k] - slope_[first + k]) / (bound + 2 * surrogate_.quadratic(k, j));
            surrogate_.shrink(j, 1 / (bound + 2 * surrogate_.quadratic(0, j)), next.data());
            for (Index k = 0; k < terms; ++k) {
                gain += bound * std::pow(next[k] - x_[first + k], 2);
                move(first + k, next[k]);
            }
            first += terms;
        }
        return gain;
    }

    /// Bounds each norm from above by a quadratic that touches it, so the step cannot go uphill.
    double newton_step() {
        Indices free = sequence(design_.base.cols());
        std::vector<double> extra(free.size());
        Index first = design_.base.cols();
        for (const Index j : groups_) {
            const double length = x_.segment(first, design_.terms()).norm();
            for (Index k = 0; k < design_.terms(); ++k) {
                const double size = std::abs(x_[first + k]);
                if (size == 0) continue;
                free.push_back(first + k);
                extra.push_back(2 * surrogate_.quadratic(k, j) + surrogate_.absolute(k, j) / size +
                                surrogate_.group[j] / length);
            }
            first += design_.terms();
        }
        MatrixXd system = hessian_(free, free);
        MatrixXd slope(system.rows(), 1);
        for (Index i = 0; i < system.rows(); ++i) {
            system(i, i) += extra[i];
            slope(i) = slope_[free[i]] + extra[i] * x_[free[i]];
        }
        const MatrixXd change = solve_symmetric(system, slope);
        for (Index i = 0; i < change.size(); ++i) move(free[i], x_[free[i]] - change(i));
        return slope.col(0).dot(change.col(0));
    }

    const LinearProblem& problem_;
    const Design& design_;
    AnyApproximation approximate_;
    VectorXd b_;
    Surrogate surrogate_;
    Indices groups_;
    Indices working_; ///< the base coefficients and those of groups_
    MatrixXd hessian_;
    double damping_ = 1; ///< by which it was multiplied
    VectorXd hessian_scores_;
    VectorXd x_;     ///< the working coefficients
    VectorXd slope_; ///< the quadratic model's gradient at x_
};

} // namespace funcge
