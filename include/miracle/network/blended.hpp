#pragma once

#include <miracle/autoencoder/limit.hpp>
#include <miracle/autoencoder/nodes.hpp>
#include <miracle/network/node_network.hpp>
#include <miracle/network/predictor.hpp>
#include <miracle/rules/blend.hpp>

#include <ranges>

namespace miracle::detail {

/// What the default model holds for one task, or for all the classes of one label.
struct Head {
    Indices tasks; ///< one for each output
    Scaling<float> scaling;
    SiteProfile profile{};
    SiteRules rules{};
    Blend blend{};
    Limit limit{};
    Eigen::VectorXd neutral{}; ///< the scores of a sample about which nothing is known
    ControlProfile controls{};
};

/// The nodes and each head's classifier scores of some samples, as columns.
struct NetworkOutput {
    Eigen::MatrixXf nodes;
    Eigen::MatrixXf scores;
};

/// The mean over some networks.
template <class T>
NetworkOutput apply_networks(std::span<const NodeNetwork<T>> networks, Index head,
                             const std::vector<const Evidence*>& samples, const Execution& execution) {
    constexpr Index at_once = 256;
    const Index count = std::ssize(samples);
    NetworkOutput out{Eigen::MatrixXf::Zero(networks[0].nodes(), count),
                      Eigen::MatrixXf::Zero(head < 0 ? 0 : networks[0].heads[head].outputs(), count)};
    Tape<T> tape({.threads = 1, .instructions = execution.instructions});
    tape.track_parameters(false);
    for (Index first = 0; first < count; first += at_once) {
        Eigen::MatrixXf means(out.nodes.rows(), std::min(at_once, count - first));
        Eigen::MatrixXf spreads(means.rows(), means.cols());
        for (Index i = 0; i < means.cols(); ++i) {
            means.col(i) = samples[first + i]->nodes;
            spreads.col(i) = samples[first + i]->spreads;
        }
        for (const NodeNetwork<T>& network : networks) {
            tape.reset();
            const Var<T> z = network.embed(tape, {tape.constant(means), tape.constant(spreads)});
            out.nodes.middleCols(first, means.cols()) += z.matrix().template cast<float>();
            if (head >= 0)
                out.scores.middleCols(first, means.cols()) +=
                    network.heads[head](tape, network.features(tape, z)).matrix().template cast<float>();
        }
    }
    out.nodes /= static_cast<float>(networks.size());
    out.scores /= static_cast<float>(networks.size());
    return out;
}

/// The default model: an autoencoder, classifiers on its nodes, site rules, an outlier rule, and their blend.
template <class T>
class BlendedPredictor : public Predictor {
public:
    std::shared_ptr<const Ontology> ontology;
    std::shared_ptr<const Decoder> decoder;
    std::vector<NodeNetwork<T>> networks;
    std::vector<Head> heads;

    std::vector<std::shared_ptr<const Ontology>> ontologies() const override { return {ontology}; }

    /// The pathways, then "(free 1)" and so on. Pathways with the same measured genes share a node.
    Names node_names() const override {
        return each_of(named_nodes(), [](const auto& node) { return node.first; });
    }

    bool reads_sequencing() const override { return true; }
    double distance_from_zero(Index site) const override {
        return least_distance_from_zero(std::views::transform(heads, &Head::scaling), site);
    }

    Eigen::VectorXd coverage(const Request& request, Index task) const override {
        const auto [counts, wanted] = request.count_measured(ontology->sites, heads[head_of(task)].scaling);
        request.require_coverage(tasks[task], counts / std::max(1.0, wanted), 0);
        return counts / std::max(1.0, wanted);
    }

    Judgement predict(const Request& request, Index task) const override {
        const Head& head = heads[head_of(task)];
        Judgement found{Eigen::MatrixXd(request.size(), head.neutral.size()),
                        coverage(request, task),
                        Eigen::VectorXd(request.size()),
                        {}};
        const Pass pass(*this, request, task);
        std::vector<char> is_judged(request.size());
        pass.for_samples(request.samples, [&](const Sample& one) {
            found.values.row(one.position) = pass.links(one);
            found.distance[one.position] = pass.error(one) / head.limit.median;
            is_judged[one.position] = pass.can_judge(one);
        });
        found.is_judged.assign(is_judged.begin(), is_judged.end());
        if (head.tasks.size() > 1) softmax_rows(found.values);
        else
            found.values =
                found.values.unaryExpr([&](double link) { return pass.task.response_of_link(link); });
        return found;
    }

