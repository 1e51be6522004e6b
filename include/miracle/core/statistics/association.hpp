#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/core/statistics/metrics.hpp>
#include <miracle/core/statistics/tails.hpp>
#include <miracle/core/support/random.hpp>

#include <map>

namespace miracle {

/// The normal quantiles of the ranks. Ties share their mean rank, and a gap gets 0.
class NormalScores {
public:
    /// Values of this number, without gaps, are quickest.
    explicit NormalScores(Index count) : count_(count), by_doubled_rank_(std::max<Index>(2 * count, 1)) {
        for (Index k = 0; k + 1 < 2 * count; ++k) by_doubled_rank_[k] = score(k, count);
    }

    Eigen::VectorXd operator()(const Eigen::VectorXd& values) const {
        std::vector<std::uint64_t> keys; // a float's bits in the order of its value, above its position
        keys.reserve(values.size());
        for (Index i = 0; i < values.size(); ++i) {
            if (is_missing(values[i])) continue;
            const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(values[i]) + 0.0F);
            keys.push_back(std::uint64_t{(bits >> 31U) != 0 ? ~bits : bits | (1U << 31U)} << 32U |
                           static_cast<std::uint64_t>(i));
        }
        std::sort(keys.begin(), keys.end());
        const Index count = std::ssize(keys);
        Eigen::VectorXd scores = Eigen::VectorXd::Zero(values.size());
        for (Index begin = 0, end = 0; begin < count; begin = end) {
            while (end < count && keys[end] >> 32U == keys[begin] >> 32U) ++end;
            const double shared =
                count == count_ ? by_doubled_rank_[begin + end - 1] : score(begin + end - 1, count);
            for (Index k = begin; k < end; ++k) scores[static_cast<std::uint32_t>(keys[k])] = shared;
        }
        return scores;
    }

private:
    static double score(Index doubled_rank, Index count) {
        return normal_quantile(static_cast<double>(doubled_rank + 1) / static_cast<double>(2 * count));
    }

    Index count_;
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

/// The genomic inflation λ: the median z² over that of the null.
inline double inflation(Values p) {
    return std::pow(two_sided_z(median({p.begin(), p.end()})), 2) / 0.454936;
}

/// The rows of a resample of whole units, with replacement, in ascending order.
inline Indices bootstrap_rows(const Indices& units, Random& random) {
    const Indices all = distinct(units);
    Indices draws(all.back() + 1);
    for (std::size_t k = 0; k < all.size(); ++k) ++draws[all[random.below(std::ssize(all))]];
    Indices rows;
    for (Index row = 0; row < std::ssize(units); ++row) rows.insert(rows.end(), draws[units[row]], row);
    return rows;
}

/// Tests many features against one label, given covariates. It works on normal scores, so that an outlier in
/// a small cohort cannot fake a tiny p-value, and on each unit's sum if samples are grouped.
class AssociationTest {
public:
    struct Result {
        double z = 0;
        double slope = 0; ///< per unit of the label
        double error = 0; ///< the slope's standard error
        double spread =
            0; ///< the standard deviation that the covariates and the label leave; 0 if there is no test
        Eigen::VectorXd scores{}; ///< the feature's normal scores after the covariates, with 0 at its gaps
    };

    AssociationTest(Values labels, const Eigen::MatrixXd& design, const Indices& units)
        : nuisance_(orthonormal_span(design)), scores_(std::ssize(labels)),
          label_(residuals(as_vector(labels), {})), tails_(Tails::of_sample(label_)),
          least_squares_(1e-10 * centred(labels).squaredNorm()) {
        const Indices all = distinct(units);
        for (const Index unit : units) unit_of_.push_back(std::ranges::lower_bound(all, unit) - all.begin());
        units_ = std::ssize(all);
        Eigen::MatrixXd leverage = Eigen::MatrixXd::Zero(nuisance_.cols(), units_);
        for (Index i = 0; i < label_.size(); ++i)
            leverage.col(unit_of_[i]) += label_[i] * nuisance_.row(i).transpose();
        kept_ = std::max(1e-6, 1 - leverage.squaredNorm() / (label_.squaredNorm() + 1e-300));
    }

    /// Orthonormal columns that span a constant and the covariates.
    const Eigen::MatrixXd& nuisance() const { return nuisance_; }

