#pragma once

#include <miracle/autoencoder/limit.hpp>
#include <miracle/data/batch.hpp>
#include <miracle/network/network.hpp>
#include <miracle/network/predictor.hpp>

namespace miracle::detail {

/// One of the paper's networks, with the sites and the scaling that its own training samples gave it.
template <class T>
struct Member {
    std::shared_ptr<const Ontology> ontology;
    std::vector<Scaling<T>> scalings; ///< by task
    Network<T> network;
    std::vector<ControlProfile> controls{}; ///< by task

    Eigen::VectorXd scores(Tape<T>& tape, const SlicedFeed<T>& feed, Index task,
                           const Indices& samples) const {
        Eigen::VectorXd result(samples.size());
        for_batches(tape, feed, samples, [&](Index first, const Batch<T>& batch) {
            const Var<T> score = network.classifiers[task](tape, network.embed(tape, batch.whole()));
            std::copy_n(score.block().data, score.cols(), &result[first]);
        });
        return result;
    }
};

/// The paper's model: the mean of some networks, with a classifier for each task and each class.
template <class T>
class PublishedPredictor : public Predictor {
public:
    std::vector<Member<T>> members;
    std::vector<Limit> limits; ///< by task, on the mean square of the first member's inputs

    std::vector<std::shared_ptr<const Ontology>> ontologies() const override {
        return each_of(members, &Member<T>::ontology);
    }

    Names node_names() const override { return distinct(pathway_names()); }
    bool reads_sequencing() const override { return false; }
    double distance_from_zero(Index site) const override {
        return least_distance_from_zero(members[0].scalings, site);
    }

    Eigen::VectorXd coverage(const Request& request, Index task) const override {
        constexpr double least_coverage = 0.5; // the networks take a gap for the mean
        Eigen::VectorXd shares = Eigen::VectorXd::Zero(request.size());
        double wanted = 0;
        for (const Member<T>& member : members) {
            const auto [counts, all] = request.count_measured(member.ontology->sites, member.scalings[task]);
            shares += counts;
            wanted += all;
        }
        shares /= std::max(1.0, wanted);
        request.require_coverage(tasks[task], shares, least_coverage);
        return shares;
    }

    Judgement predict(const Request& request, Index task) const override {
        const Indices group = rivals(task);
        Judgement found{Eigen::MatrixXd(request.size(), std::ssize(group)), {}, {}, {}};
        for (Index k = 0; k < std::ssize(group); ++k) {
            const Verdict own = verdict(request, group[k]);
            for (Index i = 0; i < request.size(); ++i)
                found.values(i, k) = own.task.response_of_link(own.links[i]);
            if (group[k] == task)
                std::tie(found.coverage, found.distance, found.is_judged) =
                    std::tie(own.coverage, own.distance, own.is_judged);
        }
        if (!tasks[task].class_of.empty())
            found.values.array().colwise() /= found.values.rowwise().sum().eval().array();
        return found;
    }

    /// Each named pathway's μ, averaged over the members that have it.
    Eigen::MatrixXd embed(const Request& request, Index task) const override {
        const Names names = node_names();
        const NameIndex column_of(names);
        std::vector<double> holders(names.size());
        for (const auto& name : pathway_names()) ++holders[column_of.find(name)];
        Eigen::MatrixXd values = Eigen::MatrixXd::Zero(request.size(), std::ssize(names));
        for_members(request, task, [&](Tape<T>& tape, Index m, const SlicedFeed<T>& feed) {
            const std::vector<Names>& pathways = members[m].ontology->pathways;
            for_batches(tape, feed, request.samples, [&](Index first, const Batch<T>& batch) {
                const Var<T> mean = members[m].network.embed(tape, batch.whole());
                for (Index node = 0; node < std::ssize(pathways); ++node)
                    for (const Index column : column_of.find_all(pathways[node]))
                        for (Index i = 0; i < mean.cols(); ++i)
                            values(first + i, column) += mean.block()(node, i) / holders[column];
            });
        });
        return values;
    }

