#pragma once

#include <miracle/core/algebra/spectrum.hpp>

#include <array>

namespace miracle::detail {

/// A prior on a site's true z in all tasks: a mixture of no effect and of normals, over patterns and scales.
/// The patterns are "in one task", "independent in each", "equal in all" and "as the data's own covariance".
class EffectMixture {
public:
    /// Variances of a true z, from the faint to the unmistakable.
    static constexpr std::array<float, 5> scales{0.5, 2, 8, 32, 128};

    /// `z` is sites × tasks, and `precision` says how large a z one effect gives in each task, squared.
    EffectMixture(const Eigen::MatrixXf& z, const Eigen::VectorXd& precision) {
        const Index tasks = z.cols();
        const Eigen::MatrixXf identity = Eigen::MatrixXf::Identity(tasks, tasks);
        for (Index t = 0; t < tasks; ++t) patterns_.push_back({identity.col(t), Eigen::VectorXf::Ones(1)});
        if (tasks == 1) return;
        const Eigen::VectorXf sizes = (precision / precision.mean()).cast<float>();
        patterns_.push_back({identity, sizes});
        patterns_.push_back({sizes.cwiseSqrt().normalized(), Eigen::VectorXf::Constant(1, sizes.sum())});
        const Spectrum excess(
            (single::cross_product(z, z) / static_cast<float>(z.rows()) - identity).cast<double>());
        const Eigen::VectorXf values = excess.values.cwiseMax(0).cast<float>();
        if (values.sum() > 0)
            patterns_.push_back(
                {excess.vectors.cast<float>(), values * static_cast<float>(tasks) / values.sum()});
    }

    Index patterns() const { return std::ssize(patterns_); }
    Index components() const { return 1 + patterns() * std::ssize(scales); }
    static Index component(Index pattern, Index scale) { return 1 + pattern * std::ssize(scales) + scale; }

    /// Where EM starts: the larger a scale, the rarer.
    Eigen::VectorXf first_weights() const {
        Eigen::VectorXf weights = Eigen::VectorXf::Ones(components());
        for (Index k = 1; k < components(); ++k)
            weights[k] = 0.3F * std::pow(0.1F, static_cast<float>((k - 1) % std::ssize(scales))) /
                         static_cast<float>(patterns());
        return weights / weights.sum();
    }

    /// sites × components, each row up to a factor.
    Eigen::MatrixXf likelihoods(const Eigen::MatrixXf& z) const {
        Eigen::MatrixXf logarithms = Eigen::MatrixXf::Zero(z.rows(), components());
        for (Index p = 0; p < patterns(); ++p) {
            const Eigen::MatrixXf kept = patterns_[p].kept();
            logarithms.middleCols(component(p, 0), kept.cols()) =
                (single::product(single::product(z, patterns_[p].axes).cwiseAbs2(), kept).rowwise() +
                 (1 - kept.array()).log().matrix().colwise().sum()) /
                2;
        }
        const Eigen::VectorXf peaks = logarithms.rowwise().maxCoeff();
        return (logarithms.colwise() - peaks).array().max(-40).exp();
    }

    /// EM for the components' weights. Each site counts `multiplicity` times, and `counts` are a Dirichlet
    /// prior's.
    static Eigen::VectorXf fitted(const Eigen::MatrixXf& likelihoods, const Eigen::VectorXf& multiplicity,
                                  Eigen::VectorXf weights, const Eigen::VectorXf& counts) {
        for (int iteration = 0; iteration < 60; ++iteration) {
            const Eigen::VectorXf shares = multiplicity.cwiseQuotient(densities(likelihoods, weights));
            for (Index k = 0; k < weights.size(); ++k)
                weights[k] = weights[k] * likelihoods.col(k).dot(shares) + counts[k];
            weights = (weights / weights.sum()).cwiseMax(1e-12F);
        }
        return weights;
    }

    static Eigen::VectorXf densities(const Eigen::MatrixXf& likelihoods, const Eigen::VectorXf& weights) {
        Eigen::VectorXf total = Eigen::VectorXf::Zero(likelihoods.rows());
        for (Index k = 0; k < weights.size(); ++k) total += weights[k] * likelihoods.col(k);
        return total;
    }

    Eigen::MatrixXf posterior_means(const Eigen::MatrixXf& z, const Eigen::MatrixXf& likelihoods,
                                    const Eigen::VectorXf& weights) const {
        const Eigen::MatrixXf chances =
            densities(likelihoods, weights).cwiseInverse().asDiagonal() * likelihoods * weights.asDiagonal();
        Eigen::MatrixXf means = Eigen::MatrixXf::Zero(z.rows(), z.cols());
        for (Index p = 0; p < patterns(); ++p) {
            const Eigen::MatrixXf shares = single::product_transposed(
                chances.middleCols(component(p, 0), std::ssize(scales)), patterns_[p].kept());
            means += single::product_transposed(single::product(z, patterns_[p].axes).cwiseProduct(shares),
                                                patterns_[p].axes);
        }
        return means;
    }

private:
    /// A covariance among tasks, by its eigenvectors and eigenvalues.
    struct Pattern {
        Eigen::MatrixXf axes;
        Eigen::VectorXf variances;

        /// axes × scales: the share of z along an axis that is effect.
        Eigen::MatrixXf kept() const {
            Eigen::MatrixXf shares(variances.size(), scales.size());
            for (Index s = 0; s < shares.cols(); ++s)
                shares.col(s) = 1 - (1 + scales[s] * variances.array()).inverse();
            return shares;
        }
    };

    std::vector<Pattern> patterns_;
};

} // namespace miracle::detail
