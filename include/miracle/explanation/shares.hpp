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
        const Request<T> request = model.request(
            cohort.betas, {{cohort.name}, study.samples(rows), cohort.covariates, 0, execution, {}, false});
        request.for_each([&](Tape<T>& tape, const Member<T>& member, const SlicedFeed<T>& feed, Index) {
            Eigen::MatrixXd parts = Eigen::MatrixXd::Zero(std::ssize(rows), member.network.pathways());
            for_batches(tape, feed, request.samples, [&](Index first, const Batch<T>& batch) {
                typename Network<T>::Bottleneck pathways{member.network.embed(tape, batch.whole())};
                member.network.complete(tape, pathways, batch, task);
                const std::array<std::pair<Var<T>*, double>, 3> layers{
                    {{&pathways.z, 1.0}, {&pathways.gated, 1.0}, {&pathways.plain, 0.5}}};
                for (const auto& [layer, factor] : layers)
                    if (*layer) *layer = tape.input(layer->matrix());
                tape.backward(member.network.score(tape, pathways, task));
                for (const auto& [layer, factor] : layers) { // value × slope, which counts a square twice
                    if (!*layer) continue;
                    const Block<T> slopes = tape.adjoint(*layer);
                    for (Index p = 0; p < slopes.rows; ++p)
                        for (Index i = 0; i < slopes.cols; ++i)
                            parts(first + i, p) += factor * slopes(p, i) * layer->block()(p, i);
                }
            });
            parts = centred_columns(parts);
            const Eigen::VectorXd products =
                cross_product(parts, product(parts, Eigen::VectorXd::Ones(parts.cols())));
            found.all += products.sum();
            for (Index p = 0; p < std::ssize(member.ontology->pathways); ++p) {
                const Names& merged = member.ontology->pathways[p];
                for (const auto& name : merged)
                    found.named[name] += products[p] / static_cast<double>(merged.size());
            }
        });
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
