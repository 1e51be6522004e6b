#pragma once

#include <funcge/networks/sparse_layer.hpp>
#include <funcge/networks/trainer.hpp>
#include <funcge/penalty/mcp.hpp>

namespace funcge {

/// The paper's algorithm. Each step approximates the MCP at the current b, differentiates the loss,
/// and moves b at the rate α₁ and the dense layers at α₂.
template <class T>
class PublishedTrainer final : public NetworkTrainer {
public:
    /// The sparse layer starts at the genetic part of `start`.
    PublishedTrainer(const LinearProblem& problem, const VectorXd& start, const Mcp& mcp,
                     AnyApproximation approximate, const NetworkOptions& options, const Execution& execution,
                     double frobenius, Random random)
        : problem_(problem), mcp_(mcp), approximate_(std::move(approximate)), options_(options),
          b_(problem.design.effects(start)), sparse_(problem.design.columns(all_but_intercept())),
          dense_(problem.design.size() - 1, options, execution, frobenius, random) {
        auto& last = dense_.layers.layers.back();
        last = miracle::DenseLayer<T>(last.inputs(), 1, random); // at zero it would pass b no gradient
        store_scales();
    }

    const MatrixXd& sparse_layer() const { return b_; }
    const miracle::Perceptron<T>& dense_layers() const { return dense_.layers; }
    Index active_inputs() const { return sparse_.active_inputs(); }

    Predictor predictor() const override {
        const T* scales = sparse_.scales.values().data();
        Indices kept;
        std::vector<double> factors;
        for (Index c = 0; c < sparse_.scales.size(); ++c)
            if (scales[c] != 0) {
                kept.push_back(c);
                factors.push_back(scales[c]);
            }
        const auto folded = [&](const MatrixXd& weights) -> MatrixXd {
            return as_vector(factors).asDiagonal() * weights(kept, every);
        };
        return {Form::published,
                VectorXd::Zero(problem_.design.size()),
                take(all_but_intercept(), kept),
                {dense_.exported(folded)}};
    }

private:
    /// Inputs at zero are skipped, but get a chance to return this often.
    static constexpr int steps_between_checks = 25;

    Indices all_but_intercept() const {
        Indices columns = sequence(problem_.design.size());
        columns.erase(columns.begin());
        return columns;
    }

    /// The scales of the exposures and covariates come first, and stay at 1.
    Index first_genetic() const { return sparse_.scales.size() - b_.size(); }

    void store_scales() {
        std::copy_n(b_.data(), b_.size(), sparse_.scales.values().data() + first_genetic());
    }

    bool step() override {
        if (steps() % steps_between_checks < 2) sparse_.skip_zeros(steps() % steps_between_checks == 1);
        auto& tape = dense_.tape;
        tape.reset();
        dense_.backward(problem_,
                        dense_.layers.after_first(tape, sparse_(tape, dense_.layers.layers.front())));

        surrogate_.clear(b_.rows(), b_.cols());
        approximate_(mcp_, b_, surrogate_);
        const T* gradient = sparse_.scales.gradient().data() + first_genetic();
        before_ = b_;
        for (Index i = 0; i < b_.size(); ++i)
            b_(i) -= options_.sparse_rate * (gradient[i] + 2 * surrogate_.quadratic(i) * b_(i));
        for (Index j = 0; j < b_.cols(); ++j) surrogate_.shrink(j, options_.sparse_rate, &b_(0, j));
        sparse_.scales.gradient().setZero();
        store_scales();
        bool is_still = dense_.update();
        for (Index i = 0; is_still && i < b_.size(); ++i)
            is_still = std::abs(b_(i) - before_(i)) < options_.tolerance;
        return is_still;
    }

    const LinearProblem& problem_;
    Mcp mcp_;
    AnyApproximation approximate_;
    NetworkOptions options_;
    MatrixXd b_;
    MatrixXd before_;
    Surrogate surrogate_;
    SparseLayer<T> sparse_;
    detail::DenseStack<T> dense_;
};

} // namespace funcge
