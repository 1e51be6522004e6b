#pragma once

#include "chart.hpp"

#include <miracle/core/statistics/metrics.hpp>

// Figures of predictions against outcomes, for both programs.

namespace tools {

/// Every k-th of many points, so that a page stays small.
inline Series thinned(Series series, std::size_t most = 1500) {
    if (series.x.size() <= most) return series;
    miracle::Indices kept;
    for (std::size_t k = 0; k < most; ++k)
        kept.push_back(static_cast<miracle::Index>(k * (series.x.size() - 1) / (most - 1)));
    for (Numbers* values : {&series.x, &series.y, &series.upper})
        if (!values->empty()) *values = miracle::take(*values, kept);
    return series;
}

inline Series roc_curve(Series series, miracle::Values scores, miracle::Values labels) {
    const double cases = miracle::as_vector(labels).sum();
    series.x = series.y = {1};
    miracle::for_each_tie(scores, [&](std::span<const miracle::Index> tie) {
        series.x.push_back(series.x.back());
        series.y.push_back(series.y.back());
        for (const miracle::Index i : tie) {
            if (labels[i] == 1) series.y.back() -= 1 / cases;
            else series.x.back() -= 1 / (static_cast<double>(labels.size()) - cases);
        }
    });
    return thinned(std::move(series));
}

/// The share of cases against the mean probability, in bins of equal size.
inline Series calibration_curve(Series series, miracle::Values probabilities, miracle::Values labels,
                                std::size_t samples) {
    const miracle::Indices order = miracle::sorted_order(probabilities);
    const std::size_t bins = std::min(order.size(), std::clamp<std::size_t>(samples / 15, 3, 10));
    for (std::size_t bin = 0; bin < bins; ++bin) {
        const miracle::Indices members(order.data() + bin * order.size() / bins,
                                       order.data() + (bin + 1) * order.size() / bins);
        series.x.push_back(miracle::as_vector(miracle::take(probabilities, members)).mean());
        series.y.push_back(miracle::as_vector(miracle::take(labels, members)).mean());
    }
    return series;
}

inline Chart roc_chart(const std::string& title) {
    return {.title = title,
            .x_label = "False positive rate",
            .y_label = "True positive rate",
            .is_unit_square = true};
}

inline Chart calibration_chart(const std::string& title) {
    return {.title = title,
            .x_label = "Predicted probability",
            .y_label = "Observed share of cases",
            .is_unit_square = true};
}

inline Chart observed_chart(const std::string& title, const Numbers& predictions, const Numbers& observed) {
    Chart chart{title, "Predicted", "Observed", {thinned({"", Mark::rings, 0, predictions, observed})}};
    if (predictions.empty()) return chart;
    const auto [low, high] = std::ranges::minmax(predictions);
    chart.series.push_back({"", Mark::dashed, -1, {low, high}, {low, high}});
    return chart;
}

} // namespace tools