    Eigen::MatrixXd embed(const Request& request, Index task) const override {
        const Indices nodes = each_of(named_nodes(), [](const auto& node) { return node.second; });
        Eigen::MatrixXd values(request.size(), std::ssize(nodes));
        Pass(*this, request, task).for_samples(request.samples, [&](const Sample& one) {
            values.row(one.position) = one.nodes(nodes).template cast<double>();
        });
        return values;
    }

    /// The mean of each site's beta under the decoder, given the nodes' posterior.
    void restore(const Request& request, Index task, const BetasVisitor& visit) const override {
        const Pass pass(*this, request, task);
        pass.for_samples(request.samples, [&](const Sample& one) {
            const Feed<float>& feed = pass.input.feed;
            const Index sample = request.samples[one.position];
            const Level level =
                one.encoding.observed().errors.size() > 0 ? Level{} : feed.reading().level(sample);
            const Eigen::VectorXf open = one.evidence.spreads.cwiseAbs2();
            const Eigen::VectorXf covariates = feed.design().row(sample).template cast<float>();
            Eigen::VectorXf betas(feed.sites());
            for (Index site = 0; site < betas.size(); ++site) {
                const bool is_own = feed.scaling().factor[site] > 0;
                const Head& source = is_own ? pass.head : head_with(site);
                const Scaling<float>& scaling = is_own ? feed.scaling() : source.scaling;
                const auto loadings = decoder->loadings.col(site);
                const double unit = 1 / (scaling.factor[site] + 1e-20);
                const double centre = scaling.mean[site] +
                                      (is_own ? scaling.slopes.row(site).dot(covariates) : 0) +
                                      unit * loadings.dot(one.nodes);
                const double variance = std::pow(logit_unit * unit, 2) *
                                        (source.profile.noise[site] + loadings.cwiseAbs2().dot(open));
                // The mean of a logistic-normal variable (MacKay 1992).
                const double logit = logit_unit * (centre - level.offset) / level.multiplier;
                betas[site] = static_cast<float>(
                    sigmoid(logit / std::sqrt(1 + std::numbers::pi / 8 * variance)) * (1 + 2 * logit_margin) -
                    logit_margin);
            }
            visit(one.position, *ontology, betas);
        });
    }

    void attribute(const Request& request, Index task, bool is_rough,
                   const SharesVisitor& visit) const override {
        const Pass pass(*this, request, task);
        const Index output = std::ranges::find(pass.head.tasks, task) - pass.head.tasks.begin();
        pass.for_samples(request.samples, [&](const Sample& one) {
            visit(one.position, *ontology, shares_of(pass, one, output, is_rough));
        });
    }

private:
    /// One sample, as far as the blend.
    struct Sample {
        Index position; ///< among those asked for
        const Encoding& encoding;
        Index row; ///< in the encoding
        const Evidence& evidence;
        Eigen::VectorXf nodes;
        Stack stack;
        Eigen::VectorXd scores; ///< from the neutral ones
    };

    /// A request under one head.
    class Pass {
    public:
        const BlendedPredictor& model;
        Index head_index;
        const Head& head;
        Task task; ///< anchored, if there are controls
        Request::Input<float> input;
        EvidenceReader reader;

        Pass(const BlendedPredictor& predictor, const Request& request, Index wanted)
            : model(predictor), head_index(model.head_of(wanted)), head(model.heads[head_index]),
              task(model.tasks[wanted]),
              input(request.input(task, model.ontology->sites, head.scaling, head.controls)),
              reader(model.decoder->loadings, head.profile, head.rules), execution_(request.execution()) {
            if (!request.is_anchored()) return;
            for (const Indices* some : {&request.samples, &request.controls})
                for (const Index sample : *some)
                    if (!head.profile.is_sequenced && is_sequenced(request.betas, sample))
                        fail("sample '", request.betas.samples()[sample],
                             "' comes from sequencing, which controls cannot anchor");
            Eigen::VectorXd scores(request.controls.size());
            Eigen::VectorXd errors(request.controls.size());
            for_samples(request.controls, [&](const Sample& one) {
                scores[one.position] = head.neutral[0] + one.scores[0];
                errors[one.position] = one.evidence.error;
            });
            task.anchor(scores.mean());
            error_factor_ = anchoring_factor(errors, head.limit.median);
        }

