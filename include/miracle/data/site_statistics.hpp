#pragma once

#include <miracle/core/autodiff/parameter.hpp>
#include <miracle/core/statistics/adjustment.hpp>
#include <miracle/core/statistics/metrics.hpp>
#include <miracle/data/betas.hpp>
#include <miracle/data/logits.hpp>

namespace miracle {

/// The sites that a pass takes at a time.
inline constexpr Index tile_rows = kernels::tile_places;

/// Per site, over some samples of one cohort.
struct SiteStatistics {
    std::vector<float> mean;    ///< the value expected where the design is zero
    std::vector<float> spread;  ///< standard deviation after adjustment; 0 if the site is unusable
    Eigen::MatrixXf slopes;     ///< sites × design columns
    std::vector<float> t;       ///< for the label, which for two classes is Student's two-sample t
    std::vector<float> degrees; ///< of freedom of t

    double p_value(Index site) const {
        return spread[site] > 0 && degrees[site] >= 1 ? t_two_sided(t[site], degrees[site]) : 1;
    }

    SiteStatistics at(const Indices& sites) const {
        return {take(mean, sites), take(spread, sites), slopes(sites, every), take(t, sites),
                take(degrees, sites)};
    }
};

/// Calls visit(first site, betas of samples × sites) for runs of `probes`, from several threads.
/// A gap, and the padding, read as missing_beta.
template <class Visit>
void for_site_blocks(const Execution& execution, const Betas& betas, const Indices& samples,
                     const std::vector<int>& probes, const Visit& visit, const Reading& reading = {}) {
    const Index count = std::ssize(probes);
    const Index tiles = divide_up(count, tile_rows);
    const Index shares = std::min<Index>(tiles, 64);
    parallel_jobs(execution, shares, [&](Index share) {
        Buffer<double> room(samples.size() * tile_rows);
        int last_probe = probes[tiles * share / shares * tile_rows];
        for (Index first = tiles * share / shares * tile_rows;
             first < tiles * (share + 1) / shares * tile_rows; first += tile_rows) {
            const ProbeRun run = ProbeRun::of(&probes[first], std::min(tile_rows, count - first));
            const Block<double> block{room.data(), std::ssize(samples), run.count};
            if (run.count < tile_rows) std::ranges::fill(room, missing_beta<double>);
            kernels::dispatch<double>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
                for (Index i = 0; i < block.rows; ++i) {
                    double* const row = block.row(i);
                    betas.read<P>(samples[i], run, row);
                    const Level level = reading.level(samples[i]);
                    for (Index j = 0; reading.is_logit && j < block.cols; j += P::size) {
                        const P beta = P::load(row + j);
                        (beta +
                         kernels::unless_above(levelled_logit(beta, level) - beta, beta, missing_above))
                            .store(row + j);
                    }
                }
            });
            visit(first, block);
            const int probe = run.probes[run.count - 1];
            if (const int previous = std::exchange(last_probe, probe);
                probe / BetaCodes::block_probes != previous / BetaCodes::block_probes ||
                (first / tile_rows + 1 == tiles * (share + 1) / shares))
                betas.release(previous, std::max(previous, probe));
        }
    });
}

namespace detail {
/// Regresses sites on covariates, and relates what is left to what is left of the label.
class SiteRegression {
public:
    SiteRegression(Values labels, const Eigen::MatrixXd& design)
        : fit_(design), label_(fit_.residuals(labels)) {
        if (const double spread = centred(labels).norm(); spread > 0) label_ /= spread;
    }

