#pragma once

#include <miracle/core/linear_algebra.hpp>
#include <miracle/core/random.hpp>

namespace miracle {

/// The rows' scores on the first principal components, by power iteration.
inline Eigen::MatrixXd principal_components(Eigen::MatrixXd x, Index count) {
    x = centred_columns(x);
    Eigen::MatrixXd gram = outer_product(x, x);
    Eigen::MatrixXd scores(x.rows(), count);
    Random random(1);
    for (Index k = 0; k < count; ++k) {
        Eigen::MatrixXd direction(x.rows(), 1);
        for (Index i = 0; i < x.rows(); ++i) direction(i) = random.normal();
        for (int iteration = 0; iteration < 200; ++iteration)
            direction = product(gram, direction / (direction.norm() + 1e-100));
        scores.col(k) = direction / std::sqrt(direction.norm() + 1e-100);
        gram -= outer_product(scores.col(k), scores.col(k));
    }
    return scores;
}

} // namespace miracle
