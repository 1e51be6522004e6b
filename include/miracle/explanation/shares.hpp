#pragma once

#include <miracle/data/study.hpp>
#include <miracle/network/model.hpp>

namespace miracle::detail {

/// How much of one task's held-out scores passes through each pathway: Σ (its part) × (the score), both
/// centred.
struct PathwayParts {
    std::map<std::string, double> named; ///< through each pathway's node
    std::map<std::string, double> genes; ///< through each gene's sites, and no such node
    double all = 0;                      ///< with the unannotated nodes

    template <class T>
    static PathwayParts of(const Model<T>& model, const Study& study, Index task, const Indices& rows,
                           const Execution& execution) {
        const Cohort& cohort = study.cohort(task);
        PathwayParts found;
        if (rows.size() < 2) return found;
        const PredictOptions options{{cohort.name}, study.samples(rows), cohort.covariates, 0, execution, {},
                                     false};
        const auto group = model.groups(options.tasks)[0];
        const auto ontologies = group.predictor->ontologies();
        std::map<const Ontology*, Eigen::MatrixXd> parts; // samples × pathways, then × genes
        for (const auto& ontology : ontologies)
            parts[ontology.get()].setZero(std::ssize(rows),
                                          ontology->pathway_nodes() + ontology->gene_nodes());
        group.predictor->attribute(Request(cohort.betas, options), group.tasks[0], true,
                                   [&](Index i, const Ontology& ontology, const Shares& shares) {
                                       auto row = parts.at(&ontology).row(i);
                                       row.head(shares.pathways.size()) += shares.pathways;
                                       row.tail(shares.loose.size()) += shares.loose;
                                   });
        for (const auto& ontology : ontologies) {
            const auto own = parts.extract(ontology.get());
            if (own.empty()) continue;
            const Eigen::MatrixXd centred = centred_columns(own.mapped());
            Eigen::VectorXd products =
                cross_product(centred, centred.leftCols(ontology->pathway_nodes()).rowwise().sum());
            const Eigen::VectorXd loose = products.tail(ontology->gene_nodes());
            products.conservativeResize(ontology->pathway_nodes());
            found.all += products.sum();
            products -= Shares::among_pathways(*ontology, loose);
            for (Index g = 0; g < std::ssize(ontology->genes); ++g)
                found.genes[gene_key(ontology->genes[g])] += loose[g];
            for (Index p = 0; p < std::ssize(ontology->pathways); ++p)
                for (const auto& name : ontology->pathways[p])
                    found.named[name] += products[p] / static_cast<double>(ontology->pathways[p].size());
        }
        return found;
    }

    void persist(StateStream& stream) {
        stream(all);
        for (auto* level : {&named, &genes}) {
            Names names = each_of(*level, [](const auto& entry) { return entry.first; });
            stream(names);
            for (const auto& name : names) stream((*level)[name]);
        }
    }

    void add(const PathwayParts& other) {
        for (const auto& [name, part] : other.named) named[name] += part;
        for (const auto& [name, part] : other.genes) genes[name] += part;
        all += other.all;
    }

    /// Of each pathway node. A gene's part goes to its pathways in proportion to what their genes have on
    /// average, which EM finds, as it does for reads that map to several transcripts.
    Eigen::VectorXd shares(const Ontology& ontology) const {
        constexpr int rounds = 30;
        const auto part_of = [](const std::map<std::string, double>& level, const std::string& name) {
            const auto found = level.find(name);
            return found == level.end() ? 0 : found->second;
        };
        Eigen::ArrayXd parts = Eigen::ArrayXd::Zero(ontology.gene_nodes());
        for (Index g = 0; g < std::ssize(ontology.genes); ++g)
            parts[g] = part_of(genes, gene_key(ontology.genes[g]));
        const Eigen::SparseMatrix<double, Eigen::RowMajor> edges = ontology.pathway_gene.cast<double>();
        const Eigen::VectorXd sizes = edges * Eigen::VectorXd::Ones(edges.cols());
        Eigen::VectorXd rates = Eigen::VectorXd::Ones(edges.rows());
        const auto split = [&](const Eigen::ArrayXd& amounts) -> Eigen::VectorXd {
            const Eigen::VectorXd expected = edges.transpose() * rates;
            return rates.cwiseProduct(edges * (amounts / (expected.array() + 1e-200)).matrix());
        };
        for (int round = 0; round < rounds; ++round)
            rates = split(parts.max(0)).cwiseQuotient(sizes).array() + 1e-100;
        Eigen::VectorXd found = split(parts);
        for (Index p = 0; p < std::ssize(ontology.pathways); ++p)
            for (const auto& name : ontology.pathways[p]) found[p] += part_of(named, name);
        return found / (all > 0 ? all : missing);
    }
};

} // namespace miracle::detail
