#pragma once

#include <miracle/core/indices.hpp>

#include <Eigen/Core>

#include <cmath>
#include <span>

// Common arithmetic on arrays of doubles. Each distinct Eigen expression adds about a tenth of a
// second to a user's build, so those that recur are named here once.

namespace miracle {

using Values = std::span<const double>;

inline Values as_values(const Eigen::VectorXd& vector) {
    return {vector.data(), static_cast<std::size_t>(vector.size())};
}
inline Eigen::Map<const Eigen::VectorXd> as_vector(Values values) {
    return {values.data(), std::ssize(values)};
}

/// Column c, from row `first` down.
inline Values column(const Eigen::MatrixXd& matrix, Index c, Index first = 0) {
    return {matrix.data() + c * matrix.rows() + first, static_cast<std::size_t>(matrix.rows() - first)};
}

/// All the columns, one after another.
inline Values entries(const Eigen::MatrixXd& matrix) {
    return {matrix.data(), static_cast<std::size_t>(matrix.size())};
}

inline std::vector<double> diagonal(const Eigen::MatrixXd& matrix) {
    std::vector<double> values(matrix.rows());
    for (Index k = 0; k < matrix.rows(); ++k) values[k] = matrix(k, k);
    return values;
}

inline double sum(Values x) { return as_vector(x).sum(); }
inline double mean(Values x) { return sum(x) / static_cast<double>(x.size()); }
inline double dot(Values a, Values b) { return as_vector(a).dot(as_vector(b)); }
inline double norm(Values x) { return std::sqrt(dot(x, x)); }

/// to += factor x
inline void add_multiple(double* to, double factor, Values x) {
    Eigen::Map<Eigen::VectorXd>(to, std::ssize(x)) += factor * as_vector(x);
}

/// x + step direction
inline Eigen::VectorXd moved(Eigen::VectorXd x, double step, const Eigen::VectorXd& direction) {
    add_multiple(x.data(), step, as_values(direction));
    return x;
}

inline Eigen::VectorXd centred(Values x) {
    Eigen::VectorXd result = as_vector(x);
    const double centre = mean(x);
    for (double& value : result) value -= centre;
    return result;
}

/// With n in the denominator.
inline double standard_deviation(Values x) {
    return norm(as_values(centred(x))) / std::sqrt(static_cast<double>(x.size()));
}

inline Eigen::VectorXd column_means(const Eigen::MatrixXd& x) {
    Eigen::VectorXd means(x.cols());
    for (Index c = 0; c < x.cols(); ++c) means[c] = mean(column(x, c));
    return means;
}

/// x with centres[c] taken from each column c.
inline Eigen::MatrixXd shifted_columns(Eigen::MatrixXd x, const Eigen::VectorXd& centres) {
    for (Index c = 0; c < x.cols(); ++c)
        for (Index r = 0; r < x.rows(); ++r) x(r, c) -= centres[c];
    return x;
}

inline Eigen::MatrixXd centred_columns(const Eigen::MatrixXd& x) {
    return shifted_columns(x, column_means(x));
}

/// x diag(scales)⁻¹
inline Eigen::MatrixXd divided_columns(Eigen::MatrixXd x, const Eigen::VectorXd& scales) {
    for (Index c = 0; c < x.cols(); ++c) x.col(c) *= 1 / scales[c];
    return x;
}

/// diag(weights) x
inline Eigen::MatrixXd weighted_rows(Values weights, const Eigen::MatrixXd& x) {
    return as_vector(weights).asDiagonal() * x;
}

} // namespace miracle
