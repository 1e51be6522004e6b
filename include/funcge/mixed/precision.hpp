#pragma once

#include <funcge/mixed/covariance.hpp>

// P = V⁻¹ − V⁻¹ X (Xᵀ V⁻¹ X)⁻¹ Xᵀ V⁻¹, the precision that the fixed effects X leave.
namespace funcge::detail {

/// P for V's diagonal blocks plus its part along kinship's leading axes. It preconditions conjugate gradients
/// and shapes each variant's variance. If the layout is exact, it is P itself.
struct NearPrecision {
    std::shared_ptr<const BlockDiagonal> inverse; ///< of the blocks
    Tall removed;                                 ///< P = inverse − removed removedᵀ

    /// `fixed` is orthonormal. Blocks that are not exact are the same without any chromosome, and come from
    /// `whole` if that is given.
    NearPrecision(const Study& study, const Covariance& v, const Tall& fixed, Index without = -1,
                  const NearPrecision* whole = nullptr) {
        const Layout& layout = study.layout;
        const Execution& execution = study.execution;
        inverse = whole != nullptr && !layout.is_exact ? whole->inverse : inverted_blocks(study, v, without);
        const Index rank = layout.axes > 0 ? v.sources[0].loadings.cols() : 0;
        const Tall leading = rank > 0 ? layout.kinship->leading_part(layout.axes, without) : Tall();
        const Index random = rank * leading.cols();
        Tall columns = Tall::Zero(fixed.rows(), miracle::round_up(random + fixed.cols(), lanes));
        for (Index i = 0; i < columns.rows(); ++i)
            for (Index k = 0; k < rank; ++k)
                columns.row(i).segment(k * leading.cols(), leading.cols()) =
                    v.sources[0].loadings(i, k) * leading.row(layout.sample_of[i]);
        columns.middleCols(random, fixed.cols()) = fixed;
        // Woodbury's identity, with a fixed effect as a random one of infinite variance.
        const Index used = random + fixed.cols();
        const Tall images = inverse->times(columns, execution);
        MatrixXd gram =
            doubles(multiply(columns.leftCols(used).transpose(), images.leftCols(used), execution));
        gram.diagonal().head(random).array() += 1;
        removed = multiply(images.leftCols(used), tall(miracle::Cholesky(gram).whitening()), execution);
    }

    Tall times(const Tall& x, const Execution& execution) const {
        return inverse->times(x, execution) -
               multiply(removed, multiply(removed.transpose(), x, execution), execution);
    }

private:
    static std::shared_ptr<const BlockDiagonal> inverted_blocks(const Study& study, const Covariance& v,
                                                                Index without) {
        const Layout& layout = study.layout;
        const auto blocks = std::make_shared<BlockDiagonal>(take(layout.sample_starts, layout.block_starts));
        const Tall whole =
            layout.kinship && layout.is_exact ? layout.kinship->matrix_without(without) : Tall();
        miracle::parallel_jobs(study.execution, blocks->blocks(), [&](Index b) {
            MatrixXd part = layout.is_exact
                                ? v.block(blocks->start(b), blocks->size(b), whole)
                                : v.block(blocks->start(b), blocks->size(b), layout.close_kinship.block(b));
            invert(part, study.execution);
            blocks->block(b) = part.transpose().cast<float>();
        });
        return blocks;
    }
};

/// Multiplies by P, with conjugate gradients that stay orthogonal to the fixed effects. All must outlive it.
struct Precision {
    const Study& study;
    const Covariance& v;
    const Tall& fixed;
    const NearPrecision& near;

    /// P b, until the error's energy is `tolerance` times the solution's. Each column may leave out a
    /// chromosome, and start from a guess.
    Tall times(const Tall& b, double tolerance, const Indices& without = {}, Tall x = {}) const {
        constexpr int most_steps = 1000;
        const Execution& execution = study.execution;
        Tall residual = outside(b);
        Tall descent = near.times(residual, execution);
        if (study.layout.is_exact && std::ranges::all_of(without, [](Index c) { return c < 0; }))
            return descent;
        const Eigen::ArrayXd limits = tolerance * column_dots(residual, descent, execution).array() + 1e-30;
        if (x.isZero(0)) x.setZero(b.rows(), b.cols());
        else descent = near.times(residual = outside(residual - v.times(x, without)), execution);
        Eigen::ArrayXd energies = column_dots(residual, descent, execution);
        Tall direction = descent;
        const auto scaled = [](const Tall& columns, const Eigen::ArrayXd& factors) -> Tall {
            return columns * Eigen::VectorXf(factors.cast<float>()).asDiagonal();
        };
        for (int step = 0; (energies > limits).any(); ++step) {
            if (step == most_steps)
                fail("the mixed model's equations did not converge; is the kinship matrix sound?");
            const Tall image = v.times(direction, without);
            const Eigen::ArrayXd is_open = (energies > 1e-2 * limits).cast<double>();
            const Eigen::ArrayXd lengths =
                is_open * energies / (column_dots(direction, image, execution).array() + 1e-100);
            x += scaled(direction, lengths);
            residual = outside(residual - scaled(image, lengths));
            descent = near.times(residual, execution);
            const Eigen::ArrayXd before = std::exchange(energies, column_dots(residual, descent, execution));
            direction = descent + scaled(direction, is_open * energies / (before + 1e-100));
        }
        return x;
    }

    /// Without the part along the fixed effects, which P ignores but which would cost digits.
    Tall outside(const Tall& x) const {
        return x - multiply(fixed, multiply(fixed.transpose(), x, study.execution), study.execution);
    }
};

/// How many random vectors estimate a trace. Their error's variance is that of the data's own over their
/// number.
inline Index probe_count(const Study& study) {
    return study.layout.is_exact && study.layout.row_count() <= constants::most_exact_rows ? 4 * lanes
                                                                                           : lanes;
}

} // namespace funcge::detail
