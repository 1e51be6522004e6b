#pragma once

#include <funcge/support/vocabulary.hpp>

#include <array>

// The numbers that decide the mixed model and its tests. docs/methods.md describes the methods.
namespace funcge::detail::constants {

// Kinship

/// Fewer markers say little about relatives.
inline constexpr Index least_markers = 100;
/// Half to all of this many are kept, at any number of samples. Each takes half a byte a sample.
inline constexpr Index most_markers = 32'768;
/// A rarer marker would make its few carriers look like close relatives.
inline constexpr double least_marker_frequency = 0.01;
inline constexpr double most_marker_gaps = 0.2;
/// The correlation of two genomes that lies between 1/4 and 1/2 on the log scale, as in KING.
inline constexpr float first_degree = 0.354F;
/// A larger chain of relatives is a population, and shares no home.
inline constexpr Index largest_family = 100;
/// With fewer relatives, a variance for homes cannot be told.
inline constexpr Index fewest_relatives = 30;
/// A given matrix is refused if the pairs that it calls close are this much less so in the genotypes.
inline constexpr double least_agreement = 1.0 / 3;

// The model

/// The z at which an axis of ancestry, or a combination of covariates, counts as going with a variable.
inline constexpr double clear_z = 4;
/// An axis that one chromosome carries by this much more than its share is a linked block, not ancestry.
inline constexpr double excess_share = 0.1;
/// Optional columns, such as knots or terms of the variance, need this many outcomes (or cases) each.
inline constexpr double outcomes_per_column = 50;
/// Up to this many random slopes have free correlations; further ones have only variances.
inline constexpr Index most_correlated_slopes = 6;
/// The noise keeps this share of a row's variance, so that copied rows leave V invertible.
inline constexpr double least_noise = 0.01;
/// Scores get at least this share of the model's variance, as in a level without cases.
inline constexpr double least_dispersion = 0.25;

// Tests

/// Within this z the normal tail and the one-step effect stand, as in SAIGE and regenie.
inline constexpr double ordinary_z = 2;
/// Beyond it, an effect is refitted if one Newton step may be off by this share.
inline constexpr double refit_error = 0.025;
/// A variant or window with a main effect at this p can show an interaction that is due to the scale alone.
inline constexpr double main_effect_p = 0.01;
/// An outcome is rescaled if that is this unlikely to be chance, and moves this share of its variance.
inline constexpr double rescaling_p = 1e-4;
inline constexpr double least_rescaling = 0.002;
/// This share of the values at the least or the greatest is a floor or a ceiling.
inline constexpr double least_pile = 0.05;
/// The weight of the smooth statistic, where the single variants have 1. Linked variants differ in sign, so
/// it seldom wins.
inline constexpr double smooth_weight = 0.1;
inline constexpr double rare_frequency = 0.05;

// Loci

/// A variant is tested given other loci only if they leave this share of its variance, as in GCTA-COJO.
inline constexpr double least_own_variance = 0.1;
/// For one term on one chromosome.
inline constexpr double most_loci = 20;

// Bands

/// The standard deviations of the prior's bumps, as shares of the curve's range; 0 is white noise.
inline constexpr std::array bump_widths{0.0, 1.0 / 64, 1.0 / 32, 1.0 / 16, 1.0 / 8};
/// The prior's variance is pooled over this share of the range.
inline constexpr double variance_reach = 1.0 / 24;
/// It keeps this share of a bump's squared standard error, so that a band has a width where nothing was
/// found.
inline constexpr double least_prior_variance = 0.3;
/// The fitted variance flattens a narrow peak, so bands take this many times as much.
inline constexpr double undersmoothing = 2;
/// The error rate of stretches is split among this many chances: about five places along a curve, and two
/// signs.
inline constexpr double stretch_chances = 10;

// Algorithms. These change the time, and the results only within the approximation's error.

/// Up to this many rows, and entries of the scores' covariance, V is inverted outright.
inline constexpr Index most_exact_rows = 2500;
inline constexpr Index most_exact_entries = 40'000'000;
/// Otherwise relatives share blocks of up to this many rows,
inline constexpr Index most_block_rows = 256;
/// and each axis of kinship with this share of its trace is kept, within a limit on their columns.
inline constexpr double least_axis_share = 0.002;
inline constexpr Index most_axis_columns = 384;
/// A band has up to this many knots, and all terms' together this many.
inline constexpr Index most_band_knots = 128;
inline constexpr Index most_band_columns = 600;
/// A fit to a whole genome looks for loci among this many markers and terms at a time.
inline constexpr Index most_candidates = 512;
/// A scan keeps this many of a chromosome's calls to tell its loci apart, those of the strongest sets.
inline constexpr Index most_kept_calls = 50'000'000;
/// Variants are tested in sets of up to this many.
inline constexpr Index largest_set = 128;

} // namespace funcge::detail::constants
