#pragma once

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/core/algebra/spectrum.hpp>

#include <functional>

// Generalised least squares of many features on one label, as in limma (Smyth 2004).
namespace miracle::detail {

/// The covariance of the samples that all features share, up to each one's scale.
struct Dependence {
    Indices unit_of; ///< numbered from 0
    Index units;
    Eigen::VectorXd roots;  ///< of each sample's weight
    double ratio = 1;       ///< of the marked samples' variance to the others'
    double correlation = 0; ///< within a unit. At 1, units are fixed effects

    explicit Dependence(const Indices& names) : roots(Eigen::VectorXd::Ones(std::ssize(names))) {
        const Indices all = distinct(names);
        for (const Index name : names) unit_of.push_back(std::ranges::lower_bound(all, name) - all.begin());
        units = std::ssize(all);
    }

    bool has_repeats() const { return units < roots.size(); }

    Eigen::MatrixXd unit_sums(const Eigen::MatrixXd& x) const {
        Eigen::MatrixXd sums = Eigen::MatrixXd::Zero(units, x.cols());
        for (Index c = 0; c < x.cols(); ++c)
            for (Index i = 0; i < x.rows(); ++i) sums(unit_of[i], c) += x(i, c);
        return sums;
    }

    /// Makes the rows that are `seen` independent and alike, and the others zero.
    Eigen::MatrixXd whitened(const Eigen::MatrixXd& values, const Eigen::VectorXd& seen) const {
        Eigen::MatrixXd x = roots.cwiseProduct(seen).asDiagonal() * values;
        if (correlation == 0) return x;
        const Eigen::ArrayXd sizes = unit_sums(seen).array().max(1);
        const Eigen::VectorXd parts =
            (1 - ((1 - correlation) / (1 + (sizes - 1) * correlation + 1e-100)).sqrt()) / sizes;
        const Eigen::MatrixXd shifts = parts.asDiagonal() * unit_sums(x);
        for (Index c = 0; c < x.cols(); ++c)
            for (Index i = 0; i < x.rows(); ++i) x(i, c) -= seen[i] * shifts(unit_of[i], c);
        return correlation < 1 ? x / std::sqrt(1 - correlation) : x;
    }
};

/// One feature's regression on the label.
struct LinearFit {
    double degrees = 0; ///< of freedom; 0 if there is no test
    double slope = 0;
    double precision = 0; ///< the slope's variance is the residuals' over this
    double variance = 0;  ///< of the residuals
    /// That variance as the units that carry the slope show it (the sandwich estimator HC2), and its degrees
    /// of freedom. It is `variance` itself in a balanced study.
    double own_variance = 0;
    double own_degrees = 0;
    double kurtosis = 3; ///< of the residuals
};

/// The regression for features that have the same samples.
class LinearTest {
public:
    /// `nuisance` is orthonormal and spans a constant. The dependence must outlive the test.
    LinearTest(Eigen::MatrixXd nuisance, Eigen::VectorXd label, const Dependence& dependence,
               Eigen::VectorXd seen)
        : dependence_(&dependence), plain_nuisance_(std::move(nuisance)), plain_label_(std::move(label)),
          seen_(std::move(seen)) {
        const Eigen::MatrixXd columns = dependence.whitened(plain_nuisance_, seen_);
        Eigen::MatrixXd gram = symmetric_product(columns, columns);
        gram.diagonal().array() += 1e-9; // so that a level without samples drops out
        nuisance_ = product(columns, Cholesky(gram).whitening());
        label_ = residuals(plain_label_);
        precision_ = label_.squaredNorm();
        sizes_ = dependence.unit_sums(seen_);
        const double absorbed = dependence.correlation == 1 ? sizes_.cwiseMin(1).sum() : 0;
        degrees_ = seen_.sum() - absorbed - std::round(nuisance_.squaredNorm()) - 1;
        if (degrees_ < 1 || precision_ <= 1e-8 * centred(as_values(plain_label_)).squaredNorm()) {
            degrees_ = 0;
            return;
        }
        label_ /= std::sqrt(precision_);
        const Eigen::ArrayXd shares = dependence.unit_sums(label_.cwiseAbs2());
        const Eigen::ArrayXd fitted =
            dependence.unit_sums(label_.asDiagonal() * nuisance_).rowwise().squaredNorm();
        corrections_ = shares / ((shares - fitted - shares.square()).max(0.01 * shares) + 1e-100);
        own_degrees_ = 1 / (shares.square() * corrections_.array()).sum();
    }

    const Dependence& dependence() const { return *dependence_; }
    const Eigen::VectorXd& seen() const { return seen_; }
    double degrees() const { return degrees_; }
    double precision() const { return precision_; }
    /// These two are whitened, and orthonormal together.
    const Eigen::MatrixXd& nuisance() const { return nuisance_; }
    const Eigen::VectorXd& label() const { return label_; }

    /// Whitened, and without the nuisance.
    Eigen::MatrixXd residuals(const Eigen::MatrixXd& x) const {
        return projected_out(nuisance_, dependence_->whitened(x, seen_));
    }

