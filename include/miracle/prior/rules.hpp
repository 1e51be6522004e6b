#pragma once

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/prior/contrast.hpp>

#include <array>

// The linear rules that one fold proposes. No one of them wins on all real data: the disease may lie in a few
// sites or in thousands, beside the factors or in them.
namespace miracle::prior {

/// How many sites the sparse rules keep.
inline constexpr std::array<Index, 3> sparse_counts{2, 6, 20};
/// The ridge rules' penalties, relative to a sample's mean squared length.
inline constexpr std::array<double, 2> ridge_penalties{1, 0.1};

inline constexpr std::array<std::string_view, 10> rule_names{
    "posterior", "adjusted_2", "adjusted_6", "adjusted_20",
    "top_2",     "top_6",      "top_20",     "posterior_and_factors",
    "ridge_1",   "ridge_0.1"};

/// A rule scores X · sites + coordinates · axes.
class Rules {
public:
    static constexpr Index count = rule_names.size();

    Eigen::MatrixXf sites; ///< sites × rules
    Eigen::MatrixXd axes;  ///< the space's axes × rules

    /// Sets the sites' weights. `posterior` are the sites' posterior means of effects.adjusted.z().
    Rules(const SiteContrast& effects, const Eigen::VectorXf& posterior)
        : sites(Eigen::MatrixXf::Zero(posterior.size(), count)) {
        const auto& [plain, adjusted] = effects;
        sites.col(0) = sites.col(with_factors) =
            posterior.array() * (static_cast<float>(adjusted.uncertainty) / adjusted.variance.array()).sqrt();
        const Eigen::VectorXf z = plain.z();
        const Indices best_adjusted = largest(adjusted.z().cwiseAbs(), sparse_counts.back());
        const Indices best_plain = largest(z.cwiseAbs(), sparse_counts.back() + 1);
        for (Index k = 0; k < std::ssize(sparse_counts); ++k) {
            const Index kept = std::min(sparse_counts[k], sites.rows());
            const float threshold = kept < sites.rows() ? std::abs(z[best_plain[kept]]) : 0;
            float total = 1e-20F;
            for (Index rank = 0; rank < kept; ++rank) {
                const Index a = best_adjusted[rank];
                const Index p = best_plain[rank];
                sites(a, 1 + k) = adjusted.slope[a] / adjusted.variance[a];
                sites(p, factor_free + k) =
                    (z[p] - std::copysign(threshold, z[p])) / std::sqrt(plain.variance[p]);
                total += std::abs(z[p]) - threshold;
            }
            sites.col(factor_free + k) /= total;
        }
        for (Index rule = 0; rule < factor_free; ++rule)
            steepness_[rule] = sites.col(rule).dot(adjusted.slope) / (adjusted.slope.squaredNorm() + 1e-20);
    }

    /// Sets the axes' weights, given X · sites.
    void add_axes(const SampleSpace& space, const Contrast& c, const Eigen::MatrixXd& site_scores) {
        axes.setZero(space.coordinates.cols(), count);
        if (c.is_empty()) return;
        const Eigen::VectorXd sizes = c.factors.sizes();
        for (Index rule = 0; rule < factor_free; ++rule) {
            // How much of each factor the rule picks up. The loadings' noise is in the slopes too, and
            // Stein's lemma gives the bias from that.
            const Eigen::VectorXd leak =
                cross_product(c.factors.scores, site_scores(c.rows, rule)).cwiseQuotient(sizes) +
                steepness_[rule] * (c.imbalance - c.factors.reliability.cwiseProduct(c.imbalance));
            axes.col(rule) = -product(c.factors.axes(), leak);
        }
        Eigen::VectorXd discriminant = c.degrees * c.imbalance.cwiseQuotient(sizes.cwiseAbs2());
        for (Index k = 0; k < sizes.size(); ++k) // James and Stein's shrinkage, by the factor's t²
            discriminant[k] *= std::max(0.0, 1 - 1 / (c.squares * c.imbalance[k] * discriminant[k] + 1e-12));
        axes.col(with_factors) = axes.col(0) + product(c.factors.axes(), discriminant);

        const double length = (c.factors.moments.trace() + c.squares * c.difference.squaredNorm()) /
                              static_cast<double>(c.rows.size());
        for (Index k = 0; k < std::ssize(ridge_penalties); ++k) {
            Eigen::MatrixXd system = c.factors.moments;
            system.diagonal().array() += ridge_penalties[k] * length + 1e-12;
            const Eigen::VectorXd solved = solve_symmetric(system, c.difference);
            axes.col(with_factors + 1 + k) = solved / (1 / c.squares + c.difference.dot(solved));
        }
    }

private:
    static constexpr Index factor_free =
        1 + sparse_counts.size(); ///< the first rules score what the factors leave
    static constexpr Index with_factors = factor_free + sparse_counts.size();

    std::array<double, factor_free> steepness_{}; ///< the mean derivative of a site's weight in its slope
};

/// How well held-out scores follow a label: their correlation, and its t statistic.
struct Agreement {
    double r;
    double t;

    /// Both are without their nuisance part.
    Agreement(const Eigen::VectorXd& scores, const Eigen::VectorXd& label, double degrees)
        : r(std::clamp(scores.dot(label) / (scores.norm() * label.norm() + 1e-100), 0.0, 0.999)),
          t(r * std::sqrt(degrees / (1 - r * r))) {}
};

/// Each rule's share of the blend, by its held-out likelihood. Tempering keeps a few lucky samples from
/// deciding.
inline Eigen::VectorXd blend_shares(const Eigen::MatrixXd& held_out, const Eigen::VectorXd& label,
                                    double degrees) {
    constexpr double tempering = 0.3;
    Eigen::VectorXd gains(held_out.cols());
    for (Index rule = 0; rule < gains.size(); ++rule)
        gains[rule] =
            -degrees / 2 * std::log1p(-std::pow(Agreement(held_out.col(rule), label, degrees).r, 2));
    const Eigen::VectorXd shares = (tempering * (gains.array() - gains.maxCoeff())).exp();
    return shares / shares.sum();
}

} // namespace miracle::prior
