#pragma once

#include <funcge/mixed/scores.hpp>

// The part of an outcome that the rest of the genome explains.
namespace funcge::detail {

/// The most genetic columns that a study can have as fixed effects.
inline Index most_adjusting(const Study& study) {
    return std::min<Index>(100, 1 + static_cast<Index>(study.evidence / 10));
}

/// The columns that forward selection takes for the outcome, and backward elimination keeps, each with a z²
/// that is `margin` above what the best gets by chance. x follows the study's rows, and may be the best of
/// `searched` independent columns.
inline Indices clear_columns(const Scores& scores, const MatrixXd& x, Index most, Index searched = 0,
                             double margin = 4) {
    const Execution& execution = scores.null.study.execution;
    const Tall moves = widened(tall(scores.null.fitted.roots.asDiagonal() * x));
    const Tall images = scores.near.times(moves, execution);
    const Tall y = widened(tall(scores.null.fitted.residuals));
    const VectorXd sizes =
        column_dots(moves, scores.near.inverse->times(moves, execution), execution).head(x.cols());
    VectorXd information = column_dots(moves, images, execution).head(x.cols());
    VectorXd along = doubles(multiply(y.col(0).transpose(), images, execution)).row(0).head(x.cols());
    double left = column_dots(y, scores.near.times(y, execution), execution)[0];
    const double threshold = 2 * std::log(static_cast<double>(std::max(searched, x.cols()) + 1)) + margin;
    // Among correlated columns the first one taken may only stand in for several, which show once it is
    // passed.
    constexpr double lenience = 8;
    const VectorXd plain_scores = along;
    Indices taken;
    MatrixXd factor(x.cols(), 0); // the taken columns of the information's Cholesky factor
    while (std::ssize(taken) < std::min(most, x.cols())) {
        Index best = 0;
        const double gain =
            (along.array().square() / (information.array().max(0) + 1e-4 * sizes.array() + 1e-100))
                .maxCoeff(&best);
        if (gain <= std::max(4.0, threshold - lenience) * left / static_cast<double>(x.rows()) ||
            information[best] <= 0)
            break;
        taken.push_back(best);
        VectorXd next =
            doubles(multiply(images.col(best).transpose(), moves, execution)).row(0).head(x.cols());
        if (factor.cols() > 0) next -= product(factor, factor.row(best).transpose());
        const double root = std::sqrt(information[best]);
        factor = side_by_side(factor, next /= root);
        left -= gain;
        along -= next * (along[best] / root);
        information -= next.cwiseAbs2();
    }
    if (taken.empty()) return taken;
    MatrixXd covariance = rows_of(factor, taken);
    covariance = solve_symmetric(product_transposed(covariance, covariance),
                                 MatrixXd::Identity(covariance.rows(), covariance.rows()));
    VectorXd effects = product(covariance, as_vector(take(plain_scores, taken)));
    Indices kept = sequence(std::ssize(taken));
    const auto gain_of = [&](Index k) { return effects[k] * effects[k] / covariance(k, k); };
    while (!kept.empty()) {
        const Index weakest = std::ranges::min(kept, {}, gain_of);
        left += gain_of(weakest);
        if (gain_of(weakest) > threshold * left / static_cast<double>(x.rows())) break;
        const VectorXd own = covariance.col(weakest);
        effects -= own * (effects[weakest] / own[weakest]);
        covariance -= product_transposed(own, own) / own[weakest];
        std::erase(kept, weakest);
    }
    return take(taken, kept);
}

/// Each row's predicted polygenic score, with what sex and ancestry add, given the columns x as further fixed
/// effects.
inline VectorXd polygenic_scores(const Scores& scores, const MatrixXd& x) {
    const NullModel& null = scores.null;
    const Study& study = null.study;
    VectorXd y = null.fitted.residuals;
    if (x.cols() > 0) {
        const MatrixXd moves = null.fitted.roots.asDiagonal() * x;
        const MatrixXd images =
            doubles(scores.near.times(widened(tall(moves)), study.execution).leftCols(x.cols()));
        y -=
            product(moves, product(matrix_power(cross_product(moves, images), -1), cross_product(images, y)));
    }
    const Precision precision{study, null.covariance, null.fixed, scores.near};
    const Tall wide =
        precision.times(widened(tall(y)), 1e-3, {study.layout.is_exact ? -1 : scores.chromosome});
    Tall sums = Tall::Zero(wide.rows(), wide.cols());
    if (study.layout.kinship)
        null.covariance.add_part(null.covariance.sources[0], wide, {scores.chromosome}, sums);
    VectorXd found = doubles(sums.col(0)).cwiseQuotient(null.fitted.roots);
    for (const Index k : study.hidden_columns) found += study.fitted.coefficients[k] * study.fixed.col(k);
    return found;
}

/// The outcome without that part, which is predicted with the columns x held out of it.
inline Outcome without_polygenes(const Scores& scores, const Outcome& outcome, const MatrixXd& x) {
    const Study& study = scores.null.study;
    const VectorXd found = polygenic_scores(scores, x);
    std::vector<double> all(outcome.size());
    for (Index i = 0; i < found.size(); ++i) all[study.layout.rows[i]] = study.scaling.slope * found[i];
    if (!study.is_linear()) return Outcome(outcome).with_offsets(std::move(all));
    for (Index row = 0; row < outcome.size(); ++row) all[row] = outcome.values()[row] - all[row];
    return Outcome(std::move(all));
}

} // namespace funcge::detail
