#pragma once

#include <miracle/core/layers/dense.hpp>
#include <miracle/formats/archive.hpp>

namespace miracle::io {

template <class T>
Json write_perceptron(ArchiveWriter& out, const Perceptron<T>& perceptron) {
    Json layers = Json::array();
    for (const auto& layer : perceptron.layers)
        layers.push_back(
            {{"weights", out.array(layer.weights.values())}, {"bias", out.array(layer.bias.values())}});
    return {{"activation", name(perceptron.activation)}, {"layers", layers}};
}

/// Sizes come from the stored arrays, so a file cannot claim more memory than it fills.
template <class T>
Perceptron<T> read_perceptron(const Archive& in, const Json& entry, Index inputs) {
    Perceptron<T> perceptron;
    perceptron.activation = enumerator<Activation>(entry.at("activation"), activation_names);
    for (const Json& stored : entry.at("layers")) {
        const Index outputs = std::ssize(in.numbers<T>(stored.at("bias")));
        require(std::ssize(in.numbers<T>(stored.at("weights"))) == inputs * outputs,
                "a layer does not fit its input");
        auto& layer = perceptron.layers.emplace_back(std::exchange(inputs, outputs), outputs);
        in.fill(stored.at("weights"), layer.weights.values());
        in.fill(stored.at("bias"), layer.bias.values());
    }
    require(!perceptron.layers.empty() && inputs == 1, "a network does not end in one score");
    return perceptron;
}

} // namespace miracle::io
