#pragma once

#include <miracle/core/layers/mask.hpp>
#include <miracle/core/support/checkpoint.hpp>
#include <miracle/ontology/knowledge.hpp>

namespace miracle {

struct OntologyOptions {
    /// Limits on a pathway's genes that have a selected site.
    Index min_genes = 1;
    Index max_genes = 500;
    /// Sites without a gene and genes without a pathway pass through nodes marked as unannotated.
    /// With false they are dropped, as in the paper.
    bool keep_unannotated = true;
};

struct OntologySummary {
    Index selected_sites = 0;
    Index sites_without_gene = 0;
    Index sites_reaching_pathway = 0;
    Index genes_without_pathway = 0;
    Index pathways_without_sites = 0;
    Index pathways_too_small = 0;
    Index pathways_too_large = 0;
    Index pathways_merged = 0; ///< into an earlier one with the same measured genes

    /// The counts by name, for files.
    static constexpr std::array<std::pair<const char*, Index OntologySummary::*>, 8> counts() {
        return {{{"selected_sites", &OntologySummary::selected_sites},
                 {"sites_without_gene", &OntologySummary::sites_without_gene},
                 {"sites_reaching_pathway", &OntologySummary::sites_reaching_pathway},
                 {"genes_without_pathway", &OntologySummary::genes_without_pathway},
                 {"pathways_without_sites", &OntologySummary::pathways_without_sites},
                 {"pathways_too_small", &OntologySummary::pathways_too_small},
                 {"pathways_too_large", &OntologySummary::pathways_too_large},
                 {"pathways_merged", &OntologySummary::pathways_merged}}};
    }
};

/// The layers' nodes and edges. Real genes and pathways come first; unannotated nodes follow
/// them and have no names.
struct Ontology {
    Names sites;
    Names genes;
    std::vector<Names> pathways;      ///< for each node, the pathways that it stands for
    SparseMatrix<float> site_gene;    ///< sites × gene nodes
    SparseMatrix<float> pathway_gene; ///< pathway nodes × gene nodes
    OntologySummary summary;

    Index gene_nodes() const { return site_gene.cols(); }
    Index pathway_nodes() const { return pathway_gene.rows(); }
};

namespace detail {
using Edges = std::vector<Eigen::Triplet<float>>;

/// An edge given twice keeps its larger strength.
inline SparseMatrix<float> edge_matrix(Index rows, Index cols, const Edges& edges) {
    SparseMatrix<float> matrix(rows, cols);
    matrix.setFromTriplets(edges.begin(), edges.end(), [](float a, float b) { return std::max(a, b); });
    return matrix;
}

inline bool is_edge(const GeneLink& link, const std::string& owner) {
    if (!is_finite(link.strength) || link.strength < 0 || link.strength > 1)
        fail("the link from '", owner, "' to '", link.gene, "' has strength ", link.strength,
             "; strengths lie in [0, 1]");
    return link.strength > 0;
}

class OntologyBuilder {
public:
    OntologyBuilder(const Names& sites, const Knowledge& knowledge, const OntologyOptions& options)
        : options_(options) {
        require(options.min_genes >= 1 && options.max_genes >= options.min_genes,
                "pathway size limits need 1 <= min <= max, not ", options.min_genes, " and ",
                options.max_genes);
        ontology_.sites = sites;
        ontology_.summary.selected_sites = std::ssize(sites);
        link_sites(knowledge.annotation);
        link_pathways(knowledge.pathways);
    }

    Ontology finish() && {
        const Index genes = std::ssize(ontology_.genes);
        std::vector<bool> in_pathway(genes);
        for (const auto& edge : pathway_gene_) in_pathway[edge.col()] = true;
        std::vector<bool> reaches(ontology_.sites.size());
        for (const auto& edge : site_gene_)
            if (in_pathway[edge.col()]) reaches[edge.row()] = true;
        ontology_.summary.sites_reaching_pathway = std::count(reaches.begin(), reaches.end(), true);
        ontology_.summary.genes_without_pathway = std::count(in_pathway.begin(), in_pathway.end(), false);
        if (options_.keep_unannotated) route_unannotated(in_pathway);
        else drop_unannotated(reaches, in_pathway);
        return std::move(ontology_);
    }

private:
    // The unannotated get a node each up to these counts, and share nodes beyond.
    static constexpr Index spare_genes = 4096;
    static constexpr Index spare_pathways = 512;

    void link_sites(const Annotation& annotation) {
        for (int site = 0; site < std::ssize(ontology_.sites); ++site) {
            const std::size_t before = site_gene_.size();
            if (const auto found = annotation.find(ontology_.sites[site]); found != annotation.end())
                for (const GeneLink& link : found->second) {
                    if (!is_edge(link, found->first)) continue;
                    const auto [gene, is_new] = gene_of_.try_emplace(gene_key(link.gene), gene_of_.size());
                    if (is_new) ontology_.genes.push_back(link.gene);
                    site_gene_.emplace_back(site, gene->second, link.strength);
                }
            if (site_gene_.size() == before) geneless_.push_back(site);
        }
        ontology_.summary.sites_without_gene = std::ssize(geneless_);
        if (site_gene_.empty())
            fail("the annotation gives a gene for none of the ", ontology_.sites.size(),
                 " selected sites, such as ", examples(ontology_.sites));
    }