    /// samples × (1 + count): the label without the covariates, at length 1, and then as many labels that are
    /// null by construction, each unit's sign having been drawn at random.
    Eigen::MatrixXd flipped_labels(Index count, Random random) const {
        Eigen::MatrixXd labels(label_.size(), 1 + count);
        labels.col(0) = label_ / (label_.norm() + 1e-100);
        std::vector<double> signs(units_);
        for (Index b = 1; b <= count; ++b) {
            for (double& sign : signs) sign = (random.uniform() < 0.5 ? 1 : -1) / std::sqrt(kept_);
            for (Index i = 0; i < label_.size(); ++i) labels(i, b) = signs[unit_of_[i]] * labels(i, 0);
        }
        return projected_out(nuisance_, labels);
    }

    /// A feature with gaps is tested on the samples that have it.
    Result operator()(const Eigen::VectorXd& feature) const {
        Indices gaps;
        for (Index i = 0; i < feature.size(); ++i)
            if (is_missing(feature[i])) gaps.push_back(i);
        double degrees = static_cast<double>(feature.size() - std::ssize(gaps) - nuisance_.cols() - 1);
        if (degrees < 1) return {};
        Eigen::VectorXd x = residuals(feature, gaps);
        const Eigen::VectorXd y = gaps.empty() ? label_ : residuals(label_, gaps);
        const double squares = y.squaredNorm();
        if (squares <= least_squares_ || x.squaredNorm() < 1e-14) return {};

        Result result{.slope = x.dot(y) / squares};
        const Eigen::VectorXd left = x - result.slope * y;
        result.spread = left.norm() / std::sqrt(degrees) + 1e-100;
        result.error = result.spread / std::sqrt(squares);
        for (const Index i : gaps) x[i] = missing;
        result.scores = residuals(scores_(x), gaps);
        double r = result.scores.dot(y) / (result.scores.norm() * y.norm() + 1e-100);
        const double most =
            limit_of_ties(result.scores, r * std::sqrt(degrees + 1), x.size() - std::ssize(gaps));
        if (units_ < x.size()) { // a one-sample t-test of the units' sums
            const Eigen::VectorXd sums = unit_sums(result.scores, y);
            const auto count = static_cast<double>((sums.array() != 0).count());
            r = count < 3 ? 0 : sums.sum() * std::sqrt(kept_ / count) / sums.norm();
            degrees = std::min(degrees, std::max(1.0, count - 1));
            result.error = unit_sums(left, y).norm() / (std::sqrt(kept_) * squares);
        }
        result.z = std::copysign(
            std::min(most,
                     two_sided_z(t_two_sided(r * std::sqrt(degrees / std::max(1 - r * r, 1e-12)), degrees))),
            r);
        return result;
    }

private:
    /// Ties, as at a detection floor, leave scores that are not normal, and t's tails are then too light.
    /// Such a feature's z is no larger than it is rare among labels drawn at random.
    double limit_of_ties(const Eigen::VectorXd& scores, double z, Index samples) const {
        const Eigen::ArrayXd a = scores / (scores.norm() + 1e-100);
        const auto n = static_cast<double>(samples);
        const bool is_normal =
            std::abs(a.cube().sum()) * std::sqrt(n) < 0.2 && a.square().square().sum() * n < 3.5;
        return is_normal ? std::numeric_limits<double>::max()
                         : std::min(std::abs(z), tails_.equivalent(a, z));
    }

    /// Of a regression on the nuisance among the rows that are no gaps, which get 0. Each round fills the
    /// gaps with the last fit.
    Eigen::VectorXd residuals(Eigen::VectorXd x, const Indices& gaps) const {
        const auto centre = [&] {
            for (const Index i : gaps) x[i] = 0;
            x.array() -= x.sum() / static_cast<double>(x.size() - std::ssize(gaps));
            for (const Index i : gaps) x[i] = 0;
        };
        centre();
        for (int round = 0; nuisance_.cols() > 1 && round < 50; ++round) {
            const double before = x.squaredNorm();
            for (Index k = 0; k < nuisance_.cols(); ++k) x -= nuisance_.col(k).dot(x) * nuisance_.col(k);
            centre();
            if (gaps.empty() || before - x.squaredNorm() <= 1e-6 * before) break;
        }
        return x;
    }

    Eigen::VectorXd unit_sums(const Eigen::VectorXd& x, const Eigen::VectorXd& y) const {
        Eigen::VectorXd sums = Eigen::VectorXd::Zero(units_);
        for (Index i = 0; i < x.size(); ++i) sums[unit_of_[i]] += x[i] * y[i];
        return sums;
    }

    Eigen::MatrixXd nuisance_;
    NormalScores scores_;
    Eigen::VectorXd label_;
    Tails tails_;
    double least_squares_;
    Indices unit_of_;
    Index units_;
    double kept_; ///< the share of the units' variance that fitting the nuisance leaves; all of it, for
                  ///< strata within units
};

} // namespace miracle
