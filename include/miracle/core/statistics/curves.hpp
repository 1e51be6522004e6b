#pragma once

#include <miracle/core/statistics/metrics.hpp>
#include <miracle/core/statistics/outcome.hpp>

// Curves of predictions against outcomes.
namespace miracle {

struct Points {
    std::vector<double> x;
    std::vector<double> y;
};

/// The true against the false positive rate, from (1, 1) down to (0, 0), with a point for each distinct
/// score.
inline Points roc_curve(Values scores, Values labels) {
    detail::require_classes(scores, labels);
    require(has_both_classes(labels), "an ROC curve needs cases and controls");
    const double all_cases = sum(labels);
    const double all_controls = static_cast<double>(labels.size()) - all_cases;
    double cases = all_cases;
    double controls = all_controls;
    Points curve{{1}, {1}};
    for_each_tie(scores, [&](std::span<const Index> tie) {
        for (const Index i : tie) --(labels[i] == 1 ? cases : controls);
        curve.x.push_back(controls / all_controls);
        curve.y.push_back(cases / all_cases);
    });
    return curve;
}

/// The share of cases against the mean probability, in bins of equal size.
inline Points calibration_curve(Values probabilities, Values labels, Index bins) {
    detail::require_classes(probabilities, labels);
    const Indices order = sorted_order(probabilities);
    const Index count = std::ssize(order);
    bins = std::min(bins, count);
    Points curve;
    for (Index bin = 0; bin < bins; ++bin) {
        const Indices members(order.begin() + bin * count / bins, order.begin() + (bin + 1) * count / bins);
        curve.x.push_back(mean(take(probabilities, members)));
        curve.y.push_back(mean(take(labels, members)));
    }
    return curve;
}

/// The share without an event, at time 0 and after each distinct time.
inline Points kaplan_meier(const Outcome& outcome) {
    require(std::ssize(outcome.targets().by_time) == outcome.size(),
            "a survival curve needs times and event flags");
    Points curve{{0}, {1}};
    auto at_risk = static_cast<double>(outcome.size());
    for_each_tie(outcome.values(), [&](std::span<const Index> tied) {
        double deaths = 0;
        for (const Index i : tied) deaths += outcome.events()[i];
        curve.x.push_back(outcome.values()[tied[0]]);
        curve.y.push_back(curve.y.back() * (1 - deaths / at_risk));
        at_risk -= static_cast<double>(tied.size());
    });
    return curve;
}

} // namespace miracle
