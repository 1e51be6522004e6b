#pragma once

#include <funcge/mixed/linearisation.hpp>
#include <miracle/core/statistics/distributions.hpp>

#include <optional>

// The scale on which an outcome is most nearly additive.
namespace funcge::detail {

/// The transformation model h(y) = x b + normal noise of variance exp(z γ), with h rising and piecewise
/// linear (Hothorn et al. 2018). Values on a floor or a ceiling are censored there, as in Tobin's model.
class Transformation {
public:
    Transformation(const MatrixXd& x, const MatrixXd& z, const VectorXd& y)
        : sides_(VectorXd::Zero(y.size())), deviations_(VectorXd::Ones(y.size())) {
        for (const double side : {-1, 1}) {
            const Eigen::ArrayXd at_end = (side * y.array() == (side * y).maxCoeff()).cast<double>();
            if (at_end.mean() >= constants::least_pile && at_end.sum() >= fewest)
                sides_ += side * at_end.matrix();
        }
        if (!set_ramps(y)) return;
        const double straight = fit(x, z, y, true);
        const double bent = fit(x, z, y, false);
        const double r =
            standardised(latent_).col(0).dot(standardised(y).col(0)) / static_cast<double>(y.size());
        const bool is_bent =
            miracle::chi_squared_tail(straight - bent, static_cast<double>(counts_.size() - 1)) <
            constants::rescaling_p;
        differs_ = (is_bent || sides_.norm() > 0) && 1 - r * r > constants::least_rescaling;
    }

    /// Whether h is clearly not a straight line.
    bool differs() const { return differs_; }

    Linearisation linearised() const {
        VectorXd kept =
            VectorXd::Ones(means_.size()); // the share of a row's information that censoring leaves
        for (const double side : {-1, 1})
            for (Index i = 0; i < kept.size() && (sides_.array() == side).any(); ++i) {
                const double limit = (side * (side > 0 ? greatest_ : 0) - side * means_[i]) / deviations_[i];
                kept[i] -= miracle::normal_tail(limit) * beyond(limit).second;
            }
        const VectorXd roots = kept.cwiseMax(1e-4).cwiseSqrt();
        Linearisation fit{{}, means_, roots, (latent_ - means_).cwiseQuotient(roots)};
        fit.standardise();
        return fit;
    }

private:
    static constexpr Index fewest = 10; // values in a piece or a pile

    /// The mean and the variance of a normal z above a limit.
    static std::pair<double, double> beyond(double limit) {
        const double mean = limit > 30 ? limit + 1 / limit
                                       : std::exp(-limit * limit / 2) / std::sqrt(2 * std::numbers::pi) /
                                             miracle::normal_tail(limit);
        return {mean, std::max(0.0, 1 - mean * (mean - limit))};
    }

    /// The knots lie at even steps of the normal scores. False if too few values are not censored.
    bool set_ramps(const VectorXd& y) {
        std::vector<double> sorted;
        for (Index i = 0; i < y.size(); ++i)
            if (sides_[i] == 0) sorted.push_back(y[i]);
        const Index count = std::ssize(sorted);
        if (count < 3 * fewest) return false;
        std::sort(sorted.begin(), sorted.end());
        std::vector<double> knots{y.minCoeff()};
        Indices ends{0};
        for (const double score : evenly_spaced(-2.8, 2.8, 15)) {
            const double knot =
                sorted[static_cast<Index>(miracle::normal_tail(-score) * static_cast<double>(count))];
            const Index end = std::ranges::upper_bound(sorted, knot) - sorted.begin();
            if (knot == knots.back() || std::min(end - ends.back(), count - end) < fewest) continue;
            knots.push_back(knot);
            ends.push_back(end);
        }
        knots.push_back(y.maxCoeff());
        ends.push_back(count);
        ramps_.resize(y.size(), std::ssize(ends) - 1);
        counts_.resize(ramps_.cols());
        for (Index k = 0; k < ramps_.cols(); ++k) {
            ramps_.col(k) = y.array().max(knots[k]).min(knots[k + 1]) - knots[k];
            counts_[k] = static_cast<double>(ends[k + 1] - ends[k]);
        }
        return true;
    }