    void restore(const Request& request, Index task, const BetasVisitor& visit) const override {
        for_members(request, task, [&](Tape<T>& tape, Index m, const SlicedFeed<T>& feed) {
            const Network<T>& network = members[m].network;
            const MaskedLayer<T> last = network.to_sites.unsliced();
            for_batches(tape, feed, request.samples, [&](Index first, const Batch<T>& batch) {
                const Var<T> mean = network.embed(tape, batch.whole());
                Eigen::MatrixXf betas =
                    activate(tape, Activation::sigmoid, last(tape, network.decoded_genes(tape, mean)))
                        .matrix()
                        .template cast<float>();
                amend_betas(m, task, mean.matrix().template cast<float>(), betas);
                for (Index i = 0; i < betas.cols(); ++i) visit(first + i, *members[m].ontology, betas.col(i));
            });
        });
    }

    void attribute(const Request& request, Index task, bool is_rough,
                   const SharesVisitor& visit) const override {
        constexpr Index fine_steps = 31;
        const Verdict found = verdict(request, task);
        const Task& judge = found.task;
        const auto count = static_cast<double>(members.size());
        for_members(request, task, [&](Tape<T>& tape, Index m, const SlicedFeed<T>& feed) {
            const MaskedLayer<T> to_genes = members[m].network.to_genes.unsliced();
            for (Index i = 0; i < request.size(); ++i) {
                const Eigen::VectorXf x = sites_of(feed, request.samples[i], request.execution());
                Shares shares =
                    integrate(tape, members[m].network, to_genes, task, x, is_rough ? 1 : fine_steps);
                amend_shares(m, task, x, shares);
                // Doubt takes the same part of every share.
                const double lead = found.undoubted[i] - judge.neutral;
                const double kept = lead == 0 ? 1 : (found.links[i] - judge.neutral) / lead;
                const auto reported = [&](double score) {
                    return (judge.neutral + kept * (judge.link(score) - judge.neutral)) / count;
                };
                shares.map_to(reported(shares.baseline), reported(shares.logit));
                visit(i, *members[m].ontology, shares);
            }
        });
    }

protected:
    /// One task's logits or traits.
    struct Verdict {
        Task task; ///< anchored, if there are controls
        Eigen::VectorXd coverage{};
        Eigen::VectorXd undoubted{};
        Eigen::VectorXd links{};
        Eigen::VectorXd distance{};
        std::vector<bool> is_judged{};
    };

    /// Sets the distances and who is judged, and may change the links. The feed is the first member's.
    virtual void doubt(const Request& request, Index task, const Feed<T>& feed, Verdict& found) const {
        const Limit& limit = limits[task];
        found.distance = mean_squares(feed, request.samples, request.execution());
        if (request.is_anchored())
            found.distance *=
                anchoring_factor(mean_squares(feed, request.controls, request.execution()), limit.median);
        for (Index i = 0; i < request.size(); ++i) {
            found.is_judged[i] = found.distance[i] <= limit.threshold;
            if (found.task.family.range == Range::flag)
                found.links[i] = limit.doubted(found.links[i], found.task.neutral, found.distance[i]);
        }
        found.distance /= limit.median;
    }

    // A member with further layers adds to its network's results here.
    virtual void amend_scores(Index /*member*/, Index /*task*/, const Feed<T>& /*feed*/,
                              const Indices& /*samples*/, const Execution& /*execution*/,
                              Eigen::VectorXd& /*scores*/) const {}
    virtual void amend_shares(Index /*member*/, Index /*task*/, const Eigen::VectorXf& /*sites*/,
                              Shares& /*shares*/) const {}
    virtual void amend_betas(Index /*member*/, Index /*task*/, const Eigen::MatrixXf& /*nodes*/,
                             Eigen::MatrixXf& /*betas*/) const {}

