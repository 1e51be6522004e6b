#pragma once

#include <miracle/core/layers/dense.hpp>
#include <miracle/core/layers/masked.hpp>
#include <miracle/core/layers/sliced.hpp>

namespace miracle {

/// A linear channel on the encoder's masks, in which each gene and pathway adds up its sites' evidence. It
/// has weights of its own, since reconstruction would turn them toward whatever varies most. They start at 1,
/// and have no biases.
template <class T>
struct EvidenceLayers {
    SlicedEncoder<T> to_genes;
    MaskedLayer<T> to_pathways;

    EvidenceLayers(const std::shared_ptr<const Slices<T>>& site_gene, const Mask<T>& pathway_gene)
        : to_genes(site_gene), to_pathways(pathway_gene) {
        for (auto* weights : parameters()) weights->values().setOnes();
        to_genes.bias.freeze();
        to_pathways.bias.freeze();
    }

    Parameters<T> parameters() { return {&to_genes.weights, &to_pathways.weights}; }

    /// How much of each site reaches the sum of all pathways. A gate divides by it, so that a gene in many
    /// pathways counts once.
    Eigen::VectorXd reach() const {
        Eigen::VectorXd of_genes = Eigen::VectorXd::Zero(to_pathways.mask().cols());
        Eigen::VectorXd of_sites = Eigen::VectorXd::Zero(to_genes.mask().rows());
        to_pathways.mask().for_each_edge([&](Index edge, Index, Index gene) {
            of_genes[gene] += to_pathways.mask().csr().scaled(to_pathways.weights.values()[edge], edge);
        });
        to_genes.mask().for_each_edge([&](Index edge, Index site, Index gene) {
            of_sites[site] += of_genes[gene] * to_genes.mask().csr().scaled(to_genes.weight(edge), edge);
        });
        return of_sites;
    }
};

/// What one task makes of the evidence layers.
template <class T>
struct EvidenceHead {
    DenseLayer<T> gated; ///< on the pathways' sums of gated sites
    MaskedLayer<T>
        spread; ///< on the squares of a few pathways' plain sums: those that move either way in cases

    /// `squares` has a weight for each pathway, nearly all zero. Their sizes, up to 1, become the mask's
    /// strengths.
    explicit EvidenceHead(const Eigen::VectorXd& squares) : gated(squares.size(), 1) {
        gated.weights.values().setOnes();
        SparseMatrix<T> strengths(1, squares.size());
        for (Index p = 0; p < squares.size(); ++p)
            if (squares[p] > 0) strengths.insert(0, p) = static_cast<T>(std::min(1.0, squares[p]));
        spread = MaskedLayer<T>(Mask<T>(strengths));
        spread.mask().for_each_edge([&](Index edge, Index, Index p) {
            spread.weights.values()[edge] = static_cast<T>(std::max(1.0, squares[p]));
        });
    }

    bool has_spread() const { return spread.mask().edges() > 0; }
    Parameters<T> parameters() { return joined(gated.parameters(), spread.parameters()); }
};

} // namespace miracle
