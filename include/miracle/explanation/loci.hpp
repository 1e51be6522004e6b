#pragma once

#include <miracle/core/statistics/folds.hpp>
#include <miracle/ontology/site_sets.hpp>

namespace miracle::detail {

/// Pathways as sets of loci. Genes that share half of either's sites, like the UGT1A family, are one locus,
/// and so one piece of evidence. A group is a gene, or after the genes a locus of several.
struct Loci {
    Index genes;
    Index groups;
    std::vector<std::vector<int>> groups_of_site;
    Indices loci;                                                ///< the groups that are loci
    std::vector<std::vector<std::pair<Index, double>>> pathways; ///< each one's loci, with their strengths

    Loci(const Ontology& ontology, const SiteSets& sets)
        : genes(std::ssize(sets.genes)), groups(genes), groups_of_site(ontology.sites.size()),
          pathways(sets.pathways.size()) {
        for (int gene = 0; gene < genes; ++gene)
            for (const int site : sets.genes[gene]) groups_of_site[site].push_back(gene);
        const Indices cluster_of = clusters(sets);
        Indices members(genes);
        for (const Index cluster : cluster_of) ++members[cluster];
        Indices group_of_cluster(genes, -1);
        for (Index gene = 0; gene < genes; ++gene) {
            Index& group = group_of_cluster[cluster_of[gene]];
            if (group < 0) group = loci.emplace_back(members[cluster_of[gene]] == 1 ? gene : groups++);
            for (const int site : sets.genes[gene])
                if (std::ranges::count(groups_of_site[site], group) == 0)
                    groups_of_site[site].push_back(static_cast<int>(group));
        }
        for (Index p = 0; p < std::ssize(pathways); ++p) {
            std::map<Index, double> strengths;
            for (SparseMatrix<float>::InnerIterator edge(ontology.pathway_gene, p); edge; ++edge) {
                double& strength = strengths[group_of_cluster[cluster_of[edge.col()]]];
                strength = std::max<double>(strength, edge.value());
            }
            pathways[p].assign(strengths.begin(), strengths.end());
        }
    }

private:
    Indices clusters(const SiteSets& sets) const {
        Units joined(genes);
        for (Index gene = 0; gene < genes; ++gene) {
            std::map<Index, double> common;
            for (const int site : sets.genes[gene])
                for (const int other : groups_of_site[site]) ++common[other];
            for (const auto& [other, count] : common)
                if (2 * count >= static_cast<double>(sets.genes[gene].size())) joined.link(gene, other);
        }
        return joined.numbers();
    }
};

} // namespace miracle::detail