    /// Calls visit(column, its test, its residuals) for each column of x. One with gaps gets a test of its
    /// own.
    void for_each(const Eigen::MatrixXd& x,
                  const std::function<void(Index, const LinearTest&, const Eigen::VectorXd&)>& visit) const {
        Eigen::MatrixXd filled = x;
        std::vector<bool> has_gaps(x.cols());
        for (Index j = 0; j < x.cols(); ++j) {
            has_gaps[j] = is_missing(x.col(j).sum());
            if (has_gaps[j])
                filled.col(j) = x.col(j).unaryExpr([](double v) { return is_missing(v) ? 0 : v; });
        }
        const Eigen::MatrixXd whole = residuals(filled);
        for (Index j = 0; j < x.cols(); ++j) {
            if (!has_gaps[j]) {
                visit(j, *this, whole.col(j));
                continue;
            }
            const LinearTest own(plain_nuisance_, plain_label_, *dependence_,
                                 x.col(j).unaryExpr([](double v) { return is_missing(v) ? 0.0 : 1.0; }));
            visit(j, own, own.residuals(filled.col(j)));
        }
    }

    /// What the label leaves of some residuals.
    Eigen::VectorXd errors(const Eigen::VectorXd& left) const { return left - label_.dot(left) * label_; }

    LinearFit fit(const Eigen::VectorXd& left) const {
        if (degrees_ == 0 || left.squaredNorm() < 1e-10) return {};
        const Eigen::VectorXd e = errors(left);
        const Eigen::VectorXd parts = dependence_->unit_sums(e.cwiseProduct(label_));
        return {degrees_,
                label_.dot(left) / std::sqrt(precision_),
                precision_,
                e.squaredNorm() / degrees_,
                corrections_.dot(parts.cwiseAbs2()),
                own_degrees_,
                seen_.sum() * e.cwiseAbs2().squaredNorm() / (std::pow(e.squaredNorm(), 2) + 1e-100)};
    }

    /// The errors' sum of squares in the marked samples, and its degrees of freedom.
    Eigen::Array2d among(const Eigen::VectorXd& marks, const Eigen::VectorXd& e) const {
        return {marks.dot(e.cwiseAbs2()),
                marks.dot(seen_ - label_.cwiseAbs2() - nuisance_.rowwise().squaredNorm())};
    }

    /// The same for the units' means.
    Eigen::Array2d between_units(const Eigen::VectorXd& e) const {
        const auto squares = [&](const Eigen::MatrixXd& x) {
            return (dependence_->unit_sums(x).rowwise().squaredNorm().array() / sizes_.array().max(1)).sum();
        };
        return {squares(e), sizes_.cwiseMin(1).sum() - squares(label_) - squares(nuisance_)};
    }

private:
    const Dependence* dependence_;
    Eigen::MatrixXd plain_nuisance_;
    Eigen::VectorXd plain_label_;
    Eigen::VectorXd seen_;
    Eigen::MatrixXd nuisance_;
    Eigen::VectorXd label_;
    Eigen::VectorXd sizes_;       ///< of the units
    Eigen::VectorXd corrections_; ///< for each unit's leverage
    double precision_ = 0;
    double degrees_ = 0;
    double own_degrees_ = 0;
};

/// Fits the variance of the marked samples over the others', and the correlation within units, by REML over
/// the features x, as limma's arrayWeights with var.group and its duplicateCorrelation do.
inline void fit_dependence(Dependence& dependence, const Eigen::MatrixXd& nuisance,
                           const Eigen::VectorXd& label, const Eigen::VectorXd& marks,
                           const Eigen::MatrixXd& x) {
    constexpr double most_correlation = 0.99;
    constexpr double most_ratio = 100;
    const Eigen::VectorXd ones = Eigen::VectorXd::Ones(label.size());
    const double size = ones.sum() / static_cast<double>(dependence.units);
    double& ratio = dependence.ratio;
    for (int round = 0; round < 50; ++round) {
        // Sums of squares, in each feature's own variances, and degrees of freedom.
        Eigen::Array2d all = Eigen::Array2d::Zero();
        Eigen::Array2d marked = all;
        Eigen::Array2d between = all;
        double features = 0;
        LinearTest(nuisance, label, dependence, ones)
            .for_each(x, [&](Index, const LinearTest& test, const Eigen::VectorXd& left) {
                const LinearFit fit = test.fit(left);
                if (fit.variance < 1e-12) return;
                const Eigen::VectorXd e = test.errors(left) / std::sqrt(fit.variance);
                all += fit.degrees;
                ++features;
                if (marks.size() > 0) marked += test.among(marks, e);
                if (dependence.has_repeats()) between += test.between_units(e);
            });
        const auto excess = [&](const Eigen::Array2d& part) { // over the rest, if both can tell
            const Eigen::Array2d rest = all - part;
            return std::min(part[1], rest[1]) <= features / 4
                       ? 1
                       : std::clamp(part[0] / part[1] / (rest[0] / rest[1] + 1e-9), 0.1, 10.0);
        };
        const double last_ratio =
            std::exchange(ratio, std::clamp(ratio * excess(marked), 1 / most_ratio, most_ratio));
        if (marks.size() > 0) {
            const Eigen::ArrayXd variances = 1 + (ratio - 1) * marks.array();
            dependence.roots = (variances.mean() / variances).sqrt();
        }
        // The variance of a unit's mean over that within it is (1 + (size − 1) ρ) / (1 − ρ).
        const double last = dependence.correlation;
        const double odds = excess(between) * (1 + (size - 1) * last) / (1 - last);
        dependence.correlation = std::clamp((odds - 1) / (odds + size - 1), 0.0, most_correlation);
        if (std::abs(std::log(ratio / last_ratio)) +
                std::abs(std::log((1 - dependence.correlation) / (1 - last))) <
            0.005)
            return;
    }
}

} // namespace miracle::detail
