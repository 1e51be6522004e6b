#pragma once

#include <miracle/autoencoder/coded_columns.hpp>
#include <miracle/autoencoder/components.hpp>
#include <miracle/ontology/site_sets.hpp>

#include <queue>

namespace miracle::detail {

/// A pathway whose sites vary together.
struct PathwayNode {
    Index pathway;
    Indices sites;
    Eigen::VectorXf direction; ///< by those sites; X times it is the node, up to a factor
    double shrinkage;          ///< as Components'
    Eigen::VectorXf loadings;  ///< if all its sites move alike; otherwise empty, and they are estimated
};

/// Finds the pathways that get a node, the strongest first, and takes each one's part out before the next.
/// A strong pathway is a principal component of all the sites too. So the components are not removed, but
/// trimmed (Ćevid, Bühlmann and Meinshausen 2020), which leaves little of one that
/// is spread over the array and much of one that lies in a pathway.
class PathwaySearch {
public:
    PathwaySearch(const SiteMatrix& x, const Components& components, const SiteSets& sets,
                  const Execution& execution)
        : execution_(execution), surplus_(components.surplus()) {
        std::vector<int> column_of(x.sites(), -1);
        for (const auto& sites : sets.pathways)
            for (const int site : sites) column_of[site] = 0;
        for (Index site = 0; site < x.sites(); ++site)
            if (column_of[site] == 0) {
                column_of[site] = static_cast<int>(sites_.size());
                sites_.push_back(site);
            }
        read_residuals(x, components);
        for (const auto& sites : sets.pathways) {
            std::vector<int>& columns = members_.emplace_back();
            for (const int site : sites)
                if (spreads_[column_of[site]] > 0) columns.push_back(column_of[site]);
        }
    }

    /// May be called once.
    std::vector<PathwayNode> nodes() {
        constexpr int screening_steps = 6; // enough to see a component that passes the margin
        constexpr int exact_steps = 16;
        std::vector<Candidate> candidates(members_.size());
        parallel_jobs(execution_, std::ssize(members_),
                      [&](Index p) { candidates[p] = measure(p, screening_steps); });
        find_inflation(candidates);
        std::priority_queue<std::pair<double, Index>> waiting;
        for (Index p = 0; p < std::ssize(members_); ++p)
            if (const double strength = strengths(candidates[p]).maxCoeff(); strength > 0)
                waiting.emplace(strength, p);

        std::vector<PathwayNode> found;
        while (!waiting.empty() && std::ssize(found) < constants::most_pathway_nodes) {
            execution_.check_stop();
            const Index p = waiting.top().second;
            waiting.pop();
            const Candidate now = measure(p, exact_steps);
            const double strength = strengths(now).maxCoeff();
            if (strength <= 0) continue;
            if (!waiting.empty() && strength < waiting.top().first) waiting.emplace(strength, p);
            else found.push_back(take_out(p, now));
        }
        return found;
    }

private:
    /// Variances are over a site's own.
    struct Candidate {
        double sites = 0;
        double of_component = 0;
        double of_sum = 0;
        Eigen::VectorXf component{}; ///< by row, of length 1, as is the next
        Eigen::VectorXf sum{};
    };

    /// Holds the trimmed sites, standardised, of as many evenly spaced samples as 512 MB allow.
    void read_residuals(const SiteMatrix& x, const Components& components) {
        constexpr Index most_values = Index{256} << 20U;
        constexpr Index least_rows = 200;
        Indices rows = sequence(std::min(
            x.samples(), std::max(least_rows, most_values / std::max<Index>(1, std::ssize(sites_)))));
        for (Index& row : rows) row = row * x.samples() / std::ssize(rows);
        const Eigen::MatrixXf scores = components.scores(components.above_noise()).cast<float>();
        Eigen::MatrixXf removed = scores(rows, every);
        for (Index k = 0; k < scores.cols(); ++k)
            removed.col(k) *= static_cast<float>(1 - components.trimming(k));
        residuals_ = CodedColumns(std::ssize(rows), std::ssize(sites_));
        spreads_.resize(std::ssize(sites_));
        x.for_columns(sites_, [&](Index first, const single::View& some) {
            Eigen::MatrixXf own = single::product(removed, single::cross_product(scores, some));
            if (std::ssize(rows) == x.samples()) own = some - own;
            else own = some(rows, every) - own;
            for (Index j = 0; j < own.cols(); ++j) {
                spreads_[first + j] = own.col(j).norm() / std::sqrt(static_cast<float>(own.rows()));
                residuals_.set_column(first + j, own.col(j) * (1 / (spreads_[first + j] + 1e-10F)));
            }
        });
    }