    static Eigen::VectorXf sites_of(const Feed<T>& feed, Index sample, const Execution& execution) {
        return tiles_of(feed, sampled_tiles(feed.sites(), feed.sites()), {sample}, execution)
            .col(0)
            .head(feed.sites());
    }

private:
    /// Once for each member that has it.
    Names pathway_names() const {
        Names names;
        for (const auto& member : members)
            for (const Names& merged : member.ontology->pathways) append(names, merged);
        return names;
    }

    void for_members(const Request& request, Index task,
                     const std::function<void(Tape<T>&, Index, const SlicedFeed<T>&)>& visit) const {
        Tape<T> tape(request.execution());
        tape.track_parameters(false);
        for (Index m = 0; m < std::ssize(members); ++m) {
            const Member<T>& member = members[m];
            const Request::Input<T> input = request.input(tasks[task], member.ontology->sites,
                                                          member.scalings[task], member.controls[task]);
            visit(tape, m, SlicedFeed<T>(input.feed, member.network.to_genes.slices()));
        }
    }

    Verdict verdict(const Request& request, Index task) const {
        Verdict found{tasks[task], coverage(request, task)};
        Indices samples = request.samples;
        append(samples, request.controls);
        Eigen::VectorXd scores = Eigen::VectorXd::Zero(std::ssize(samples));
        for_members(request, task, [&](Tape<T>& tape, Index m, const SlicedFeed<T>& feed) {
            scores += members[m].scores(tape, feed, task, samples);
            amend_scores(m, task, feed, samples, request.execution(), scores);
        });
        scores /= static_cast<double>(members.size());
        if (request.is_anchored()) found.task.anchor(scores.tail(std::ssize(request.controls)).mean());
        found.links = found.undoubted =
            found.task.intercept + found.task.slope * scores.head(request.size()).array();
        found.is_judged.assign(request.size(), true);
        const Member<T>& first = members[0];
        doubt(request, task,
              request.input(tasks[task], first.ontology->sites, first.scalings[task], first.controls[task])
                  .feed,
              found);
        for (Index i = 0; i < request.size(); ++i)
            if (!found.is_judged[i]) found.links[i] = found.task.neutral;
        return found;
    }

    /// Integrated gradients along the straight path from the mean input, and for the inner layers the share
    /// of that integral which flows through each node.
    static Shares integrate(Tape<T>& tape, const Network<T>& network, const MaskedLayer<T>& to_genes,
                            Index task, const Eigen::VectorXf& sites, Index steps) {
        const Index points = 2 * steps + 1; // even ones end the steps; odd ones are their middles
        tape.reset();
        const Var<T> x = tape.input(sites.lazyProduct(Eigen::RowVectorXf::LinSpaced(points, 0, 1)));
        const Var<T> genes = activate(tape, network.activation(), to_genes(tape, x));
        const Var<T> pathways = network.to_mean(tape, genes);
        const Var<T> score = network.classifiers[task](tape, pathways);
        tape.backward(score);
        Shares shares{score.block()(0, points - 1), score.block()(0, 0)};
        const auto through = [&](Var<T> layer) {
            const Block<T> slopes = tape.adjoint(layer);
            Eigen::VectorXd flow = Eigen::VectorXd::Zero(layer.rows());
            for (Index r = 0; r < flow.size(); ++r)
                for (Index k = 1; k < points; k += 2)
                    flow[r] += static_cast<double>(slopes(r, k)) *
                               (layer.block()(r, k + 1) - layer.block()(r, k - 1));
            // The quadrature's small remainder.
            flow +=
                (shares.logit - shares.baseline - flow.sum()) / (flow.lpNorm<1>() + 1e-100) * flow.cwiseAbs();
            return flow;
        };
        std::tie(shares.sites, shares.genes, shares.pathways) =
            std::tuple(through(x), through(genes), through(pathways));
        return shares;
    }
};

} // namespace miracle::detail
