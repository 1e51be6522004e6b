#pragma once

// MIRACLE without the file readers, which are in <miracle/io.hpp>.

#include <miracle/core/engine.hpp>
#include <miracle/core/statistics/components.hpp>
#include <miracle/core/version.hpp>
#include <miracle/evaluation.hpp>
#include <miracle/explanation/attribution.hpp>
#include <miracle/explanation/explain.hpp>
#include <miracle/simulation.hpp>
#include <miracle/training.hpp>
#include <miracle/weighting/grad_norm.hpp>
#include <miracle/weighting/group_dro.hpp>
#include <miracle/weighting/mgda.hpp>
#include <miracle/weighting/pwinval.hpp>
#include <miracle/weighting/random_weights.hpp>
#include <miracle/weighting/uniform.hpp>
