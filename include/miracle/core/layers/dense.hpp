#pragma once

#include <miracle/core/autodiff/elementwise.hpp>
#include <miracle/core/kernels/dense.hpp>

namespace miracle {

inline constexpr Index max_layer_width = 16'384;
inline constexpr Index max_hidden_layers = 16;
inline constexpr Index max_layer_weights = Index{1} << 28U;

/// y = W x + b, with W row-major.
template <class T>
class DenseLayer {
public:
    Parameter<T> weights;
    Parameter<T> bias;

    /// All parameters start at zero.
    DenseLayer(Index inputs, Index outputs) : weights(weight_count(inputs, outputs)), bias(outputs) {}

    /// W ~ N(0, 1 / inputs).
    DenseLayer(Index inputs, Index outputs, Random& random) : DenseLayer(inputs, outputs) {
        for (T& weight : weights.values()) weight = static_cast<T>(random.normal() / std::sqrt(inputs));
    }

    Index outputs() const { return bias.size(); }
    Index inputs() const { return weights.size() / outputs(); }
    Parameters<T> parameters() { return {&weights, &bias}; }

    Var<T> operator()(Tape<T>& tape, Var<T> x) const {
        require(x.rows() == inputs(), "DenseLayer: ", x.rows(), " inputs for a layer of ", inputs());
        const Var<T> y =
            tape.result(outputs(), x.cols(), x.needs_gradient() || tape.tracks(weights) || tape.tracks(bias));

        kernels::dense_forward(tape.execution(), weights.values().data(), bias.values().data(), x.block(),
                               y.block());
        tape.on_backward(y, [this, &tape, x](Block<T> dy) {
            const Execution& execution = tape.execution();
            if (tape.tracks(weights))
                kernels::dense_weight_gradient(execution, dy, x.block(), weights.gradient().data());
            if (tape.tracks(bias)) kernels::bias_gradient(execution, dy, bias.gradient().data());
            if (!x.needs_gradient()) return;
            const auto [dx, is_new] = tape.claim_adjoint(x);
            kernels::dense_input_gradient(execution, weights.values().data(), dy, dx, is_new);
        });
        return y;
    }

private:
    static Index weight_count(Index inputs, Index outputs) {
        require(outputs >= 1 && outputs <= max_layer_width, "a dense layer needs 1 to ", max_layer_width,
                " units, not ", outputs);
        require(inputs >= 0 && inputs <= max_layer_weights / outputs, "a dense layer of ", inputs, " x ",
                outputs, " is past the limit of ", max_layer_weights, " weights");
        return inputs * outputs;
    }
};

inline void validate_hidden(const std::vector<Index>& hidden) {
    require(std::ssize(hidden) <= max_hidden_layers, "at most ", max_hidden_layers,
            " hidden layers are allowed, not ", hidden.size());
    for (const Index width : hidden)
        require(width >= 1 && width <= max_layer_width, "a hidden layer needs 1 to ", max_layer_width,
                " units, not ", width);
}

/// Dense layers down to one score per sample. Without hidden layers it is linear.
template <class T>
struct Perceptron {
    std::vector<DenseLayer<T>> layers;
    Activation activation = Activation::tanh;

    Perceptron() = default;

    /// The last layer starts at zero, and with it the score.
    Perceptron(Index inputs, const std::vector<Index>& hidden, Activation between, Random& random)
        : activation(between) {
        validate_hidden(hidden);
        for (const Index width : hidden) layers.emplace_back(std::exchange(inputs, width), width, random);
        layers.emplace_back(inputs, 1);
    }

    Parameters<T> weights() {
        Parameters<T> all;
        for (auto& layer : layers) all.push_back(&layer.weights);
        return all;
    }
    Parameters<T> biases() {
        Parameters<T> all;
        for (auto& layer : layers) all.push_back(&layer.bias);
        return all;
    }

    Parameters<T> parameters() { return joined(weights(), biases()); }

    Var<T> operator()(Tape<T>& tape, Var<T> x) const { return after_first(tape, layers.front()(tape, x)); }

    /// The score, given the first layer's output.
    Var<T> after_first(Tape<T>& tape, Var<T> x) const {
        for (std::size_t k = 1; k < layers.size(); ++k) x = layers[k](tape, activate(tape, activation, x));
        return x;
    }
};

} // namespace miracle
