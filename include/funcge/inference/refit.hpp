#pragma once

#include <funcge/inference/estimate.hpp>

namespace funcge::detail {

/// One variant's effects under a link, fitted with Firth's (1993) penalty, which keeps them finite and nearly
/// unbiased for a rare variant. The rows are taken as independent, and what the mixed model changes in the
/// scores is added as one more Newton step.
class Refit {
public:
    /// A fit, in the tests' basis.
    struct Point {
        VectorXd effects;
        VectorXd scores; ///< of the rows
    };

    /// g is samples × codes. The model must outlive it.
    Refit(const NullModel& null, const MatrixXd& g)
        : null_(null), is_time_(null.study.family().range == Range::time) {
        const Study& study = null.study;
        const VectorXd reciprocals = null.fitted.roots.cwiseInverse();
        const MatrixXd moves = column_products(doubles(null.terms), rows_of(g, study.layout.sample_of));
        moves_ = doubles(null.precision().outside(tall(moves)));
        genetic_ = reciprocals.asDiagonal() * moves_;
        // Of the fixed effects, only these can move much: the exposures', and along the fit and along g's
        // part.
        const MatrixXd along = centred_columns(reciprocals.asDiagonal() * (moves - moves_)) *
                               (std::sqrt(static_cast<double>(moves.size())) / (genetic_.norm() + 1e-100));
        const MatrixXd all =
            side_by_side(side_by_side(standardised(study.z), centred_columns(null.fitted.scores)), along);
        const miracle::Spectrum parts(miracle::symmetric_product(all, all));
        const Index rank =
            (parts.values.array() > 1e-8 * static_cast<double>(all.rows())).count(); // above rounding
        nuisance_ = standardised(product(all, parts.vectors.leftCols(rank)));
        if (!is_time_) nuisance_ = side_by_side(study.z.col(0), nuisance_);
    }

    /// About how far one Newton step misses these effects, as a share of them: the next terms of exp's
    /// series.
    static double step_error(const NullModel& null, const MatrixXd& g, const VectorXd& effects) {
        double squares = 0;
        double cubes = 0;
        double fourths = 0;
        for (Index i = 0; i < null.terms.rows(); ++i) {
            double move = 0;
            for (Index code = 0; code < g.cols(); ++code)
                for (Index k = 0; k * g.cols() < effects.size(); ++k)
                    move += g(null.study.layout.sample_of[i], code) * null.terms(i, k) *
                            effects[k * g.cols() + code];
            const double shift = move / null.fitted.roots[i];
            squares += move * move;
            cubes += move * move * shift;
            fourths += move * move * shift * shift;
        }
        return (std::abs(cubes) / 2 + fourths / 6) / squares;
    }

    /// With the columns of `mixed` free.
    Point fit(const Estimate& mixed) const {
        const MatrixXd x = side_by_side(nuisance_, seen_columns(genetic_, mixed));
        const Index count = mixed.seen.cols();
        VectorXd b = VectorXd::Zero(x.cols());
        for (int round = 0; round < 50; ++round) {
            const Local local = at(null_.fitted.scores + product(x, b), x, count);
            const VectorXd gradient = local.gradient + penalty_gradient(local, x);
            const VectorXd step = solve_symmetric(local.information, gradient);
            b += step / std::max(1.0, product(x, step).cwiseAbs().maxCoeff() / 2);
            if (step.dot(gradient) < 1e-3) break;
        }
        return {product(mixed.seen, b.tail(count)), null_.fitted.scores + product(x, b)};
    }

