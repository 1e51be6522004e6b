#pragma once

#include <miracle/core/statistics/association.hpp>
#include <miracle/ontology/ontology.hpp>

#include <map>
#include <tuple>

namespace miracle {

/// How a node's sites move: together, or each its own way.
enum class Movement { up, down, mixed };

inline constexpr std::array<std::string_view, 3> movement_names{"up", "down", "mixed"};

constexpr std::string_view name(Movement direction) {
    return movement_names[static_cast<std::size_t>(direction)];
}

/// The evidence that one pathway, gene or site goes with one task's label.
struct Finding {
    Index node; ///< its position among the ontology's pathways, genes or sites
    /// Cases minus controls, or per unit of a trait: in betas for a site, and otherwise in standard
    /// deviations of the node's score. Positive means more methylated. If the direction is mixed, it is the
    /// root mean square of the sites' effects, in their standard deviations.
    double effect = 0;
    double z = 0; ///< of p; negative for `down`
    double p = 1;
    double q = 1; ///< within its task and level
    Movement direction = Movement::up;
    double lower = missing; ///< a 95% interval of the effect
    double upper = missing;
    double z_common = 0;           ///< the test for a common direction alone
    double p_mixed = missing;      ///< and that for any directions; a site has none
    double se = missing;           ///< of a site's effect
    double logit_effect = missing; ///< a site's effect on the scale of its test

    // For a pathway, the above ask whether it differs more than random genes with as many probes.
    // These ask whether it differs at all.
    double difference = missing;
    double p_difference = missing;
    double weight = 1; ///< its part of the error rate, over an even part; findings are ranked by p / weight
    double share = missing; ///< of the variance of the model's held-out scores
    Index overlapped = -1;  ///< the better-ranked pathway that shares most of its genes
    double overlap = 0;     ///< those genes' share of the smaller of the two
    Index leader = -1;      ///< the better-ranked pathway that it folds into, and that folds into no other

    /// Sets p, z and the direction from the two tests.
    void combine(bool is_mixed) {
        p = is_missing(p_mixed) ? two_sided_p(z_common)
                                : smallest_of(std::min(two_sided_p(z_common), p_mixed), 2);
        direction = is_mixed ? Movement::mixed : std::signbit(z_common) ? Movement::down : Movement::up;
        z = (direction == Movement::down ? -1 : 1) * two_sided_z(p);
    }
    /// With the ends of its interval.
    void set_effect(const std::array<double, 3>& all) {
        std::tie(effect, lower, upper) = std::tuple(all[0], all[1], all[2]);
    }
    bool is_found() const { return q < 0.05; }
};

using Findings = std::vector<Finding>;

/// Neighbouring sites that differ in one direction.
struct Region {
    Indices sites;     ///< among the ontology's, along the chromosome
    double effect = 0; ///< the mean of theirs
    double p = 1;      ///< of its strongest window
    double q = 1;      ///< that times the number of windows, by Bonferroni's rule
};

/// Each list is ranked, the strongest first.
struct TaskFindings {
    std::string task;
    Findings pathways;
    Findings genes;
    Findings sites;
    std::vector<Region> regions{}; ///< those with q < 0.05, if the sites have positions
    // What the sites' model shares among them.
    double variance_ratio = missing; ///< of the cases over the controls
    double correlation = missing;    ///< within a unit; 1 for matched sets, which are fixed effects
    double prior_degrees = missing;  ///< of freedom that moderation adds
};

inline constexpr std::array finding_levels{&TaskFindings::pathways, &TaskFindings::genes,
                                           &TaskFindings::sites};

/// A partial conjunction: at least two of the tasks have an effect in one direction, or both in any. Its
/// p-value, (tasks − 1) × the second smallest, holds also when cohorts share their controls.
inline Findings shared_findings(const std::vector<const Findings*>& tasks) {
    std::vector<std::vector<const Finding*>> by_node;
    for (const Findings* findings : tasks)
        for (const Finding& finding : *findings) {
            by_node.resize(std::max<std::size_t>(by_node.size(), finding.node + 1));
            by_node[finding.node].push_back(&finding);
        }
    Findings shared;
    for (auto& found : by_node) {
        if (found.size() < 2) continue;
        const auto others = static_cast<double>(found.size() - 1);
        Finding& common = shared.emplace_back(Finding{found[0]->node});
        std::vector<double> mixed;
        for (const Finding* finding : found)
            if (!is_missing(finding->p_mixed)) mixed.push_back(finding->p_mixed);
        if (mixed.size() >= 2) common.p_mixed = std::min(1.0, others * mixed[sorted_order(mixed)[1]]);

        std::ranges::stable_sort(found, {}, &Finding::z_common);
        const bool is_up = found.end()[-2]->z_common >= -found[1]->z_common;
        if (is_up) std::ranges::reverse(found);
        if ((found[1]->z_common > 0) == is_up)
            common.z_common = (is_up ? 1 : -1) * two_sided_z(others * two_sided_p(found[1]->z_common));
        const bool do_both_agree =
            found[0]->direction != Movement::mixed && found[1]->direction == found[0]->direction;
        common.combine(!do_both_agree && !is_missing(common.p_mixed) &&
                       common.p_mixed < two_sided_p(common.z_common));
        if (common.direction == Movement::mixed) std::ranges::stable_sort(found, {}, &Finding::p);
        const auto effect_of = [&](const Finding* one) {
            return common.direction == Movement::mixed ? std::abs(one->effect) : one->effect;
        };
        common.effect = (effect_of(found[0]) + effect_of(found[1])) / 2;
    }
    return shared;
}

/// Sorts a list, and sets its q-values by Benjamini and Hochberg's rule, with weights (Genovese et al. 2006).
inline void rank_findings(Findings& findings) {
    std::vector<std::array<double, 3>> keys;
    for (const Finding& f : findings)
        keys.push_back({f.p / f.weight, -std::abs(f.effect), static_cast<double>(f.node)});
    findings = take(findings, sorted_order(keys));
    std::vector<double> p;
    for (const Finding& finding : findings) p.push_back(finding.p / finding.weight);
    const std::vector<double> q = q_values(p);
    for (std::size_t k = 0; k < q.size(); ++k) findings[k].q = q[k];
}

/// The genomic inflation λ of a list.
inline double inflation(const Findings& findings) {
    std::vector<double> p;
    for (const Finding& finding : findings) p.push_back(finding.p);
    return p.empty() ? missing : inflation(p);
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
            if (share >= 0.5 && finding.leader < 0 && ranked[earlier].leader < 0)
                finding.leader = ranked[earlier].node;
            if (share > finding.overlap)
                std::tie(finding.overlapped, finding.overlap) = std::pair(ranked[earlier].node, share);
        }
    }
}

} // namespace miracle
