#pragma once

#include <miracle/core/autodiff/latent.hpp>
#include <miracle/core/layers/dense.hpp>
#include <miracle/core/layers/masked.hpp>
#include <miracle/core/layers/streamed.hpp>
#include <miracle/ontology/ontology.hpp>

namespace miracle {

/// What regularises the pathway layer: noise and KL, nothing, or an L1 penalty on activations.
enum class Variant { variational, plain, sparse };

inline constexpr std::array<std::string_view, 3> variant_names{"vae", "plain", "sparse"};
constexpr std::string_view name(Variant variant) { return variant_names[static_cast<std::size_t>(variant)]; }

struct Architecture {
    Variant variant = Variant::variational;
    Activation activation = Activation::tanh;
    std::vector<Index> hidden{}; ///< of each classifier; none makes it linear in the pathways
};

/// h = f(masked(x; A)),  μ = masked(h; B),  log σ² = masked(h; B),  z = μ + σ ε,
/// x̂ = sigmoid(masked(f(masked(z; Bᵀ)); Aᵀ)),  score_t = classifier_t(z).
template <class T>
struct Network {
    Architecture architecture;
    StreamedEncoder<T> to_genes;
    MaskedLayer<T> to_mean;
    MaskedLayer<T> to_log_variance; ///< empty unless variational
    MaskedLayer<T> from_pathways;
    StreamedDecoder<T> to_sites;
    std::vector<Perceptron<T>> classifiers;

    /// The autoencoder at zero, without classifiers.
    Network(const Ontology& ontology, Architecture shape)
        : architecture(std::move(shape)), to_genes(Mask<T>(ontology.site_gene.cast<T>())),
          to_mean(Mask<T>(ontology.pathway_gene.cast<T>())),
          to_log_variance(architecture.variant == Variant::variational ? to_mean : MaskedLayer<T>()),
          from_pathways(to_mean.mask().transposed()), to_sites(to_genes.mask()) {}

    Index pathways() const { return to_mean.mask().rows(); }

    Perceptron<T>& add_classifier(Random& random) {
        return classifiers.emplace_back(pathways(), architecture.hidden, architecture.activation, random);
    }

    Parameters<T> encoder_parameters() {
        return {&to_genes.weights, &to_genes.bias,           &to_mean.weights,
                &to_mean.bias,     &to_log_variance.weights, &to_log_variance.bias};
    }
    Parameters<T> decoder_parameters() {
        return {&from_pathways.weights, &from_pathways.bias, &to_sites.weights, &to_sites.bias};
    }
    Parameters<T> autoencoder_parameters() { return joined(encoder_parameters(), decoder_parameters()); }
    Parameters<T> classifier_parameters(Index task) { return classifiers[task].parameters(); }

    Parameters<T> parameters() {
        Parameters<T> all = autoencoder_parameters();
        for (Index task = 0; task < std::ssize(classifiers); ++task)
            all = joined(all, classifier_parameters(task));
        return all;
    }

    /// `sites` is a TileSource or a Var.
    template <class Input>
    Var<T> genes(Tape<T>& tape, const Input& sites) const {
        return activate(tape, architecture.activation, to_genes(tape, sites));
    }

    /// μ, which prediction uses for z.
    template <class Input>
    Var<T> embed(Tape<T>& tape, const Input& sites) const {
        return to_mean(tape, genes(tape, sites));
    }

    struct Code {
        Var<T> z;
        Var<T> penalty; ///< KL or L1; empty in the plain variant
    };

    /// z as training sees it.
    template <class Input>
    Code sample(Tape<T>& tape, const Input& sites, Random& random) const {
        const Var<T> h = genes(tape, sites);
        const Var<T> mean = to_mean(tape, h);
        if (architecture.variant == Variant::plain) return {mean, {}};
        if (architecture.variant == Variant::sparse)
            return {mean, add(tape, mean_absolute(tape, h), mean_absolute(tape, mean))};
        const Var<T> log_variance = to_log_variance(tape, h);
        return {reparameterise(tape, mean, log_variance, random), kl_divergence(tape, mean, log_variance)};
    }

    template <TileSource<T> Source>
    Var<T> reconstruction_error(Tape<T>& tape, Var<T> z, const Source& betas) const {
        return to_sites.squared_error(tape, activate(tape, architecture.activation, from_pathways(tape, z)),
                                      betas);
    }
};

} // namespace miracle