    /// `mixed`, moved to a fit. If that had fewer columns, the others get their score test's one step.
    Estimate around(const Point& point, const Estimate& mixed) const {
        const Index count = mixed.seen.cols();
        const MatrixXd x = side_by_side(nuisance_, seen_columns(genetic_, mixed));
        const Local local = at(point.scores, x, count);
        const MatrixXd moves = seen_columns(moves_, mixed);
        const MatrixXd independent = cross_product(moves, moves);
        VectorXd scores = product(independent, cross_product(mixed.seen, mixed.effects)) -
                          cross_product(moves, null_.fitted.residuals);
        if (point.effects.size() < mixed.effects.size())
            scores += cross_product(local.profiling, local.gradient);
        const MatrixXd information = sandwich(local.profiling.transpose(), local.information);
        VectorXd start = VectorXd::Zero(mixed.effects.size());
        start.head(point.effects.size()) = point.effects;
        const MatrixXd stretch =
            sandwich(mixed.seen, product(matrix_power(information, -0.5), matrix_power(independent, 0.5)));
        return {start + product(mixed.seen, solve_symmetric(information, scores)),
                sandwich(stretch, mixed.covariance), mixed.seen};
    }

private:
    /// The log likelihood's derivatives at some scores.
    struct Local {
        VectorXd scores;
        VectorXd weights; ///< each row's curvature
        VectorXd gradient;
        MatrixXd information;
        MatrixXd profiling; ///< x times this is the genetic columns less their regression on the others
    };

    static MatrixXd seen_columns(const MatrixXd& columns, const Estimate& mixed) {
        return product(columns.leftCols(mixed.seen.rows()), mixed.seen);
    }

    /// The rows' slopes and curvatures.
    std::pair<VectorXd, VectorXd> derivatives(const VectorXd& scores) const {
        VectorXd slopes(scores.size());
        VectorXd curvatures(scores.size());
        null_.study.scaling.loss.evaluate(
            as_values(scores), null_.study.outcome.targets(),
            {std::span(slopes.data(), slopes.size()), std::span(curvatures.data(), slopes.size())});
        return {-total() * slopes, total() * curvatures};
    }

    double total() const { return null_.study.outcome.count() / null_.fitted.dispersion; }

    Local at(const VectorXd& scores, const MatrixXd& x, Index count) const {
        const auto [slopes, weights] = derivatives(scores);
        const MatrixXd image =
            is_time_ ? MatrixXd(total() * null_.study.scaling.loss.hessian_times(
                                              as_values(scores), null_.study.outcome.targets(), x))
                     : MatrixXd(weights.asDiagonal() * x);
        Local local{scores, weights, cross_product(x, slopes), miracle::symmetric_product(x, image),
                    MatrixXd(x.cols(), count)};
        const Index others = x.cols() - count;
        local.profiling.topRows(others) = -solve_symmetric(local.information.topLeftCorner(others, others),
                                                           local.information.topRightCorner(others, count));
        local.profiling.bottomRows(count).setIdentity();
        return local;
    }

    /// Of ½ log det of the genetic columns' information: ½ Σ xᵢ w′ᵢ hᵢ, with h a row's leverage over its
    /// weight.
    VectorXd penalty_gradient(const Local& local, MatrixXd x) const {
        constexpr double small = 1e-4;
        // A partial likelihood has no intercept; within the risk sets it is like a Poisson one.
        if (is_time_)
            x.rowwise() -= Eigen::RowVectorXd(cross_product(local.weights, x) / local.weights.sum());
        const VectorXd rises =
            is_time_ ? local.weights
                     : VectorXd((derivatives(local.scores.array() + small).second - local.weights) / small);
        const MatrixXd whitening =
            miracle::Cholesky(sandwich(local.profiling.transpose(), local.information)).whitening();
        return cross_product(x, product(x, product(local.profiling, whitening))
                                    .rowwise()
                                    .squaredNorm()
                                    .cwiseProduct(rises)) /
               2;
    }

    const NullModel& null_;
    bool is_time_;
    MatrixXd moves_;   ///< of the residuals by each genetic column, outside the fixed effects
    MatrixXd genetic_; ///< the columns that make them
    MatrixXd nuisance_;
};

} // namespace funcge::detail
