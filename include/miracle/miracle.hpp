#pragma once

// MIRACLE without the file readers, which are in <miracle/io.hpp>.

#include <miracle/core/engine.hpp>
#include <miracle/core/statistics/components.hpp>
#include <miracle/core/statistics/curves.hpp>
#include <miracle/core/statistics/named_losses.hpp>
#include <miracle/core/support/version.hpp>
#include <miracle/evaluation/tables.hpp>
#include <miracle/explanation/batches.hpp>
#include <miracle/explanation/explain.hpp>
#include <miracle/explanation/tables.hpp>
#include <miracle/network/tables.hpp>
#include <miracle/simulation/cohorts.hpp>
#include <miracle/training/tables.hpp>
#include <miracle/weighting/named.hpp>
