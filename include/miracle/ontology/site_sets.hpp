#pragma once

#include <miracle/ontology/ontology.hpp>

namespace miracle {

/// The sites of each named gene and pathway, ascending. A site of several of a pathway's genes stands once.
struct SiteSets {
    std::vector<std::vector<int>> genes;
    std::vector<std::vector<int>> pathways;

    explicit SiteSets(const Ontology& ontology)
        : genes(ontology.genes.size()), pathways(ontology.pathways.size()) {
        std::vector<std::vector<int>> pathways_of(genes.size());
        for (int p = 0; p < std::ssize(pathways); ++p)
            for (SparseMatrix<float>::InnerIterator edge(ontology.pathway_gene, p); edge; ++edge)
                pathways_of[edge.col()].push_back(p);
        for (int site = 0; site < ontology.site_gene.rows(); ++site)
            for (SparseMatrix<float>::InnerIterator edge(ontology.site_gene, site); edge; ++edge) {
                if (edge.col() >= std::ssize(genes)) continue;
                genes[edge.col()].push_back(site);
                for (const int p : pathways_of[edge.col()])
                    if (pathways[p].empty() || pathways[p].back() != site) pathways[p].push_back(site);
            }
    }
};

} // namespace miracle
