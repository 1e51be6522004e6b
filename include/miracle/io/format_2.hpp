#pragma once

#include <miracle/io/published_entry.hpp>

// Models of format 2. They are the paper's networks with a linear rule, squares of pathways' sums, a layer of
// factors in the decoder, and two ways of doubting a score. Nothing else knows of those.
namespace miracle::io::detail {

using miracle::detail::Request;
using miracle::detail::Shares;

/// One task's further layers in one network, as plain weights on its scaled sites.
struct StoredLayers {
    double bias = 0;
    Eigen::VectorXd weights;     ///< by site; empty without the linear rule
    Eigen::VectorXd key_weights; ///< the same before the network's last layer, which chose the key sites
    std::vector<std::pair<double, Eigen::VectorXd>> squares; ///< each adds first · (second · x)²
    // The decoder adds loadings · (1, μᵀ to_factors − centres), unless they are empty.
    Eigen::MatrixXf to_factors;
    Eigen::VectorXf centres;
    Eigen::MatrixXf loadings;

    StoredLayers(const Archive& in, const Json& member, const Json& task, const Ontology& ontology) {
        if (task.contains("gate")) read_rule(in, member.at("evidence"), task, ontology);
        if (!task.contains("shared_variation")) return;
        const Json& stored = task.at("shared_variation");
        to_factors = read_matrix<float>(in, stored.at("to_factors"), ontology.pathway_nodes());
        centres = read_vector<float>(in, stored.at("centres"), to_factors.cols());
        loadings = read_matrix<float>(in, stored.at("loadings"), std::ssize(ontology.sites));
        require(loadings.cols() == 1 + centres.size(), "the loadings do not fit the factors");
    }

    /// Each site's part of what they add to a score, but for the bias.
    Eigen::VectorXd shares(const Eigen::VectorXd& x) const {
        Eigen::VectorXd slopes = weights;
        for (const auto& [factor, sum] : squares) slopes += factor * sum.dot(x) * sum;
        return slopes.cwiseProduct(x);
    }

private:
    void read_rule(const Archive& in, const Json& evidence, const Json& task, const Ontology& ontology) {
        const SparseMatrix<float>& sites = ontology.site_gene;
        const SparseMatrix<float>& pathways = ontology.pathway_gene;
        const auto to_genes = read_vector<double>(in, evidence.at("to_genes"), sites.nonZeros());
        const auto to_pathways = read_vector<double>(in, evidence.at("to_pathways"), pathways.nonZeros());
        const auto on_sites = [&](const Eigen::VectorXd& on_pathways) {
            Eigen::VectorXd on_genes = Eigen::VectorXd::Zero(sites.cols());
            Eigen::VectorXd found = Eigen::VectorXd::Zero(sites.rows());
            for (Index p = 0, e = 0; p < pathways.rows(); ++p)
                for (SparseMatrix<float>::InnerIterator edge(pathways, p); edge; ++edge)
                    on_genes[edge.col()] += on_pathways[p] * edge.value() * to_pathways[e++];
            for (Index site = 0, e = 0; site < sites.rows(); ++site)
                for (SparseMatrix<float>::InnerIterator edge(sites, site); edge; ++edge)
                    found[site] += on_genes[edge.col()] * edge.value() * to_genes[e++];
            return found;
        };
        const Json& head = task.at("head");
        const auto gate = read_vector<double>(in, task.at("gate"), sites.rows());
        weights = gate.cwiseProduct(on_sites(read_vector<double>(in, head.at(0), pathways.rows())));
        key_weights = gate.cwiseProduct(on_sites(Eigen::VectorXd::Ones(pathways.rows())));
        bias = read_vector<double>(in, head.at(1), 1)[0];
        const auto strengths = read_vector<double>(in, task.at("spread_strengths"), pathways.rows());
        const auto factors = read_vector<double>(in, head.at(2), (strengths.array() > 0).count());
        require(factors.size() <= 64, "a task has too many squares");
        for (Index p = 0; p < strengths.size(); ++p)
            if (strengths[p] > 0)
                squares.emplace_back(strengths[p] * factors[std::ssize(squares)],
                                     on_sites(Eigen::VectorXd::Unit(strengths.size(), p)));
        if (!squares.empty()) bias += read_vector<double>(in, head.at(3), 1)[0];
    }
};

/// Where a task's training samples lay: by the mean square of some sites beside a few axes.
struct StoredDistance {
    Eigen::VectorXf scales;
    Eigen::MatrixXf axes;
    double limit;
    /// The controls, then the cases: their number, their usual distance, and its spread.
    std::array<std::array<double, 3>, 2> classes;

