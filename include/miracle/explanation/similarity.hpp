#pragma once

#include <miracle/explanation/site_pass.hpp>
#include <miracle/rules/posterior.hpp>

namespace miracle {

/// How alike two diseases are: the correlation of their sites' effects, each estimated without the other
/// disease. Noise draws it toward zero. It is `missing` if they share samples, whose noise would pass for
/// likeness.
struct Similarity {
    std::string first;
    std::string second;
    double correlation = missing;
    double lower = missing; ///< a 95% interval
    double upper = missing;
};

namespace detail {
/// sites × (1 + resamples): a task's posterior mean effects, and those with one rotation's noise added, each
/// of length 1. They are from the view in which all sites together stand furthest above their rotations.
inline Eigen::MatrixXf effect_profiles(const SitePass& pass, const SiteSets& sets,
                                       const Execution& execution) {
    const auto prominence = [](const View& view) {
        std::vector<double> energy;
        for (Index b = 1; b < view.site_z.cols(); ++b) energy.push_back(view.site_z.col(b).squaredNorm());
        return (view.site_z.col(0).squaredNorm() - mean(energy)) / (standard_deviation(energy) + 1e-9);
    };
    constexpr double clear = 4; // the factors stay in only for a disease that plainly lies in them
    const View& plain = pass.views.front();
    const Eigen::MatrixXf& z =
        (prominence(plain) > std::max(clear, prominence(pass.views.back())) ? plain : pass.views.back())
            .site_z;
    Eigen::MatrixXf profiles(z.rows(), z.cols());
    parallel_jobs(execution, z.cols(), [&](Index b) {
        const Eigen::MatrixXf noisy =
            (z.col(0) + (b > 0 ? 1.0F : 0.0F) * z.col(b)) / (b > 0 ? std::numbers::sqrt2_v<float> : 1.0F);
        profiles.col(b) = Posterior(noisy, Eigen::VectorXd::Ones(1), sets).means().col(0);
        profiles.col(b) /= profiles.col(b).norm() + 1e-30F;
    });
    return profiles;
}

inline void correlate(Similarity& similarity, const Eigen::MatrixXf& a, const Eigen::MatrixXf& b) {
    constexpr double t_quantile = 2.09; // on the resamples' degrees of freedom
    std::vector<double> correlations;
    for (Index k = 0; k < a.cols(); ++k) correlations.push_back(a.col(k).dot(b.col(k)));
    // Adding a second dose of noise keeps half of the first, so the resamples vary by at least half as much
    // as repeats would.
    const double half =
        t_quantile * std::numbers::sqrt2 * standard_deviation(Values(correlations).subspan(1));
    similarity.correlation = correlations[0];
    similarity.lower = std::max(-1.0, correlations[0] - half);
    similarity.upper = std::min(1.0, correlations[0] + half);
}
} // namespace detail

} // namespace miracle
