#pragma once

#include <miracle/autoencoder/constants.hpp>
#include <miracle/network/network.hpp>

namespace miracle::detail {

/// The default model's layers on the tape. They read the linear posterior of the nodes, with means u and
/// standard deviations s, which is exact if the nodes are normal. The encoder's last layers learn what that
/// misses, such as clusters, and can move a node as far as it is in doubt:
///
///     h = f(A (u, mean s))     μ = u + s ∘ B h     log σ² = log s² + C h     z = μ + σ ε
///     score_t = head_t(f(D z))
template <class T>
struct NodeNetwork {
    Variant variant;
    Activation activation;
    DenseLayer<T> to_hidden;
    DenseLayer<T> to_mean;
    DenseLayer<T> to_log_variance;
    std::vector<DenseLayer<T>> shared{}; ///< the classifiers' hidden layers
    std::vector<DenseLayer<T>> heads{};  ///< by task

    /// It starts as the linear posterior, with scores of 0. `outputs` are by task.
    static NodeNetwork untrained(Index nodes, const Architecture& shape, const Indices& outputs,
                                 Random& random) {
        NodeNetwork network{shape.variant,
                            shape.activation.value_or(Activation::silu),
                            {nodes + 1, constants::encoder_units, random},
                            {constants::encoder_units, nodes},
                            {constants::encoder_units, nodes}};
        Index inputs = nodes;
        for (const Index width : shape.hidden.empty() ? Indices{constants::classifier_units} : shape.hidden)
            network.shared.emplace_back(std::exchange(inputs, width), width, random);
        for (const Index count : outputs) network.heads.emplace_back(inputs, count);
        return network;
    }

    Index nodes() const { return to_mean.outputs(); }

    /// Both are nodes × samples.
    struct Input {
        Var<T> means;
        Var<T> spreads;
    };

    /// μ, which prediction uses for z.
    Var<T> embed(Tape<T>& tape, const Input& input) const {
        return mean_of(tape, input, hidden(tape, input));
    }

    /// z as training sees it.
    Code<T> sample(Tape<T>& tape, const Input& input, Random& random) const {
        const Var<T> h = hidden(tape, input);
        const Var<T> mean = mean_of(tape, input, h);
        if (variant == Variant::plain) return {mean, {}};
        if (variant == Variant::sparse)
            return {mean, add(tape, mean_absolute(tape, h), mean_absolute(tape, mean))};
        const Var<T> linear = tape.result(nodes(), h.cols(), false);
        linear.matrix() = 2 * input.spreads.matrix().array().log();
        const Var<T> log_variance = add(tape, linear, to_log_variance(tape, h));
        return {reparameterise(tape, mean, log_variance, random), kl_divergence(tape, mean, log_variance)};
    }

    /// What every head reads.
    Var<T> features(Tape<T>& tape, Var<T> z) const {
        for (const DenseLayer<T>& layer : shared) z = activate(tape, activation, layer(tape, z));
        return z;
    }

private:
    Var<T> hidden(Tape<T>& tape, const Input& input) const {
        const Var<T> both = tape.result(nodes() + 1, input.means.cols(), input.means.needs_gradient());
        both.matrix().topRows(nodes()) = input.means.matrix();
        both.matrix().bottomRows(1) = input.spreads.matrix().colwise().mean();
        tape.on_backward(both, [&tape, means = input.means](Block<T> slopes) {
            as_matrix(tape.adjoint(means)) += as_matrix(slopes).topRows(means.rows());
        });
        return activate(tape, activation, to_hidden(tape, both));
    }

    Var<T> mean_of(Tape<T>& tape, const Input& input, Var<T> h) const {
        return add(tape, input.means, multiply(tape, input.spreads, to_mean(tape, h)));
    }
};

} // namespace miracle::detail
