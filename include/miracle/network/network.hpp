#pragma once

#include <miracle/core/autodiff/latent.hpp>
#include <miracle/network/evidence.hpp>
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
/// x̂ = sigmoid(masked(f(masked(z; Bᵀ)); Aᵀ)),  score_t = classifier_t(z) + head_t(evidence).
template <class T>
struct Network {
    Architecture architecture;
    SlicedEncoder<T> to_genes;
    MaskedLayer<T> to_mean;
    MaskedLayer<T> to_log_variance; ///< empty unless variational
    MaskedLayer<T> from_pathways;
    SlicedDecoder<T> to_sites;
    std::vector<Perceptron<T>> classifiers;
    std::optional<EvidenceLayers<T>> evidence;
    std::vector<std::optional<EvidenceHead<T>>> heads; ///< by task, like the classifiers

    /// The autoencoder at zero, without classifiers.
    Network(const Ontology& ontology, Architecture shape)
        : architecture(std::move(shape)),
          to_genes(std::make_shared<const Slices<T>>(Mask<T>(ontology.site_gene.cast<T>()))),
          to_mean(Mask<T>(ontology.pathway_gene.cast<T>())),
          to_log_variance(architecture.variant == Variant::variational ? to_mean : MaskedLayer<T>()),
          from_pathways(to_mean.mask().transposed()), to_sites(to_genes.slices()) {}

    Index pathways() const { return to_mean.mask().rows(); }

    void add_evidence_layers() {
        if (!evidence) evidence.emplace(to_genes.slices(), to_mean.mask());
    }

    Perceptron<T>& add_classifier(Random& random) {
        heads.emplace_back();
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
    Parameters<T> evidence_parameters() { return evidence ? evidence->parameters() : Parameters<T>{}; }
    Parameters<T> head_parameters(Index task) {
        return heads[task] ? heads[task]->parameters() : Parameters<T>{};
    }
    Parameters<T> classifier_parameters(Index task) {
        return joined(classifiers[task].parameters(), head_parameters(task));
    }

    /// All but the autoencoder's.
    Parameters<T> predicting_parameters() {
        Parameters<T> all = evidence_parameters();
        for (Index task = 0; task < std::ssize(classifiers); ++task) append(all, classifier_parameters(task));
        return all;
    }
    Parameters<T> parameters() { return joined(autoencoder_parameters(), predicting_parameters()); }

    template <PlaceSource<T> Source>
    Var<T> add_up(Tape<T>& tape, const Source& sites) const {
        return evidence->to_pathways(tape, evidence->to_genes(tape, sites));
    }

    /// The pathway layer, as the classifiers see it. The last two may be empty if the task has no use for
    /// them.
    struct Bottleneck {
        Var<T> z;
        Var<T> gated{}; ///< the evidence of the gated sites
        Var<T> plain{}; ///< and of all sites alike
    };

    Var<T> score(Tape<T>& tape, const Bottleneck& pathways, Index task) const {
        Var<T> total = classifiers[task](tape, pathways.z);
        if (!heads[task]) return total;
        total = add(tape, total, heads[task]->gated(tape, pathways.gated));
        if (!heads[task]->has_spread()) return total;
        return add(tape, total, heads[task]->spread(tape, multiply(tape, pathways.plain, pathways.plain)));
    }

    /// Adds what a task needs of a batch, and is not there yet.
    template <class AnyBatch>
    void complete(Tape<T>& tape, Bottleneck& pathways, const AnyBatch& batch, Index task) const {
        if (!heads[task]) return;
        if (!pathways.gated) pathways.gated = add_up(tape, batch.gated());
        if (!pathways.plain && heads[task]->has_spread()) pathways.plain = add_up(tape, batch.whole());
    }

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

    template <PlaceSource<T> Source>
    Var<T> reconstruction_error(Tape<T>& tape, Var<T> z, const Source& betas) const {
        return to_sites.squared_error(tape, decoded_genes(tape, z), betas);
    }

    Var<T> decoded_genes(Tape<T>& tape, Var<T> z) const {
        return activate(tape, architecture.activation, from_pathways(tape, z));
    }
};

} // namespace miracle
