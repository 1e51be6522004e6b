#pragma once

#include "chart.hpp"

#include <miracle/core/statistics/curves.hpp>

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

inline Series drawn(Series style, miracle::Points points) {
    style.x = std::move(points.x);
    style.y = std::move(points.y);
    return thinned(std::move(style));
}

/// About 15 samples to a bin.
inline miracle::Index calibration_bins(std::size_t samples) {
    return std::clamp<miracle::Index>(static_cast<miracle::Index>(samples / 15), 3, 10);
}

/// The ranks, from 0, of the tests that a figure shows: the best hundreds, then ever fewer.
inline std::vector<std::size_t> plotted_ranks(std::size_t count) {
    std::vector<std::size_t> ranks;
    for (std::size_t rank = 0; rank < count; rank += 1 + rank / 300) ranks.push_back(rank);
    return ranks;
}

/// `p` is ascending.
inline Chart qq_chart(const std::string& title, const Numbers& p) {
    const auto count = static_cast<double>(p.size());
    const double end = std::log10(2 * std::max(1.0, count));
    Chart chart{title,
                "Expected −log10 p",
                "Observed −log10 p",
                {{"", Mark::dashed, -1, {0, end}, {0, end}}, {"", Mark::dots, 0, {}, {}}}};
    for (const std::size_t rank : plotted_ranks(p.size())) {
        chart.series[1].x.push_back(-std::log10((static_cast<double>(rank) + 0.5) / count));
        chart.series[1].y.push_back(-std::log10(p[rank]));
    }
    return chart;
}

struct GenomePoint {
    miracle::Index chromosome;
    double position;
    double p;
};

/// The points come strongest first, and `limit` is Bonferroni's.
inline Chart manhattan_chart(const std::string& title, const miracle::Names& chromosomes,
                             const std::vector<GenomePoint>& points, double limit) {
    Chart chart{.title = title,
                .x_label = "Chromosome",
                .y_label = "−log10 p",
                .series = {{"", Mark::dots, 0, {}, {}}, {"", Mark::dots, -1, {}, {}}},
                .is_wide = true};
    Numbers lengths(chromosomes.size());
    for (const GenomePoint& point : points)
        lengths[point.chromosome] = std::max(lengths[point.chromosome], point.position);
    Numbers starts{0};
    for (std::size_t c = 0; c < lengths.size(); ++c) {
        if (lengths[c] > 0 && lengths.size() <= 40)
            chart.x_ticks.emplace_back(starts[c] + lengths[c] / 2, chromosomes[c]);
        starts.push_back(starts[c] + lengths[c]);
    }
    for (std::size_t rank = 0; rank < points.size(); rank += 1 + rank / 800) {
        const auto [chromosome, position, p] = points[rank];
        chart.series[chromosome % 2].x.push_back(starts[chromosome] + position);
        chart.series[chromosome % 2].y.push_back(-std::log10(p));
    }
    chart.series.push_back(
        {"Bonferroni's limit", Mark::dashed, 1, {0, starts.back()}, Numbers(2, -std::log10(limit))});
    return chart;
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

inline Chart survival_chart(const std::string& title, const Numbers& predictions,
                            const miracle::Outcome& outcome) {
    Chart chart{title, "Time", "Share without an event"};
    const miracle::Indices order = miracle::sorted_order(predictions);
    for (int third = 0; third < 3; ++third) {
        const miracle::Indices rows(order.begin() + third * std::ssize(order) / 3,
                                    order.begin() + (third + 1) * std::ssize(order) / 3);
        chart.series.push_back(drawn({std::array{"lowest third", "middle", "highest"}[third],
                                      Mark::steps,
                                      std::array{0, -1, 1}[third],
                                      {},
                                      {}},
                                     kaplan_meier(outcome.rows(rows))));
    }
    return chart;
}

inline Chart observed_chart(const std::string& title, const Numbers& predictions, const Numbers& observed) {
    Chart chart{title, "Predicted", "Observed", {thinned({"", Mark::rings, 0, predictions, observed})}};
    if (predictions.empty()) return chart;
    const auto [low, high] = std::ranges::minmax(predictions);
    chart.series.push_back({"", Mark::dashed, -1, {low, high}, {low, high}});
    return chart;
}

} // namespace tools
