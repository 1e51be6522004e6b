#pragma once

#include <funcge/networks/trainer.hpp>

namespace funcge {

/// The index and network forms. Both start exactly at a linear solution and use only what it selected.
/// Its inputs are whitened by its penalised Hessian, so collinear ones train as fast as any.
template <class T>
class RefinementTrainer final : public NetworkTrainer {
public:
    RefinementTrainer(const LinearProblem& problem, VectorXd linear, Form form, const NetworkOptions& options,
                      const Execution& execution, double frobenius, Random random)
        : problem_(problem), linear_(std::move(linear)), form_(form),
          columns_(selected(problem.design, linear_)), shift_(std::ssize(columns_), 1),
          dense_(form == Form::index ? 1 : std::ssize(columns_), options, execution, frobenius, random,
                 shift_.parameters()) {
        const MatrixXd x = problem.design.columns(columns_);
        const VectorXd scores = problem.design.times(linear_);
        const MatrixXd squares = cross_product(x, x);
        const auto rows = static_cast<double>(x.rows());
        const double curvature = rows * problem.hessian_at(scores, x).trace() / squares.trace();
        const MatrixXd penalty = problem.plus_penalty(MatrixXd::Zero(x.cols(), x.cols()), columns_);
        whitening_ =
            miracle::Cholesky(squares / rows + damping / std::max(curvature, 1e-3) * penalty).whitening();
        penalty_ = cross_product(whitening_, product(penalty, whitening_));
        pull_ = cross_product(whitening_, as_vector(take(problem.penalty_times(linear_), columns_)));
        index_scale_ = 1 / std::max(1e-6, standard_deviation(as_values(scores)));
        change_.resize(x.cols());
        inputs_.resize((x.cols() + 1) * miracle::padded<T>(x.rows()));
        const MatrixXd whitened = product(x, whitening_);
        for (Index c = 0; c < x.cols(); ++c) std::ranges::copy(column(whitened, c), block().row(c));
        std::ranges::copy(as_values(scores), block().row(x.cols()));
    }

    Predictor predictor() const override {
        Predictor result{form_, linear_, columns_};
        const MatrixXd change = product(whitening_, as_vector(change_));
        for (Index c = 0; c < change.rows(); ++c) result.linear[columns_[c]] += change(c);
        result.linear[0] += shift_.bias.values()[0];
        MatrixXd front = whitening_;
        if (form_ == Form::index) {
            result.inputs.push_back(0); // g sees the intercept too
            front.resize(std::ssize(result.inputs), 1);
            for (Index c = 0; c < front.rows(); ++c)
                front(c) = index_scale_ * result.linear[result.inputs[c]];
        }
        result.networks.push_back(
            dense_.exported([&](const MatrixXd& weights) { return product(front, weights); }));
        return result;
    }

private:
    /// A network makes more of noise than a linear model does, so it sees weak directions damped harder.
    static constexpr double damping = 30;

    /// All but the intercept of what is not zero.
    static Indices selected(const Design& design, const VectorXd& b) {
        Indices columns;
        for (Index c = 1; c < design.size(); ++c)
            if (b[c] != 0) columns.push_back(c);
        return columns;
    }

    miracle::Block<T> block() { return {inputs_.data(), std::ssize(columns_) + 1, problem_.design.rows()}; }

    bool step() override {
        auto& tape = dense_.tape;
        const Index width = std::ssize(columns_);
        tape.reset();
        const miracle::Var<T> x = tape.view(block().slice(0, width));
        const miracle::Var<T> index = add(tape, tape.view(block().slice(width, width + 1)), shift_(tape, x));
        const miracle::Var<T> seen =
            form_ == Form::index ? weighted_sum(tape, std::array{miracle::Term<T>{index, index_scale_}}) : x;
        dense_.backward(problem_, add(tape, index, dense_.layers(tape, seen)));

        for (Index c = 0; c < width; ++c)
            shift_.weights.gradient()[c] +=
                static_cast<T>(pull_(c) + penalty_.col(c).dot(as_vector(change_)));
        const bool is_still = dense_.update();
        std::copy_n(shift_.weights.values().data(), width, change_.data());
        return is_still;
    }

    const LinearProblem& problem_;
    VectorXd linear_;
    Form form_;
    Indices columns_;
    miracle::DenseLayer<T> shift_; ///< the change of the linear coefficients, whitened
    detail::DenseStack<T> dense_;
    MatrixXd whitening_;
    MatrixXd penalty_; ///< the quadratic penalty's Hessian and gradient in that change
    MatrixXd pull_;
    std::vector<double> change_; ///< the change itself, in double
    double index_scale_;
    miracle::Buffer<T> inputs_; ///< the whitened columns, then the starting scores
};

} // namespace funcge
