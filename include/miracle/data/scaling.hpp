#pragma once

#include <miracle/data/site_statistics.hpp>

namespace miracle {

/// How one task's betas become the encoder's input: (value − mean − slopes · covariates) · factor, limited to
/// ±input_limit, and 0 for a missing beta. The value is the beta, or its logit.
template <class T>
struct Scaling {
    /// In standard deviations. A site that barely varied in training cannot swamp the rest.
    static constexpr T input_limit = 8;

    Buffer<T> mean;
    Buffer<T> factor; ///< 0 for a site that the task's training samples did not measure
    Matrix<T> slopes; ///< sites × covariate columns
    bool is_logit = false;
    bool is_levelled = false; ///< each sample's logits are first brought to the level of `mean`
    Buffer<T> gate;           ///< each site's weight in the evidence layers' input; empty without them

    Scaling() = default;

    /// The arrays are padded to whole tiles.
    Scaling(Index sites, Index covariates)
        : mean(round_up(sites, tile_rows)), factor(mean),
          slopes(Matrix<T>::Zero(std::ssize(mean), covariates)) {}

    /// Each site's variance is averaged with `shrinkage` times the median one.
    Scaling(const SiteStatistics& statistics, double shrinkage, const Reading& reading = {})
        : Scaling(std::ssize(statistics.t), statistics.slopes.cols()) {
        is_logit = reading.is_logit;
        is_levelled = !reading.levels.empty();
        std::ranges::copy(statistics.mean, mean.data());
        slopes.topRows(statistics.slopes.rows()) = statistics.slopes.cast<T>();
        std::vector<double> spreads(statistics.spread.begin(), statistics.spread.end());
        std::erase(spreads, 0.0);
        const double prior = shrinkage * std::pow(median(std::move(spreads)), 2);
        for (std::size_t site = 0; site < statistics.spread.size(); ++site)
            if (statistics.spread[site] > 0)
                factor[site] = static_cast<T>(
                    std::sqrt((1 + shrinkage) / (std::pow(statistics.spread[site], 2) + prior)));
    }
};

/// Whole tiles, evenly spread, for what a part of a large array tells as well as all of it.
inline Indices sampled_tiles(Index sites, Index most = 256) {
    const Index tiles = divide_up(sites, tile_rows);
    Indices firsts = sequence(std::min(tiles, most));
    for (Index& first : firsts) first = first * tiles / std::ssize(firsts) * tile_rows;
    return firsts;
}

/// Each of these samples' levels, from a weighted regression of its logits on the scaling's means. It uses
/// nothing of any other sample. `probes` are the scaling's sites in `betas`.
template <class T>
Reading levelled_reading(const Execution& execution, const Betas& betas, const Indices& samples,
                         const std::vector<int>& probes, const Scaling<T>& scaling) {
    // Where the means hardly differ the stretch cannot be seen, and a N(1, 0.2²) prior holds it.
    constexpr double stretch_precision = 25;
    Indices sites;
    for (const Index first : sampled_tiles(std::ssize(probes)))
        for (Index site = first; site < std::min(first + tile_rows, std::ssize(probes)); ++site)
            sites.push_back(site);
    // By tile, for each sample: Σ w, Σ w m, Σ w m², Σ w d, Σ w m d, with d = logit − m.
    std::vector<Eigen::MatrixXd> by_tile(divide_up(std::ssize(sites), tile_rows));
    const auto add_tile = [&](Index first, Block<double> x) {
        Eigen::MatrixXd& sums = by_tile[first / tile_rows] = Eigen::MatrixXd::Zero(5, x.rows);
        for (Index i = 0; i < x.rows; ++i) {
            std::array<double, 5> own{};
            for (Index j = 0; j < x.cols; ++j) {
                const double m = scaling.mean[sites[first + j]];
                const double w =
                    x(i, j) < missing_above ? std::pow<double>(scaling.factor[sites[first + j]], 2) : 0;
                const double d = x(i, j) - m;
                own = {own[0] + w, own[1] + w * m, own[2] + w * m * m, own[3] + w * d, own[4] + w * m * d};
            }
            std::ranges::copy(own, sums.col(i).begin());
        }
    };
    for_site_blocks(execution, betas, samples, take(probes, sites), add_tile, {.is_logit = true});
    Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(5, std::ssize(samples));
    for (const Eigen::MatrixXd& tile : by_tile) sums += tile;

    Reading reading{true, std::vector<Level>(betas.sample_count())};
    for (Index i = 0; i < sums.cols(); ++i) {
        if (sums(0, i) == 0) continue;
        const double centre = sums(1, i) / sums(0, i);
        const double shift = sums(3, i) / sums(0, i);
        const double stretch = std::clamp(1 + (sums(4, i) - centre * sums(3, i)) /
                                                  (sums(2, i) - centre * sums(1, i) + stretch_precision),
                                          0.5, 2.0);
        reading.levels[samples[i]] = {static_cast<float>(1 / stretch),
                                      static_cast<float>(centre - (centre + shift) / stretch),
                                      static_cast<float>(shift)};
    }
    return reading;
}

} // namespace miracle
