#pragma once

#include <miracle/core/kernels/pack.hpp>

#include <miracle/ontology/ontology.hpp>
#include <miracle/simulation/cohorts.hpp>

namespace bench {

using namespace miracle;

constexpr Index batch_size = 32;

/// The shapes of the PyTorch peer.
constexpr KnowledgeShape large_shape{480'000, 20'000, 3'000, 80};
constexpr KnowledgeShape small_shape{20'000, 8'000, 1'500, 80};

/// Pathways × genes, at the large shape.
inline SparseMatrix<float> pathway_mask() {
    const Knowledge knowledge =
        simulate_knowledge({100'000, large_shape.genes, large_shape.pathways, large_shape.genes_per_pathway});
    const Names sites = each_of(knowledge.annotation, [](const auto& entry) { return entry.first; });
    return build_ontology(distinct(sites), knowledge, {.max_genes = large_shape.genes}).pathway_gene;
}

} // namespace bench
