#pragma once

#include <miracle/core/kernels/pack.hpp>
#include <miracle/io/knowledge_files.hpp>
#include <miracle/ontology/ontology.hpp>
#include <miracle/simulation/cohorts.hpp>

namespace bench {

using namespace miracle;

constexpr Index batch_size = 32;

/// The masks, outputs × inputs, of the files that MIRACLE_ANNOTATION and MIRACLE_GMT name, or else
/// of a random ontology of their size.
inline std::map<std::string, SparseMatrix<float>> masks() {
    const char* annotation = std::getenv("MIRACLE_ANNOTATION");
    const char* gmt = std::getenv("MIRACLE_GMT");
    const Knowledge knowledge = annotation != nullptr && gmt != nullptr
                                    ? io::read_knowledge(annotation, gmt)
                                    : simulate_knowledge({324'000, 19'000, 5'400, 35});
    Names sites;
    for (const auto& entry : knowledge.annotation) sites.push_back(entry.first);
    const Ontology ontology = build_ontology(distinct(sites), knowledge, {.max_genes = 100'000});
    return {{"site_gene", ontology.site_gene.transpose()}, {"gene_pathway", ontology.pathway_gene}};
}

} // namespace bench
