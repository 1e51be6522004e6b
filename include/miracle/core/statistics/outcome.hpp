#pragma once

#include <miracle/core/algebra/vectors.hpp>

namespace miracle {

/// The outcomes of the scored samples.
struct Targets {
    std::span<const double> value;    ///< a trait, 0 or 1, a count or a time
    std::span<const double> event{};  ///< survival only: 1 for an event, 0 if censored
    std::span<const Index> by_time{}; ///< survival only: the samples in ascending order of time
};

/// A trait, a 0 or 1, a count, or a time with its event flag, for each row.
class Outcome {
public:
    Outcome() = default;
    explicit Outcome(std::vector<double> values, std::vector<double> events = {})
        : values_(std::move(values)), events_(std::move(events)) {
        require(events_.empty() || events_.size() == values_.size(), "the outcome has ", values_.size(),
                " times and ", events_.size(), " event flags");
        if (!events_.empty() && std::ranges::none_of(values_, is_missing)) by_time_ = sorted_order(values_);
    }

    Index size() const { return std::ssize(values_); }
    const std::vector<double>& values() const { return values_; }
    const std::vector<double>& events() const { return events_; }
    bool has_gap(Index row) const {
        return is_missing(values_[row]) || (!events_.empty() && is_missing(events_[row]));
    }
    Outcome rows(const Indices& positions) const {
        return Outcome(take(values_, positions), events_.empty() ? events_ : take(events_, positions));
    }

    /// For an outcome without gaps.
    Targets targets() const { return {values_, events_, by_time_}; }

    /// What the loss is a mean over: events for survival, and otherwise rows.
    double count() const { return events_.empty() ? static_cast<double>(size()) : as_vector(events_).sum(); }

private:
    std::vector<double> values_;
    std::vector<double> events_;
    Indices by_time_;
};

} // namespace miracle
