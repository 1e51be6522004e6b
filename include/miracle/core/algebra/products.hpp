#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/kernels/dense.hpp>

// Dense products. They run on the dispatched kernel, because Eigen's own stay at
// SSE2 without -march and, when threaded, sum in an order that depends on the thread count.

namespace miracle {

using MatrixView = Eigen::Ref<const Eigen::MatrixXd>;

namespace detail {
template <class View>
kernels::Strided<typename View::Scalar> strided(const View& matrix) {
    return {matrix.data(), 1, matrix.outerStride()};
}

/// The kernel writes rows, so it computes the transpose, bᵀ aᵀ.
template <class T>
Eigen::Matrix<T, -1, -1> multiply(kernels::Strided<T> a, kernels::Strided<T> b, kernels::ProductShape shape,
                                  const Execution& execution) {
    execution.check_stop();
    Eigen::Matrix<T, -1, -1> c = Eigen::Matrix<T, -1, -1>::Zero(shape.rows, shape.cols);
    // A lone column is summed in another order, which in float would show in a lone sample's prediction.
    if (std::is_same_v<T, double> && shape.cols == 1 && b.row_step == 1) {
        kernels::add_vector_product(execution.instructions, a, b.data, shape.rows, shape.inner, c.data());
        return c;
    }
    kernels::add_dense_product(execution, b.transposed(), a.transposed(),
                               {shape.cols, shape.rows, shape.inner, shape.is_half}, c.data(), shape.rows);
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

/// aᵀ b where that is symmetric, in half the time.
inline Eigen::MatrixXd symmetric_product(const MatrixView& a, const MatrixView& b) {
    return detail::multiply(detail::strided(a).transposed(), detail::strided(b),
                            {a.cols(), b.cols(), a.rows(), true}, {.threads = 1})
        .selfadjointView<Eigen::Lower>();
}

/// a bᵀ
inline Eigen::MatrixXd product_transposed(const MatrixView& a, const MatrixView& b,
                                          const Execution& execution = {.threads = 1}) {
    require(a.cols() == b.cols(), "product_transposed: inner sizes ", a.cols(), " and ", b.cols(), " differ");
    return detail::multiply(detail::strided(a), detail::strided(b).transposed(),
                            {a.rows(), b.rows(), a.cols()}, execution);
}

/// The same three in float, on one thread, for passes over large data. The shapes must fit.
namespace single {
using View = Eigen::Ref<const Eigen::MatrixXf>;

inline Eigen::MatrixXf product(const View& a, const View& b) {
    return detail::multiply(detail::strided(a), detail::strided(b), {a.rows(), b.cols(), a.cols()},
                            {.threads = 1});
}

inline Eigen::MatrixXf cross_product(const View& a, const View& b) {
    return detail::multiply(detail::strided(a).transposed(), detail::strided(b),
                            {a.cols(), b.cols(), a.rows()}, {.threads = 1});
}

inline Eigen::MatrixXf product_transposed(const View& a, const View& b) {
    return detail::multiply(detail::strided(a), detail::strided(b).transposed(),
                            {a.rows(), b.rows(), a.cols()}, {.threads = 1});
}
/// a aᵀ, of which only the lower triangle may be read.
inline Eigen::MatrixXf lower_gram(const View& a) {
    return detail::multiply(detail::strided(a), detail::strided(a).transposed(),
                            {a.rows(), a.rows(), a.cols(), true}, {.threads = 1});
}
} // namespace single

} // namespace miracle
