#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/statistics/distributions.hpp>

#include <utility>

namespace miracle {

/// The tails of Σ aᵢ eᵢ for standardised residuals e that are not normal, by the saddlepoint approximation.
/// They matter where few rows carry the sum: for rare variants or tied values, and with few cases.
class Tails {
public:
    Tails() = default;

    /// For residuals of 0 and 1, each with its own chance (Dey et al. 2017).
    static Tails of_flags(const Eigen::VectorXd& chances) {
        Tails tails;
        tails.chances_ = chances.cwiseMax(1e-9).cwiseMin(1 - 1e-9);
        const Eigen::ArrayXd variances = tails.chances_ * (1 - tails.chances_);
        tails.units_ = variances.rsqrt();
        tails.skews_ = (1 - 2 * tails.chances_) * tails.units_;
        tails.excesses_ = 1 / variances - 6;
        return tails;
    }

    /// For residuals that share the distribution of these (Bi et al. 2020).
    static Tails of_sample(const Eigen::VectorXd& residuals) {
        const Eigen::ArrayXd e =
            centred(as_values(residuals)) / (standard_deviation(as_values(residuals)) + 1e-100);
        Tails tails;
        tails.skews_.setConstant(e.size(), e.cube().mean());
        tails.excesses_.setConstant(e.size(), e.square().square().mean() - 3);
        tails.least_ = e.minCoeff();
        tails.greatest_ = e.maxCoeff();
        tails.table_.setZero(3, 2 * half_table + 1);
        tails.table_.col(half_table) << 0.5, 1, 1;
        for (Index k = 1; k < 2 * half_table; ++k) {
            if (k == half_table) continue;
            const double s = static_cast<double>(k - half_table) /
                             static_cast<double>(half_table - std::abs(k - half_table));
            const double peak = s * (s > 0 ? tails.greatest_ : tails.least_);
            const Eigen::ArrayXd tilts = (s * e - peak).exp();
            const double centre = (tilts * e).sum() / tilts.sum();
            tails.table_.col(k) << (peak + std::log(tilts.mean())) / (s * s), centre / s,
                (tilts * (e - centre).square()).sum() / tilts.sum();
        }
        return tails;
    }

    /// The size of a normal z whose two-sided p is that of this sum. `a` has length 1.
    double equivalent(const Eigen::ArrayXd& a, double z) const {
        const double size = std::abs(z);
        // The first corrections to log p. Far out, they matter only as a share of it.
        const double skew = (a.cube() * skews_).sum() * std::pow(size, 3) / 6;
        const double excess = (a.square().square() * excesses_).sum() * std::pow(size, 4) / 24;
        const double allowance = std::max(1.0, size * size / 25);
        if (size < 2 || (std::abs(skew) < 0.3 * allowance && std::abs(excess) < 0.05 * allowance * allowance))
            return size;
        // A variance from elsewhere can put z a little past what the sum can reach.
        const Eigen::ArrayXd towards = z > 0 ? a : Eigen::ArrayXd(-a);
        const double within = std::min(size, std::max(2.0, reach(towards)));
        const double near = one_sided(towards, within);
        const double far = within < reach(-towards) ? one_sided(-towards, within) : unreached;
        const double both = std::min(near, far) > farthest
                                ? std::min(near, far)
                                : two_sided_z(normal_tail(near) + normal_tail(far));
        return both * size / within;
    }

private:
    static constexpr Index half_table = 64;
    static constexpr double farthest = 35; // a normal tail soon underflows
    static constexpr double unreached = 1e3;

    /// K(t) = log E exp(t Σ aᵢ eᵢ), with its first two derivatives.
    Eigen::Array3d cumulant(const Eigen::ArrayXd& a, double t) const {
        if (chances_.size() > 0) {
            const Eigen::ArrayXd steps = a * units_;
            const Eigen::ArrayXd shifts = (t * steps).min(200);
            const Eigen::ArrayXd raised = chances_ * shifts.exp();
            const Eigen::ArrayXd totals = 1 - chances_ + raised;
            const Eigen::ArrayXd tilted = raised / totals;
            return {(totals.log() + (t * steps - shifts) - t * steps * chances_).sum(),
                    (steps * (tilted - chances_)).sum(), (steps.square() * tilted * (1 - tilted)).sum()};
        }
        Eigen::Array3d total = Eigen::Array3d::Zero();
        for (const double own : a) {
            const double place = half_table * (1 + t * own / (1 + std::abs(t * own)));
            const Index k = std::min(static_cast<Index>(place), 2 * half_table - 1);
            total += own * own *
                     (table_.col(k) + (place - static_cast<double>(k)) * (table_.col(k + 1) - table_.col(k)));
        }
        return total * Eigen::Array3d(t * t, t, 1);
    }

    /// The most that the rows which carry the sum can make it.
    double reach(const Eigen::ArrayXd& a) const {
        const double slight = 0.1 * std::sqrt(a.square().square().sum());
        double total = 0;
        for (Index i = 0; i < a.size(); ++i) {
            if (std::abs(a[i]) < slight) continue;
            if (chances_.size() > 0) total += a[i] * units_[i] * ((a[i] > 0 ? 1 : 0) - chances_[i]);
            else total += a[i] * (a[i] > 0 ? greatest_ : least_);
        }
        return total;
    }

    /// The normal z whose upper tail is the sum's beyond `z`: Barndorff-Nielsen's r*, or Chernoff's bound,
    /// which is exact at the end of the range, where r* fails.
    double one_sided(const Eigen::ArrayXd& a, double z) const {
        double low = 0;
        double high = unreached;
        double t = z / 2;
        Eigen::Array3d k = cumulant(a, t);
        for (int round = 0; round < 40 && std::abs(z - k[1]) > 0.01 * std::sqrt(k[2]); ++round) {
            (k[1] < z ? low : high) = t;
            const double newton =
                t + k[1] * std::log(z / k[1]) / (k[2] + 1e-100); // on log K′, which is straighter
            t = newton > low && newton < std::min(high, 3 * t) ? newton : std::min((low + high) / 2, 3 * t);
            k = cumulant(a, t);
        }
        const double root = std::sqrt(2 * std::max(1e-12, t * z - k[0]));
        if (root > farthest) return root;
        return std::max(root + std::log(t * std::sqrt(k[2]) / root + 1e-100) / root,
                        -normal_quantile(std::exp(-root * root / 2)));
    }

    Eigen::ArrayXd chances_;
    Eigen::ArrayXd units_;
    Eigen::ArrayXd skews_;
    Eigen::ArrayXd excesses_;
    Eigen::Array3Xd
        table_; ///< K(s) / s², K′(s) / s and K″(s) of one residual, at even steps of s / (1 + |s|)
    double least_ = 0;
    double greatest_ = 0;
};

} // namespace miracle
