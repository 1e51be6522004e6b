#pragma once

#include <miracle/core/algebra/spectrum.hpp>

namespace miracle {

/// The rows' scores on the first principal components; zero on those that do not exist.
inline Eigen::MatrixXd principal_components(const Eigen::MatrixXd& x, Index count) {
    const Eigen::MatrixXd deviations = centred_columns(x);
    const Spectrum spectrum = Spectrum::leading(product_transposed(deviations, deviations), count);
    Eigen::MatrixXd scores = Eigen::MatrixXd::Zero(x.rows(), count);
    for (Index k = 0; k < std::min(count, x.rows()); ++k)
        scores.col(k) = std::sqrt(std::max(0.0, spectrum.values[k])) * spectrum.vectors.col(k);
    return scores;
}

} // namespace miracle
