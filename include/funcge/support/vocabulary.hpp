#pragma once

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/core/statistics/variables.hpp>
#include <miracle/core/support/random.hpp>
#include <miracle/core/support/result_table.hpp>

// The words that FuncGE shares with the core.

namespace funcge {

using Eigen::MatrixXd;
using Eigen::VectorXd;

using miracle::append, miracle::distinct, miracle::every, miracle::joined, miracle::sequence, miracle::take,
    miracle::take_rows;
using miracle::column, miracle::mean, miracle::standard_deviation;

using miracle::as_values, miracle::as_vector, miracle::Values;
using miracle::centred_columns;
using miracle::concat, miracle::DataError, miracle::examples, miracle::fail, miracle::require;
using miracle::cross_product, miracle::product_transposed, miracle::product, miracle::solve_symmetric;
using miracle::Execution, miracle::Index, miracle::Indices, miracle::Names, miracle::Variable,
    miracle::Variables;
using miracle::is_finite, miracle::is_missing, miracle::missing;
using miracle::MatrixView, miracle::Random, miracle::ResultTable;

inline std::vector<double> evenly_spaced(double from, double to, Index count) {
    std::vector<double> points(count, to);
    for (Index k = 0; k + 1 < count; ++k)
        points[k] = from + (to - from) * static_cast<double>(k) / static_cast<double>(count - 1);
    return points;
}

} // namespace funcge
