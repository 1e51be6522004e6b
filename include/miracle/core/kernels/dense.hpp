#pragma once

#include <miracle/core/kernels/csr.hpp>

// The dense product. Each entry sums over the inner index in one fixed order, whatever the
// thread count and the other entries.

namespace miracle::kernels {

/// A matrix with unit step along rows or along columns.
template <class T>
struct Strided {
    const T* data;
    Index row_step;
    Index col_step;

    const T* at(Index r, Index c) const { return data + r * row_step + c * col_step; }
    Strided from(Index r, Index c) const { return {at(r, c), row_step, col_step}; }
    Strided transposed() const { return {data, col_step, row_step}; }
};

struct ProductShape {
    Index rows;
    Index cols;
    Index inner;
    bool is_half = false; ///< on one thread, the entries before a row's diagonal may then be left out
};

namespace detail {
// A tile of 6 rows × 2 packs fills AVX2's registers; a panel of B stays in L1, a block of A in L2.
constexpr int tile_rows = 6;
constexpr Index block_inner = 256;
constexpr Index block_rows = 144;
constexpr Index block_cols = 1088;

/// Copies inner × cols of b into panels two packs wide, zero-filled at the edge.
template <class P, class T>
MIRACLE_KERNEL inline void pack_columns(Strided<T> b, Index inner, Index cols, T* to) {
    constexpr Index width = 2 * P::size;
    for (Index j = 0; j < cols; j += width, to += inner * width) {
        const Index used = std::min(width, cols - j);
        Index k = 0;
        if (used == width && b.col_step == 1) {
            for (; k < inner; ++k) std::memcpy(to + k * width, b.at(k, j), width * sizeof(T));
        } else if (used == width && b.row_step == 1) {
            for (; k + P::size <= inner; k += P::size)
                for (Index half = 0; half < width; half += P::size)
                    transpose_square<P>(b.at(k, j + half), b.col_step, to + k * width + half, width);
        }
        std::fill(to + k * width, to + inner * width, T{0});
        for (Index c = 0; c < used; ++c)
            for (Index rest = k; rest < inner; ++rest) to[rest * width + c] = *b.at(rest, j + c);
    }
}

/// Copies rows × inner of a with rows block_inner + one line apart, which spreads cache sets.
template <class T>
constexpr Index packed_step = block_inner + padded<T>(1);

template <class T>
MIRACLE_KERNEL inline void pack_rows(Strided<T> a, Index rows, Index inner, T* to) {
    for (Index r = 0; r < rows; ++r, to += packed_step<T>) {
        if (a.col_step == 1) std::copy_n(a.at(r, 0), inner, to);
        else
            for (Index k = 0; k < inner; ++k) to[k] = *a.at(r, k);
    }
    for (Index r = rows; r % tile_rows != 0; ++r, to += packed_step<T>) std::fill_n(to, inner, T{0});
}

template <class P, class T>
MIRACLE_KERNEL inline void multiply_tile(const T* a, const T* b, ProductShape shape, T* c, Index c_step) {
    std::array<P, std::size_t{2} * tile_rows> sum;
    unrolled<2 * tile_rows>([&](int i) MIRACLE_KERNEL { sum[i] = P::all(0); });
    for (Index r = 0; r < shape.rows; ++r) __builtin_prefetch(c + r * c_step);
    for (Index k = 0; k < shape.inner; ++k, b += 2 * P::size) {
        const P left = P::load(b);
        const P right = P::load(b + P::size);
        unrolled<tile_rows>([&](Index r) MIRACLE_KERNEL {
            const P factor = P::all(a[r * packed_step<T> + k]);
            add_product(sum[2 * r], factor, left);
            add_product(sum[2 * r + 1], factor, right);
        });
    }
    if (shape.rows == tile_rows && shape.cols == 2 * P::size) {
        unrolled<2 * tile_rows>([&](int i)
                                    MIRACLE_KERNEL { sum[i].add_to(c + i / 2 * c_step + i % 2 * P::size); });
        return;
    }
    std::array<T, std::size_t{2} * tile_rows * P::size> edge;
    unrolled<2 * tile_rows>([&](int i) MIRACLE_KERNEL { sum[i].store(edge.data() + i * P::size); });
    for (Index r = 0; r < shape.rows; ++r)
        for (Index j = 0; j < shape.cols; ++j) c[r * c_step + j] += edge[r * 2 * P::size + j];
}

template <class P, class T>
MIRACLE_KERNEL inline void multiply_blocks(Strided<T> a, Strided<T> b, ProductShape shape, T* c, Index c_step,
                                           T* scratch) {
    constexpr Index width = 2 * P::size;
    T* const packed_a = scratch;
    T* const packed_b = scratch + block_rows * packed_step<T>;
    for (Index j0 = 0; j0 < shape.cols; j0 += block_cols) {
        const Index cols = std::min(block_cols, shape.cols - j0);
        for (Index k0 = 0; k0 < shape.inner; k0 += block_inner) {
            const Index inner = std::min(block_inner, shape.inner - k0);
            pack_columns<P>(b.from(k0, j0), inner, cols, packed_b);
            for (Index i0 = 0; i0 < shape.rows; i0 += block_rows) {
                const Index rows = std::min(block_rows, shape.rows - i0);
                pack_rows(a.from(i0, k0), rows, inner, packed_a);
                for (Index j = 0; j < cols; j += width)
                    for (Index i = 0; i < rows && (!shape.is_half || i0 + i < j0 + j + width); i += tile_rows)
                        multiply_tile<P>(
                            packed_a + i * packed_step<T>, packed_b + j * inner,
                            {std::min<Index>(tile_rows, rows - i), std::min(width, cols - j), inner},
                            c + (i0 + i) * c_step + j0 + j, c_step);
            }
        }
    }
}

template <class T>
T* product_scratch() {
    thread_local Buffer<T> scratch(block_rows * packed_step<T> + block_inner * block_cols);
    return scratch.data();
}
} // namespace detail

/// What a product is added to.
template <class T>
struct Summand {
    bool is_new = false;     ///< not c's old values, but:
    const T* bias = nullptr; ///< one value per row, or zero
};

/// c = start + a b, with c row-major and its rows c_step apart.
template <class T>
void add_dense_product(const Execution& execution, Strided<T> a, Strided<T> b, ProductShape shape, T* c,
                       Index c_step, Summand<T> start = {}) {
    const int workers = execution.workers(shape.rows * shape.cols * shape.inner / 4);
    const bool by_rows = shape.rows > shape.cols;
    const Index length = by_rows ? shape.rows : shape.cols;
    const Index step = round_up(divide_up(length, workers), by_rows ? detail::tile_rows : 32);
    if (step == 0) return;
    parallel_for(workers, divide_up(length, step), [&](Index share, int) {
        const Index row = by_rows ? share * step : 0;
        const Index col = by_rows ? 0 : share * step;
        ProductShape part = shape;
        (by_rows ? part.rows : part.cols) = std::min(step, length - share * step);
        T* scratch = detail::product_scratch<T>();
        dispatch<T>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
            for (Index r = row; start.is_new && r < row + part.rows; ++r) {
                const P first = P::all(start.bias != nullptr ? start.bias[r] : 0);
                for (Index j = col; j < col + part.cols; j += P::size)
                    first.store(c + r * c_step + j); // such rows are padded
            }
            detail::multiply_blocks<P>(a.from(row, 0), b.from(0, col), part, c + row * c_step + col, c_step,
                                       scratch);
        });
    });
}

