#pragma once

#include <miracle/core/linear_algebra.hpp>
#include <miracle/core/loss.hpp>
#include <miracle/core/random.hpp>
#include <miracle/core/statistics/metrics.hpp>
#include <miracle/core/variables.hpp>

// The words that FuncGE shares with the core.

namespace funcge {

using Eigen::MatrixXd;
using Eigen::VectorXd;

using miracle::add_multiple, miracle::column, miracle::diagonal, miracle::dot, miracle::entries,
    miracle::mean, miracle::moved, miracle::norm, miracle::standard_deviation;
using miracle::AnyLoss, miracle::CrossEntropy, miracle::Derivatives, miracle::Family, miracle::Loss,
    miracle::mean_loss, miracle::PointLoss, miracle::SquaredError, miracle::Targets;
using miracle::append, miracle::distinct, miracle::sequence, miracle::take, miracle::take_columns,
    miracle::take_rows;
using miracle::as_values, miracle::as_vector, miracle::Values;
using miracle::auroc, miracle::MatrixView, miracle::r_squared, miracle::Random;
using miracle::centred_columns, miracle::column_means, miracle::divided_columns, miracle::shifted_columns,
    miracle::weighted_rows;
using miracle::concat, miracle::DataError, miracle::examples, miracle::fail, miracle::require;
using miracle::cross_product, miracle::outer_product, miracle::product, miracle::solve_symmetric;
using miracle::Execution, miracle::Index, miracle::Indices, miracle::Names, miracle::Variable,
    miracle::Variables;
using miracle::is_finite, miracle::is_missing, miracle::missing;

inline std::vector<double> evenly_spaced(double from, double to, Index count) {
    std::vector<double> points(count, to);
    for (Index k = 0; k + 1 < count; ++k)
        points[k] = from + (to - from) * static_cast<double>(k) / static_cast<double>(count - 1);
    return points;
}

} // namespace funcge
