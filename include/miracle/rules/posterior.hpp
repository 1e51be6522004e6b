#pragma once

#include <miracle/core/statistics/family.hpp>
#include <miracle/ontology/site_sets.hpp>
#include <miracle/rules/mixture.hpp>

#include <queue>

namespace miracle::detail {

/// log mean exp(x)
inline double log_mean_exp(Values x) {
    const double peak = as_vector(x).maxCoeff();
    return peak + std::log((as_vector(x).array() - peak).exp().mean());
}

/// Each site's posterior mean z in each task. The other tasks enter through the mixture, and the ontology by
/// picking, one after another, the pathways and genes whose sites need a prior of their own.
class Posterior {
public:
    /// The arguments are EffectMixture's, and z must outlive this.
    Posterior(const Eigen::MatrixXf& z, const Eigen::VectorXd& precision, const SiteSets& sets)
        : z_(z), mixture_(z, precision), means_(z.rows(), z.cols()),
          terms_(z.cols() + 2 * mixture_.patterns(), z.rows()), is_free_(z.rows(), true) {
        fit_background();
        shrink_sites();
        pick_sets(sets.pathways);
        pick_sets(sets.genes);
    }

    /// sites × tasks
    const Eigen::MatrixXf& means() const { return means_; }

private:
    static constexpr double shift_variance = 0.5; ///< of the z that a set's sites share
    static constexpr double least_chance = 0.3;   ///< at which a set is picked
    static constexpr int most_picks = 200;

    /// The strongest sites, and an even sample of the rest that stands for them all.
    void fit_background() {
        constexpr Index strong = 4000;
        Indices rows = largest(z_.rowwise().squaredNorm(), strong);
        std::vector<bool> is_strong(z_.rows());
        for (const Index site : rows) is_strong[site] = true;
        const Index first_sampled = std::ssize(rows);
        for (Index site = 0; site < z_.rows(); site += divide_up(z_.rows(), 4 * strong))
            if (!is_strong[site]) rows.push_back(site);
        Eigen::VectorXf multiplicity = Eigen::VectorXf::Ones(std::ssize(rows));
        if (const Index sampled = std::ssize(rows) - first_sampled; sampled > 0)
            multiplicity.tail(sampled) *=
                static_cast<float>(z_.rows() - first_sampled) / static_cast<float>(sampled);
        background_ = EffectMixture::fitted(mixture_.likelihoods(z_(rows, every)), multiplicity,
                                            mixture_.first_weights(),
                                            10 * Eigen::VectorXf::Unit(mixture_.components(), 0));
    }

    /// Also keeps what each site adds to a set's evidence: its z, limited so that no one site makes a shift,
    /// and its log Bayes factor for "half of the sites have an effect of this pattern and scale".
    void shrink_sites() {
        constexpr Index run = 2048;
        for (Index first = 0; first < z_.rows(); first += run) {
            const Eigen::MatrixXf z = z_.middleRows(first, std::min(run, z_.rows() - first));
            const Eigen::MatrixXf likelihoods = mixture_.likelihoods(z);
            means_.middleRows(first, z.rows()) = mixture_.posterior_means(z, likelihoods, background_);
            const Eigen::VectorXf usual = EffectMixture::densities(likelihoods, background_);
            Eigen::MatrixXf terms(z.rows(), terms_.rows());
            terms.leftCols(z.cols()) = z.cwiseMax(-4).cwiseMin(4);
            for (Index k = 0; k < 2 * mixture_.patterns(); ++k)
                terms.col(z.cols() + k) =
                    (0.5F + 0.5F * likelihoods.col(EffectMixture::component(k / 2, 1 + k % 2)).array() /
                                usual.array())
                        .log();
            terms_.middleCols(first, z.rows()) = terms.transpose();
        }
    }

    /// Of a set's sites that no earlier pick explained.
    struct Sums {
        double count = 0;
        Eigen::VectorXd terms;
    };

    Sums sums_of(const std::vector<int>& sites) const {
        Eigen::VectorXf terms = Eigen::VectorXf::Zero(terms_.rows());
        double count = 0;
        for (const int site : sites)
            if (is_free_[site]) {
                terms += terms_.col(site);
                ++count;
            }
        return {count, terms.cast<double>()};
    }

