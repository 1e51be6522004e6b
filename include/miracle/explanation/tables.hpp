#pragma once

#include <miracle/core/support/result_table.hpp>
#include <miracle/explanation/attribution.hpp>
#include <miracle/explanation/differences.hpp>

namespace miracle {

namespace detail {
inline ResultTable findings_table(const char* level, const Names& before, const Names& after) {
    return ResultTable(joined(joined({"task", level, "rank", "effect", "p", "q", "direction", "z"}, before),
                              joined({"lower", "upper"}, after)));
}

/// The cells up to `z`, and then the rest.
template <class... Rest>
void add_finding(ResultTable& table, const TaskFindings& task, const std::string& name, std::size_t rank,
                 const Finding& f, const Rest&... rest) {
    table.add_row(task.task, name, rank + 1, f.effect, f.p, f.q, miracle::name(f.direction), f.z, rest...);
}

/// Each once, between semicolons.
inline std::string genes_of(const Ontology& nodes, const Indices& sites) {
    Indices genes;
    std::string symbols;
    for (const Index site : sites)
        for (SparseMatrix<float>::InnerIterator edge(nodes.site_gene, site); edge; ++edge)
            if (edge.col() < std::ssize(nodes.genes) && std::ranges::count(genes, edge.col()) == 0)
                symbols += (symbols.empty() ? "" : ";") + nodes.genes[genes.emplace_back(edge.col())];
    return symbols;
}
} // namespace detail

/// Pathways with the same measured genes get a row each, and share a rank.
inline ResultTable pathway_table(const Ontology& nodes, const std::vector<TaskFindings>& tasks) {
    ResultTable table = detail::findings_table(
        "pathway", {"genes", "difference", "p_difference", "overlaps", "overlap", "share"}, {"weight"});
    for (const TaskFindings& task : tasks)
        for (std::size_t rank = 0; rank < task.pathways.size(); ++rank) {
            const Finding& f = task.pathways[rank];
            const Names& names = nodes.pathways[f.node];
            const std::string better = f.overlapped >= 0 ? nodes.pathways[f.overlapped][0] : "";
            for (std::size_t k = 0; k < names.size(); ++k)
                detail::add_finding(table, task, names[k], rank, f, nodes.pathway_gene.row(f.node).nonZeros(),
                                    f.difference, f.p_difference, k > 0 ? names[0] : better,
                                    k > 0 ? 1 : f.overlap, f.share, f.lower, f.upper, f.weight);
        }
    return table;
}

inline ResultTable gene_table(const Ontology& nodes, const std::vector<TaskFindings>& tasks) {
    ResultTable table = detail::findings_table("gene", {}, {});
    for (const TaskFindings& task : tasks)
        for (std::size_t rank = 0; rank < task.genes.size(); ++rank)
            detail::add_finding(table, task, nodes.genes[task.genes[rank].node], rank, task.genes[rank],
                                task.genes[rank].lower, task.genes[rank].upper);
    return table;
}

inline ResultTable site_table(const Ontology& nodes, std::span<const TaskFindings> tasks,
                              const SitePlaces& places = {}) {
    ResultTable table = detail::findings_table("site", {"genes"}, {"se", "chr", "position", "logit_effect"});
    for (const TaskFindings& task : tasks)
        for (std::size_t rank = 0; rank < task.sites.size(); ++rank) {
            const Finding& site = task.sites[rank];
            const bool is_placed = places.has(site.node);
            detail::add_finding(table, task, nodes.sites[site.node], rank, site,
                                detail::genes_of(nodes, {site.node}), site.lower, site.upper, site.se,
                                is_placed ? places.chromosomes[places.chromosome_of[site.node]] : "",
                                is_placed ? places.bases[site.node] : missing, site.logit_effect);
        }
    return table;
}

inline ResultTable region_table(const Differences& found) {
    ResultTable table({"task", "chr", "from", "to", "sites", "effect", "p", "q", "genes"});
    const SitePlaces& places = found.places;
    for (const TaskFindings& task : found.tasks)
        for (const auto& [sites, effect, p, q] : task.regions)
            table.add_row(task.task, places.chromosomes[places.chromosome_of[sites[0]]],
                          places.bases[sites[0]], places.bases[sites.back()], sites.size(), effect, p, q,
                          detail::genes_of(*found.ontology, sites));
    return table;
}

inline ResultTable similarity_table(const std::vector<Similarity>& similarities) {
    ResultTable table({"task", "other", "correlation", "lower", "upper"});
    for (const Similarity& s : similarities)
        table.add_row(s.first, s.second, s.correlation, s.lower, s.upper);
    return table;
}

/// Within each level, the largest share first. A sample that cannot be judged has only its totals.
inline ResultTable attribution_table(const std::vector<Attribution>& attributions) {
    ResultTable table({"sample", "task", "level", "name", "attribution"});
    for (const Attribution& found : attributions) {
        table.add_row(found.sample, found.task, "total", "logit", found.logit);
        table.add_row(found.sample, found.task, "total", "baseline", found.baseline);
        if (is_missing(found.logit)) continue;
        for (const auto& [level, shares] :
             {std::pair{"pathway", &found.pathways}, {"gene", &found.genes}, {"site", &found.sites}}) {
            const std::vector<std::pair<std::string, double>> named(shares->begin(), shares->end());
            std::vector<double> smallness;
            smallness.reserve(named.size());
            for (const auto& share : named) smallness.push_back(-std::abs(share.second));
            for (const Index k : sorted_order(smallness))
                table.add_row(found.sample, found.task, level, named[k].first, named[k].second);
        }
    }
    return table;
}

} // namespace miracle
