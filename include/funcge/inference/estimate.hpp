#pragma once

#include <funcge/mixed/scores.hpp>

namespace funcge::detail {

/// a ⊗ I: the same matrix for each of a variant's codes, which vary fastest.
inline MatrixXd for_each_code(const MatrixXd& a, Index codes) {
    if (codes == 1) return a;
    MatrixXd all = MatrixXd::Zero(a.rows() * codes, a.cols() * codes);
    for (Index j = 0; j < all.cols(); ++j)
        for (Index i = j % codes; i < all.rows(); i += codes) all(i, j) = a(i / codes, j / codes);
    return all;
}

/// A contrast of `size` coefficients that has these weights on one code's first terms.
inline VectorXd on_code(const VectorXd& weights, Index code, Index codes, Index size) {
    VectorXd contrast = VectorXd::Zero(size);
    for (Index k = 0; k < weights.size(); ++k) contrast[k * codes + code] = weights[k];
    return contrast;
}

/// One variant's coefficients on the first terms of the tests' basis.
struct Estimate {
    VectorXd effects;
    MatrixXd covariance;
    MatrixXd seen; ///< the orthonormal directions that the data tell; a level without carriers has none

    /// One Newton step from the null model. `size` is a typical diagonal entry of the near information,
    /// before the fixed effects took their part.
    static Estimate of(const Scores& model, Index codes, const VectorXd& scores, const MatrixXd& information,
                       double size) {
        constexpr double rounding = 1e-4; // of sums in float
        const miracle::Spectrum parts(information);
        const Index rank = (parts.values.array() > rounding * size + 1e-100).count();
        const Index count = scores.size();
        Estimate found{VectorXd::Zero(count), MatrixXd::Zero(count, count), parts.vectors.leftCols(rank)};
        if (rank == 0) return found;
        const auto within = [&](const MatrixXd& ratio) {
            return sandwich(found.seen.transpose(),
                            for_each_code(ratio.topLeftCorner(count / codes, count / codes), codes));
        };
        const MatrixXd roots = found.seen * parts.values.head(rank).cwiseSqrt().cwiseInverse().asDiagonal();
        MatrixXd inverse = within(model.information_ratio);
        invert(inverse, model.null.study.execution);
        const MatrixXd influence = product(roots, inverse);
        found.effects = product(influence, cross_product(roots, scores));
        found.covariance = sandwich(influence, within(model.variance_ratio));
        return found;
    }
};

/// The same per unit of the study's own terms, on the scaled outcome.
struct Coefficients {
    VectorXd effects;
    MatrixXd covariance; ///< vast in the directions that the data do not tell
    MatrixXd unknown;    ///< that part of it

    Coefficients(const Estimate& estimate, const MatrixXd& basis, Index codes, double size) {
        const Index count = estimate.effects.size();
        const MatrixXd back = for_each_code(basis.topLeftCorner(count / codes, count / codes), codes);
        effects = product(back, estimate.effects);
        unknown.setZero(count, count);
        if (estimate.seen.cols() < count) {
            const MatrixXd unseen =
                MatrixXd::Identity(count, count) - product_transposed(estimate.seen, estimate.seen);
            unknown = 1e6 / (size + 1e-30) * sandwich(back, product(unseen, unseen));
        }
        covariance = sandwich(back, estimate.covariance) + unknown;
    }

    /// `missing` if the data do not tell that combination.
    double variance_of(const VectorXd& contrast) const {
        const double variance = contrast.dot(product(covariance, contrast).col(0));
        return contrast.dot(product(unknown, contrast).col(0)) < variance / 2 ? variance : missing;
    }

    bool knows(Index k) const { return unknown(k, k) < covariance(k, k) / 2; }
};

/// The Wald statistic of a run of coefficients.
struct Wald {
    MatrixXd whitening;
    VectorXd z; ///< independent, under the null
    double freedom;

    Wald(const Coefficients& found, Index first, Index count)
        : whitening(miracle::Cholesky(found.covariance.block(first, first, count, count)).whitening()),
          z(cross_product(whitening, found.effects.segment(first, count))),
          freedom(static_cast<double>(count)) {
        if (!found.unknown.isZero(0))
            freedom -= std::round(
                sandwich(whitening.transpose(), found.unknown.block(first, first, count, count)).trace());
    }
};

} // namespace funcge::detail