        /// From several threads.
        void for_samples(const Indices& samples, const std::function<void(const Sample&)>& visit) const {
            const Observer observer(input.feed, head.profile, execution_);
            observer.for_groups(samples, [&](const Indices& positions, const Observations& observed) {
                const Encoding encoding(model.decoder->loadings, head.profile, observed);
                const std::vector<Evidence> evidence = reader(encoding);
                const NetworkOutput out = apply_networks<T>(
                    model.networks, head_index, each_of(evidence, [](const Evidence& one) { return &one; }),
                    execution_);
                for (Index i = 0; i < std::ssize(positions); ++i) {
                    Sample one{positions[i],
                               encoding,
                               i,
                               evidence[i],
                               out.nodes.col(i),
                               head.blend.at(evidence[i]),
                               {}};
                    one.scores = one.stack(evidence[i].part_scores(out.scores.col(i), one.nodes));
                    visit(one);
                }
            });
        }

        double error(const Sample& one) const {
            return head.limit.steadied(error_factor_ * one.evidence.error,
                                       static_cast<double>(one.evidence.sites));
        }
        bool can_judge(const Sample& one) const {
            return one.evidence.sites > 0 && error(one) <= head.limit.threshold;
        }

        /// The logits, or the trait on its link's scale, that are reported for a sample. An extreme trait
        /// lies far out by right, so only logits are doubted by degrees.
        Eigen::VectorXd links(const Sample& one) const {
            Eigen::VectorXd found = task.intercept + task.slope * (head.neutral + one.scores).array();
            if (found.size() > 1)
                return can_judge(one) ? head.limit.doubted(found, head.neutral, error(one)) : head.neutral;
            if (!can_judge(one)) found[0] = task.neutral;
            else if (task.family.range == Range::flag)
                found[0] = head.limit.doubted(found[0], task.neutral, error(one));
            return found;
        }

        const Execution& execution() const { return execution_; }

    private:
        Execution execution_;
        double error_factor_ = 1;
    };

    Index head_of(Index task) const {
        return std::ranges::find_if(
                   heads, [&](const Head& head) { return std::ranges::count(head.tasks, task) > 0; }) -
               heads.begin();
    }

    /// The first whose cohort has a site, or else the last.
    const Head& head_with(Index site) const {
        return *std::find_if(heads.begin(), heads.end() - 1,
                             [&](const Head& head) { return head.scaling.factor[site] > 0; });
    }

    std::vector<std::pair<std::string, Index>> named_nodes() const {
        std::vector<std::pair<std::string, Index>> nodes;
        for (Index k = 0; k < std::ssize(decoder->pathways); ++k)
            for (const auto& name : ontology->pathways[decoder->pathways[k]])
                nodes.emplace_back(name, decoder->free_nodes() + k);
        for (Index k = 0; k < decoder->free_nodes(); ++k) nodes.emplace_back(concat("(free ", k + 1, ")"), k);
        return nodes;
    }

    /// The mean slope of the networks' results in the linear posterior's means, on the way from 0 to a
    /// sample's. The results are weighed by `on_scores` and `on_nodes`.
    Eigen::VectorXd mean_slopes(const Pass& pass, const Evidence& evidence, const Eigen::VectorXf& on_scores,
                                const Eigen::VectorXf& on_nodes, Index points) const {
        const Eigen::RowVectorXf path =
            (Eigen::RowVectorXf::LinSpaced(points, 1, float(points)).array() - 0.5F) / float(points);
        Eigen::VectorXd slopes = Eigen::VectorXd::Zero(on_nodes.size());
        Tape<T> tape({.threads = 1, .instructions = pass.execution().instructions});
        tape.track_parameters(false);
        for (const NodeNetwork<T>& network : networks) {
            tape.reset();
            const Var<T> means = tape.input(evidence.nodes.lazyProduct(path));
            const Var<T> z =
                network.embed(tape, {means, tape.constant(evidence.spreads.replicate(1, points))});
            const Var<T> scores = network.heads[pass.head_index](tape, network.features(tape, z));
            for (const auto& [result, weights] : {std::pair(scores, &on_scores), std::pair(z, &on_nodes)}) {
                tape.backward(multiply(tape, result, tape.constant(weights->replicate(1, points))));
                slopes += tape.gradient(means).template cast<double>().rowwise().mean();
            }
        }
        return slopes / static_cast<double>(networks.size());
    }