    StoredDistance(const Archive& in, const Json& entry, Index sites)
        : scales(
              read_vector<float>(in, entry.at("scales"), tile_rows * std::ssize(sampled_tiles(sites, 64)))),
          axes(read_matrix<float>(in, entry.at("axes"), scales.size())),
          limit(entry.at("limit").get<double>()), classes(entry.at("classes").get<decltype(classes)>()) {}

    double operator()(const Eigen::MatrixXf& x) const {
        const Eigen::MatrixXf u = (scales.asDiagonal() * x).cwiseMax(-5).cwiseMin(5);
        return (u.squaredNorm() - single::cross_product(axes, u).squaredNorm()) /
               std::max(1.0F, measured(u).sum());
    }

    /// A log likelihood ratio under its soft cap.
    double capped(double ratio, double distance) const {
        const auto [size, usual, spread] = classes[ratio > 0 ? 1 : 0];
        const double power = 7 * 0.25 / std::max(0.25, spread);
        const double cap =
            std::log1p(classes[ratio > 0 ? 0 : 1][0] * std::pow(usual / std::max(distance, 1e-6), power));
        return ratio / std::pow(1 + std::pow(ratio / (cap + 1e-12), 4), 0.25);
    }
};

template <class T>
class Format2Predictor : public PublishedPredictor<T> {
public:
    /// The file is kept, so that its entries can be saved again as they are.
    Format2Predictor(const Archive& in, const Json& whole, const std::vector<Task>& tasks)
        : file_(in), entry_(whole) {
        this->tasks = tasks;
        Ontologies ontologies;
        for (const Json& ontology : whole.at("ontologies")) ontologies.push_back(read_ontology(in, ontology));
        read_published(in, whole, ontologies, *this);
        for (std::size_t m = 0; m < this->members.size(); ++m) {
            const Json& member = whole.at("members").at(m);
            layers_.emplace_back();
            for (std::size_t task = 0; task < this->tasks.size(); ++task)
                layers_[m].emplace_back(in, member, member.at("scalings").at(task),
                                        *this->members[m].ontology);
        }
        for (const Json& task : whole.at("tasks")) {
            distances_.emplace_back();
            if (task.contains("familiarity"))
                distances_.back().emplace(in, task.at("familiarity"),
                                          std::ssize(this->members[0].ontology->sites));
        }
    }

    Json write(ArchiveWriter& out) const { return copied(out, entry_); }

private:
    using Verdict = typename PublishedPredictor<T>::Verdict;

    Json copied(ArchiveWriter& out, Json entry) const {
        if (entry.is_object() && entry.contains("offset")) {
            if (entry.at("type") == "f32") return out.array(file_.view<float>(entry));
            if (entry.at("type") == "f64") return out.array(file_.view<double>(entry));
            if (entry.at("type") == "i32") return out.array(file_.view<std::int32_t>(entry));
            return out.array(file_.view<char>(entry));
        }
        if (entry.is_structured())
            for (Json& part : entry) part = copied(out, part);
        return entry;
    }

    void amend_scores(Index member, Index task, const Feed<T>& feed, const Indices& samples,
                      const Execution& execution, Eigen::VectorXd& scores) const override {
        const StoredLayers& own = layers_[member][task];
        if (own.weights.size() == 0) return;
        parallel_jobs(execution, scores.size(), [&](Index i) {
            scores[i] +=
                own.bias +
                own.shares(this->sites_of(feed, samples[i], execution).template cast<double>()).sum();
        });
    }

