#pragma once

#include <miracle/core/kernels/dense.hpp>
#include <miracle/core/statistics/loss.hpp>

#include <memory>

namespace miracle {

/// Minimises loss + λ (½ ‖b‖₁ + ¼ ‖b‖²) with a free intercept, as glmnet does at alpha = 0.5: by coordinate
/// descent on a quadratic model of the loss, along falling values of λ.
class ElasticNet {
public:
    /// The share of λ that falls on ‖b‖₁.
    static constexpr double lasso_share = 0.5;

    /// Fits `rows` of a matrix, as yet without columns, to their outcome.
    ElasticNet(Indices rows, AnyLoss loss, Outcome outcome)
        : rows_(std::move(rows)), loss_(std::move(loss)), outcome_(std::move(outcome)), scores_(rows_.size()),
          slopes_(rows_.size()), curvatures_(rows_.size()) {}

    /// Adds standardised columns of the whole matrix.
    void add_columns(const Eigen::MatrixXf& columns) {
        const auto& added =
            *blocks_.emplace_back(std::make_shared<const Eigen::MatrixXf>(columns(rows_, every)));
        for (Index j = 0; j < added.cols(); ++j) x_.push_back(&added(0, j));
        b_.conservativeResizeLike(Eigen::VectorXf::Zero(std::ssize(x_)));
    }

    /// For any rows of all the columns.
    Eigen::VectorXd scores(const Eigen::MatrixXf& x) const {
        Eigen::VectorXf sums = Eigen::VectorXf::Constant(x.rows(), static_cast<float>(intercept_));
        for (Index j = 0; j < b_.size(); ++j)
            if (b_[j] != 0) sums += b_[j] * x.col(j);
        return sums.cast<double>();
    }

    const Eigen::VectorXf& coefficients() const { return b_; }
    double intercept() const { return intercept_; }

    /// The loss's gradient in the rows' scores.
    const std::vector<double>& slopes() const { return slopes_; }

    /// Starts from the last solution.
    void solve(double lambda) {
        for (int step = 0;; ++step) {
            if (!is_finite(loss_.evaluate(scores_, outcome_.targets(), {slopes_, curvatures_})))
                fail("the elastic net diverged");
            if (step == 100 || (step > 0 && last_gain_ < tolerance)) return;
            kernels::dispatch<float>(widest_instruction_set(), [&]<class P>() MIRACLE_KERNEL {
                minimise_model<P>(static_cast<float>(lasso_share * lambda),
                                  static_cast<float>((1 - lasso_share) * lambda));
            });
        }
    }

private:
    static constexpr double tolerance = 1e-5; ///< of any coordinate's gain, on a loss of about 1

    template <class P>
    MIRACLE_KERNEL void minimise_model(float l1, float l2) {
        const Index count = std::ssize(rows_);
        const Eigen::VectorXf weights =
            as_vector(curvatures_).cast<float>().cwiseMax(1e-4F / static_cast<float>(count));
        Eigen::VectorXf slopes = as_vector(slopes_).cast<float>();
        Eigen::VectorXf weighted(count);
        const auto weigh = [&](Index j) MIRACLE_KERNEL {
            Index i = 0;
            for (; i + P::size <= count; i += P::size)
                (P::load(x_[j] + i) * P::load(&weights[i])).store(&weighted[i]);
            for (; i < count; ++i) weighted[i] = x_[j][i] * weights[i];
            return weighted.data();
        };
        Indices active;
        std::vector<float> curvatures;
        for (Index j = 0; j < b_.size(); ++j)
            if (b_[j] != 0 || std::abs(kernels::dot<P>(x_[j], slopes.data(), count)) > l1) {
                active.push_back(j);
                curvatures.push_back(kernels::dot<P>(x_[j], weigh(j), count));
            }
        last_gain_ = 0;
        for (int sweep = 0; sweep < 200; ++sweep) {
            const float shift = -slopes.sum() / weights.sum();
            intercept_ += shift;
            slopes += shift * weights;
            double gain = shift * shift * weights.sum();
            for (std::size_t k = 0; k < active.size(); ++k) {
                const Index j = active[k];
                const float pull = curvatures[k] * b_[j] - kernels::dot<P>(x_[j], slopes.data(), count);
                const float next =
                    std::copysign(std::max(0.0F, std::abs(pull) - l1), pull) / (curvatures[k] + l2);
                const float change = next - std::exchange(b_[j], next);
                if (change != 0) kernels::add_multiple<P>(change, weigh(j), count, slopes.data());
                gain = std::max<double>(gain, curvatures[k] * change * change);
            }
            last_gain_ = std::max(last_gain_, gain);
            if (gain < tolerance / 10) break;
        }
        for (Index i = 0; i < count; ++i) scores_[i] += (slopes[i] - slopes_[i]) / weights[i];
    }

    Indices rows_;
    std::vector<std::shared_ptr<const Eigen::MatrixXf>> blocks_; ///< copies of a fit share them
    std::vector<const float*> x_;                                ///< their columns
    AnyLoss loss_;
    Outcome outcome_;
    Eigen::VectorXf b_;
    double intercept_ = 0;
    std::vector<double> scores_;
    std::vector<double> slopes_;
    std::vector<double> curvatures_;
    double last_gain_ = 0;
};

} // namespace miracle