/// Σ a b
template <class P, class T>
MIRACLE_KERNEL inline T dot(const T* a, const T* b, Index count) {
    std::array<P, 4> sums{};
    Index i = 0;
    for (; i + 4 * P::size <= count; i += 4 * P::size)
        unrolled<4>([&](Index k) MIRACLE_KERNEL {
            add_product(sums[k], P::load(a + i + k * P::size), P::load(b + i + k * P::size));
        });
    for (; i + P::size <= count; i += P::size) add_product(sums[0], P::load(a + i), P::load(b + i));
    T total = lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; i < count; ++i) total += a[i] * b[i];
    return total;
}

/// to += factor from
template <class P, class T>
MIRACLE_KERNEL inline void add_multiple(T factor, const T* from, Index count, T* to) {
    Index i = 0;
    for (const P all = P::all(factor); i + P::size <= count; i += P::size) {
        P sum = P::load(to + i);
        add_product(sum, all, P::load(from + i));
        sum.store(to + i);
    }
    if (i == count) return;
    // Through a pack too, so that an entry is rounded alike wherever it stands.
    std::array<P, 2> rest{};
    std::memcpy(&rest[0], to + i, (count - i) * sizeof(T));
    std::memcpy(&rest[1], from + i, (count - i) * sizeof(T));
    add_product(rest[0], P::all(factor), rest[1]);
    std::memcpy(to + i, &rest[0], (count - i) * sizeof(T));
}

