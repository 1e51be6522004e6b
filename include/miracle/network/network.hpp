#pragma once

#include <miracle/core/autodiff/latent.hpp>
#include <miracle/core/layers/dense.hpp>
#include <miracle/core/layers/masked.hpp>
#include <miracle/core/layers/sliced.hpp>
#include <miracle/ontology/ontology.hpp>

namespace miracle {

/// What regularises the pathway layer: noise and KL, nothing, or an L1 penalty on activations.
enum class Variant { variational, plain, sparse };

inline constexpr std::array<std::string_view, 3> variant_names{"vae", "plain", "sparse"};
constexpr std::string_view name(Variant variant) { return variant_names[static_cast<std::size_t>(variant)]; }

struct Architecture {
    Variant variant = Variant::variational;
    std::optional<Activation> activation{}; ///< by default SiLU, and tanh in the paper's network
    /// The classifiers' hidden layers. By default there is one, which all tasks share; in the paper's network
    /// each task has its own, and by default none.
    std::vector<Index> hidden{};
};

/// The nodes as training sees them.
template <class T>
struct Code {
    Var<T> z;
    Var<T> penalty; ///< KL or L1; empty in the plain variant
};

/// The paper's network:
/// h = f(masked(x; A)),  μ = masked(h; B),  log σ² = masked(h; B),  z = μ + σ ε,
/// x̂ = sigmoid(masked(f(masked(z; Bᵀ)); Aᵀ)),  score_t = classifier_t(z) .
template <class T>
struct Network {
    Architecture architecture;
    SlicedEncoder<T> to_genes;
    MaskedLayer<T> to_mean;
    MaskedLayer<T> to_log_variance; ///< empty unless variational
    MaskedLayer<T> from_pathways;
    SlicedDecoder<T> to_sites;
    std::vector<Perceptron<T>> classifiers;

    /// The autoencoder at zero, without classifiers.
    Network(const Ontology& ontology, Architecture shape)
        : architecture(std::move(shape)),
          to_genes(std::make_shared<const Slices<T>>(Mask<T>(ontology.site_gene.cast<T>()))),
          to_mean(Mask<T>(ontology.pathway_gene.cast<T>())),
          to_log_variance(architecture.variant == Variant::variational ? to_mean : MaskedLayer<T>()),
          from_pathways(to_mean.mask().transposed()), to_sites(to_genes.slices()) {}

    Index pathways() const { return to_mean.mask().rows(); }

    Activation activation() const { return architecture.activation.value_or(Activation::tanh); }

    Perceptron<T>& add_classifier(Random& random) {
        return classifiers.emplace_back(pathways(), architecture.hidden, activation(), random);
    }

    Parameters<T> encoder_parameters() {
        return {&to_genes.weights, &to_genes.bias,           &to_mean.weights,
                &to_mean.bias,     &to_log_variance.weights, &to_log_variance.bias};
    }
    Parameters<T> decoder_parameters() {
        return {&from_pathways.weights, &from_pathways.bias, &to_sites.weights, &to_sites.bias};
    }
    Parameters<T> autoencoder_parameters() { return joined(encoder_parameters(), decoder_parameters()); }

    template <class Input>
    Var<T> genes(Tape<T>& tape, const Input& sites) const {
        return activate(tape, activation(), to_genes(tape, sites));
    }

    /// μ, which prediction uses for z.
    template <class Input>
    Var<T> embed(Tape<T>& tape, const Input& sites) const {
        return to_mean(tape, genes(tape, sites));
    }

    /// z as training sees it.
    template <class Input>
    Code<T> sample(Tape<T>& tape, const Input& sites, Random& random) const {
        const Var<T> h = genes(tape, sites);
        const Var<T> mean = to_mean(tape, h);
        if (architecture.variant == Variant::plain) return {mean, {}};
        if (architecture.variant == Variant::sparse)
            return {mean, add(tape, mean_absolute(tape, h), mean_absolute(tape, mean))};
        const Var<T> log_variance = to_log_variance(tape, h);
        return {reparameterise(tape, mean, log_variance, random), kl_divergence(tape, mean, log_variance)};
    }

    template <PlaceSource<T> Source>
    Var<T> reconstruction_error(Tape<T>& tape, Var<T> z, const Source& betas) const {
        return to_sites.squared_error(tape, decoded_genes(tape, z), betas);
    }

    Var<T> decoded_genes(Tape<T>& tape, Var<T> z) const {
        return activate(tape, activation(), from_pathways(tape, z));
    }
};

} // namespace miracle