    /// Fills in the sites of one pack, which starts at `column` of the block and at site `first`.
    template <class P>
    MIRACLE_KERNEL void measure(Block<double> x, Index column, Index first, SiteStatistics& out) const {
        const Index stride = x.stride();
        double* const values = x.data + column;
        const auto seen = [&](Index i) MIRACLE_KERNEL {
            return kernels::unless_above(P::all(1), P::load(values + i * stride), missing_above);
        };
        const Index lanes = std::min<Index>(P::size, x.cols - column);
        P count = P::all(0);
        P mean = P::all(0);
        for (Index i = 0; i < x.rows; ++i) {
            count += seen(i);
            mean += seen(i) * P::load(values + i * stride);
        }
        mean = mean / kernels::clamp(count, 1, 1e18);
        for (Index k = 0; k < fit_.design.cols(); ++k) {
            P slope = P::all(0);
            for (Index i = 0; i < x.rows; ++i)
                slope += seen(i) * (P::load(values + i * stride) - mean) * fit_.solver(i, k);
            for (Index lane = 0; lane < lanes; ++lane)
                out.slopes(first + lane, k) = static_cast<float>(slope.v[lane]);
        }
        std::array<P, 4> sums{}; // x², x y, y, y²
        for (Index i = 0; i < x.rows; ++i) {
            P residual = P::load(values + i * stride) - mean;
            for (Index k = 0; k < fit_.design.cols(); ++k)
                for (Index lane = 0; lane < lanes; ++lane)
                    residual.v[lane] -= out.slopes(first + lane, k) * fit_.design(i, k);
            const P y = seen(i) * label_[i];
            sums[0] += seen(i) * residual * residual;
            sums[1] += residual * y;
            sums[2] += y;
            sums[3] += y * y;
        }
        for (Index lane = 0; lane < lanes; ++lane)
            finish(count.v[lane], mean.v[lane],
                   {sums[0].v[lane], sums[1].v[lane], sums[2].v[lane], sums[3].v[lane]}, first + lane, out);
    }

private:
    void finish(double count, double mean, const std::array<double, 4>& sums, Index site,
                SiteStatistics& out) const {
        const auto [xx, xy, y, yy] = sums;
        for (Index k = 0; k < fit_.centre.size(); ++k) mean -= out.slopes(site, k) * fit_.centre[k];
        const double degrees = count - fit_.rank - 2;
        out.mean[site] = static_cast<float>(mean);
        out.degrees[site] = static_cast<float>(degrees);
        if (degrees < 0 || xx < 1e-12 * count) return;
        out.spread[site] = static_cast<float>(std::sqrt(xx / (degrees + 1)));
        const double label_squares = yy - y * y / count;
        if (label_squares < 1e-9) return;
        const double r = xy / std::sqrt(xx * label_squares);
        out.t[site] = static_cast<float>(r * std::sqrt(degrees / std::max(1 - r * r, 1e-12)));
    }

    Adjustment fit_;
    Eigen::VectorXd label_;
};
} // namespace detail

/// `design` is samples × covariate columns, and may have none. A missing beta counts for nothing.
inline SiteStatistics site_statistics(const Execution& execution, const Betas& betas, const Indices& samples,
                                      const std::vector<int>& probes, Values labels,
                                      const Eigen::MatrixXd& design, const Reading& reading = {}) {
    const std::vector<float> zero(probes.size());
    SiteStatistics result{zero, zero, Eigen::MatrixXf::Zero(std::ssize(probes), design.cols()), zero, zero};
    if (samples.empty()) return result;
    const detail::SiteRegression regression(labels, design);
    for_site_blocks(
        execution, betas, samples, probes,
        [&](Index first, Block<double> x) {
            kernels::dispatch<double>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
                for (Index column = 0; column < x.cols; column += P::size)
                    regression.measure<P>(x, column, first + column, result);
            });
        },
        reading);
    return result;
}

/// The union of each cohort's `top` sites with the smallest p-values, ascending. With top = 0,
/// every site that varies in some cohort.
inline Indices select_sites(const std::vector<SiteStatistics>& cohorts, Index top) {
    const Index sites = std::ssize(cohorts.front().t);
    std::vector<bool> chosen(sites);
    for (const SiteStatistics& statistics : cohorts) {
        Indices usable;
        for (Index site = 0; site < sites; ++site)
            if (statistics.spread[site] > 0) usable.push_back(site);
        if (top > 0 && top < std::ssize(usable)) {
            std::vector<std::pair<double, double>> keys(usable.size()); // |t| orders p-values that underflow
            for (std::size_t k = 0; k < keys.size(); ++k)
                keys[k] = {statistics.p_value(usable[k]), -std::abs(statistics.t[usable[k]])};
            usable = take(usable, sorted_order(keys));
            usable.resize(top);
        }
        for (const Index site : usable) chosen[site] = true;
    }
    Indices selected;
    for (Index site = 0; site < sites; ++site)
        if (chosen[site]) selected.push_back(site);
    return selected;
}

} // namespace miracle
