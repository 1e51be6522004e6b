#pragma once

#include <funcge/data/data.hpp>

#include <map>

namespace funcge {

/// A stretch of one chromosome, both ends included.
struct Window {
    std::string chromosome;
    double from;
    double to;
    std::string name{};
};

namespace detail {
/// What a first pass learns of a genome.
struct Census {
    std::map<std::string, Interval> spans;
    double variants = 0;

    void add(const std::string& chromosome, double position) {
        Interval& span = spans.try_emplace(chromosome, Interval{position, position}).first->second;
        span = {std::min(span.from, position), std::max(span.to, position)};
        ++variants;
    }

    /// The round length, 1, 2 or 5 times a power of ten, that holds nearest to 50 variants.
    double window() const {
        double length = 0;
        for (const auto& [chromosome, span] : spans) length += span.length();
        const double ideal = std::max(1.0, 50 * length / variants);
        const double power = std::pow(10, std::floor(std::log10(ideal)));
        return power * (ideal < 1.42 * power ? 1 : ideal < 3.17 * power ? 2 : ideal < 7.08 * power ? 5 : 10);
    }
};

/// Finds the windows that hold a position: even ones of some length, or given ones, which may overlap.
class WindowIndex {
public:
    std::vector<Window> windows; ///< even ones are added as they are met

    WindowIndex(std::vector<Window> regions, double length)
        : windows(std::move(regions)), length_(windows.empty() ? length : 0) {
        for (Index k = 0; k < std::ssize(windows); ++k) {
            require(windows[k].from <= windows[k].to, "a region ends at ", windows[k].to,
                    ", before its start at ", windows[k].from);
            by_start_[windows[k].chromosome].emplace(windows[k].from, k);
            longest_ = std::max(longest_, windows[k].to - windows[k].from);
        }
    }

    Indices at(const std::string& chromosome, double position) {
        auto& starts = by_start_[chromosome];
        if (length_ > 0) {
            const double from = std::floor((position - 1) / length_) * length_ + 1;
            if (!starts.contains(from)) {
                starts.emplace(from, windows.size());
                windows.push_back({chromosome, from, from + length_ - 1});
            }
            return {starts.find(from)->second};
        }
        Indices found;
        for (auto next = starts.lower_bound(position - longest_);
             next != starts.end() && next->first <= position; ++next)
            if (position <= windows[next->second].to) found.push_back(next->second);
        return found;
    }

private:
    double length_;
    double longest_ = 0;
    std::map<std::string, std::multimap<double, Index>> by_start_;
};
} // namespace detail

} // namespace funcge
