#pragma once

#include <miracle/core/algebra/line_search.hpp>
#include <miracle/core/algebra/products.hpp>
#include <miracle/core/statistics/folds.hpp>
#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/statistics/metrics.hpp>

namespace miracle {

/// K = X Xᵀ / features, for standardised X. It holds X or K, whichever is smaller.
class LinearKernel {
public:
    /// `matrix` is X if it `is_factored`, and otherwise X Xᵀ.
    LinearKernel(Eigen::MatrixXd matrix, bool is_factored, Index features)
        : is_factored_(is_factored), scale_(1 / static_cast<double>(std::max<Index>(features, 1))),
          matrix_(std::move(matrix)) {}

    Index size() const { return matrix_.rows(); }

    /// (K + c) v. The constant stands for an intercept that is hardly penalised.
    Eigen::VectorXd times(const Eigen::VectorXd& v) const {
        Eigen::VectorXd result = Eigen::VectorXd::Constant(size(), 1000 * v.sum());
        for (Index c = 0; c < matrix_.cols(); ++c)
            if (const double weight = is_factored_ ? matrix_.col(c).dot(v) : v[c]; weight != 0)
                result += scale_ * weight * matrix_.col(c);
        return result;
    }

private:
    bool is_factored_;
    double scale_;
    Eigen::MatrixXd matrix_;
};

/// Ridge regression under any loss, in the dual: scores = K α minimise Σ loss + ½ λ αᵀ K α.
class KernelRidge {
public:
    /// Fits `rows` of the kernel, which must outlive this, to their targets.
    KernelRidge(const LinearKernel& kernel, AnyLoss loss, Indices rows, Outcome targets)
        : kernel_(kernel), loss_(std::move(loss)), rows_(std::move(rows)), targets_(std::move(targets)),
          alpha_(Eigen::VectorXd::Zero(kernel.size())), scores_(alpha_) {}

    /// The scores of all the kernel's samples. Newton steps start from the last solution.
    const Eigen::VectorXd& solve(double lambda) {
        const auto count = static_cast<double>(rows_.size());
        const auto objective = [&](const Eigen::VectorXd& alpha, const Eigen::VectorXd& scores) {
            return count * loss_.evaluate(take(scores, rows_), targets_.targets(), {}) +
                   lambda * alpha.dot(scores) / 2;
        };
        std::vector<double> gradient(rows_.size());
        std::vector<double> curvature(rows_.size());
        for (int iteration = 0; iteration < 50; ++iteration) {
            loss_.evaluate(take(scores_, rows_), targets_.targets(), {gradient, curvature});
            // (λ + W K) δ = −(g + λ α), made symmetric by δ = √W u.
            Eigen::VectorXd root = Eigen::VectorXd::Zero(kernel_.size());
            Eigen::VectorXd right = root;
            for (std::size_t i = 0; i < rows_.size(); ++i) {
                root[rows_[i]] = std::sqrt(std::max(count * curvature[i], 1e-6));
                right[rows_[i]] = -(count * gradient[i] + lambda * alpha_[rows_[i]]) / root[rows_[i]];
            }
            const Eigen::VectorXd change = root.cwiseProduct(conjugate_gradients(root, lambda, right));
            const Eigen::VectorXd score_change = kernel_.times(change);
            const double before = objective(alpha_, scores_);
            const auto step = backtrack(
                [&](double length) {
                    return objective(alpha_ + length * change, scores_ + length * score_change);
                },
                before, 0);
            if (!step) fail("ridge regression found no step that lowers its loss");
            alpha_ += step->length * change;
            scores_ += step->length * score_change;
            if (before - step->value < 1e-5 * std::abs(before)) break;
        }
        return scores_;
    }

private:
    Eigen::VectorXd conjugate_gradients(const Eigen::VectorXd& root, double lambda,
                                        Eigen::VectorXd residual) const {
        Eigen::VectorXd solution = Eigen::VectorXd::Zero(residual.size());
        Eigen::VectorXd direction = residual;
        const double enough = 1e-9 * residual.squaredNorm();
        for (int iteration = 0; iteration < 500 && residual.squaredNorm() > enough; ++iteration) {
            const Eigen::VectorXd image =
                root.cwiseProduct(kernel_.times(root.cwiseProduct(direction))) + lambda * direction;
            const double squares = residual.squaredNorm();
            const double step = squares / direction.dot(image);
            solution += step * direction;
            residual -= step * image;
            direction = residual + residual.squaredNorm() / squares * direction;
        }
        return solution;
    }

    const LinearKernel& kernel_;
    AnyLoss loss_;
    Indices rows_;
    Outcome targets_;
    Eigen::VectorXd alpha_;
    Eigen::VectorXd scores_;
};

/// Trains on the kernel's first targets.size() samples, with λ chosen on their folds, and scores all.
inline Eigen::VectorXd tuned_ridge_scores(const LinearKernel& kernel, const AnyLoss& loss,
                                          const Outcome& targets, const Indices& fold_of) {
    std::vector<Split> splits;
    std::vector<KernelRidge> models;
    for (const Index fold : distinct(fold_of)) {
        const Split& split = splits.emplace_back(split_at(fold_of, fold));
        models.emplace_back(kernel, loss, split.kept, targets.rows(split.kept));
    }
    std::vector<double> lambdas;
    std::vector<double> losses;
    const auto best = [&] { return std::ranges::min_element(losses) - losses.begin(); };
    // At least down to 0.1: among very strong penalties the loss is too flat to stop on.
    for (int k = 0; k < 13 && (k <= 5 || best() + 2 >= k); ++k) {
        lambdas.push_back(std::pow(10.0, 1.5 - 0.5 * k));
        std::vector<double> pooled(targets.size());
        for (std::size_t f = 0; f < models.size(); ++f) {
            const Eigen::VectorXd& scores = models[f].solve(lambdas.back());
            for (const Index row : splits[f].held_out) pooled[row] = scores[row];
        }
        losses.push_back(held_out_loss(loss, pooled, targets, fold_of));
    }
    return KernelRidge(kernel, loss, sequence(targets.size()), targets).solve(lambdas[best()]);
}

} // namespace miracle
