#pragma once

#include <miracle/core/statistics/adjustment.hpp>
#include <miracle/core/statistics/metrics.hpp>
#include <miracle/core/support/random.hpp>

#include <map>

namespace miracle {

/// The normal quantiles of the ranks, for a fixed number of values. Ties share their mean rank.
class NormalScores {
public:
    explicit NormalScores(Index count) : by_doubled_rank_(std::max<Index>(2 * count, 1)) {
        for (Index k = 0; k + 1 < 2 * count; ++k)
            by_doubled_rank_[k] =
                normal_quantile(static_cast<double>(k + 1) / static_cast<double>(2 * count));
    }

    Eigen::VectorXd operator()(Values values) const {
        Eigen::VectorXd scores(values.size());
        std::size_t below = 0;
        for_each_tie(values, [&](std::span<const Index> tie) {
            for (const Index i : tie) scores[i] = by_doubled_rank_[2 * below + tie.size() - 1];
            below += tie.size();
        });
        return scores;
    }

private:
    std::vector<double> by_doubled_rank_;
};

/// Benjamini and Hochberg's q-values.
inline std::vector<double> q_values(Values p) {
    const Indices order = sorted_order(p);
    std::vector<double> q(p.size());
    double least = 1;
    for (std::size_t k = p.size(); k > 0; --k)
        q[order[k - 1]] = least =
            std::min(least, p[order[k - 1]] * static_cast<double>(p.size()) / static_cast<double>(k));
    return q;
}

inline double two_sided_p(double z) { return std::max(1e-300, 2 * normal_tail(std::abs(z))); }

/// The rows of a resample of whole units, with replacement, in ascending order.
inline Indices bootstrap_rows(const Indices& units, Random& random) {
    const Indices all = distinct(units);
    Indices draws(all.back() + 1);
    for (std::size_t k = 0; k < all.size(); ++k) ++draws[all[random.below(std::ssize(all))]];
    Indices rows;
    for (Index row = 0; row < std::ssize(units); ++row) rows.insert(rows.end(), draws[units[row]], row);
    return rows;
}

/// Tests many features against one label, given covariates. It works on normal scores, so that an
/// outlier in a small cohort cannot fake a tiny p-value, and on each unit's sum if samples are grouped.
class AssociationTest {
public:
    /// `spent_degrees` are degrees of freedom that the features have already lost.
    AssociationTest(Values labels, bool is_binary, const Eigen::MatrixXd& design, const Indices& units,
                    Index spent_degrees = 0)
        : adjustment_(design), scores_(std::ssize(labels)) {
        label_ = adjustment_.residuals(labels);
        label_unit_ = is_binary ? 1 : std::sqrt(label_.squaredNorm() / static_cast<double>(labels.size()));
        const Indices all = distinct(units);
        for (const Index unit : units) unit_of_.push_back(std::ranges::lower_bound(all, unit) - all.begin());
        units_ = std::ssize(all);
        degrees_ = static_cast<double>(std::ssize(labels) - 2 - spent_degrees) - adjustment_.rank;
        has_contrast_ =
            degrees_ >= 1 && units_ >= 3 && label_.squaredNorm() > 1e-12 * as_vector(labels).squaredNorm();
    }

    Eigen::VectorXd adjusted(const Eigen::VectorXd& x) const { return adjustment_.residuals(as_values(x)); }

    /// For an adjusted x: its change from control to case, or per standard deviation of a trait.
    double slope(const Eigen::VectorXd& x) const {
        return has_contrast_ ? label_unit_ * x.dot(label_) / label_.squaredNorm() : 0;
    }

    /// For an adjusted x: its variance once the label is accounted for too.
    double residual_variance(const Eigen::VectorXd& x) const {
        return has_contrast_ ? (x - slope(x) / label_unit_ * label_).squaredNorm() / degrees_ : 0;
    }

    /// Each sample's share of the score statistic, for an adjusted x.
    Eigen::VectorXd contributions(const Eigen::VectorXd& x) const {
        return adjusted(scores_(as_values(x))).cwiseProduct(label_);
    }

    /// The signed normal deviate of an adjusted x, with the statistic's variance multiplied by `inflation`.
    double z(const Eigen::VectorXd& x, double inflation = 1) const {
        if (!has_contrast_ || x.squaredNorm() < 1e-14) return 0;
        const Eigen::VectorXd ranked = adjusted(scores_(as_values(x)));
        double r = ranked.dot(label_) / (ranked.norm() * label_.norm() + 1e-100);
        double degrees = degrees_;
        if (units_ < x.size()) { // a one-sample t-test of the units' sums
            Eigen::VectorXd sums = Eigen::VectorXd::Zero(units_);
            for (Index i = 0; i < x.size(); ++i) sums[unit_of_[i]] += ranked[i] * label_[i];
            r = sums.sum() / (sums.norm() * std::sqrt(units_) + 1e-100) *
                std::sqrt(degrees_ / static_cast<double>(x.size() - 2));
            degrees = std::min(degrees, static_cast<double>(units_ - 1));
        }
        const double t = r * std::sqrt(degrees / std::max(1 - r * r, 1e-12) / inflation);
        return std::copysign(normal_quantile(std::max(1e-300, t_two_sided(t, degrees)) / 2), t);
    }

private:
    Adjustment adjustment_;
    NormalScores scores_;
    Eigen::VectorXd label_;
    double label_unit_;
    Indices unit_of_;
    Index units_;
    double degrees_;
    bool has_contrast_;
};

} // namespace miracle
