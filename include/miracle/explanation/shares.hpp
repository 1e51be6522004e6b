#pragma once

#include <miracle/data/study.hpp>
#include <miracle/network/model.hpp>

namespace miracle::detail {

/// How much of one task's held-out scores passes through each pathway: Σ (its part) × (the score), both
/// centred.
struct PathwayParts {
    std::map<std::string, double> named;
    double all = 0; ///< with the unannotated nodes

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
        std::map<const Ontology*, Eigen::MatrixXd> parts; // samples × pathways
        for (const auto& ontology : ontologies)
            parts[ontology.get()].setZero(std::ssize(rows), ontology->pathway_nodes());
        group.predictor->attribute(Request(cohort.betas, options), group.tasks[0], true,
                                   [&](Index i, const Ontology& ontology, const Shares& shares) {
                                       parts.at(&ontology).row(i) += shares.pathways;
                                   });
        for (const auto& ontology : ontologies) {
            const auto own = parts.extract(ontology.get());
            if (own.empty()) continue;
            const Eigen::MatrixXd centred = centred_columns(own.mapped());
            const Eigen::VectorXd products = cross_product(centred, centred.rowwise().sum());
            found.all += products.sum();
            for (Index p = 0; p < std::ssize(ontology->pathways); ++p)
                for (const auto& name : ontology->pathways[p])
                    found.named[name] += products[p] / static_cast<double>(ontology->pathways[p].size());
        }
        return found;
    }

    void persist(StateStream& stream) {
        Names names = each_of(named, [](const auto& entry) { return entry.first; });
        stream(names, all);
        for (const auto& name : names) stream(named[name]);
    }

    void add(const PathwayParts& other) {
        for (const auto& [name, part] : other.named) named[name] += part;
        all += other.all;
    }

    double share(const Names& merged) const {
        double part = 0;
        for (const auto& name : merged)
            if (const auto found = named.find(name); found != named.end()) part += found->second;
        return all > 0 ? part / all : missing;
    }
};

} // namespace miracle::detail
