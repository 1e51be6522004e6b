#pragma once

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/core/algebra/line_search.hpp>
#include <miracle/core/statistics/folds.hpp>
#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/statistics/metrics.hpp>

namespace miracle {

/// Multiplies columns by K = X Xᵀ / features, for standardised X.
using LinearKernel = std::function<Eigen::MatrixXd(const Eigen::MatrixXd&)>;

/// Ridge regression under any loss: scores = b + K α minimise Σ loss + ½ λ αᵀ K α. α stays in the span of the
/// gradients met so far, which a few dozen products with K make wide enough for a whole path of λ.
class KernelRidge {
public:
    /// Fits `rows` of the kernel's samples to their targets.
    KernelRidge(Index samples, AnyLoss loss, Indices rows, Outcome targets)
        : loss_(std::move(loss)), rows_(std::move(rows)), targets_(std::move(targets)),
          directions_(Eigen::MatrixXd::Zero(samples, 1)), images_(Eigen::MatrixXd::Ones(samples, 1)),
          weights_(Eigen::VectorXd::Zero(1)), slopes_(rows_.size()), curvatures_(rows_.size()) {}

    /// Of all the kernel's samples.
    Eigen::VectorXd scores() const { return product(images_, weights_); }

    /// Solves several fits, which share each product with the kernel. They start from their last solutions.
    static void solve(std::span<KernelRidge> fits, const LinearKernel& kernel, double lambda,
                      const Execution& execution = {}) {
        std::vector<KernelRidge*> open =
            each_of(sequence(std::ssize(fits)), [&](Index k) { return &fits[k]; });
        while (!open.empty()) {
            Eigen::MatrixXd gradients(open[0]->images_.rows(), open.size());
            parallel_jobs(execution, gradients.cols(), [&](Index k) {
                open[k]->minimise(lambda);
                gradients.col(k) = open[k]->gradient_outside();
            });
            const Eigen::MatrixXd images = kernel(gradients);
            std::vector<KernelRidge*> widened;
            for (Index k = 0; k < images.cols(); ++k)
                if (open[k]->widen(gradients.col(k), images.col(k), lambda)) widened.push_back(open[k]);
            open = std::move(widened);
        }
    }

private:
    static constexpr double tolerance = 1e-5; ///< of the objective, relative
    static constexpr Index most_directions = 300;

    double objective(const Eigen::MatrixXd& own, const Eigen::VectorXd& weights, double lambda,
                     const Derivatives& derivatives) const {
        const Eigen::VectorXd scores = product(own, weights);
        return loss_.evaluate(as_values(scores), targets_.targets(), derivatives) +
               lambda * weights.tail(weights.size() - 1).squaredNorm() / 2;
    }

    /// Newton's method within the span, on the mean loss.
    void minimise(double total_lambda) {
        const double lambda = total_lambda / static_cast<double>(rows_.size());
        const Eigen::MatrixXd own = images_(rows_, every);
        Eigen::VectorXd penalty = Eigen::VectorXd::Constant(own.cols(), lambda);
        penalty[0] = 0;
        value_ = objective(own, weights_, lambda, {slopes_, curvatures_});
        Eigen::MatrixXd hessian =
            cross_product(own, as_vector(curvatures_).cwiseMax(1e-9).asDiagonal() * own);
        hessian.diagonal() += penalty;
        const Cholesky factor(hessian);
        for (int iteration = 0; iteration < 100; ++iteration) {
            const Eigen::VectorXd gradient =
                cross_product(own, as_vector(slopes_)) + penalty.cwiseProduct(weights_);
            const Eigen::VectorXd change = factor.solve(gradient);
            if (gradient.dot(change) <= tolerance * std::abs(value_)) return;
            const auto step = backtrack(
                [&](double length) { return objective(own, weights_ - length * change, lambda, {}); }, value_,
                0);
            if (!step) fail("ridge regression found no step that lowers its loss");
            weights_ -= step->length * change;
            value_ = objective(own, weights_, lambda, {slopes_, curvatures_});
        }
    }

    /// The summed loss's gradient in the scores, less its part in the span.
    Eigen::VectorXd gradient_outside() const {
        Eigen::VectorXd gradient = Eigen::VectorXd::Zero(images_.rows());
        gradient(rows_) = static_cast<double>(rows_.size()) * as_vector(slopes_);
        for (int pass = 0; pass < 2; ++pass)
            gradient -= product(directions_, cross_product(images_, gradient));
        return gradient;
    }

    /// False if the objective, which is at most gᵀ K g / 2λ above its least, has too little left to gain.
    bool widen(const Eigen::VectorXd& gradient, const Eigen::VectorXd& image, double lambda) {
        const double squares = gradient.dot(image);
        const Index count = weights_.size();
        if (squares <= 2 * lambda * tolerance * static_cast<double>(rows_.size()) * std::abs(value_) ||
            count > std::min(most_directions, std::ssize(rows_)))
            return false;
        directions_.conservativeResize(Eigen::NoChange, count + 1);
        images_.conservativeResize(Eigen::NoChange, count + 1);
        directions_.col(count) = gradient / std::sqrt(squares);
        images_.col(count) = image / std::sqrt(squares);
        weights_.conservativeResizeLike(Eigen::VectorXd::Zero(count + 1));
        return true;
    }

    AnyLoss loss_;
    Indices rows_;
    Outcome targets_;
    Eigen::MatrixXd directions_; ///< V, with Vᵀ K V = I, after a column of zeros for the intercept
    Eigen::MatrixXd images_;     ///< K V, after a column of ones
    Eigen::VectorXd weights_;
    std::vector<double> slopes_;
    std::vector<double> curvatures_;
    double value_ = 0;
};

/// Trains on the first targets.size() of the kernel's samples, with λ chosen on their folds, and scores all.
inline Eigen::VectorXd tuned_ridge_scores(const LinearKernel& kernel, Index samples, const AnyLoss& loss,
                                          const Outcome& targets, const Indices& fold_of,
                                          const Execution& execution = {}) {
    std::vector<Split> splits;
    for (const Index fold : distinct(fold_of)) splits.push_back(split_at(fold_of, fold));
    splits.push_back({sequence(targets.size()), {}});
    std::vector<KernelRidge> fits = each_of(splits, [&](const Split& split) {
        return KernelRidge(samples, loss, split.kept, targets.rows(split.kept));
    });
    std::vector<Eigen::VectorXd> scores;
    std::vector<double> losses;
    const auto best = [&] { return std::ranges::min_element(losses) - losses.begin(); };
    // At least down to 0.1: among very strong penalties the loss is too flat to stop on.
    for (int k = 0; k < 13 && (k <= 5 || best() + 2 >= k); ++k) {
        KernelRidge::solve(fits, kernel, std::pow(10.0, 1.5 - 0.5 * k), execution);
        std::vector<double> pooled(targets.size());
        for (std::size_t f = 0; f < fits.size(); ++f) {
            const Eigen::VectorXd all = fits[f].scores();
            for (const Index row : splits[f].held_out) pooled[row] = all[row];
        }
        scores.push_back(fits.back().scores());
        losses.push_back(held_out_loss(loss, pooled, targets, fold_of));
    }
    return scores[best()];
}

} // namespace miracle
