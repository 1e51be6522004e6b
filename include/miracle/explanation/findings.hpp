#pragma once

#include <miracle/core/statistics/association.hpp>
#include <miracle/ontology/ontology.hpp>

#include <tuple>

namespace miracle {

/// The evidence that one pathway, gene or site goes with one task's label.
struct Finding {
    Index node; ///< its position among the ontology's pathways, genes or sites
    /// Cases minus controls, or per standard deviation of a trait: in betas for a site, and otherwise
    /// in standard deviations of the node's score. Positive means more methylated.
    double effect = 0;
    double z = 0;
    double p = 1;
    double q = 1;         ///< over the whole table: every task, and `shared`
    double stability = 0; ///< the share of resamples and seeds in which p < 0.05 with the same sign

    // For a pathway, the above ask whether it differs more than random genes with as many probes.
    // These ask whether it differs at all.
    double difference = missing;
    double p_difference = missing;
    Index overlapped = -1; ///< the better-ranked pathway that shares most of its genes
    double overlap = 0;    ///< those genes' share of the smaller of the two
};

using Findings = std::vector<Finding>;

/// Each list is ranked, the strongest first.
struct TaskFindings {
    std::string task;
    Findings pathways;
    Findings genes;
    Findings sites;
};

inline constexpr std::array finding_levels{&TaskFindings::pathways, &TaskFindings::genes,
                                           &TaskFindings::sites};

/// A partial conjunction: at least two of the tasks have an effect in one direction. Its p-value,
/// (tasks − 1) × the second smallest, holds also when cohorts share their controls.
inline Findings shared_findings(const std::vector<const Findings*>& tasks) {
    std::map<Index, std::vector<const Finding*>> by_node;
    for (const Findings* findings : tasks)
        for (const Finding& finding : *findings) by_node[finding.node].push_back(&finding);
    Findings shared;
    for (auto& [node, found] : by_node) {
        if (found.size() < 2) continue;
        std::ranges::sort(found, {}, &Finding::z);
        const bool is_up = found.end()[-2]->z >= -found[1]->z;
        if (is_up) std::ranges::reverse(found);
        const Finding& second = *found[1];
        Finding& common = shared.emplace_back(Finding{node, (found[0]->effect + second.effect) / 2});
        if ((second.z > 0) != is_up) continue;
        common.z = second.z;
        common.p = std::min(1.0, static_cast<double>(found.size() - 1) * second.p);
        common.stability = std::min(found[0]->stability, second.stability);
    }
    return shared;
}

/// Sorts each list, and sets the q-values of each level over all tasks.
inline void rank_findings(std::vector<TaskFindings>& tasks) {
    for (const auto level : finding_levels) {
        std::vector<double> p;
        for (TaskFindings& task : tasks) {
            std::vector<std::array<double, 4>> keys;
            for (const Finding& f : task.*level)
                keys.push_back({f.p, -std::abs(f.z), -std::abs(f.effect), static_cast<double>(f.node)});
            task.*level = take(task.*level, sorted_order(keys));
            for (const Finding& finding : task.*level) p.push_back(finding.p);
        }
        const std::vector<double> q = q_values(p);
        auto next = q.begin();
        for (TaskFindings& task : tasks)
            for (Finding& finding : task.*level) finding.q = *next++;
    }
}

inline void mark_overlaps(Findings& ranked, const SparseMatrix<float>& pathway_gene) {
    std::vector<Indices> earlier_with(pathway_gene.cols()); // ranks, by gene
    const auto size_of = [&](Index node) {
        return static_cast<double>(pathway_gene.outerIndexPtr()[node + 1] -
                                   pathway_gene.outerIndexPtr()[node]);
    };
    for (Index rank = 0; rank < std::ssize(ranked); ++rank) {
        Finding& finding = ranked[rank];
        std::map<Index, double> common;
        for (SparseMatrix<float>::InnerIterator edge(pathway_gene, finding.node); edge; ++edge) {
            for (const Index earlier : earlier_with[edge.col()]) ++common[earlier];
            earlier_with[edge.col()].push_back(rank);
        }
        for (const auto& [earlier, count] : common) {
            const double share = count / std::min(size_of(finding.node), size_of(ranked[earlier].node));
            if (share > finding.overlap)
                std::tie(finding.overlapped, finding.overlap) = std::pair(ranked[earlier].node, share);
        }
    }
}

} // namespace miracle
