#pragma once

#include <funcge/support/vocabulary.hpp>

// Algebra on a few dozen vectors over the rows or samples of a study, in float.
namespace funcge::detail {

/// Row-major, so that one row's entries fill vector registers.
using Tall = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The kernels below take widths that are multiples of this.
inline constexpr Index lanes = 16;

inline Tall tall(const MatrixXd& x) { return x.cast<float>(); }
inline MatrixXd doubles(const Tall& x) { return x.cast<double>(); }

// Eigen's indexed views copy their indices at each step of a nested expression, so these return matrices.

template <class Matrix>
Matrix rows_of(const Matrix& x, const Indices& rows) {
    Matrix some(std::ssize(rows), x.cols());
    for (Index c = 0; c < x.cols(); c += Matrix::IsRowMajor ? x.cols() : 1)
        for (Index i = 0; i < some.rows(); ++i)
            if constexpr (Matrix::IsRowMajor) std::copy_n(&x(rows[i], 0), x.cols(), &some(i, 0));
            else some(i, c) = x(rows[i], c);
    return some;
}

inline MatrixXd columns_of(const MatrixXd& x, const Indices& columns) {
    MatrixXd some(x.rows(), std::ssize(columns));
    for (Index c = 0; c < some.cols(); ++c) some.col(c) = x.col(columns[c]);
    return some;
}

/// The columns first, first + step, and so on.
inline Tall spaced_columns(const Tall& x, Index first, Index step, Index count) {
    Tall some(x.rows(), count);
    for (Index i = 0; i < x.rows(); ++i)
        for (Index c = 0; c < count; ++c) some(i, c) = x(i, first + c * step);
    return some;
}

/// The rows and the columns of a square.
inline Tall square_of(const Tall& x, const Indices& some) {
    Tall part(some.size(), some.size());
    for (Index i = 0; i < part.rows(); ++i)
        for (Index j = 0; j < part.cols(); ++j) part(i, j) = x(some[i], some[j]);
    return part;
}

/// With columns of zeros up to a multiple of `lanes`.
inline Tall widened(const Tall& x) {
    Tall wide = Tall::Zero(x.rows(), miracle::round_up(x.cols(), lanes));
    wide.leftCols(x.cols()) = x;
    return wide;
}

inline Tall random_signs(Index rows, Index columns, Random& random) {
    Tall signs(rows, columns);
    for (float& sign : std::span(signs.data(), signs.size())) sign = (random.bits() & 1U) != 0 ? 1 : -1;
    return signs;
}

/// a b, for matrices, blocks and transposes of floats.
template <class A, class B>
Tall multiply(const A& a, const B& b, const Execution& execution) {
    Tall c = Tall::Zero(a.rows(), b.cols());
    if (a.size() > 0 && b.size() > 0)
        miracle::kernels::add_dense_product<float>(execution, {a.data(), a.rowStride(), a.colStride()},
                                                   {b.data(), b.rowStride(), b.colStride()},
                                                   {a.rows(), b.cols(), a.cols()}, c.data(), c.cols());
    return c;
}

/// Σᵢ aᵢⱼ bᵢⱼ for each column j.
inline VectorXd column_dots(const Tall& a, const Tall& b, const Execution& execution) {
    constexpr Index run = 256; // summed in float
    VectorXd dots = VectorXd::Zero(a.cols());
    miracle::kernels::dispatch<float>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
        for (Index first = 0; first < a.rows(); first += run)
            for (Index j = 0; j < a.cols(); j += P::size) {
                P sum = P::all(0);
                for (Index i = first, last = std::min(first + run, a.rows()); i < last; ++i)
                    add_product(sum, P::load(a.data() + i * a.cols() + j),
                                P::load(b.data() + i * a.cols() + j));
                for (int lane = 0; lane < P::size; ++lane) dots[j + lane] += sum.v[lane];
            }
    });
    return dots;
}

/// For each key, and each column k of the weights: Σ weightsᵢₖ xᵢ over the key's rows i, side by side.
inline Tall collect(const Tall& x, const Tall& weights, const Indices& keys, const Execution& execution) {
    const Index width = x.cols();
    Tall sums = Tall::Zero(std::ranges::max(keys) + 1, weights.cols() * width);
    miracle::kernels::dispatch<float>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
        for (Index i = 0; i < x.rows(); ++i)
            for (Index k = 0; k < weights.cols(); ++k)
                miracle::kernels::add_multiple<P>(weights(i, k), x.data() + i * width, width,
                                                  &sums(keys[i], k * width));
    });
    return sums;
}

