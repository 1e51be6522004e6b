#pragma once

#include <funcge/data/data.hpp>
#include <miracle/core/statistics/association.hpp>

// Survival data whose layout would give away the outcome, or count a time twice.
namespace funcge {

namespace detail {

/// Visits that go on until the event tell its time by where they end.
inline void refuse_curves_that_stop(const Data& data, const Indices& rows) {
    std::vector<double> ends;
    for (const Index sample : data.samples_of(rows)) ends.push_back(measured_span(data.input, sample).to);
    if (std::ranges::any_of(ends, is_missing)) return;
    const std::vector<double> levels = distinct(ends);
    if (levels.size() < 2) return;

    const VectorXd times = as_vector(take(data.outcome.values(), rows));
    const VectorXd ranks = miracle::NormalScores(times.size())(times);
    const VectorXd end_ranks = miracle::NormalScores(times.size())(as_vector(ends));
    if (const double r = ranks.dot(end_ranks) / (ranks.norm() * end_ranks.norm() + 1e-100);
        r > 0.5 && r * r * static_cast<double>(rows.size()) > 15)
        fail("the curves end when follow-up does, so their length alone predicts the outcome; choose a "
             "landmark time (--landmark), "
             "which keeps the earlier visits of those still followed then");
}

/// Rows of one sample are episodes if only the longest ever has an event.
inline void refuse_episodes(const Data& data, const Indices& rows) {
    const Indices samples = data.samples_of(rows);
    const Outcome outcome = data.outcome.rows(rows);
    std::vector<double> longest(sample_count(data.input));
    for (Index i = 0; i < outcome.size(); ++i)
        longest[samples[i]] = std::max(longest[samples[i]], outcome.values()[i]);
    double shorter = 0;
    for (Index i = 0; i < outcome.size(); ++i) {
        if (outcome.values()[i] == longest[samples[i]]) continue;
        if (outcome.events()[i] == 1) return;
        ++shorter;
    }
    if (shorter * mean(outcome.events()) > 5)
        fail("a sample's rows look like episodes of one follow-up, since only the last has an event; give "
             "each row's start as its entry "
             "time (--entry)");
}
} // namespace detail

inline void check_follow_up(const Data& data, const Indices& rows) {
    if (data.outcome.events().empty()) return;
    detail::refuse_curves_that_stop(data, rows);
    if (data.outcome.entries().empty()) detail::refuse_episodes(data, rows);
}

/// Joins each episode to the next of its sample if nothing changes between them, so that how a follow-up was
/// cut has no say in tuning. Returns the rows that remain: the last of each run.
inline Indices join_episodes(Data& data) {
    Indices kept = sequence(data.rows());
    if (data.outcome.entries().empty() || data.samples.empty()) return kept;
    const std::vector<double>& times = data.outcome.values();
    std::vector<double> entries = data.outcome.entries();
    const Indices rows = data.usable(kept, true);
    const Indices order = take(rows, miracle::sorted_order(miracle::each_of(rows, [&](Index row) {
                                   return std::pair(static_cast<double>(data.samples[row]), times[row]);
                               })));
    for (std::size_t k = 1; k < order.size(); ++k) {
        const Index a = order[k - 1];
        const Index b = order[k];
        const auto is_same = [&](const Variable& one) {
            return one.is_categorical() ? one.categories[a] == one.categories[b]
                                        : one.numbers[a] == one.numbers[b];
        };
        if (data.samples[a] != data.samples[b] || data.outcome.events()[a] != 0 || times[a] != entries[b] ||
            (!data.groups.empty() && data.groups[a] != data.groups[b]) ||
            !std::ranges::all_of(data.exposures, is_same) || !std::ranges::all_of(data.covariates, is_same))
            continue;
        entries[b] = entries[a];
        kept[a] = -1;
    }
    std::erase(kept, -1);
    data.outcome = Outcome(times, data.outcome.events(), entries).rows(kept);
    data.exposures = take_rows(data.exposures, kept);
    data.covariates = take_rows(data.covariates, kept);
    data.samples = take(data.samples, kept);
    if (!data.groups.empty()) data.groups = take(data.groups, kept);
    return kept;
}

/// Keeps the curves up to `time`, and the rows still followed after it; the others lose their outcome.
inline Data at_landmark(Data data, double time) {
    data.validate(true);
    require(!data.outcome.events().empty(), "a landmark goes with survival times");
    std::vector<double> times = data.outcome.values();
    std::ranges::replace_if(
        times, [&](double own) { return !is_missing(own) && own <= time; }, missing);
    data.outcome = Outcome(times, data.outcome.events(), data.outcome.entries());
    const auto early = [&](const std::vector<double>& positions) {
        Indices kept = sequence(std::ssize(positions));
        std::erase_if(kept, [&](Index k) { return positions[k] > time; });
        return kept;
    };
    if (auto* curves = std::get_if<Curves>(&data.input))
        *curves = {take(curves->positions, early(curves->positions)),
                   curves->values(every, early(curves->positions))};
    if (auto* sequences = std::get_if<Sequences>(&data.input))
        for (Sequence& one : *sequences)
            one = {take(one.positions, early(one.positions)), take(one.values, early(one.positions))};
    return data;
}

} // namespace funcge
