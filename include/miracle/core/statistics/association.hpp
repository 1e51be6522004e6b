#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/core/statistics/distributions.hpp>
#include <miracle/core/statistics/metrics.hpp>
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

} // namespace miracle
