#pragma once

#include <miracle/data/site_statistics.hpp>

#include <optional>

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
    std::optional<UsualLevels> usual_levels; ///< if set, only if their level lies beyond these

    Scaling() = default;

    /// The arrays are padded to whole tiles.
    Scaling(Index sites, Index covariates)
        : mean(round_up(sites, tile_rows)), factor(mean),
          slopes(Matrix<T>::Zero(std::ssize(mean), covariates)) {}

    /// Each site's variance is averaged with `shrinkage` times the median one.
    Scaling(const SiteStatistics& statistics, double shrinkage, bool of_logits = false)
        : Scaling(std::ssize(statistics.t), statistics.slopes.cols()) {
        is_logit = of_logits;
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

/// All of a value within a range around 0, widened by `margin`. From there it falls to none, as Hampel's
/// function does: a level far beyond the training samples' is the laboratory's, and not the person's.
inline double usual_part(double value, double low, double high, double margin) {
    const double edge = std::clamp(value, low - margin, high + margin);
    return edge * std::max(0.0, 1 - std::abs(value - edge) / ((high - low) / 2 + margin + 1e-12));
}

/// Each of these samples' levels, from a weighted regression of its logits on the scaling's means. It uses
/// nothing of any other sample. `probes` are the scaling's sites in `betas`.
template <class T>
Reading levelled_reading(const Execution& execution, const Betas& betas, const Indices& samples,
                         const std::vector<int>& probes, const Scaling<T>& scaling) {
    // Where the means hardly differ the stretch cannot be seen, and a N(1, 0.2²) prior holds it.
    constexpr double stretch_precision = 25;
    constexpr double errors = 3; // standard ones, by which a level from few sites may miss that from all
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

    double all_weights = 0;
    for (const Index site : sites) all_weights += std::pow<double>(scaling.factor[site], 2);
    Reading reading{true, std::vector<Level>(betas.sample_count())};
    for (Index i = 0; i < sums.cols(); ++i) {
        if (sums(0, i) == 0) continue;
        const double centre = sums(1, i) / sums(0, i);
        const double shift = sums(3, i) / sums(0, i);
        const double information = sums(2, i) - centre * sums(1, i) + stretch_precision;
        double stretch = std::clamp(1 + (sums(4, i) - centre * sums(3, i)) / information, 0.5, 2.0);
        double kept_shift = 0;
        if (const auto& usual = scaling.usual_levels) {
            const double doubt = errors * std::sqrt(std::max(0.0, 1 - sums(0, i) / all_weights));
            kept_shift =
                usual_part(shift, usual->least_shift, usual->most_shift, doubt / std::sqrt(sums(0, i)));
            stretch /= 1 + usual_part(stretch - 1, usual->least_stretch - 1, usual->most_stretch - 1,
                                      doubt / std::sqrt(information));
        }
        reading.levels[samples[i]] = {static_cast<float>(1 / stretch),
                                      static_cast<float>(centre + kept_shift - (centre + shift) / stretch),
                                      static_cast<float>(shift)};
    }
    return reading;
}

/// Of some samples under a scaling that has no usual levels yet.
template <class T>
UsualLevels usual_levels(const Execution& execution, const Betas& betas, const Indices& samples,
                         const std::vector<int>& probes, const Scaling<T>& scaling) {
    UsualLevels usual{0, 0, 1, 1};
    for (const Level& level :
         take(levelled_reading(execution, betas, samples, probes, scaling).levels, samples))
        usual = {std::min<double>(usual.least_shift, level.shift),
                 std::max<double>(usual.most_shift, level.shift),
                 std::min(usual.least_stretch, 1.0 / level.multiplier),
                 std::max(usual.most_stretch, 1.0 / level.multiplier)};
    return usual;
}

} // namespace miracle