/// c += a b for a vector b, which reads a once, so that packing would only double the work.
template <class T>
void add_vector_product(InstructionSet instructions, Strided<T> a, const T* b, Index rows, Index inner,
                        T* c) {
    dispatch<T>(instructions, [&]<class P>() MIRACLE_KERNEL {
        if (a.row_step != 1)
            for (Index r = 0; r < rows; ++r) c[r] += dot<P>(a.at(r, 0), b, inner);
        else
            for (Index k = 0; k < inner; ++k) add_multiple<P>(b[k], a.at(0, k), rows, c);
    });
}

/// y = W x + bias, for row-major W of y.rows × x.rows.
template <class T>
void dense_forward(const Execution& execution, const T* weights, const T* bias, Block<T> x, Block<T> y) {
    const Index stride = x.stride();
    if (y.rows != 1)
        return add_dense_product<T>(execution, {weights, x.rows, 1}, {x.data, stride, 1},
                                    {y.rows, stride, x.rows}, y.data, stride, {true, bias});
    // One output reads each input once, so packing would only double the work.
    dispatch<T>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
        for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
            std::array<P, Packs> sum{};
            for (Index r = 0; r < x.rows; ++r)
                unrolled<Packs>([&](int k) MIRACLE_KERNEL {
                    add_product(sum[k], P::all(weights[r]),
                                P::load(x.data + r * stride + column + k * P::size));
                });
            unrolled<Packs>([&](int k)
                                MIRACLE_KERNEL { (sum[k] + *bias).store(y.data + column + k * P::size); });
        });
    });
}

/// x_adjoint += Wᵀ adjoint, or = if it `is_new`.
template <class T>
void dense_input_gradient(const Execution& execution, const T* weights, Block<T> adjoint, Block<T> x_adjoint,
                          bool is_new) {
    const Index stride = adjoint.stride();
    const Index inputs = x_adjoint.rows;
    if (adjoint.rows != 1)
        return add_dense_product<T>(execution, {weights, 1, inputs}, {adjoint.data, stride, 1},
                                    {inputs, stride, adjoint.rows}, x_adjoint.data, stride, {is_new});
    for_ranges<T>(execution, inputs, x_adjoint.size(), [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        for (Index r = begin; r < end; ++r)
            for (Index c = 0; c < stride; c += P::size) {
                const P change = P::load(adjoint.data + c) * weights[r];
                T* to = x_adjoint.data + r * stride + c;
                is_new ? change.store(to) : change.add_to(to);
            }
    });
}

/// gradient += adjoint xᵀ.
template <class T>
void dense_weight_gradient(const Execution& execution, Block<T> adjoint, Block<T> x, T* gradient) {
    const Index stride = x.stride();
    if (adjoint.rows != 1)
        return add_dense_product<T>(execution, {adjoint.data, stride, 1}, {x.data, 1, stride},
                                    {adjoint.rows, x.rows, stride}, gradient, x.rows);
    for_ranges<T>(execution, x.rows, x.size(), [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        add_lane_sums<P>(begin, end, gradient, [=](Index r) MIRACLE_KERNEL {
            P sum = P::all(0);
            for (Index c = 0; c < stride; c += P::size)
                add_product(sum, P::load(adjoint.data + c), P::load(x.data + r * stride + c));
            return sum;
        });
    });
}

} // namespace miracle::kernels
