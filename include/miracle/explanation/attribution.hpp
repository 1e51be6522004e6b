#pragma once

#include <miracle/network/model.hpp>

#include <map>

namespace miracle {

/// Why a sample got its score. Each of the three levels adds up to logit − baseline.
struct Attribution {
    static constexpr const char* unannotated = "(unannotated)";

    std::string sample;
    std::string task;
    double logit = 0;    ///< for a trait, its value
    double baseline = 0; ///< that of a sample with the training means everywhere
    std::map<std::string, double> pathways{};
    std::map<std::string, double> genes{};
    std::map<std::string, double> sites{};
};

namespace detail {
/// Integrated gradients along the straight path from the mean input, and for the inner layers the
/// share of that integral which flows through each node.
template <class T>
void attribute_member(Tape<T>& tape, const Member<T>& member, const Feed<T>& feed, Index task, Index sample,
                      double scale, Attribution& out) {
    constexpr Index points = 63; // even ones end the steps; odd ones are their middles
    tape.reset();
    Batch<T> batch(tape.execution());
    batch.add(feed, sample);
    Vector<T> input(feed.sites());
    const Block<T> room = tape.block(tile_rows, 1);
    for (Index first = 0; first < feed.sites(); first += tile_rows) {
        const Block<T> tile = room.slice(0, std::min(tile_rows, feed.sites() - first));
        batch.inputs().fill(first, tile);
        input.segment(first, tile.rows) = as_matrix(tile).col(0);
    }
    const Var<T> x = tape.input(input.lazyProduct(Vector<T>::LinSpaced(points, 0, 1).transpose()));
    const Var<T> h = member.network.genes(tape, x);
    const Var<T> mean = member.network.to_mean(tape, h);
    const Var<T> score = member.network.classifiers[task](tape, mean);
    tape.backward(score);
    const double change = static_cast<double>(score.block()(0, points - 1)) - score.block()(0, 0);
    out.baseline += scale * score.block()(0, 0);
    out.logit += scale * score.block()(0, points - 1);

    const auto share_out = [&](Var<T> layer, std::map<std::string, double>& shares,
                               const std::function<std::string(Index)>& name_of) {
        const Block<T> slopes = tape.adjoint(layer);
        Eigen::VectorXd flow = Eigen::VectorXd::Zero(layer.rows());
        for (Index r = 0; r < flow.size(); ++r)
            for (Index k = 1; k < points; k += 2)
                flow[r] +=
                    static_cast<double>(slopes(r, k)) * (layer.block()(r, k + 1) - layer.block()(r, k - 1));
        flow += (change - flow.sum()) / (flow.lpNorm<1>() + 1e-100) *
                flow.cwiseAbs(); // the quadrature's small remainder
        for (Index r = 0; r < flow.size(); ++r) shares[name_of(r)] += scale * flow[r];
    };
    const Ontology& names = *member.ontology;
    share_out(x, out.sites, [&](Index r) { return names.sites[r]; });
    share_out(h, out.genes, [&](Index r) {
        return r < std::ssize(names.genes) ? names.genes[r] : Attribution::unannotated;
    });
    share_out(mean, out.pathways, [&](Index r) {
        return r < std::ssize(names.pathways) ? names.pathways[r][0] : Attribution::unannotated;
    });
}
} // namespace detail

/// One attribution for each of options.samples and options.tasks, sample by sample.
template <class T>
std::vector<Attribution> attribute(const Model<T>& model, const Betas& betas, const PredictOptions& options) {
    const typename Model<T>::Request request(model, betas, options);
    std::vector<Attribution> all;
    for (const Index sample : request.samples)
        for (const Index task : request.tasks)
            all.push_back({betas.samples()[sample], model.tasks[task].name, model.tasks[task].intercept,
                           model.tasks[task].intercept});
    request.for_each([&](Tape<T>& tape, const Member<T>& member, const Feed<T>& feed, Index k) {
        const double scale = model.tasks[request.tasks[k]].slope / static_cast<double>(model.members.size());
        for (std::size_t i = 0; i < request.samples.size(); ++i)
            detail::attribute_member(tape, member, feed, request.tasks[k], request.samples[i], scale,
                                     all[i * request.tasks.size() + k]);
    });
    return all;
}

} // namespace miracle
