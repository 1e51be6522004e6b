#pragma once

#include <miracle/core/support/eigen.hpp>
#include <miracle/core/support/error.hpp>

#include <unsupported/Eigen/SpecialFunctions>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace miracle {

inline double normal_quantile(double p) { return Eigen::numext::ndtri(p); }

/// P(Z > z)
inline double normal_tail(double z) { return 0.5 * std::erfc(z / std::numbers::sqrt2); }

/// P(F > f) on (numerator, denominator) degrees of freedom.
inline double f_tail(double f, double numerator, double denominator) {
    if (f <= 0) return 1;
    return Eigen::numext::betainc(denominator / 2, numerator / 2,
                                  denominator / (denominator + numerator * f));
}

/// P(χ² > x)
inline double chi_squared_tail(double x, double degrees) {
    return x <= 0 ? 1 : Eigen::numext::igammac(degrees / 2, x / 2);
}

/// P(Q > x) for a positive quadratic form in normals, known by its first three cumulants. All the skewness is
/// put into one χ² on one degree, beside a normal: of the forms with those cumulants, that has the heaviest
/// far tail.
inline double quadratic_tail(double x, double mean, double variance, double third) {
    if (variance <= 1e-12 * mean * mean) return 1;
    const double largest =
        std::min(std::cbrt(std::max(third, 2 * variance * variance / mean) / 8), std::sqrt(variance / 2));
    const double rest = std::sqrt(std::max(0.0, variance - 2 * largest * largest));
    constexpr double step = 0.25;
    double tail = 0;
    for (int k = -24; k <= 24 + std::min(120.0, rest / largest / step); ++k) {
        const double left = (x - mean + largest - rest * k * step) / largest;
        tail += std::exp(-k * k * step * step / 2) * (left > 0 ? std::erfc(std::sqrt(left / 2)) : 1);
    }
    return std::clamp(tail * step / std::sqrt(2 * std::numbers::pi), 1e-300, 1.0);
}

/// The chance that the smallest of `count` p-values is this small, by Šidák's rule.
inline double smallest_of(double p, double count) { return p >= 1 ? 1 : -std::expm1(count * std::log1p(-p)); }

/// P(Σ λᵢ χ²ᵢ > x), where each χ² has its own degrees, by Kuonen's (1999) saddlepoint.
inline double chi_squared_mixture_tail(double x, const Eigen::ArrayXd& eigenvalues,
                                       const Eigen::ArrayXd& degrees) {
    Index largest = 0;
    const double top = eigenvalues.maxCoeff(&largest);
    if (x <= 1e-9 * top || top <= 0) return 1;
    const Eigen::ArrayXd weights = eigenvalues.max(0) / top;
    x /= top;
    // With u = 1 − 2 t, the cumulant function's slope is Σ degrees · λ / (1 − λ + u λ), which falls with u.
    const auto terms = [&](double u) -> Eigen::ArrayXd { return weights / (1 - weights + u * weights); };
    double u = degrees[largest] / x; // a lower bound, from which Newton's steps rise to the root
    for (int round = 0; round < 200; ++round) {
        const double step = ((degrees * terms(u)).sum() - x) / (degrees * terms(u).square()).sum();
        u += step;
        if (step < 1e-10 * u) break;
    }
    const double t = (1 - u) / 2;
    const double curvature = 2 * (degrees * terms(u).square()).sum();
    if (std::abs(t) * std::sqrt(curvature) < 1e-3) // at the mean, the formula's limit has the skewness
        return normal_tail(8 * (degrees * weights.cube()).sum() / (6 * std::pow(curvature, 1.5)));
    const double root =
        std::copysign(std::sqrt(2 * t * x + (degrees * (1 - 2 * t * weights).log()).sum()), t);
    return std::max(1e-300, normal_tail(root + std::log(t * std::sqrt(curvature) / root) / root));
}

/// Cauchy's combination of p-values (Liu and Xie 2020), whose tail holds under any correlation of the tests.
class CombinedP {
public:
    /// A missing one is passed over.
    void add(double p, double weight = 1) {
        if (is_missing(p)) return;
        // A p of 1, which tied data can give, would outweigh any other.
        sum_ += weight / std::tan(std::numbers::pi * std::clamp(p, 1e-300, 0.999));
        weights_ += weight;
    }

    double p() const { return weights_ == 0 ? missing : std::atan2(1, sum_ / weights_) / std::numbers::pi; }

private:
    double sum_ = 0;
    double weights_ = 0;
};

/// P(|T| > |t|)
inline double t_two_sided(double t, double degrees) { return f_tail(t * t, 1, degrees); }

/// The t that 2.5% exceed, by Fisher's expansion; below four degrees, refined by Newton's steps.
inline double t_quantile_975(double degrees) {
    double t =
        1.959964 + (2.372272 + (2.822499 + (2.555850 + 1.589534 / degrees) / degrees) / degrees) / degrees;
    for (int round = 0; degrees < 4 && round < 4; ++round) {
        const double tail = t_two_sided(t, degrees);
        t *= std::pow(tail / 0.05, 1e-3 / std::log(tail / t_two_sided(1.001 * t, degrees)));
    }
    return t;
}

inline double two_sided_p(double z) { return std::max(1e-300, 2 * normal_tail(std::abs(z))); }

/// The size of a z with that p-value.
inline double two_sided_z(double p) { return -normal_quantile(std::clamp(p, 1e-300, 1.0) / 2); }

} // namespace miracle
