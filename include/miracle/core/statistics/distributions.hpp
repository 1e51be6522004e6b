#pragma once

#include <miracle/core/support/error.hpp>

#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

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

/// P(|T| > |t|)
inline double t_two_sided(double t, double degrees) { return f_tail(t * t, 1, degrees); }

} // namespace miracle