    /// A class's logit sets its score against the others', each weighed by its probability among them.
    static Eigen::VectorXd contrast_of(const Eigen::VectorXd& links, Index output, double& logit) {
        logit = links[output];
        if (links.size() == 1) return Eigen::VectorXd::Ones(1);
        Eigen::MatrixXd others = links.transpose();
        others(output) = -1e300;
        logit -= softmax_rows(others)[0];
        return Eigen::VectorXd::Unit(links.size(), output) - others.transpose();
    }

    /// The rules are linear in the sites, and so are the nodes that the networks read. So the integral needs
    /// only the networks.
    Shares shares_of(const Pass& pass, const Sample& one, Index output, bool is_rough) const {
        constexpr Index fine_points = 512;
        Shares shares{0, 0, Eigen::VectorXd::Zero(decoder->loadings.cols())};
        const Eigen::VectorXd contrast = contrast_of(pass.head.neutral + one.scores, output, shares.logit);
        // The logit's slope in each part's outputs.
        const Eigen::MatrixXf on_parts = (contrast * one.stack.weights.transpose()).template cast<float>();
        const Eigen::VectorXf on_rules = on_parts.rightCols(pass.head.rules.linear_parts()).reshaped();
        const Eigen::VectorXd slopes = mean_slopes(
            pass, one.evidence, on_parts.col(0), one.evidence.through_nodes.transpose().lazyProduct(on_rules),
            is_rough ? 1 : fine_points);
        Eigen::VectorXd of_free = slopes;
        of_free.tail(std::ssize(decoder->pathways)).setZero();
        const Eigen::VectorXd through_pathways = one.encoding.site_shares(one.row, slopes - of_free);
        const Eigen::VectorXd rest =
            one.encoding.site_shares(one.row, of_free) +
            pass.reader.site_shares(one.encoding, one.row, on_parts.col(1), on_rules);
        shares.sites(one.encoding.observed().sites) = through_pathways;
        shares.genes = Shares::among_genes(*ontology, shares.sites);
        shares.pathways.setZero(ontology->pathway_nodes());
        for (Index k = decoder->free_nodes(); k < slopes.size(); ++k)
            shares.pathways[decoder->pathways[k - decoder->free_nodes()]] = slopes[k] * one.evidence.nodes[k];
        Eigen::VectorXd by_site = Eigen::VectorXd::Zero(shares.sites.size());
        by_site(one.encoding.observed().sites) = rest;
        shares.add_sites(*ontology, by_site);

        // The baseline is what the parts make of the training mean, found apart from the shares.
        const SiteRules& rules = pass.head.rules;
        Evidence mean = one.evidence;
        mean.nodes.setZero();
        std::tie(mean.outliers, mean.direct) = std::tie(rules.outliers.offsets, rules.linear.offsets);
        const NetworkOutput out = apply_networks<T>(networks, pass.head_index, {&mean}, pass.execution());
        const Eigen::VectorXd at_mean = one.stack(mean.part_scores(out.scores, out.nodes));
        shares.baseline = shares.logit + contrast.dot(at_mean - one.scores);

        // The calibration, the doubt and the link take the same part of every share.
        double reported = 0;
        contrast_of(pass.links(one), output, reported);
        const double neutral = pass.task.neutral;
        const auto undoubted = [&](double logit) { return pass.task.link(logit) - neutral; };
        const double kept = undoubted(shares.logit) == 0 ? 1 : (reported - neutral) / undoubted(shares.logit);
        shares.map_to(
            pass.task.trait_link.inverse(neutral + std::clamp(kept, 0.0, 1.0) * undoubted(shares.baseline)),
            pass.task.trait_link.inverse(reported));
        return shares;
    }
};

} // namespace miracle::detail
