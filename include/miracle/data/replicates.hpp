#pragma once

#include <miracle/core/algebra/products.hpp>
#include <miracle/data/betas.hpp>

namespace miracle {

/// Pairs of positions in `samples` that look like one person's arrays: their squared distance is a small part
/// both of the usual one, and of that to either's fifth neighbour. No label is read.
inline std::vector<std::pair<Index, Index>> near_copies(const Betas& betas, const Indices& samples) {
    constexpr Index most_probes = 1024;
    constexpr Index least_probes = 50; // on fewer, strangers can lie that near by chance
    constexpr Index neighbour = 5;
    constexpr double small_part = 0.3;
    const Index count = std::ssize(samples);
    if (count <= 2 * neighbour || betas.probe_count() < least_probes) return {};

    Eigen::MatrixXf x(count, std::min(most_probes, betas.probe_count()));
    Eigen::MatrixXf is_seen(count, x.cols());
    for (Index j = 0; j < x.cols(); ++j) {
        const Index probe = j * betas.probe_count() / x.cols();
        for (Index i = 0; i < count; ++i) {
            const double beta = betas(samples[i], probe);
            is_seen(i, j) = is_missing(beta) ? 0 : 1;
            x(i, j) = is_missing(beta) ? 0 : static_cast<float>(beta);
        }
        x.col(j) -= x.col(j).sum() / std::max(1.0F, is_seen.col(j).sum()) * is_seen.col(j);
        betas.release(probe, probe);
    }
    const Eigen::VectorXf squares = x.rowwise().squaredNorm();
    const Eigen::VectorXf seen = is_seen.rowwise().sum();
    std::vector<double> limits(count);
    std::vector<std::tuple<Index, Index, double>> candidates;
    for (Index first = 0; first < count; first += 256) {
        const Eigen::MatrixXf products =
            single::product_transposed(x, x.middleRows(first, std::min<Index>(256, count - first)));
        for (Index k = 0; k < products.cols(); ++k) {
            const Index i = first + k;
            // Per measured probe, or samples that are mostly gaps would all lie together.
            const Eigen::VectorXf apart = (squares.array() + squares[i] - 2 * products.col(k).array()) /
                                          seen.array().min(seen[i]).max(1);
            const Indices nearest = largest(-apart, neighbour + 1);
            limits[i] =
                seen[i] < least_probes ? 0 : small_part * std::min(apart[nearest.back()], apart.mean());
            for (const Index other : nearest)
                if (other < i && apart[other] < limits[i]) candidates.emplace_back(other, i, apart[other]);
        }
    }
    std::vector<std::pair<Index, Index>> pairs;
    for (const auto& [a, b, apart] : candidates)
        if (apart < limits[a]) pairs.emplace_back(a, b);
    return pairs;
}

} // namespace miracle