/// Adds the transpose of that operation to x.
inline void spread(const Tall& sums, const Tall& weights, const Indices& keys, Tall& x,
                   const Execution& execution) {
    const Index width = x.cols();
    miracle::kernels::dispatch<float>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
        for (Index i = 0; i < x.rows(); ++i)
            for (Index k = 0; k < weights.cols(); ++k)
                miracle::kernels::add_multiple<P>(weights(i, k), &sums(keys[i], k * width), width, &x(i, 0));
    });
}

/// For two results of collect() with this many weights: Σ aₖ ∘ bₗ for each pair k, l of them.
inline MatrixXd summed_products(const Tall& a, const Tall& b, Index weights) {
    const Index width = a.cols() / weights;
    MatrixXd sums = MatrixXd::Zero(weights, weights);
    for (Index key = 0; key < a.rows(); ++key)
        for (Index k = 0; k < weights; ++k)
            for (Index l = 0; l < weights; ++l)
                sums(k, l) += a.row(key).segment(k * width, width).dot(b.row(key).segment(l * width, width));
    return sums;
}

/// Square blocks along a diagonal.
class BlockDiagonal {
public:
    BlockDiagonal() = default;

    /// Of zeros. Block b has the rows from starts[b] up to starts[b + 1].
    explicit BlockDiagonal(Indices starts) : starts_(std::move(starts)), offsets_{0} {
        for (Index b = 0; b < blocks(); ++b) offsets_.push_back(offsets_.back() + size(b) * size(b));
        values_.resize(offsets_.back());
    }

    Index blocks() const { return std::ssize(starts_) - 1; }
    Index start(Index b) const { return starts_[b]; }
    Index size(Index b) const { return starts_[b + 1] - starts_[b]; }
    Eigen::Map<Tall> block(Index b) { return {&values_[offsets_[b]], size(b), size(b)}; }
    Eigen::Map<const Tall> block(Index b) const { return {&values_[offsets_[b]], size(b), size(b)}; }

    Tall times(const Tall& x, const Execution& execution) const {
        if (blocks() == 1) return multiply(block(0), x, execution);
        const Index width = x.cols();
        Tall image(x.rows(), width);
        miracle::kernels::dispatch<float>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
            const float* row = values_.data();
            for (Index b = 0; b < blocks(); ++b)
                for (Index i = start(b), count = size(b); i < start(b + 1); ++i, row += count)
                    miracle::kernels::for_strips<P>(width, [&]<int Packs>(Index j) MIRACLE_KERNEL {
                        std::array<P, Packs> sums{};
                        const float* from = x.data() + start(b) * width + j;
                        for (Index k = 0; k < count; ++k, from += width)
                            miracle::kernels::unrolled<Packs>([&](Index p) MIRACLE_KERNEL {
                                add_product(sums[p], P::all(row[k]), P::load(from + p * P::size));
                            });
                        miracle::kernels::unrolled<Packs>([&](Index p) MIRACLE_KERNEL {
                            sums[p].store(image.data() + i * width + j + p * P::size);
                        });
                    });
        });
        return image;
    }

private:
    Indices starts_{0};
    Indices offsets_;
    std::vector<float> values_;
};

/// Inverts a positive definite matrix in place, by halves, so that nearly all the work is in products.
inline void invert(Eigen::Ref<MatrixXd> a, const Execution& execution) { // NOLINT(misc-no-recursion)
    const Index size = a.rows();
    if (size <= 2 * lanes) {
        for (Index k = 0; k < size; ++k) { // Gauss and Jordan's elimination
            if (a(k, k) <= 0) fail("the covariance of the rows is not positive definite");
            const double reciprocal = 1 / std::exchange(a(k, k), 1);
            a.col(k) *= reciprocal;
            for (Index j = 0; j < size; ++j)
                if (j != k) a.col(j) -= std::exchange(a(k, j), 0) * a.col(k);
        }
        return;
    }
    const Index half = miracle::round_up(size / 2, lanes);
    auto first = a.topLeftCorner(half, half);
    auto second = a.bottomRightCorner(size - half, size - half);
    auto across = a.topRightCorner(half, size - half);
    invert(first, execution);
    const MatrixXd regression = product(first, across, execution);
    second -= miracle::symmetric_product(across, regression);
    invert(second, execution);
    const MatrixXd turned = regression.transpose();
    const MatrixXd below = product(second, turned, execution);
    first += miracle::symmetric_product(turned, below);
    a.bottomLeftCorner(size - half, half) = -below;
    across = -below.transpose();
}

} // namespace funcge::detail
