// Builds a masked network of any depth from the tape and layers, and trains it with minibatches.

#include <miracle/core/engine.hpp>

#include <cstdio>
#include <exception>
#include <vector>

using namespace miracle;

namespace {

Mask<float> tree_mask(Index inputs, Index outputs) {
    SparseMatrix<float> edges(outputs, inputs);
    for (Index i = 0; i < inputs; ++i) edges.insert(i * outputs / inputs, i) = 1;
    return Mask<float>(edges);
}

struct TreeNetwork {
    std::vector<MaskedLayer<float>> hidden;
    DenseLayer<float> head;

    TreeNetwork(const std::vector<Index>& widths, Random& random) : head(widths.back(), 1, random) {
        for (std::size_t d = 1; d < widths.size(); ++d)
            hidden.emplace_back(tree_mask(widths[d - 1], widths[d]), random);
    }
    auto parameters() {
        auto all = head.parameters();
        for (auto& layer : hidden) all = joined(all, layer.parameters());
        return all;
    }
    Var<float> operator()(Tape<float>& tape, const Eigen::MatrixXf& features) {
        Var<float> x = tape.constant(features);
        for (auto& layer : hidden) x = activate(tape, Activation::tanh, layer(tape, x));
        return head(tape, x);
    }
};

struct LabelledSamples {
    Eigen::MatrixXf features; // features × samples, as the tape wants them
    std::vector<double> labels;
};

LabelledSamples planted_samples(Index features, Index count, Random& random) {
    LabelledSamples set{Eigen::MatrixXf(features, count), {}};
    for (float& value : set.features.reshaped()) value = static_cast<float>(random.normal());
    for (const auto& x : set.features.colwise())
        set.labels.push_back(x.head(8).sum() - x.tail(8).sum() + random.normal() > 0);
    return set;
}

LabelledSamples random_minibatch(const LabelledSamples& set, Index size, Random& random) {
    LabelledSamples batch{Eigen::MatrixXf(set.features.rows(), size), {}};
    for (Index i = 0; i < size; ++i) {
        const auto sample = random.below(set.labels.size());
        batch.features.col(i) = set.features.col(sample);
        batch.labels.push_back(set.labels[sample]);
    }
    return batch;
}

} // namespace

int main() try {
    const std::vector<Index> widths{64, 16, 8, 4};
    Random random(1);
    const auto training = planted_samples(widths.front(), 1000, random);
    const auto held_out = planted_samples(widths.front(), 400, random);

    TreeNetwork network(widths, random);
    Adam<float> optimiser({{network.parameters(), 0.01, 1e-4}});
    Tape<float> tape;
    for (int step = 0; step < 500; ++step) {
        const auto batch = random_minibatch(training, 32, random);
        tape.reset();
        tape.backward(apply_loss(tape, CrossEntropy{}, network(tape, batch.features), {batch.labels}));
        optimiser.step();
    }

    tape.reset();
    const double area = auroc(network(tape, held_out.features).values(), held_out.labels);
    std::printf("held-out AUROC %.2f\n", area);
    return area > 0.8 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