    /// The first component comes from Lanczos steps, which start at the sum.
    Candidate measure(Index pathway, Index steps) const {
        const std::vector<int>& columns = members_[pathway];
        const auto rows = static_cast<double>(residuals_.rows());
        if (columns.size() < 2) return {};
        Candidate found{static_cast<double>(columns.size())};
        found.sum = residuals_.scatter_times(columns, {}, execution_.instructions);
        found.of_sum = found.sum.squaredNorm() / (rows * found.sites);
        if (found.of_sum < 1e-6) found.sum = residuals_.column(columns[0]);
        found.sum.normalize();

        std::vector<Eigen::VectorXf> basis{found.sum};
        Eigen::MatrixXd projected = Eigen::MatrixXd::Zero(steps, steps);
        for (Index k = 0;; ++k) {
            Eigen::VectorXf next = residuals_.scatter_times(columns, basis[k], execution_.instructions);
            const float length = next.norm();
            for (Index i = k; i >= 0; --i) {
                const float along = basis[i].dot(next);
                projected(k, i) = projected(i, k) = along;
                next -= along * basis[i];
            }
            if (k + 1 == steps || next.norm() <= 1e-3F * length) break;
            basis.push_back(next.normalized());
        }
        const Spectrum spectrum(projected);
        found.of_component = spectrum.values[0] / rows - surplus_ * found.sites;
        found.of_sum -= surplus_ * found.sites;
        found.component.setZero(residuals_.rows());
        for (Index k = 0; k < std::ssize(basis); ++k)
            found.component += static_cast<float>(spectrum.vectors(k, 0)) * basis[k];
        return found;
    }

    /// Neighbouring sites share their noise, which the typical pathway shows.
    void find_inflation(const std::vector<Candidate>& candidates) {
        constexpr std::size_t prior_pathways = 20; // without any, so that a few true ones do not set the norm
        std::vector<double> components(prior_pathways, 1);
        std::vector<double> sums = components;
        for (const Candidate& one : candidates) {
            if (one.sites == 0) continue;
            components.push_back(one.of_component / noise_edge(one.sites, double(residuals_.rows())));
            sums.push_back(one.of_sum);
        }
        component_inflation_ = std::max(1.0, median(components));
        sum_inflation_ = std::max(1.0, median(sums));
    }

    /// The variance beyond the noise's that new samples would have along the component and along the sum, or
    /// 0 for one that chance could give. The sum has no loadings to estimate, so a weaker one is seen.
    Eigen::Vector2d strengths(const Candidate& one) const {
        if (one.sites == 0) return {0, 0};
        const auto rows = static_cast<double>(residuals_.rows());
        const double component = one.of_component / component_inflation_;
        const double sum = one.of_sum / sum_inflation_;
        const bool has_component = component > constants::pathway_node_margin * noise_edge(one.sites, rows);
        const bool has_sum = sum > constants::pathway_node_margin &&
                             rows / 2 * (sum - 1 - std::log(sum)) > std::log(10.0 * double(members_.size()));
        return {has_component ? lasting_variance(component, one.sites, rows) : 0, has_sum ? sum - 1 : 0};
    }

    PathwayNode take_out(Index pathway, const Candidate& one) {
        const Eigen::Vector2d strength = strengths(one);
        const bool is_sum = strength[1] >= strength[0];
        const Eigen::VectorXf& score = is_sum ? one.sum : one.component;
        const std::vector<int>& columns = members_[pathway];
        PathwayNode node{pathway,
                         {},
                         Eigen::VectorXf(columns.size()),
                         is_sum ? 1 : std::sqrt(strength[0] * component_inflation_ / one.of_component),
                         Eigen::VectorXf(is_sum ? columns.size() : 0)};
        for (Index k = 0; k < std::ssize(columns); ++k) {
            const int j = columns[k];
            const Eigen::VectorXf site = residuals_.column(j);
            const float along = score.dot(site);
            residuals_.set_column(j, site - along * score);
            node.sites.push_back(sites_[j]);
            node.direction[k] = (is_sum ? 1 : along) / spreads_[j];
            if (is_sum)
                node.loadings[k] = spreads_[j] * static_cast<float>(std::sqrt(strength[1] / one.sites));
        }
        if (node.direction.sum() < 0)
            node.direction *= -1; // so that a node rises with its sites' methylation
        return node;
    }

    Execution execution_;
    double surplus_;
    Indices sites_;          ///< those in any pathway
    CodedColumns residuals_; ///< rows × those
    Eigen::VectorXf spreads_;
    std::vector<std::vector<int>> members_; ///< each pathway's columns
    double component_inflation_ = 1;
    double sum_inflation_ = 1;
};

} // namespace miracle::detail
