#pragma once

#include <miracle/network/member.hpp>

namespace miracle {

/// What is wrong with one sample at the few sites on which a task's rule rests most. A distance over all
/// sites does not see it.
struct KeySiteDoubt {
    double measured =
        1; ///< the share of the rule's squared weights that was measured, over the share of its sites
    double excess = 0; ///< the part of the score that comes from values beyond those of both classes

    /// What is kept of a score that lies `lead` from the neutral one, where a unit of `excess` adds `slope`.
    double kept(double lead, double slope) const {
        return measured * (lead == 0 ? 1 : std::clamp(1 - slope * excess / lead, 0.0, 1.0));
    }
};

/// One for each of `samples`, whose shares of measured sites are `coverage`. `controls_per_case` is 0 for a
/// task without classes.
template <class T>
std::vector<KeySiteDoubt> key_site_doubts(const Member<T>& member, Index task, const Feed<T>& feed,
                                          const Indices& samples, Values coverage, double controls_per_case,
                                          const Execution& execution) {
    constexpr Index most_sites = 48;
    constexpr double usual_reach = 3; // standard deviations beyond a class's mean
    constexpr Index run = 256;
    std::vector<KeySiteDoubt> doubts(samples.size());
    const Scaling<T>& trained = member.scalings[task];
    if (trained.gate.empty()) return doubts;
    Eigen::VectorXd weights = member.network.evidence->reach();
    for (Index site = 0; site < weights.size(); ++site) weights[site] *= trained.gate[site];
    const double squares = weights.squaredNorm() + 1e-300;
    const Indices sites = largest(weights.cwiseAbs().cast<float>(), most_sites);
    const Indices firsts = distinct(each_of(sites, [](Index site) { return site / tile_rows * tile_rows; }));
    const std::vector<double>& centres = member.controls[task].centre;

    for (auto first = samples.begin(); first < samples.end(); first += std::min(run, samples.end() - first)) {
        const Eigen::MatrixXf x =
            tiles_of(feed, firsts, {first, first + std::min(run, samples.end() - first)}, execution);
        for (Index i = 0; i < x.cols(); ++i) {
            const Index place = first - samples.begin() + i;
            double measured = 0;
            double others = 1;
            for (const Index site : sites) {
                const Index tile = std::ranges::upper_bound(firsts, site) - firsts.begin() - 1;
                const double value = x(tile * tile_rows + site % tile_rows, i);
                const double share = weights[site] * weights[site] / squares;
                others -= share;
                measured += value != 0 ? share : 0; // a gap is exactly zero
                if (controls_per_case == 0 || centres.empty() || is_missing(centres[site])) continue;
                const double of_controls = (centres[site] - trained.mean[site]) * trained.factor[site];
                const auto [low, high] = std::minmax({of_controls, -controls_per_case * of_controls});
                doubts[place].excess +=
                    weights[site] * (value - std::clamp(value, low - usual_reach, high + usual_reach));
            }
            if (coverage[place] < 1)
                doubts[place].measured = std::min(1.0, measured / (coverage[place] + 1e-100) + others);
        }
    }
    return doubts;
}

} // namespace miracle
