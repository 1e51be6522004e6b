#pragma once

#include <miracle/core/support/error.hpp>

#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>
#include <vector>

namespace miracle {

/// SplitMix64 with its own distributions: those of <random> differ between standard libraries.
class Random {
public:
    explicit Random(std::uint64_t seed) : state_(mix(seed)) {}

    /// A stream that depends on this one's state and on `key`, and leaves this one untouched.
    Random fork(std::uint64_t key) const { return Random(state_ ^ mix(key + step)); }

    std::uint64_t bits() { return mix(state_ += step); }

    /// Uniform on the open interval (0, 1).
    double uniform() { return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52; }
    double uniform(double low, double high) { return low + (high - low) * uniform(); }
    Index below(Index n) { return static_cast<Index>(bits() % static_cast<std::uint64_t>(n)); }

    double normal() {
        const double radius = std::sqrt(-2 * std::log(uniform()));
        return radius * std::cos(2 * std::numbers::pi * uniform());
    }

    template <class Range>
    void shuffle(Range& items) {
        for (Index i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[below(i + 1)]);
    }

private:
    static constexpr std::uint64_t step = 0x9e3779b97f4a7c15ULL;

    static std::uint64_t mix(std::uint64_t z) {
        z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
        z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
        return z ^ (z >> 31U);
    }

    std::uint64_t state_;
};

} // namespace miracle
