#pragma once

// MIRACLE without the file readers, which are in <miracle/io.hpp>.

#include <miracle/core/optimisers/sgd.hpp>
#include <miracle/core/version.hpp>
#include <miracle/simulation.hpp>
#include <miracle/training.hpp>
#include <miracle/weighting/pwinval.hpp>
#include <miracle/weighting/uniform.hpp>
