#pragma once

#include <miracle/core/algebra/vectors.hpp>

namespace miracle {

/// The outcomes of the scored samples.
struct Targets {
    std::span<const double> value;    ///< a trait, 0 or 1, a count or a time
    std::span<const double> event{};  ///< survival only: 1 for an event, 0 if censored
    std::span<const Index> by_time{}; ///< survival only: the samples in ascending order of time
    std::span<const double> entry{};  ///< survival only, if any: a row is at risk only after this time
    std::span<const Index> by_entry{};
    std::span<const double> offset{}; ///< if any, AnyLoss adds it to the scores
};

/// Walks through time, and names the rows whose entry it passes.
class Entries {
public:
    Entries(const Targets& targets, Direction direction)
        : targets_(targets), descends_(direction == Direction::descending) {}

    /// Going down, those that enter at `time` or later; going up, those that enter before it.
    template <class Visit>
    void pass(double time, const Visit& visit) {
        for (const Index count = std::ssize(targets_.by_entry); passed_ < count; ++passed_) {
            const Index row = targets_.by_entry[descends_ ? count - 1 - passed_ : passed_];
            if ((targets_.entry[row] >= time) != descends_) return;
            visit(row);
        }
    }

private:
    Targets targets_;
    bool descends_;
    Index passed_ = 0;
};

/// A trait, a 0 or 1, a count, or a time with its event flag, for each row.
class Outcome {
public:
    Outcome() = default;
    explicit Outcome(std::vector<double> values, std::vector<double> events = {},
                     std::vector<double> entries = {})
        : values_(std::move(values)), events_(std::move(events)), entries_(std::move(entries)) {
        require(entries_.empty() || entries_.size() == events_.size(), "entry times need an event flag each");
        for (std::size_t i = 0; i < entries_.size(); ++i)
            if (!is_missing(entries_[i] + values_[i]) && entries_[i] >= values_[i])
                fail("a row enters at ", entries_[i], ", which is not before its time, ", values_[i]);
        if (std::ranges::none_of(entries_, is_missing)) by_entry_ = sorted_order(entries_);
        require(events_.empty() || events_.size() == values_.size(), "the outcome has ", values_.size(),
                " times and ", events_.size(), " event flags");
        if (!events_.empty() && std::ranges::none_of(values_, is_missing)) by_time_ = sorted_order(values_);
    }

    Index size() const { return std::ssize(values_); }
    const std::vector<double>& values() const { return values_; }
    const std::vector<double>& events() const { return events_; }
    const std::vector<double>& entries() const { return entries_; }
    bool has_gap(Index row) const {
        return is_missing(values_[row]) || (!events_.empty() && is_missing(events_[row])) ||
               (!entries_.empty() && is_missing(entries_[row]));
    }
    Outcome rows(const Indices& positions) const {
        const auto some = [&](const std::vector<double>& all) {
            return all.empty() ? all : take(all, positions);
        };
        return Outcome(some(values_), some(events_), some(entries_)).with_offsets(some(offsets_));
    }

    /// With a known part of each row's score.
    Outcome with_offsets(std::vector<double> offsets) && {
        offsets_ = std::move(offsets);
        return std::move(*this);
    }

    /// For an outcome without gaps.
    Targets targets() const { return {values_, events_, by_time_, entries_, by_entry_, offsets_}; }

    /// What the loss is a mean over: events for survival, and otherwise rows.
    double count() const { return events_.empty() ? static_cast<double>(size()) : as_vector(events_).sum(); }

private:
    std::vector<double> values_;
    std::vector<double> events_;
    std::vector<double> entries_;
    std::vector<double> offsets_;
    Indices by_time_;
    Indices by_entry_;
};

} // namespace miracle
