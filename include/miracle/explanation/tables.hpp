#pragma once

#include <miracle/core/support/result_table.hpp>
#include <miracle/explanation/attribution.hpp>
#include <miracle/explanation/similarity.hpp>

namespace miracle {

namespace detail {
inline ResultTable findings_table(const char* level, const Names& more = {}) {
    return ResultTable(joined(joined({"task", level, "rank", "effect", "p", "q", "direction", "z"}, more),
                              {"lower", "upper"}));
}

template <class... More>
void add_finding(ResultTable& table, const TaskFindings& task, const std::string& name, std::size_t rank,
                 const Finding& f, const More&... more) {
    table.add_row(task.task, name, rank + 1, f.effect, f.p, f.q, miracle::name(f.direction), f.z, more...,
                  f.lower, f.upper);
}
} // namespace detail

/// Pathways with the same measured genes get a row each, and share a rank.
inline ResultTable pathway_table(const Ontology& nodes, const std::vector<TaskFindings>& tasks) {
    ResultTable table = detail::findings_table(
        "pathway", {"genes", "difference", "p_difference", "overlaps", "overlap", "share"});
    for (const TaskFindings& task : tasks)
        for (std::size_t rank = 0; rank < task.pathways.size(); ++rank) {
            const Finding& f = task.pathways[rank];
            const Names& names = nodes.pathways[f.node];
            const std::string better = f.overlapped >= 0 ? nodes.pathways[f.overlapped][0] : "";
            for (std::size_t k = 0; k < names.size(); ++k)
                detail::add_finding(table, task, names[k], rank, f, nodes.pathway_gene.row(f.node).nonZeros(),
                                    f.difference, f.p_difference, k > 0 ? names[0] : better,
                                    k > 0 ? 1 : f.overlap, f.share);
        }
    return table;
}

inline ResultTable gene_table(const Ontology& nodes, const std::vector<TaskFindings>& tasks) {
    ResultTable table = detail::findings_table("gene");
    for (const TaskFindings& task : tasks)
        for (std::size_t rank = 0; rank < task.genes.size(); ++rank)
            detail::add_finding(table, task, nodes.genes[task.genes[rank].node], rank, task.genes[rank]);
    return table;
}

inline ResultTable site_table(const Ontology& nodes, std::span<const TaskFindings> tasks) {
    ResultTable table = detail::findings_table("site", {"genes"});
    for (const TaskFindings& task : tasks)
        for (std::size_t rank = 0; rank < task.sites.size(); ++rank) {
            const Finding& site = task.sites[rank];
            std::string symbols;
            for (SparseMatrix<float>::InnerIterator edge(nodes.site_gene, site.node); edge; ++edge)
                if (edge.col() < std::ssize(nodes.genes))
                    symbols += (symbols.empty() ? "" : ";") + nodes.genes[edge.col()];
            detail::add_finding(table, task, nodes.sites[site.node], rank, site, symbols);
        }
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
