#pragma once

// The tape with its operations, layers and optimisers, for networks of your own.

#include <miracle/core/autodiff/latent.hpp>
#include <miracle/core/autodiff/loss.hpp>
#include <miracle/core/layers/dense.hpp>
#include <miracle/core/layers/masked.hpp>
#include <miracle/core/layers/sliced.hpp>
#include <miracle/core/optimisers/adam.hpp>
#include <miracle/core/optimisers/plateau.hpp>
#include <miracle/core/optimisers/sgd.hpp>
#include <miracle/core/statistics/metrics.hpp>
