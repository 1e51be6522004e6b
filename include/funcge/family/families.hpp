#pragma once

#include <funcge/support/vocabulary.hpp>
#include <miracle/core/statistics/curves.hpp>
#include <miracle/core/statistics/named_losses.hpp>

// The kinds of outcome, with their losses and metrics. Both models use them, so they are defined in the core.
namespace funcge {

using miracle::AnyLoss, miracle::Derivatives, miracle::Loss, miracle::mean_loss, miracle::PointLoss,
    miracle::Targets;
using miracle::auroc, miracle::concordance, miracle::kaplan_meier, miracle::r_squared, miracle::roc_curve;
using miracle::Cox, miracle::CrossEntropy, miracle::loss_of, miracle::Poisson, miracle::SquaredError,
    miracle::Ties;
using miracle::Family, miracle::family_named, miracle::Metric, miracle::Outcome, miracle::OutcomeScaling,
    miracle::Range;

} // namespace funcge
