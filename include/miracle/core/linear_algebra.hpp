#pragma once

#include <miracle/core/kernels/dense.hpp>
#include <miracle/core/vectors.hpp>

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
    for (Index c = 0; c < taken.cols(); ++c)
        std::ranges::copy(column(matrix, columns[c]), taken.data() + c * taken.rows());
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
            for (Index k = 0; k < a.rows(); ++k) lower_(k, k) = a(k, k) > 0 ? a(k, k) * (1 + lift) : 1;
            if (factor()) return;
        }
        fail("a linear system is too ill-conditioned to solve; are some variables nearly copies of others?");
    }

    /// A⁻¹ b
    Eigen::MatrixXd solve(Eigen::MatrixXd b) const {
        for (Index c = 0; c < b.cols(); ++c) {
            double* x = b.data() + c * b.rows();
            for (Index k = 0; k < b.rows(); ++k) {
                x[k] /= lower_(k, k);
                add_multiple(x + k + 1, -x[k], column(lower_, k, k + 1));
            }
            substitute_back(x);
        }
        return b;
    }

    /// W = L⁻ᵀ, so that Wᵀ A W = I.
    Eigen::MatrixXd whitening() const {
        Eigen::MatrixXd w = Eigen::MatrixXd::Identity(lower_.rows(), lower_.rows());
        for (Index c = 0; c < w.cols(); ++c) substitute_back(&w(0, c));
        return w;
    }

private:
    /// x ← L⁻ᵀ x
    void substitute_back(double* x) const {
        for (Index k = lower_.rows() - 1; k >= 0; --k) {
            const Values below = column(lower_, k, k + 1);
            x[k] = (x[k] - dot(below, {x + k + 1, below.size()})) / lower_(k, k);
        }
    }

    bool factor() {
        constexpr Index width = 32;
        const Index size = lower_.rows();
        for (Index first = 0; first < size; first += width) {
            const Index columns = std::min(width, size - first);
            const kernels::Strided<double> left{&lower_(first, 0), 1, size};
            const Eigen::MatrixXd update =
                detail::multiply(left, left.transposed(), {size - first, columns, first}, {.threads = 1});
            for (Index c = first; c < first + columns; ++c) {
                double* own = &lower_(c, c);
                add_multiple(own, -1, column(update, c - first, c - first));
                for (Index k = first; k < c; ++k) add_multiple(own, -lower_(c, k), column(lower_, k, c));
                if (!is_finite(own[0]) || own[0] <= 0) return false;
                const double root = std::sqrt(own[0]);
                for (double& entry : std::span(own, size - c)) entry /= root;
            }
        }
        return true;
    }

    Eigen::MatrixXd lower_;
};

inline Eigen::MatrixXd solve_symmetric(const Eigen::MatrixXd& a, Eigen::MatrixXd b) {
    return Cholesky(a).solve(std::move(b));
}

} // namespace miracle
