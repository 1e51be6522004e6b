#pragma once

#include <miracle/training/fit.hpp>

namespace miracle {

/// The named genes' and pathways' activations in one task's samples: samples × nodes.
struct NodeScores {
    Eigen::MatrixXf genes;
    Eigen::MatrixXf pathways;

    NodeScores(Index samples, const Ontology& nodes)
        : genes(Eigen::MatrixXf::Zero(samples, std::ssize(nodes.genes))),
          pathways(Eigen::MatrixXf::Zero(samples, std::ssize(nodes.pathways))) {}

    /// Adds a network's activations for `samples` to the rows `at`, centred, since each network has
    /// biases of its own. Its nodes are matched to `nodes` by name.
    template <class T>
    void add(const Member<T>& member, const Feed<T>& feed, const Indices& samples, const Indices& at,
             const Ontology& nodes, const Execution& execution) {
        Matrix<T> hidden(std::ssize(samples), member.ontology->gene_nodes());
        Matrix<T> means(std::ssize(samples), member.ontology->pathway_nodes());
        Tape<T> tape(execution);
        tape.track_parameters(false);
        for_batches(tape, feed, samples, [&](Index first, const Batch<T>& batch) {
            const Var<T> h = member.network.genes(tape, batch.inputs());
            hidden.middleRows(first, h.cols()) = h.matrix().transpose();
            means.middleRows(first, h.cols()) = member.network.to_mean(tape, h).matrix().transpose();
        });
        const auto add_column = [&](const Matrix<T>& from, Index source, Eigen::MatrixXf& to, Index target) {
            if (source < 0 || from.col(source).minCoeff() == from.col(source).maxCoeff()) return;
            const T centre = from.col(source).mean();
            for (Index i = 0; i < from.rows(); ++i)
                to(at[i], target) += static_cast<float>(from(i, source) - centre);
        };
        std::unordered_map<std::string, Index> own;
        for (Index g = 0; g < std::ssize(member.ontology->genes); ++g)
            own[gene_key(member.ontology->genes[g])] = g + 1;
        for (Index g = 0; g < genes.cols(); ++g)
            add_column(hidden, own[gene_key(nodes.genes[g])] - 1, genes, g);
        own.clear();
        for (Index p = 0; p < std::ssize(member.ontology->pathways); ++p)
            for (const auto& name : member.ontology->pathways[p]) own[name] = p + 1;
        for (Index p = 0; p < pathways.cols(); ++p)
            add_column(means, own[nodes.pathways[p][0]] - 1, pathways, p);
    }
};

} // namespace miracle
