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

    /// 0 for given windows.
    double length() const { return length_; }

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