    /// By turns: the slopes with b, then γ, then the censored values' expectations. Returns the deviance, if
    /// none is censored.
    double fit(const MatrixXd& x, const MatrixXd& z, const VectorXd& y, bool is_straight) {
        const MatrixXd ramps = is_straight ? MatrixXd(ramps_.rowwise().sum()) : ramps_;
        const VectorXd counts = is_straight ? VectorXd::Constant(1, counts_.sum()) : counts_;
        VectorXd slopes = VectorXd::Constant(counts.size(), 1 / standard_deviation(as_values(y)));
        VectorXd past = VectorXd::Zero(y.size()); // how far beyond its limit a censored value is expected
        VectorXd doubt = past;                    // and its variance
        deviations_.setOnes();
        double deviance = 0;
        for (int round = 0; round < (sides_.norm() > 0 ? 40 : 8); ++round) {
            const VectorXd weights = deviations_.cwiseInverse();
            const MatrixXd left = Projector(weights.asDiagonal() * x)
                                      .residuals(weights.asDiagonal() * side_by_side(ramps, past));
            const MatrixXd a = miracle::symmetric_product(left, left);
            // The least ½ ‖left (slopes, 1)‖² − Σ counts log slopes, one slope at a time.
            for (Index sweep = 0; sweep < 100 * slopes.size(); ++sweep) {
                const Index k = sweep % slopes.size();
                const double own = a(k, k) + 1e-9 * ramps(0, k) * ramps(0, k) + 1e-100;
                const double others =
                    a.col(k).head(slopes.size()).dot(slopes) - a(k, k) * slopes[k] + a(slopes.size(), k);
                slopes[k] = (std::sqrt(others * others + 4 * own * counts[k]) - others) / (2 * own);
            }
            const VectorXd warped = product(ramps, slopes);
            const VectorXd gaps =
                (product(left.leftCols(slopes.size()), slopes) + left.rightCols(1)).cwiseProduct(deviations_);
            greatest_ = warped.maxCoeff();
            means_ = warped + past - gaps;
            deviations_ = (product(z, log_variance_fit(z, gaps.cwiseAbs2() + doubt)).array() / 2).exp();
            for (Index i = 0; i < y.size(); ++i) {
                if (sides_[i] == 0) continue;
                const double limit = sides_[i] * (warped[i] - means_[i]) / deviations_[i];
                const auto [mean, variance] = beyond(limit);
                past[i] = sides_[i] * deviations_[i] * (mean - limit);
                doubt[i] = variance * deviations_[i] * deviations_[i];
            }
            latent_ = warped + past;
            deviance = gaps.cwiseQuotient(deviations_).squaredNorm() + 2 * deviations_.array().log().sum() -
                       2 * counts.dot(slopes.array().log().matrix());
        }
        return deviance;
    }

    VectorXd sides_; ///< −1 on the floor, 1 on the ceiling, and otherwise 0
    MatrixXd ramps_; ///< h = ramps · slopes, which is 0 at the least value
    VectorXd counts_;
    double greatest_ = 0;
    VectorXd latent_;
    VectorXd means_;
    VectorXd deviations_;
    bool differs_ = false;
};

/// Columns that take up a curved link y = g(x b), with g a quadratic spline: the spline of the index, and x
/// times g's slope. None unless the curve is clear. b starts from the fit on x's first `additive` columns.
inline MatrixXd link_columns(const MatrixXd& x, Index additive, const VectorXd& y) {
    VectorXd index = standardised(y - Projector(x.leftCols(additive)).residuals(y));
    MatrixXd columns;
    for (int round = 0; round < 4; ++round) { // Gauss and Newton's steps
        const MatrixXd spline = side_by_side(VectorXd::Ones(y.size()), quadratic_spline(index, 4));
        const VectorXd c = Projector(spline).coefficients(y);
        VectorXd slopes = VectorXd::Constant(y.size(), c[1]);
        for (Index k = 2; k < c.size(); ++k) slopes += 2 * c[k] * spline.col(k).cwiseSqrt();
        columns = standardised(side_by_side(spline, slopes.asDiagonal() * x));
        index = standardised(
            index + product(x, Projector(slopes.asDiagonal() * x).coefficients(y - product(spline, c))));
    }
    const Projector straight(x);
    const Projector curved(side_by_side(x, columns));
    const double added = curved.rank() - straight.rank();
    const double freedom = static_cast<double>(y.size()) - curved.rank();
    const double gain =
        straight.residuals(y).squaredNorm() / (curved.residuals(y).squaredNorm() + 1e-100) - 1;
    const bool is_clear = added >= 1 && freedom >= added &&
                          miracle::f_tail(gain * freedom / added, added, freedom) < constants::rescaling_p;
    return is_clear ? columns : MatrixXd(y.size(), 0);
}

} // namespace funcge::detail
