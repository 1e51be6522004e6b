#pragma once

#include <miracle/core/support/indices.hpp>

// The numbers that decide the findings. docs/methods.md describes the methods.
namespace miracle::detail::constants {

/// Evenly spread sites that fit what all sites share: the groups' variances, the correlation and the prior.
inline constexpr Index sampled_sites = 4096;
/// Rotations of the label, from which a set's sum of z² gets its moments.
inline constexpr Index rotations = 500;
/// As many of them give a similarity its interval.
inline constexpr Index kept_rotations = 20;
/// A locus is ranked among at least this many with about as many sites.
inline constexpr Index least_peers = 100;
/// A set's direction is mixed only if the lesser direction has this share of its signal.
inline constexpr double least_opposed = 0.1;
/// This share of the pathways' error rate goes to those that vary most among the samples.
inline constexpr double weighted_share = 0.5;

/// Sites further apart are no neighbours, as in DMRcate.
inline constexpr std::uint32_t largest_gap = 1000;
/// The numbers of neighbours that are tested together. A longer region is made of several such windows.
inline constexpr std::array<Index, 10> window_sites{2, 3, 4, 5, 6, 8, 10, 12, 16, 20};

} // namespace miracle::detail::constants
