#pragma once

#include <miracle/core/support/eigen.hpp>
#include <miracle/core/support/indices.hpp>

#include <cmath>
#include <span>

// Between Eigen's vectors and the spans that the statistics take.
namespace miracle {

using Values = std::span<const double>;

/// As in x(rows, every). Eigen moved its own name for this after 3.4.
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
inline const auto every = Eigen::placeholders::all;
#else
inline const auto every = Eigen::all;
#endif

inline Values as_values(const Eigen::VectorXd& vector) {
    return {vector.data(), static_cast<std::size_t>(vector.size())};
}

inline Eigen::Map<const Eigen::VectorXd> as_vector(Values values) {
    return {values.data(), std::ssize(values)};
}

inline Values column(const Eigen::MatrixXd& matrix, Index c) {
    return {matrix.data() + c * matrix.rows(), static_cast<std::size_t>(matrix.rows())};
}

inline double sum(Values x) { return as_vector(x).sum(); }
inline double mean(Values x) { return sum(x) / static_cast<double>(x.size()); }

inline Eigen::VectorXd centred(Values x) { return as_vector(x).array() - mean(x); }

/// With n in the denominator.
inline double standard_deviation(Values x) {
    return centred(x).norm() / std::sqrt(static_cast<double>(x.size()));
}

inline Eigen::MatrixXd centred_columns(const Eigen::MatrixXd& x) { return x.rowwise() - x.colwise().mean(); }

/// Likewise, with exact zeros for a constant column, whose rounding errors a regression would fit.
inline Eigen::MatrixXd centred_varying_columns(const Eigen::MatrixXd& x) {
    Eigen::MatrixXd deviations = centred_columns(x);
    for (Index c = 0; c < x.cols(); ++c)
        if (deviations.col(c).norm() <= 1e-12 * x.col(c).norm()) deviations.col(c).setZero();
    return deviations;
}

/// The middle value, or the upper of two; 0 of none.
inline double median(std::vector<double> x) {
    if (x.empty()) return 0;
    std::nth_element(x.begin(), x.begin() + std::ssize(x) / 2, x.end());
    return x[x.size() / 2];
}

/// The positions of the `count` largest values, the largest first; equal ones keep their order.
inline Indices largest(const Eigen::VectorXf& values, Index count) {
    Indices order = sequence(values.size());
    count = std::min(count, values.size());
    std::partial_sort(order.begin(), order.begin() + count, order.end(),
                      [&](Index a, Index b) { return std::pair(values[b], a) < std::pair(values[a], b); });
    order.resize(count);
    return order;
}

} // namespace miracle
