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
    const SiteTiles<T> tiles(feed, {sample}, tape.execution());
    Vector<T> input(feed.sites());
    const Block<T> room = tape.block(tile_rows, 1);
    for (Index first = 0; first < feed.sites(); first += tile_rows) {
        const Block<T> tile = room.slice(0, std::min(tile_rows, feed.sites() - first));
        tiles.fill(first, tile);
        input.segment(first, tile.rows) = as_matrix(tile).col(0);
    }
    const Var<T> x = tape.input(input.lazyProduct(Vector<T>::LinSpaced(points, 0, 1).transpose()));
    const Network<T>& network = member.network;
    struct Channel {
        Var<T> genes;
        Var<T> pathways;
    };
    const MaskedLayer<T> to_genes = network.to_genes.unsliced();
    const MaskedLayer<T> to_sums =
        network.heads[task] ? network.evidence->to_genes.unsliced() : MaskedLayer<T>();
    const Var<T> h = activate(tape, network.architecture.activation, to_genes(tape, x));
    std::vector<Channel> channels{{h, network.to_mean(tape, h)}};
    const auto add_up = [&](Var<T> sites) {
        const Var<T> sums = to_sums(tape, sites);
        return channels.emplace_back(Channel{sums, network.evidence->to_pathways(tape, sums)}).pathways;
    };
    typename Network<T>::Bottleneck pathways{channels[0].pathways};
    if (network.heads[task]) {
        const Eigen::Map<const Vector<T>> gate(feed.scaling().gate.data(), feed.sites());
        pathways.gated = add_up(multiply(tape, x, tape.constant(gate.replicate(1, points))));
        pathways.plain = add_up(x);
    }
    const Var<T> score = network.score(tape, pathways, task);
    tape.backward(score);
    const double change = static_cast<double>(score.block()(0, points - 1)) - score.block()(0, 0);
    out.baseline += scale * score.block()(0, 0);
    out.logit += scale * score.block()(0, points - 1);

    const auto share_out = [&](const std::vector<Var<T>>& layers, std::map<std::string, double>& shares,
                               const std::function<std::string(Index)>& name_of) {
        Eigen::VectorXd flow = Eigen::VectorXd::Zero(layers[0].rows());
        for (const Var<T> layer : layers) {
            const Block<T> slopes = tape.adjoint(layer);
            for (Index r = 0; r < flow.size(); ++r)
                for (Index k = 1; k < points; k += 2)
                    flow[r] += static_cast<double>(slopes(r, k)) *
                               (layer.block()(r, k + 1) - layer.block()(r, k - 1));
        }
        flow += (change - flow.sum()) / (flow.lpNorm<1>() + 1e-100) *
                flow.cwiseAbs(); // the quadrature's small remainder
        for (Index r = 0; r < flow.size(); ++r) shares[name_of(r)] += scale * flow[r];
    };
    const Ontology& names = *member.ontology;
    std::vector<Var<T>> of_genes;
    std::vector<Var<T>> of_pathways;
    for (const auto& channel : channels) {
        of_genes.push_back(channel.genes);
        of_pathways.push_back(channel.pathways);
    }
    share_out({x}, out.sites, [&](Index r) { return names.sites[r]; });
    share_out(of_genes, out.genes, [&](Index r) {
        return r < std::ssize(names.genes) ? names.genes[r] : Attribution::unannotated;
    });
    share_out(of_pathways, out.pathways, [&](Index r) {
        return r < std::ssize(names.pathways) ? names.pathways[r][0] : Attribution::unannotated;
    });
}
} // namespace detail

/// One attribution for each of options.samples and options.tasks, sample by sample. If a task cannot judge a
/// sample, the logit and all shares are `missing`; without options.abstains, the shares are zero.
template <class T>
std::vector<Attribution> attribute(const Model<T>& model, const Betas& betas,
                                   const PredictOptions& options = {}) {
    const Request<T> request = model.request(betas, options);
    std::vector<Attribution> all;
    for (Index i = 0; i < request.distances.rows(); ++i)
        for (Index k = 0; k < request.distances.cols(); ++k) {
            const Task& task = request.task(k);
            const std::string& sample = betas.samples()[request.samples[i]];
            all.push_back({sample, task.name, task.intercept, task.intercept});
        }
    request.for_each([&](Tape<T>& tape, const Member<T>& member, const Feed<T>& feed, Index k) {
        const Task& task = request.task(k);
        for (Index i = 0; i < request.distances.rows(); ++i)
            detail::attribute_member(tape, member, feed, request.tasks[k], request.samples[i],
                                     task.slope / static_cast<double>(model.members.size()),
                                     all[i * request.distances.cols() + k]);
    });
    for (Index n = 0; n < std::ssize(all); ++n) { // doubt takes the same part of every share
        Attribution& found = all[n];
        const auto [i, k] = std::div(n, request.distances.cols());
        const Task& task = request.task(k);
        const bool abstains = options.abstains && !task.familiarity.can_judge(request.distances(i, k));
        const double judged = abstains ? missing : request.judged(i, k, found.logit);
        if (!is_missing(judged) && judged == found.logit) continue;
        const double kept = (judged - task.neutral) / (found.logit - task.neutral);
        found.baseline = task.neutral + kept * (found.baseline - task.neutral);
        found.logit = judged;
        for (auto* level : {&found.pathways, &found.genes, &found.sites})
            for (auto& share : *level) share.second *= kept;
    }
    return all;
}

} // namespace miracle