    void amend_shares(Index member, Index task, const Eigen::VectorXf& sites, Shares& shares) const override {
        const StoredLayers& own = layers_[member][task];
        if (own.weights.size() == 0) return;
        const Eigen::VectorXd added = own.shares(sites.cast<double>());
        shares.add_sites(*this->members[member].ontology, added);
        shares.baseline += own.bias;
        shares.logit += own.bias + added.sum();
    }

    void amend_betas(Index member, Index task, const Eigen::MatrixXf& nodes,
                     Eigen::MatrixXf& betas) const override {
        const StoredLayers& own = layers_[member][task];
        if (own.loadings.size() == 0) return;
        Eigen::MatrixXf factors = Eigen::MatrixXf::Ones(own.loadings.cols(), nodes.cols());
        factors.bottomRows(own.centres.size()) =
            single::cross_product(own.to_factors, nodes).colwise() - own.centres;
        betas += single::product(own.loadings, factors);
    }

    void doubt(const Request& request, Index task, const Feed<T>& feed, Verdict& found) const override {
        if (!distances_[task]) return PublishedPredictor<T>::doubt(request, task, feed, found);
        const StoredDistance& distance = *distances_[task];
        const auto& [controls, cases] = distance.classes;
        found.distance = on_sampled_sites(feed, request.samples, request.execution(), std::cref(distance));
        if (request.is_anchored())
            found.distance *= anchoring_factor(
                on_sampled_sites(feed, request.controls, request.execution(), std::cref(distance)),
                controls[1]);
        doubt_key_sites(request, task, feed, cases[0] > 0 ? controls[0] / cases[0] : 0, found);
        for (Index i = 0; i < request.size(); ++i) {
            found.is_judged[i] = found.distance[i] <= distance.limit;
            if (found.task.family.range == Range::flag)
                found.links[i] = found.task.neutral +
                                 distance.capped(found.links[i] - found.task.neutral, found.distance[i]);
        }
        found.distance /= std::max(controls[1], cases[0] > 0 ? cases[1] : 0);
    }

    /// At the 48 sites of most weight, what a value adds by lying over three standard deviations beyond both
    /// classes is taken off, and the rest shrinks with the share of their squared weights that is missing.
    void doubt_key_sites(const Request& request, Index task, const Feed<T>& feed, double controls_per_case,
                         Verdict& found) const {
        const Eigen::VectorXd& weights = layers_[0][task].key_weights;
        if (weights.size() == 0) return;
        const Scaling<T>& trained = this->members[0].scalings[task];
        const std::vector<double>& centres = this->members[0].controls[task].centre;
        const Indices sites = largest(weights.cwiseAbs().cast<float>(), 48);
        const double squares = weights.squaredNorm() + 1e-300;
        parallel_jobs(request.execution(), request.size(), [&](Index i) {
            const Eigen::VectorXf x = this->sites_of(feed, request.samples[i], request.execution());
            double kept = 1;
            double excess = 0;
            for (const Index site : sites) {
                const double share = weights[site] * weights[site] / squares;
                kept += (x[site] != 0 ? share / (found.coverage[i] + 1e-100) : 0) - share;
                if (controls_per_case == 0 || centres.empty() || is_missing(centres[site])) continue;
                const double of_controls = (centres[site] - trained.mean[site]) * trained.factor[site];
                const auto [low, high] = std::minmax({of_controls, -controls_per_case * of_controls});
                excess += weights[site] * (x[site] - std::clamp<double>(x[site], low - 3, high + 3));
            }
            const double lead = found.links[i] - found.task.neutral;
            found.links[i] = found.task.neutral +
                             lead * (found.coverage[i] < 1 ? std::min(1.0, kept) : 1) *
                                 (lead == 0 ? 1 : std::clamp(1 - found.task.slope * excess / lead, 0.0, 1.0));
        });
    }

    Archive file_;
    Json entry_;
    std::vector<std::vector<StoredLayers>> layers_;        ///< by member, then by task
    std::vector<std::optional<StoredDistance>> distances_; ///< by task
};

} // namespace miracle::io::detail
