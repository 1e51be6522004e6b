#pragma once

#include <funcge/support/vocabulary.hpp>

#include <array>

// The numbers by which tuning decides. A deviance is −2 log likelihood of held-out rows, on which scale a
// useless parameter costs about 2. A share is a deviance per independent row: for a trait, a relative loss.
namespace funcge::thresholds {

// The basis

/// Sizes double, since neighbouring ones differ by less than the folds' noise.
inline constexpr std::array<Index, 6> basis_sizes{8, 16, 32, 64, 128, 256};
/// Up to this size a fit is cheap, and a finer basis draws the null regions more sharply.
inline constexpr Index cheap_basis = 32;
/// So a cheap basis wins unless its deviance is this much above the lowest: five parameters' worth.
inline constexpr double cheap_basis_allowance = 10;
/// A dearer one must save two parameters' worth.
inline constexpr double dear_basis_saving = 4;
/// One dear basis can lose by the accident of its knots; after this many in a row, the search ends.
inline constexpr int dear_basis_misses = 2;

/// Knots at the positions' quantiles are tried if one then moves by this share of the range.
inline constexpr double uneven_knots = 0.15;

// The shrinkage

/// The search over three parameters settles within this many rounds.
inline constexpr int shrinkage_rounds = 4;
/// A round that saves less deviance has only followed noise.
inline constexpr double shrinkage_round_saving = 0.5;
/// A stronger ridge wins within this share: it keeps correlated neighbours from cancelling in spikes.
inline constexpr double stronger_ridge_share = 0.005;
/// Among genes, selection takes the ridge's place, which then only keeps the Hessian invertible.
inline constexpr double ridge_under_selection = 1e-3;

// The selection

/// The values of λ are largest · ratio^k, with `largest` the one at which nothing enters the empty model.
struct LambdaPath {
    double ratio;
    int first;
    int last;
};
/// Both span about three decades. A path from the dense fit must go on past `largest`, since
/// the MCP holds on to what is already in; one from the empty model takes short steps, so that few genes
/// enter at once.
inline constexpr LambdaPath path_from_dense{0.75, 26, -4};
inline constexpr LambdaPath path_from_empty{0.87, 45, 0};
/// Cross-validation alone keeps spurious inputs, so each selected coefficient is charged this deviance.
inline constexpr double coefficient_charge = 1.5;
/// A path ends after this many values in a row whose charged deviance is this far above its lowest, which is
/// more than the jumps that one group's entering causes.
inline constexpr int path_misses = 3;
inline constexpr double path_miss_deviance = 30;
/// A sparser fit is a candidate if it predicts within this deviance plus this share of the best. The constant
/// serves small samples, and the share keeps large ones from preferring every faint input.
inline constexpr double near_best_deviance = 3;
inline constexpr double near_best_share = 0.01;
/// The MCP's s. The first is the published one; a curve's neighbouring inputs add up their curvature, which a
/// smaller s matches; and a fixed g cannot undo the MCP's shrinkage, so under the link it must end sooner
/// still.
inline constexpr double published_concavity = 3;
inline constexpr double curve_concavity = 0.3;
inline constexpr double linked_concavity = 0.1;
/// With this one the MCP is nearly a threshold, which clears the ripples that smoothing leaves in a null
/// region.
inline constexpr double sharp_concavity = 0.03;
/// Zeros need a curve to bend where it leaves them, so under the link a smoothing this many times lighter is
/// tried too.
inline constexpr double eased_smoothing = 10;

// The form

/// The index form must save this deviance plus this share, since several numbers of steps and penalties had a
/// chance to win, and its effects are harder to read.
inline constexpr double form_deviance = 5;
inline constexpr double form_share = 0.02;
/// A free network, whose effects are only averages, must save this many times as much.
inline constexpr double free_network_factor = 4;
/// Unasked, no network is tried on more selected inputs: it would be slow, and would not win.
inline constexpr Index max_network_inputs = 400;
/// Steps double from this number, until two doublings in a row each save less than this part of the form's
/// margin.
inline constexpr int first_steps = 25;
inline constexpr int stale_doublings = 2;
inline constexpr double doubling_saving = 0.1;
/// Free networks from different starts differ in their derivatives, so this many are averaged.
inline constexpr Index network_starts = 4;

} // namespace funcge::thresholds
