#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/statistics/distributions.hpp>

#include <utility>

namespace miracle {

/// The tails of Σ aᵢ eᵢ for standardised residuals e that are not normal, by the saddlepoint's signed root.
/// They matter where few rows carry the sum: for rare variants or tied values, and with few cases.
class Tails {
public:
    Tails() = default;

    /// For residuals of 0 and 1, each with its own chance.
    static Tails of_flags(const Eigen::VectorXd& chances) {
        Tails tails;
        tails.chances_ = chances.cwiseMax(1e-9).cwiseMin(1 - 1e-9);
        const Eigen::ArrayXd variances = tails.chances_ * (1 - tails.chances_);
        tails.units_ = variances.rsqrt();
        tails.skews_ = (1 - 2 * tails.chances_) * tails.units_;
        tails.excesses_ = 1 / variances - 6;
        return tails;
    }

    /// For residuals that share the distribution of these.
    static Tails of_sample(const Eigen::VectorXd& residuals) {
        const Eigen::ArrayXd e =
            centred(as_values(residuals)) / (standard_deviation(as_values(residuals)) + 1e-100);
        Tails tails;
        tails.skews_.setConstant(e.size(), e.cube().mean());
        tails.excesses_.setConstant(e.size(), e.square().square().mean() - 3);
        tails.table_.setZero(2 * half_table + 1);
        for (Index k = 1; k < 2 * half_table; ++k) {
            const double s = static_cast<double>(k - half_table) /
                             static_cast<double>(half_table - std::abs(k - half_table));
            const double peak = s * (s > 0 ? e.maxCoeff() : e.minCoeff());
            tails.table_[k] = s == 0 ? 0.5 : (peak + std::log((s * e - peak).exp().mean())) / (s * s);
        }
        return tails;
    }

    /// The size of a normal z that is as rare as this one, and no larger. `a` has length 1.
    double equivalent(const Eigen::ArrayXd& a, double z) const {
        z = std::abs(z);
        if (z < 2) return z;
        const double skew = (a.cube() * skews_).sum() * z * z * z / 6;
        const double excess = (a.square().square() * excesses_).sum() * z * z * z * z / 24;
        if (std::abs(skew) < 0.3 && excess < 0.05) return z;
        return std::min(z, two_sided_z(normal_tail(signed_root(a, z)) + normal_tail(signed_root(-a, z))));
    }

private:
    static constexpr Index half_table = 48;

    /// log E exp(Σ sᵢ eᵢ)
    double cumulant(const Eigen::ArrayXd& s) const {
        if (chances_.size() > 0) {
            const Eigen::ArrayXd t = s * units_;
            const Eigen::ArrayXd peak = t.max(0);
            return (peak + ((1 - chances_) * (-peak).exp() + chances_ * (t - peak).exp()).log() -
                    chances_ * t)
                .sum();
        }
        double total = 0;
        for (const double own : s) {
            const double place = half_table * (1 + own / (1 + std::abs(own)));
            const Index k = std::min(static_cast<Index>(place), 2 * half_table - 1);
            total += own * own * (table_[k] + (place - static_cast<double>(k)) * (table_[k + 1] - table_[k]));
        }
        return total;
    }

    /// √(2 max (t z − K(t))), by golden sections.
    double signed_root(const Eigen::ArrayXd& a, double z) const {
        constexpr double golden = 0.381966;
        double low = 0;
        double high = 2 * z;
        double best = golden * high;
        double value = best * z - cumulant(best * a);
        for (int round = 0; round < 10; ++round) {
            const double t = best + golden * (high - best > best - low ? high - best : low - best);
            const double there = t * z - cumulant(t * a);
            if (there > value) {
                (t > best ? low : high) = std::exchange(best, t);
                value = there;
            } else {
                (t > best ? high : low) = t;
            }
        }
        return std::sqrt(2 * std::max(0.0, value));
    }

    Eigen::ArrayXd chances_;
    Eigen::ArrayXd units_;
    Eigen::ArrayXd skews_;
    Eigen::ArrayXd excesses_;
    Eigen::ArrayXd table_; ///< K(s) / s², at even steps of s / (1 + |s|)
};

} // namespace miracle
