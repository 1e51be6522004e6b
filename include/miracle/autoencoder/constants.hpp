#pragma once

#include <miracle/core/support/error.hpp>

// The numbers by which MIRACLE's default model decides, with their reasons.
namespace miracle::constants {

// The nodes

/// More free nodes restore no more hidden probes in any cohort tried, and each costs a float a site.
inline constexpr Index most_free_nodes = 48;
inline constexpr Index most_pathway_nodes = 48;
/// A component counts once it passes the Marchenko-Pastur edge by this factor. Of thousands of pathways, a
/// few pass a small margin by chance.
inline constexpr double free_node_margin = 1.02;
inline constexpr double pathway_node_margin = 1.5;
/// While pathways are sought, a component keeps at least this variance, over a site's. One that lies in a
/// pathway then still passes the margin, even if the samples outnumber the sites.
inline constexpr double trimmed_variance = 6;
/// A site's noise has a prior worth this many samples, at half the variance of a scaled site.
inline constexpr double noise_prior_samples = 2;

// Sequencing

/// In beta: how far deep sequencing and an array disagree on one sample's site.
inline constexpr double platform_error = 0.05;

// Outliers, in robust standard deviations

/// A residual counts from here, which 3 in 1,000 normal ones pass,
inline constexpr float outlier_start = 3;
/// and as one whole outlier from here.
inline constexpr float outlier_end = 4.5F;

// The limit

/// A site adds at most this square to a reconstruction error, so that a few failed probes make no stranger.
inline constexpr float largest_square = 25;
/// A reconstruction error is drawn toward the median as if by this many more sites, since that of a few is
/// noisy.
inline constexpr double error_prior_sites = 50;
/// The conformal threshold is the held-out error that this share of new samples would pass,
inline constexpr double conformal_level = 0.005;
/// times this, since a small study cannot show so far a tail.
inline constexpr double limit_margin = 1.5;
/// The held-out errors have about a Pareto tail. Its power is multiplied by this, since a new sample with a
/// large error is likelier than they were to be from another study. It was chosen on the six blood cohorts.
inline constexpr double tail_factor = 2;
/// Under a steeper tail, an array that is a few percent noisier than the training samples would be a
/// stranger.
inline constexpr double steepest_tail = 10;

// Hidden sites

/// Masked copies of the training samples in all. Each sample gets 2 to 12.
inline constexpr Index masked_copies = 4000;
/// There are fewer if they would be drawn from more values than this, which takes about a second.
inline constexpr Index masked_values = 1'000'000'000;
/// A copy keeps a log-uniform share of the sites: from 2%, or 100 sites if those are fewer, to 70%.
inline constexpr double least_kept_share = 0.02;
inline constexpr double least_kept_sites = 100;
inline constexpr double most_kept_share = 0.7;
/// This share of the copies has one read at each site in the place of its beta.
inline constexpr double read_share = 0.4;

// The network

inline constexpr Index encoder_units = 32;
inline constexpr Index classifier_units = 32;
/// An epoch shows the samples again until it has shown this many, so that a small study gets enough steps.
inline constexpr Index least_epoch_samples = 1280;
/// A node's squared error counts as its loadings' squares do, by this much on average,
inline constexpr double reconstruction_scale = 10;
/// and by this much more. Without that, the encoder could turn a weak node into a classifier with no penalty.
inline constexpr float least_node_weight = 5;
/// The stages' rates are the paper's, for a million weights. A few thousand can move this much faster.
inline constexpr double rate_factor = 10;
/// Times the decay, in log likelihood: the weight of Σ log(floor² + ‖a node's outgoing weights‖²),
inline constexpr double selection_strength = 12;
inline constexpr double selection_floor = 0.1;
/// It grows from nothing over this share of the first stage. At once, it would drop the nodes that act only
/// together before the network had found them.
inline constexpr double warm_up_share = 0.5;
/// The weight of half the other weights' squares.
inline constexpr double decay_strength = 5;

// The blend

/// A part's weight, per standard deviation of its scores, has a gamma prior of this shape and rate. A shape
/// above 1 keeps every part in, as far as a few samples cannot tell the parts apart.
inline constexpr double blend_shape = 1.5;
inline constexpr double blend_rate = 1;
/// A part's scores are about log likelihood ratios. Where they vary by less than this, the part has found
/// little, and its weight's prior is per this much instead.
inline constexpr double least_part_spread = 0.1;
/// The standard deviation of an intercept's normal prior.
inline constexpr double intercept_spread = 3;
/// The masked copies of each kind are sorted by how much of the score they show, and each of this many groups
/// gets a blend.
inline constexpr Index sparse_blends = 3;

} // namespace miracle::constants
