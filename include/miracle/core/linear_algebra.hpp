#pragma once

#include <miracle/core/indices.hpp>
#include <miracle/core/kernels/dense.hpp>

#include <Eigen/Core>

// Dense helpers in double. Products run on the dispatched kernel, because Eigen's own stay at
// SSE2 without -march and, when threaded, sum in an order that depends on the thread count.

namespace miracle {

using MatrixView = Eigen::Ref<const Eigen::MatrixXd>;

template <class T>
Eigen::Matrix<T, -1, -1> take_rows(const Eigen::Matrix<T, -1, -1>& matrix, const Indices& rows) {
    Eigen::Matrix<T, -1, -1> taken(std::ssize(rows), matrix.cols());
    for (Index c = 0; c < taken.cols(); ++c)
        for (Index r = 0; r < taken.rows(); ++r) taken(r, c) = matrix(rows[r], c);
    return taken;
}

inline Eigen::MatrixXd take_columns(const Eigen::MatrixXd& matrix, const Indices& columns) {
    Eigen::MatrixXd taken(matrix.rows(), std::ssize(columns));
    for (Index c = 0; c < taken.cols(); ++c) taken.col(c) = matrix.col(columns[c]);
    return taken;
}

/// A matrix of `height` rows: zero, but for `values` at `rows`.
inline Eigen::MatrixXd place_rows(const Eigen::MatrixXd& values, const Indices& rows, Index height) {
    Eigen::MatrixXd placed = Eigen::MatrixXd::Zero(height, values.cols());
    for (Index c = 0; c < values.cols(); ++c)
        for (Index r = 0; r < values.rows(); ++r) placed(rows[r], c) = values(r, c);
    return placed;
}

namespace detail {
inline kernels::Strided<double> strided(const MatrixView& matrix) {
    return {matrix.data(), 1, matrix.outerStride()};
}

/// The kernel writes rows, so it computes the transpose, bᵀ aᵀ.
inline Eigen::MatrixXd multiply(kernels::Strided<double> a, kernels::Strided<double> b,
                                kernels::ProductShape shape, const Execution& execution) {
    Eigen::MatrixXd c = Eigen::MatrixXd::Zero(shape.rows, shape.cols);
    kernels::add_dense_product(execution, b.transposed(), a.transposed(),
                               {shape.cols, shape.rows, shape.inner}, c.data(), shape.rows);
    return c;
}
} // namespace detail

/// a b
inline Eigen::MatrixXd product(const MatrixView& a, const MatrixView& b,
                               const Execution& execution = {.threads = 1}) {
    require(a.cols() == b.rows(), "product: inner sizes ", a.cols(), " and ", b.rows(), " differ");
    return detail::multiply(detail::strided(a), detail::strided(b), {a.rows(), b.cols(), a.cols()},
                            execution);
}

/// aᵀ b
inline Eigen::MatrixXd cross_product(const MatrixView& a, const MatrixView& b,
                                     const Execution& execution = {.threads = 1}) {
    require(a.rows() == b.rows(), "cross_product: inner sizes ", a.rows(), " and ", b.rows(), " differ");
    return detail::multiply(detail::strided(a).transposed(), detail::strided(b),
                            {a.cols(), b.cols(), a.rows()}, execution);
}

/// a bᵀ
inline Eigen::MatrixXd outer_product(const MatrixView& a, const MatrixView& b,
                                     const Execution& execution = {.threads = 1}) {
    require(a.cols() == b.cols(), "outer_product: inner sizes ", a.cols(), " and ", b.cols(), " differ");
    return detail::multiply(detail::strided(a), detail::strided(b).transposed(),
                            {a.rows(), b.rows(), a.cols()}, execution);
}

/// A = L Lᵀ for a symmetric A that is positive definite, or nearly so. It is blocked so that
/// nearly all the work runs on the dispatched product, where Eigen's LLT would stay at SSE2.
class Cholesky {
public:
    Cholesky() = default;

    explicit Cholesky(const Eigen::MatrixXd& a) {
        // The lift is relative to each diagonal entry, so that the variables' units do not matter.
        for (const double lift : {1e-12, 1e-9, 1e-6}) {
            lower_ = a;
            for (double& entry : lower_.diagonal()) entry = entry > 0 ? entry * (1 + lift) : 1;
            if (factor()) return;
        }
        fail("a linear system is too ill-conditioned to solve; are some variables nearly copies of others?");
    }

    /// A⁻¹ b
    Eigen::MatrixXd solve(Eigen::MatrixXd b) const {
        for (Index c = 0; c < b.cols(); ++c) {
            lower_.triangularView<Eigen::Lower>().solveInPlace(b.col(c));
            lower_.triangularView<Eigen::Lower>().transpose().solveInPlace(b.col(c));
        }
        return b;
    }

    /// W = L⁻ᵀ, so that Wᵀ A W = I.
    Eigen::MatrixXd whitening() const {
        Eigen::MatrixXd w = Eigen::MatrixXd::Identity(lower_.rows(), lower_.rows());
        for (Index c = 0; c < w.cols(); ++c)
            lower_.triangularView<Eigen::Lower>().transpose().solveInPlace(w.col(c));
        return w;
    }

private:
    bool factor() {
        constexpr Index width = 32;
        const Index size = lower_.rows();
        for (Index first = 0; first < size; first += width) {
            const Index columns = std::min(width, size - first);
            auto panel = lower_.block(first, first, size - first, columns);
            panel -= outer_product(lower_.block(first, 0, size - first, first),
                                   lower_.block(first, 0, columns, first));
            for (Index c = 0; c < columns; ++c) {
                auto column = panel.col(c).tail(panel.rows() - c);
                for (Index k = 0; k < c; ++k) column -= panel(c, k) * panel.col(k).tail(panel.rows() - c);
                if (!is_finite(column[0]) || column[0] <= 0) return false;
                column /= std::sqrt(column[0]);
            }
        }
        return true;
    }

    Eigen::MatrixXd lower_;
};

inline Eigen::MatrixXd solve_symmetric(const Eigen::MatrixXd& a, Eigen::MatrixXd b) {
    return Cholesky(a).solve(std::move(b));
}

/// X (XᵀX)⁻¹: its transpose takes an outcome to least-squares slopes. Collinear columns share theirs.
inline Eigen::MatrixXd least_squares_map(const Eigen::MatrixXd& x) {
    return solve_symmetric(cross_product(x, x), x.transpose()).transpose();
}

} // namespace miracle
