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
        for (int iteration = 0; iteration < 200; ++iteration) {
            direction /= norm(entries(direction)) + 1e-100;
            direction = product(gram, direction);
        }
        direction /= std::sqrt(norm(entries(direction)) + 1e-100);
        std::ranges::copy(entries(direction), scores.data() + k * scores.rows());
        add_multiple(gram.data(), -1, entries(outer_product(direction, direction)));
    }
    return scores;
}

} // namespace miracle
