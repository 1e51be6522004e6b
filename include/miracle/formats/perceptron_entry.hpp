#pragma once

#include <miracle/core/layers/dense.hpp>
#include <miracle/formats/archive.hpp>

namespace miracle::io {

template <class T>
Json write_layer(ArchiveWriter& out, const DenseLayer<T>& layer) {
    return {{"weights", out.array(layer.weights.values())}, {"bias", out.array(layer.bias.values())}};
}

/// Sizes come from the stored arrays, so a file cannot claim more memory than it fills.
template <class T>
DenseLayer<T> read_layer(const Archive& in, const Json& entry, Index inputs) {
    const Index outputs = std::ssize(in.numbers<T>(entry.at("bias")));
    require(std::ssize(in.numbers<T>(entry.at("weights"))) == inputs * outputs,
            "a layer does not fit its input");
    DenseLayer<T> layer(inputs, outputs);
    in.fill(entry.at("weights"), layer.weights.values());
    in.fill(entry.at("bias"), layer.bias.values());
    return layer;
}

template <class T>
Json write_perceptron(ArchiveWriter& out, const Perceptron<T>& perceptron) {
    Json layers = Json::array();
    for (const auto& layer : perceptron.layers) layers.push_back(write_layer(out, layer));
    return {{"activation", name(perceptron.activation)}, {"layers", layers}};
}

template <class T>
Perceptron<T> read_perceptron(const Archive& in, const Json& entry, Index inputs) {
    Perceptron<T> perceptron;
    perceptron.activation = enumerator<Activation>(entry.at("activation"), activation_names);
    for (const Json& stored : entry.at("layers"))
        inputs = perceptron.layers.emplace_back(read_layer<T>(in, stored, inputs)).outputs();
    require(!perceptron.layers.empty() && inputs == 1, "a network does not end in one score");
    return perceptron;
}

} // namespace miracle::io
