#pragma once

#include <miracle/autoencoder/profile.hpp>
#include <miracle/rules/label.hpp>
#include <miracle/rules/posterior.hpp>

namespace miracle::detail {

/// The outlier rule: weights on each site's outlier share, for single sites and for whole pathways whose
/// outliers go with the label. The arguments must outlive it.
class OutlierRule {
public:
    /// Outliers in rows past the data's are passed over.
    OutlierRule(const std::vector<Outlier>& outliers, Index sites, const SiteSets& sets, const RuleData& data)
        : sets_(sets), data_(data), starts_(sites + 1), label_(data.within_strata(data.label.working())),
          totals_(Eigen::VectorXd::Zero(label_.rows())) {
        for (const Outlier& one : outliers) {
            if (one.row >= label_.rows()) continue;
            outliers_.push_back(one);
            ++starts_[one.site + 1];
            totals_[one.row] += one.share;
        }
        std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
        sums_.setZero(label_.rows(), std::ssize(sets.pathways) + 1);
        for (Index p = 0; p + 1 < sums_.cols(); ++p)
            for (const int site : sets.pathways[p])
                for (const Outlier& one : at(site)) sums_(one.row, p) += one.share;
        // A poor array has outliers everywhere, so a pathway counts those beyond its part of them all.
        parts_ = sums_.colwise().sum().transpose() / (totals_.sum() + 1e-100);
        sums_ -= totals_ * parts_.transpose();
        sums_.rightCols(1) = totals_;
    }

    LinearRule of_fold(Index fold) const {
        const Indices rows = data_.split(fold).kept;
        const Index sites = std::ssize(starts_) - 1;
        LinearRule rule{Eigen::MatrixXf(label_.cols(), sites), Eigen::VectorXf(label_.cols())};
        const Eigen::MatrixXd sums = centred_columns(sums_(rows, every));
        const Eigen::VectorXd squares = sums.colwise().squaredNorm();
        std::vector<bool> is_kept(label_.rows());
        for (const Index row : rows) is_kept[row] = true;
        for (Index c = 0; c < label_.cols(); ++c) {
            Eigen::VectorXd y = label_(rows, c);
            y = centred(as_values(y)) / (standard_deviation(as_values(y)) + 1e-12);
            Eigen::VectorXf weights = of_sites(rows, y);
            add_pathways(sums, squares, y, weights);
            double total = 0;
            for (const Outlier& one : outliers_)
                total += is_kept[one.row] ? weights[one.site] * one.share : 0;
            rule.weights.row(c) = weights;
            rule.offsets[c] = static_cast<float>(-total / static_cast<double>(rows.size()));
        }
        return rule;
    }

private:
    std::span<const Outlier> at(Index site) const {
        return std::span(outliers_).subspan(starts_[site], starts_[site + 1] - starts_[site]);
    }

    /// A spike and slab: at most sites an outlier falls on any sample, as that sample's outliers do
    /// elsewhere, and at some the chance is tilted by exp(b y). The weight is the posterior mean of b.
    Eigen::VectorXf of_sites(const Indices& rows, const Eigen::VectorXd& y) const {
        constexpr Index least_outliers = 3; // fewer say nothing among thousands of sites
        const Eigen::VectorXf tilts = (Eigen::VectorXf(5) << 0, 0.5, -0.5, 1.5, -1.5).finished();
        const Eigen::ArrayXd chances = totals_(rows).array() + 1;
        Eigen::MatrixXf log_ratios = Eigen::MatrixXf::Zero(tilts.size(), label_.rows());
        for (Index k = 0; k < tilts.size(); ++k) {
            const Eigen::ArrayXd tilt = tilts[k] * y.array();
            log_ratios(k, rows) =
                (tilt - std::log((chances * tilt.exp()).sum() / chances.sum())).cast<float>();
        }
        Eigen::VectorXf weights = Eigen::VectorXf::Zero(std::ssize(starts_) - 1);
        Indices sites = sequence(weights.size());
        std::erase_if(sites, [&](Index site) { return std::ssize(at(site)) < least_outliers; });
        Eigen::MatrixXf likelihoods(std::ssize(sites), tilts.size());
        Eigen::VectorXf own(tilts.size());
        for (Index j = 0; j < likelihoods.rows(); ++j) {
            own.setZero();
            for (const Outlier& one : at(sites[j])) own += one.share * log_ratios.col(one.row);
            likelihoods.row(j) = own.array() - own.maxCoeff();
        }
        likelihoods = likelihoods.array().max(-40).exp();
        const Eigen::VectorXf counts = (Eigen::VectorXf(5) << 10, 0.01F, 0.01F, 0.01F, 0.01F).finished();
        const Eigen::VectorXf mixture = EffectMixture::fitted(
            likelihoods, Eigen::VectorXf::Ones(likelihoods.rows()), counts / counts.sum(), counts);
        weights(sites) = EffectMixture::densities(likelihoods, mixture.cwiseProduct(tilts))
                             .cwiseQuotient(EffectMixture::densities(likelihoods, mixture));
        return weights;
    }

    /// Forward selection among the pathways' sums and the whole array's, while the best is more likely than
    /// not to be true, when one in all is expected and its z has a variance of `slab`.
    void add_pathways(const Eigen::MatrixXd& sums, const Eigen::VectorXd& squares, const Eigen::VectorXd& y,
                      Eigen::VectorXf& weights) const {
        constexpr double slab = 16;
        constexpr std::size_t most_picks = 20;
        Indices picks;
        Eigen::VectorXd rest = y;
        Eigen::VectorXd slopes;
        while (picks.size() < most_picks) {
            Index best = 0;
            const double gain =
                (cross_product(sums, rest).array().square() / (squares.array() + 1)).col(0).maxCoeff(&best);
            const double z2 = gain / (rest.squaredNorm() + 1e-9) * static_cast<double>(y.size());
            if ((z2 * slab / (1 + slab) - std::log1p(slab)) / 2 <
                std::log(static_cast<double>(sums.cols() + 10)))
                break;
            picks.push_back(best);
            const Eigen::MatrixXd picked = sums(every, picks);
            slopes = solve_symmetric(cross_product(picked, picked), cross_product(picked, y));
            rest = y - product(picked, slopes);
        }
        for (Index k = 0; k < slopes.size(); ++k) {
            const double tilt = slopes[k] * static_cast<double>(y.size()) / (rest.squaredNorm() + 1);
            const bool is_whole_array = picks[k] + 1 == sums.cols();
            weights.array() += static_cast<float>(is_whole_array ? tilt : -tilt * parts_[picks[k]]);
            if (!is_whole_array) weights(sets_.pathways[picks[k]]).array() += static_cast<float>(tilt);
        }
    }

    const SiteSets& sets_;
    const RuleData& data_;
    std::vector<Outlier> outliers_;
    Indices starts_; ///< of each site's
    Eigen::MatrixXd label_;
    Eigen::VectorXd totals_; ///< by sample
    Eigen::VectorXd parts_;  ///< by pathway: its share of all outliers
    Eigen::MatrixXd sums_;   ///< samples × the pathways, then the whole array
};

} // namespace miracle::detail