    static double log_factor(double z, double variance) {
        return (z * z * variance / (1 + variance) - std::log1p(variance)) / 2;
    }

    /// For each task, the z of the sites' mean.
    Eigen::VectorXd shifts(const Sums& sums) const {
        return sums.terms.head(z_.cols()).array() / (std::max(1.0, sums.count) * inflation_.array()).sqrt();
    }

    /// The log Bayes factor for a shift in one task, in each or in all alike, or for any of the sites' own
    /// effects.
    double evidence(const Sums& sums) const {
        if (sums.count < 2) return -1e9;
        const Eigen::VectorXd z = shifts(sums);
        const double variance = sums.count * shift_variance;
        const auto tasks = static_cast<double>(z.size());
        std::vector<double> factors;
        for (const double shift : z) factors.push_back(log_factor(shift, variance));
        if (tasks > 1)
            append(factors, {sum(factors), log_factor(z.sum() / std::sqrt(tasks), tasks * variance)});
        for (Index k = z.size(); k < sums.terms.size(); ++k) factors.push_back(sums.terms[k]);
        return log_mean_exp(factors);
    }

    void pick_sets(const std::vector<std::vector<int>>& sets) {
        std::vector<Sums> sums;
        sums.reserve(sets.size());
        for (const auto& sites : sets) sums.push_back(sums_of(sites));
        // Neighbouring sites share their noise, which the typical set shows.
        inflation_.setOnes(z_.cols());
        for (Index t = 0; t < z_.cols(); ++t) {
            std::vector<double> squares;
            for (const Sums& set : sums)
                if (set.count >= 2) squares.push_back(set.terms[t] * set.terms[t] / set.count);
            if (squares.size() >= 50) inflation_[t] = std::max(1.0, median(squares) / 0.455);
        }
        std::priority_queue<std::pair<double, Index>> waiting;
        for (Index k = 0; k < std::ssize(sets); ++k) waiting.emplace(evidence(sums[k]), k);
        for (int picks = 0; picks < most_picks && !waiting.empty();) {
            const auto [claimed, k] = waiting.top();
            waiting.pop();
            const double chance =
                sigmoid(claimed + std::log((picks + 1) / static_cast<double>(sets.size() + 10)));
            if (chance < least_chance) return;
            if (Sums now = sums_of(sets[k]); now.count < sums[k].count) {
                waiting.emplace(evidence(sums[k] = std::move(now)), k);
                continue;
            }
            explain(sets[k], sums[k], static_cast<float>(chance));
            ++picks;
        }
    }

    /// Gives a set's sites a common shift, and around it a mixture with weights of their own.
    void explain(const std::vector<int>& sites, const Sums& sums, float chance) {
        Indices rows;
        for (const int site : sites)
            if (is_free_[site]) rows.push_back(site);
        for (const Index site : rows) is_free_[site] = false;
        Eigen::MatrixXf z = z_(rows, every);
        Eigen::RowVectorXf shift = z.colwise().mean();
        const Eigen::VectorXd sizes = shifts(sums);
        for (Index t = 0; t < shift.size(); ++t)
            shift[t] *= static_cast<float>(std::max(0.0, 1 - 1 / (sizes[t] * sizes[t] + 1e-9)) *
                                           sigmoid(log_factor(sizes[t], sums.count * shift_variance)));
        z.rowwise() -= shift;
        const Eigen::MatrixXf likelihoods = mixture_.likelihoods(z);
        const Eigen::VectorXf weights = EffectMixture::fitted(
            likelihoods, Eigen::VectorXf::Ones(z.rows()),
            background_.array() / 2 + 0.5F / static_cast<float>(background_.size()), 2 * background_);
        const Eigen::MatrixXf own = mixture_.posterior_means(z, likelihoods, weights).rowwise() + shift;
        for (Index i = 0; i < own.rows(); ++i)
            means_.row(rows[i]) += chance * (own.row(i) - means_.row(rows[i]));
    }

    const Eigen::MatrixXf& z_;
    EffectMixture mixture_;
    Eigen::VectorXf background_;
    Eigen::MatrixXf means_;
    Eigen::MatrixXf terms_; ///< terms × sites
    Eigen::VectorXd inflation_;
    std::vector<bool> is_free_;
};

} // namespace miracle::detail
