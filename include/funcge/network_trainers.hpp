#pragma once

#include <funcge/penalty/mcp.hpp>
#include <funcge/predictor.hpp>
#include <funcge/sparse_layer.hpp>
#include <miracle/core/autodiff/loss.hpp>
#include <miracle/core/optimisers/adam.hpp>
#include <miracle/core/optimisers/sgd.hpp>

namespace funcge {

/// Full-batch training of one non-linear form on a problem, which must outlive it.
class NetworkTrainer {
public:
    NetworkTrainer() = default;
    NetworkTrainer(const NetworkTrainer&) = delete;
    NetworkTrainer& operator=(const NetworkTrainer&) = delete;
    virtual ~NetworkTrainer() = default;

    /// Takes steps until there have been `total`, or the parameters have stopped moving.
    void advance_to(int total) {
        while (steps_ < total && !converged_) {
            converged_ = step();
            ++steps_;
        }
    }

    int steps() const { return steps_; }
    bool converged() const { return converged_; }
    virtual Predictor predictor() const = 0;

protected:
    /// True if it has converged.
    virtual bool step() = 0;

private:
    int steps_ = 0;
    bool converged_ = false;
};

namespace detail {
/// Dense layers with their optimiser and the penalty λ Σ ‖W‖².
template <class T>
class DenseStack {
public:
    miracle::Perceptron<T> layers;
    miracle::Tape<T> tape;

    DenseStack(Index inputs, const FitOptions& options, double frobenius, Random random,
               const miracle::Parameters<T>& others = {})
        : layers(inputs, options.network.hidden, options.network.activation, random), tape(options.execution),
          options_(options.network), groups_{{layers.weights(), options_.dense_rate, 2 * frobenius},
                                             {layers.biases(), options_.dense_rate},
                                             {others, options_.dense_rate / 10}},
          adam_(groups_),
          descent_(options_.optimiser == Optimiser::descent ? groups_ : miracle::ParameterGroups<T>{}) {}

    void backward(const LinearProblem& problem, miracle::Var<T> scores) {
        const miracle::Var<T> loss = apply_loss(tape, problem.loss, scores, problem.outcome.targets());
        if (!is_finite(loss.scalar())) fail("the network diverged; lower its learning rates");
        tape.backward(loss);
    }

    /// Returns whether no parameter moved further than the tolerance. That takes a copy of them all,
    /// so it is tested at every tenth step.
    bool update() {
        const bool tests = ++updates_ % 10 == 0;
        before_.clear();
        for (const auto& group : groups_)
            for (const auto* parameter : group.parameters)
                for (Index i = 0; tests && i < parameter->size(); ++i)
                    before_.push_back(parameter->values()[i]);
        if (options_.optimiser == Optimiser::adam) adam_.step(tape.execution());
        else descent_.step();
        if (!tests) return false;
        auto old = before_.begin();
        for (const auto& group : groups_)
            for (const auto* parameter : group.parameters)
                for (Index i = 0; i < parameter->size(); ++i)
                    if (std::abs(parameter->values()[i] - *old++) >= options_.tolerance) return false;
        return true;
    }

    /// The layers in double, with the first one's weights replaced by first(Wᵀ), both inputs × outputs.
    miracle::Perceptron<double> exported(const std::function<MatrixXd(const MatrixXd&)>& first) const {
        miracle::Perceptron<double> copy;
        copy.activation = layers.activation;
        for (const auto& layer : layers.layers) {
            MatrixXd transposed(layer.inputs(), layer.outputs());
            std::copy_n(layer.weights.values().data(), transposed.size(), transposed.data());
            if (copy.layers.empty()) transposed = first(transposed);
            auto& added = copy.layers.emplace_back(transposed.rows(), transposed.cols());
            std::copy_n(transposed.data(), transposed.size(), added.weights.values().data());
            std::copy_n(layer.bias.values().data(), layer.outputs(), added.bias.values().data());
        }
        return copy;
    }

private:
    NetworkOptions options_;
    miracle::ParameterGroups<T> groups_;
    miracle::Adam<T> adam_;
    miracle::Sgd<T> descent_;
    int updates_ = 0;
    std::vector<T> before_;
};
} // namespace detail

/// The index and network forms. Both start exactly at a linear solution and use only what it selected.
/// Its inputs are whitened by its penalised Hessian, so collinear ones train as fast as any.
template <class T>
class RefinementTrainer final : public NetworkTrainer {
public:
    RefinementTrainer(const LinearProblem& problem, VectorXd linear, Form form, const FitOptions& options,
                      double frobenius, Random random)
        : problem_(problem), linear_(std::move(linear)), form_(form),
          columns_(selected(problem.design, linear_)), shift_(std::ssize(columns_), 1),
          dense_(form == Form::index ? 1 : std::ssize(columns_), options, frobenius, random,
                 shift_.parameters()) {
        const MatrixXd x = problem.design.columns(columns_);
        const VectorXd scores = problem.design.times(linear_);
        const MatrixXd squares = cross_product(x, x);
        const auto rows = static_cast<double>(x.rows());
        const double curvature =
            rows * mean(diagonal(problem.hessian_at(scores, x))) / mean(diagonal(squares));
        const MatrixXd penalty = problem.plus_penalty(MatrixXd::Zero(x.cols(), x.cols()), columns_);
        MatrixXd metric = squares / rows;
        add_multiple(metric.data(), damping / std::max(curvature, 1e-3), entries(penalty));
        whitening_ = miracle::Cholesky(metric).whitening();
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
            shift_.weights.gradient()[c] += static_cast<T>(pull_(c) + dot(column(penalty_, c), change_));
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

/// The paper's algorithm. Each step approximates the MCP at the current b, differentiates the loss,
/// and moves b at the rate α₁ and the dense layers at α₂.
template <class T>
class PublishedTrainer final : public NetworkTrainer {
public:
    /// The sparse layer starts at the genetic part of `start`.
    PublishedTrainer(const LinearProblem& problem, const VectorXd& start, const Mcp& mcp,
                     AnyApproximation approximate, const FitOptions& options, double frobenius, Random random)
        : problem_(problem), mcp_(mcp), approximate_(std::move(approximate)), options_(options.network),
          b_(problem.design.effects(start)), sparse_(problem.design.columns(all_but_intercept())),
          dense_(problem.design.size() - 1, options, frobenius, random) {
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
        const auto folded = [&](const MatrixXd& weights) {
            return weighted_rows(factors, take_rows(weights, kept));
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