    void link_pathways(const std::vector<Pathway>& pathways) {
        OntologySummary& summary = ontology_.summary;
        std::unordered_map<std::string, int> node_of; // by the bytes of its genes and strengths
        std::vector<float> strength_of(ontology_.genes.size());
        for (const Pathway& pathway : pathways) {
            Indices members;
            for (const GeneLink& link : pathway.genes)
                if (const auto gene = gene_of_.find(gene_key(link.gene));
                    is_edge(link, pathway.name) && gene != gene_of_.end()) {
                    members.push_back(gene->second);
                    strength_of[gene->second] = std::max(strength_of[gene->second], link.strength);
                }
            members = distinct(members);
            const std::vector<float> strengths = take(strength_of, members);
            for (const Index gene : members) strength_of[gene] = 0;
            StateStream key;
            key.write(members, strengths);
            if (members.empty()) ++summary.pathways_without_sites;
            else if (std::ssize(members) < options_.min_genes) ++summary.pathways_too_small;
            else if (std::ssize(members) > options_.max_genes) ++summary.pathways_too_large;
            else if (const auto [node, is_new] =
                         node_of.try_emplace(std::string(key.bytes()), node_of.size());
                     is_new) {
                ontology_.pathways.push_back({pathway.name});
                for (std::size_t k = 0; k < members.size(); ++k)
                    pathway_gene_.push_back({node->second, static_cast<int>(members[k]), strengths[k]});
            } else {
                ontology_.pathways[node->second].push_back(pathway.name);
                ++summary.pathways_merged;
            }
        }
        if (summary.pathways_without_sites == std::ssize(pathways))
            fail("no pathway holds any of the selected sites' genes, such as ", examples(ontology_.genes),
                 "; do both files use the same gene symbols?");
        if (ontology_.pathways.empty())
            fail("no pathway has between ", options_.min_genes, " and ", options_.max_genes,
                 " genes with a selected site");
    }

    void route_unannotated(const std::vector<bool>& in_pathway) {
        const Index genes = std::ssize(ontology_.genes);
        const Index extra_genes = std::min(std::ssize(geneless_), spare_genes);
        for (Index k = 0; k < std::ssize(geneless_); ++k)
            site_gene_.emplace_back(geneless_[k], genes + k * extra_genes / std::ssize(geneless_), 1);
        Indices loose;
        for (Index gene = 0; gene < genes + extra_genes; ++gene)
            if (gene >= genes || !in_pathway[gene]) loose.push_back(gene);
        const Index pathways = std::ssize(ontology_.pathways);
        const Index extra_pathways = std::min(std::ssize(loose), spare_pathways);
        for (Index k = 0; k < std::ssize(loose); ++k)
            pathway_gene_.emplace_back(pathways + k * extra_pathways / std::ssize(loose), loose[k], 1);
        ontology_.site_gene = edge_matrix(std::ssize(ontology_.sites), genes + extra_genes, site_gene_);
        ontology_.pathway_gene = edge_matrix(pathways + extra_pathways, genes + extra_genes, pathway_gene_);
    }

    /// Keeps the marked names, and returns each old position's new one.
    static Indices keep(Names& names, const std::vector<bool>& marked) {
        Indices moved(names.size(), -1);
        Names kept;
        for (std::size_t i = 0; i < names.size(); ++i)
            if (marked[i]) {
                moved[i] = std::ssize(kept);
                kept.push_back(std::move(names[i]));
            }
        names = std::move(kept);
        return moved;
    }

    void drop_unannotated(const std::vector<bool>& reaches, const std::vector<bool>& in_pathway) {
        const Indices site_at = keep(ontology_.sites, reaches);
        const Indices gene_at = keep(ontology_.genes, in_pathway);
        Edges site_gene;
        for (const auto& edge : site_gene_)
            if (in_pathway[edge.col()])
                site_gene.emplace_back(site_at[edge.row()], gene_at[edge.col()], edge.value());
        for (auto& edge : pathway_gene_)
            edge = {edge.row(), static_cast<int>(gene_at[edge.col()]), edge.value()};
        ontology_.site_gene =
            edge_matrix(std::ssize(ontology_.sites), std::ssize(ontology_.genes), site_gene);
        ontology_.pathway_gene =
            edge_matrix(std::ssize(ontology_.pathways), std::ssize(ontology_.genes), pathway_gene_);
    }

    OntologyOptions options_;
    Ontology ontology_;
    std::unordered_map<std::string, int> gene_of_;
    Indices geneless_;
    Edges site_gene_;
    Edges pathway_gene_;
};
} // namespace detail

/// The part of `knowledge` that the sites reach.
inline Ontology build_ontology(const Names& sites, const Knowledge& knowledge,
                               const OntologyOptions& options = {}) {
    return detail::OntologyBuilder(sites, knowledge, options).finish();
}

} // namespace miracle
