#pragma once

#include <funcge/networks/predictor.hpp>
#include <funcge/solvers/problem.hpp>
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

    DenseStack(Index inputs, const NetworkOptions& options, const Execution& execution, double frobenius,
               Random random, const miracle::Parameters<T>& others = {})
        : layers(inputs, options.hidden, options.activation, random), tape(execution), options_(options),
          groups_{{layers.weights(), options_.dense_rate, 2 * frobenius},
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
        tape.execution().check_stop();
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

} // namespace funcge
