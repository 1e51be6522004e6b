#pragma once

#include <miracle/core/statistics/association.hpp>
#include <miracle/core/statistics/linear_test.hpp>

// Empirical Bayes moderation of many features' variances (Smyth 2004).
namespace miracle::detail {

/// The scaled inverse χ² distribution of the variances. Its scale follows the features' mean level, as with
/// limma's trend.
class VariancePrior {
public:
    double degrees = 0;

    VariancePrior() = default;

    /// By maximum likelihood, which variances near zero, as at a floor, move little.
    VariancePrior(const std::vector<LinearFit>& fits, const std::vector<double>& levels) {
        constexpr Index least_features = 10;
        Indices order = sorted_order(levels);
        std::erase_if(order, [&](Index j) { return fits[j].degrees == 0; });
        const Index count = std::ssize(order);
        if (count < least_features) return;
        const Index bins = std::clamp<Index>(count / 400, 1, 10);
        for (Index bin = 0; bin < bins; ++bin) {
            const Indices own(order.begin() + bin * count / bins, order.begin() + (bin + 1) * count / bins);
            centres_.push_back(levels[own[own.size() / 2]]);
            scales_.push_back(median(each_of(own, [&](Index j) { return fits[j].variance; })) + 1e-8);
        }
        Eigen::ArrayXd d(count);
        Eigen::ArrayXd squares(count);
        for (Index k = 0; k < count; ++k) {
            d[k] = fits[order[k]].degrees;
            squares[k] = d[k] * fits[order[k]].variance / variance_at(levels[order[k]]);
        }
        double best = std::numeric_limits<double>::lowest();
        double best_scale = 1;
        // The prior counts for no more than the features that it comes from.
        for (int step = -2; step < 30 && std::exp2(step / 3.0) <= d.sum(); ++step) {
            const double d0 = std::exp2(step / 3.0);
            double low = 1e-3;
            double high = 1e3;
            for (int round = 0; round < 16; ++round) {
                const double middle = std::sqrt(low * high);
                (((d0 + d) * squares / (d0 * middle + squares)).sum() > d.sum() ? low : high) = middle;
            }
            const double likelihood =
                (((d0 + d) / 2).lgamma() - std::lgamma(d0 / 2) - d / 2 * std::log(d0 * low) -
                 (d0 + d) / 2 * (squares / (d0 * low)).log1p())
                    .sum();
            if (likelihood > best) std::tie(best, degrees, best_scale) = std::tuple(likelihood, d0, low);
        }
        for (double& scale : scales_) scale *= best_scale;
    }

    double variance_at(double level) const {
        if (scales_.empty()) return 0;
        const std::size_t next = std::ranges::upper_bound(centres_, level) - centres_.begin();
        if (next == 0 || next == scales_.size()) return next == 0 ? scales_.front() : scales_.back();
        return std::lerp(scales_[next - 1], scales_[next],
                         (level - centres_[next - 1]) / (centres_[next] - centres_[next - 1]));
    }

private:
    std::vector<double> centres_;
    std::vector<double> scales_;
};

/// A slope's t test.
struct ModeratedT {
    double slope = 0;
    double error = 1;
    double degrees = 1;
    double z = 0; ///< the normal score of its p

    ModeratedT() = default;

    /// The variance is raised to the feature's own, if that is larger, as far as `is_unusual`, from 0 to 1,
    /// says that the samples' shared covariance does not hold for it.
    ModeratedT(const LinearFit& fit, double prior_degrees, double prior_variance, double is_unusual)
        : slope(fit.slope) {
        if (fit.degrees == 0) return;
        const double pooled =
            (fit.degrees * fit.variance + prior_degrees * prior_variance) / (fit.degrees + prior_degrees) +
            1e-20;
        const double excess = is_unusual * std::max(0.0, fit.own_variance - std::max(pooled, fit.variance));
        error = std::sqrt((pooled + excess) / fit.precision);
        degrees = std::pow(pooled + excess, 2) / // Satterthwaite's
                  (pooled * pooled / (fit.degrees + prior_degrees) +
                   excess * excess / std::max(1.0, fit.own_degrees));
        z = std::copysign(two_sided_z(t_two_sided(slope / error, degrees)), slope);
    }

    /// Half the width of the 95% interval.
    double reach() const { return error * t_quantile_975(degrees); }
};

/// How sure it is that each feature's own variance exceeds what the shared covariance gives it: one less the
/// q-value of an F test, as limma's robust moderation judges an outlying variance (Phipson et al. 2016).
inline std::vector<double> unusual_variances(const std::vector<LinearFit>& fits) {
    std::vector<double> q = q_values(each_of(fits, [](const LinearFit& fit) {
        const double others = fit.degrees - fit.own_degrees;
        if (others < 1 || fit.own_variance <= fit.variance) return 1.0;
        const double rest = (fit.degrees * fit.variance - fit.own_degrees * fit.own_variance) / others;
        const double kept =
            2 / std::max(2.0, fit.kurtosis - 1); // of the degrees, under heavy tails (Box and Andersen 1955)
        return f_tail(fit.own_variance / std::max(rest, 1e-9 * fit.own_variance), kept * fit.own_degrees,
                      kept * others);
    }));
    for (double& one : q) one = 1 - one;
    return q;
}

} // namespace miracle::detail
