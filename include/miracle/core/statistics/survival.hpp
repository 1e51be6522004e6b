#pragma once

#include <miracle/core/statistics/outcome.hpp>

#include <array>

namespace miracle {

/// exp(score − the largest score), kept above zero so that every risk set has weight.
inline Eigen::VectorXd relative_risks(Values scores) {
    return (as_vector(scores).array() - as_vector(scores).maxCoeff()).max(-300).exp();
}

/// Of the pairs in which one has an event while the other is still followed, those where the first has the
/// higher score. Equal scores count a half.
struct ConcordantPairs {
    double concordant = 0;
    double all = 0;
};

inline ConcordantPairs concordant_pairs(Values scores, const Outcome& outcome) {
    require(std::ssize(scores) == outcome.size() && outcome.events().size() == scores.size(),
            "concordance needs a time and an event flag for each score");
    const std::vector<double> levels = distinct(std::vector(scores.begin(), scores.end()));
    std::vector<double> tree(levels.size() + 1); // Fenwick counts of those followed longer, by score
    const auto rank = [&](Index i) { return std::ranges::lower_bound(levels, scores[i]) - levels.begin(); };
    const auto below = [&](Index level) {
        double count = 0;
        for (; level > 0; level -= level & -level) count += tree[level];
        return count;
    };
    const auto insert = [&](Index i, double count = 1) {
        for (Index level = rank(i) + 1; level < std::ssize(tree); level += level & -level)
            tree[level] += count;
    };
    Entries leaving(outcome.targets(), Direction::descending);
    double concordant = 0;
    double pairs = 0;
    for_each_tie(outcome.values(), outcome.targets().by_time, Direction::descending,
                 [&](std::span<const Index> tied) {
                     leaving.pass(outcome.values()[tied[0]], [&](Index i) { insert(i, -1); });
                     for (const Index i : tied)
                         if (outcome.events()[i] == 0) insert(i);
                     for (const Index i : tied)
                         if (outcome.events()[i] != 0) {
                             concordant += (below(rank(i)) + below(rank(i) + 1)) / 2;
                             pairs += below(std::ssize(levels));
                         }
                     for (const Index i : tied)
                         if (outcome.events()[i] != 0) insert(i);
                 });
    return {concordant, pairs};
}

/// Harrell's C, or `missing` without comparable pairs.
inline double concordance(Values scores, const Outcome& outcome) {
    const auto [concordant, pairs] = concordant_pairs(scores, outcome);
    return pairs > 0 ? concordant / pairs : missing;
}

enum class Ties { efron, breslow };
inline constexpr std::array<std::string_view, 2> ties_names{"efron", "breslow"};

/// The cumulative hazard at a score of 0.
struct BaselineHazard {
    std::vector<double> times; ///< of the events, and lastly the end of follow-up
    std::vector<double> cumulative;

    static BaselineHazard estimate(Values scores, const Outcome& outcome, Ties ties = Ties::breslow) {
        Entries leaving(outcome.targets(), Direction::descending);
        BaselineHazard baseline;
        const Eigen::VectorXd risk = relative_risks(scores);
        const double unit = std::exp(-std::clamp(as_vector(scores).maxCoeff(), -300.0, 300.0));
        double at_risk = 0;
        for_each_tie(outcome.values(), outcome.targets().by_time, Direction::descending,
                     [&](std::span<const Index> tied) {
                         leaving.pass(outcome.values()[tied[0]],
                                      [&](Index i) { at_risk = std::max(0.0, at_risk - risk[i]); });
                         double deaths = 0;
                         double dying = 0;
                         for (const Index i : tied) {
                             at_risk += risk[i];
                             deaths += outcome.events()[i];
                             dying += ties == Ties::efron ? outcome.events()[i] * risk[i] : 0;
                         }
                         if (deaths == 0 && !baseline.times.empty()) return;
                         baseline.times.push_back(outcome.values()[tied[0]]);
                         double& step = baseline.cumulative.emplace_back(0);
                         for (int l = 0; l < deaths; ++l) step += unit / (at_risk - l / deaths * dying);
                     });
        std::ranges::reverse(baseline.times);
        std::ranges::reverse(baseline.cumulative);
        std::partial_sum(baseline.cumulative.begin(), baseline.cumulative.end(), baseline.cumulative.begin());
        return baseline;
    }

    /// P(T > time) = exp(−H(time) exp(score)).
    double survival(double score, double time) const {
        if (!is_finite(time) || time > times.back())
            fail("time ", time, " lies past the end of follow-up, ", times.back());
        const auto passed = std::ranges::upper_bound(times, time) - times.begin();
        return passed == 0 ? 1 : std::exp(-cumulative[passed - 1] * std::exp(score));
    }
};

} // namespace miracle
