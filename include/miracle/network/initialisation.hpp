#pragma once

#include <miracle/core/statistics/family.hpp>
#include <miracle/data/scaling.hpp>
#include <miracle/network/network.hpp>

namespace miracle {

/// Where training starts, which decides the model.
enum class Start {
    informed, ///< the paper's network, with each node at the average of its inputs
    random,   ///< the paper's network, at random weights
    prior     ///< the default model, whose autoencoder starts at principal components
};

inline constexpr std::array<std::string_view, 3> start_names{"informed", "random", "prior"};

namespace detail {
template <class T>
std::vector<double> row_degrees(const Mask<T>& mask) {
    std::vector<double> degrees(mask.rows());
    mask.for_each_edge([&](Index, Index row, Index) { ++degrees[row]; });
    return degrees;
}

template <class T>
std::vector<double> column_degrees(const Mask<T>& mask) {
    std::vector<double> degrees(mask.cols());
    mask.for_each_edge([&](Index, Index, Index column) { ++degrees[column]; });
    return degrees;
}

/// Sets each edge's weight to value(row, column).
template <class T, class Value>
void set_weights(MaskedLayer<T>& layer, const Value& value) {
    layer.mask().for_each_edge([&](Index edge, Index row, Index column) {
        layer.weights.values()[edge] = static_cast<T>(value(row, column));
    });
}

template <class T, class Value>
void set_weights(SlicedLayer<T>& layer, const Value& value) {
    layer.mask().for_each_edge([&](Index edge, Index row, Index column) {
        layer.weight(edge) = static_cast<T>(value(row, column));
    });
}
} // namespace detail

/// Gives the autoencoder its first weights. `scalings` are each task's.
template <class T>
void initialise_autoencoder(Network<T>& network, const std::vector<Scaling<T>>& scalings, Start start,
                            Random& random) {
    const Mask<T>& site_gene = network.to_genes.mask();
    const Mask<T>& pathway_gene = network.to_mean.mask();
    const std::vector<double> genes_of_site = detail::row_degrees(site_gene);
    const std::vector<double> sites_of_gene = detail::column_degrees(site_gene);
    const std::vector<double> genes_of_pathway = detail::row_degrees(pathway_gene);
    const std::vector<double> pathways_of_gene = detail::column_degrees(pathway_gene);
    const auto draw = [&] { return start == Start::random ? random.normal() : 1.0; };

    // Genes start in the near-linear part of tanh. A gene in many pathways is shared out among them.
    detail::set_weights(network.to_genes,
                        [&](Index, Index gene) { return 0.25 * draw() / std::sqrt(sites_of_gene[gene]); });
    detail::set_weights(network.to_mean, [&](Index pathway, Index gene) {
        return 8 * draw() / std::sqrt(genes_of_pathway[pathway] * pathways_of_gene[gene]);
    });
    network.to_log_variance.bias.values().setConstant(-4);

    detail::set_weights(network.from_pathways,
                        [&](Index gene, Index) { return draw() / pathways_of_gene[gene]; });
    detail::set_weights(network.to_sites,
                        [&](Index site, Index) { return 0.1 * draw() / genes_of_site[site]; });
    for (Index site = 0; site < site_gene.rows(); ++site) {
        double sum = 0;
        double count = 0;
        for (const Scaling<T>& task : scalings)
            if (task.factor[site] > 0) {
                sum += task.mean[site];
                ++count;
            }
        const double mean = std::clamp(sum / count, 0.01, 0.99);
        network.to_sites.bias.values()[network.to_sites.slices()->row_places[site]] =
            static_cast<T>(logit(mean));
    }
}

} // namespace miracle
