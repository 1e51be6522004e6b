#pragma once

#include <miracle/core/kernels/dispatch.hpp>
#include <miracle/core/kernels/prefetch.hpp>

// Products of a CSR pattern, one weight per edge, with blocks of features × samples.
// Vector lanes run over samples, so a sample's result never depends on its neighbours.

namespace miracle::kernels {

/// A view of a CSR matrix's arrays.
template <class T>
struct Csr {
    Index rows = 0;
    const int* starts = nullptr;
    const int* columns = nullptr;

    const T* strengths = nullptr;   ///< the mask's values; null if all are 1
    const int* weight_of = nullptr; ///< each edge's position among the weights; null if its own

    Index edges() const { return starts[rows]; }
    Index cost_before(Index row) const { return starts[row] + 2 * row; }

    /// A weight or a pack, times the edge's strength.
    template <class Value>
    MIRACLE_KERNEL Value scaled(const Value& value, Index edge) const {
        return strengths != nullptr ? value * strengths[edge] : value;
    }
};

/// Calls body<Packs>(first column) across a padded row, two cache lines at a time.
template <class P, class Body>
MIRACLE_KERNEL inline void for_strips(Index stride, const Body& body) {
    constexpr Index line = padded<typename P::Scalar>(1);
    Index column = 0;
    for (; column + 2 * line <= stride; column += 2 * line)
        body.template operator()<2 * line / P::size>(column);
    if (column < stride) body.template operator()<line / P::size>(column);
}

template <class P, int Packs>
inline constexpr bool is_wide_strip = sizeof(P) * Packs == 2 * line_bytes;

/// Edges whose weights are looked up together, while the arrays of the next as many are asked for.
inline constexpr Index edge_chunk = 256;

/// The weights of edges [begin, end) times their strengths: in place, or else written to `room`.
template <class T>
MIRACLE_KERNEL inline const T* effective_weights(const Csr<T>& mask, const T* weights, Index begin, Index end,
                                                 T* room) {
    const T* found = weights + begin;
    if (mask.weight_of != nullptr) {
#pragma GCC unroll 4
        for (Index i = 0; i < end - begin; ++i) room[i] = weights[mask.weight_of[begin + i]];
        found = room;
    }
    if (mask.strengths == nullptr) return found;
    for (Index i = 0; i < end - begin; ++i) room[i] = found[i] * mask.strengths[begin + i];
    return room;
}

enum class Write { assign, add };

/// y[r] = bias[r] + Σ w_e x[column_e] for rows [begin, end); with Write::add, y[r] replaces bias[r].
template <class P, Write Mode, class T>
MIRACLE_KERNEL inline void gather_rows(Csr<T> mask, Index begin, Index end, const T* weights, const T* bias,
                                       Block<T> x, Block<T> y) {
    constexpr Index rows_ahead = 24;
    const Index stride = x.stride();
    const Index last = mask.starts[end];
    // Very short rows wait for memory anyway, which hides the look-up of each weight.
    const bool looks_up_singly = mask.weight_of != nullptr && mask.edges() < 4 * mask.rows;
    std::array<T, edge_chunk> room;
    for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
        const T* source = x.data + column;
        Index e = mask.starts[begin];
        Index chunk_begin = e;
        Index chunk_end = e;
        const T* chunk = weights;
        for (Index r = begin; r < end; ++r) {
            T* out = y.data + r * stride + column;
            if (r + rows_ahead < end) prefetch_strip(out + rows_ahead * stride);
            std::array<P, Packs> sum;
            unrolled<Packs>([&](int k) MIRACLE_KERNEL {
                sum[k] =
                    Mode == Write::add ? P::load(out + k * P::size) : P::all(bias != nullptr ? bias[r] : 0);
            });
            const auto add_edge = [&](T weight) MIRACLE_KERNEL {
                const P w = P::all(weight);
                const T* in = source + mask.columns[e] * stride;
                unrolled<Packs>([&](int k)
                                    MIRACLE_KERNEL { add_product(sum[k], w, P::load(in + k * P::size)); });
            };
            const Index row_end = mask.starts[r + 1];
            if (looks_up_singly) {
                __builtin_prefetch(mask.columns + std::min(e + edge_chunk, last));
                __builtin_prefetch(mask.weight_of + std::min(e + edge_chunk, last));
                for (; e < row_end; ++e) add_edge(mask.scaled(weights[mask.weight_of[e]], e));
            }
            while (e < row_end) {
                for (const Index stop = std::min(row_end, chunk_end); e < stop; ++e)
                    add_edge(chunk[e - chunk_begin]);
                if (e == row_end) break;
                chunk_begin = e;
                chunk_end = std::min(last, e + edge_chunk);
                prefetch_range(mask.columns, chunk_end, std::min(last, chunk_end + edge_chunk));
                prefetch_range(mask.weight_of, chunk_end, std::min(last, chunk_end + edge_chunk));
                chunk = effective_weights(mask, weights, chunk_begin, chunk_end, room.data());
            }
            unrolled<Packs>([&](int k) MIRACLE_KERNEL { sum[k].store(out + k * P::size); });
        }
    });
}

/// gradient_e += strength_e Σ_samples a[r] b[column_e] for rows [begin, end).
template <class P, class T>
MIRACLE_KERNEL inline void row_products(Csr<T> mask, Index begin, Index end, Block<T> a, Block<T> b,
                                        T* gradient) {
    constexpr Index rows_ahead = 4;
    constexpr Index edges_ahead = 12;
    const Index stride = a.stride();
    const Index last = mask.starts[end];
    for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
        std::array<P, Packs> own{};
        const T* source = b.data + column;
        Index r = begin - 1;
        Index row_end = mask.starts[begin];
        add_lane_sums<P, is_wide_strip<P, Packs>>(row_end, last, gradient, [&](Index e) MIRACLE_KERNEL {
            if (__builtin_expect(e == row_end, 0)) {
                while (row_end == e) row_end = mask.starts[++r + 1];
                if (r + rows_ahead < end) prefetch_strip(a.data + (r + rows_ahead) * stride + column);
                own = load_strip<P, Packs>(a.data + r * stride + column);
            }
            if (e % padded<int>(1) == 0) __builtin_prefetch(mask.columns + std::min(e + edge_chunk, last));
            if (e + edges_ahead < last) prefetch_strip(source + mask.columns[e + edges_ahead] * stride);
            return mask.scaled(strip_product<P, Packs>(own, source + mask.columns[e] * stride), e);
        });
    });
}

/// gradient[r] += Σ_samples a[r].
template <class P, class T>
MIRACLE_KERNEL inline void row_sums(Block<T> a, T* gradient) {
    const Index stride = a.stride();
    add_lane_sums<P>(0, a.rows, gradient, [=](Index r) MIRACLE_KERNEL {
        const T* row = a.data + r * stride;
        P sum = P::load(row);
        for (Index c = P::size; c < stride; c += P::size) sum += P::load(row + c);
        return sum;
    });
}

/// Runs kernel<P>(begin, end) over row ranges of about equal cost.
template <class T, class Kernel>
void for_csr_rows(const Execution& execution, const Csr<T>& mask, Index samples, const Kernel& kernel) {
    for_balanced<T>(
        execution, mask.rows, [&](Index row) { return mask.cost_before(row); }, padded<T>(samples), kernel);
}

/// y = (W ∘ M) x + bias, which may be null.
template <class T>
void csr_product(const Execution& execution, const Csr<T>& mask, const T* weights, const T* bias, Block<T> x,
                 Block<T> y) {
    for_csr_rows(execution, mask, x.cols, [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        gather_rows<P, Write::assign>(mask, begin, end, weights, bias, x, y);
    });
}

/// y += (W ∘ M) x. On the transposed pattern this is the input gradient.
template <class T>
void csr_add_product(const Execution& execution, const Csr<T>& mask, const T* weights, Block<T> x,
                     Block<T> y) {
    for_csr_rows(execution, mask, x.cols, [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        gather_rows<P, Write::add, T>(mask, begin, end, weights, nullptr, x, y);
    });
}

/// gradient += M ∘ (adjoint xᵀ), at the edges only.
template <class T>
void csr_weight_gradient(const Execution& execution, const Csr<T>& mask, Block<T> adjoint, Block<T> x,
                         T* gradient) {
    for_csr_rows(execution, mask, x.cols, [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        row_products<P>(mask, begin, end, adjoint, x, gradient);
    });
}

template <class T>
void bias_gradient(const Execution& execution, Block<T> adjoint, T* gradient) {
    for_ranges<T>(execution, adjoint.rows, 4 * adjoint.size(),
                  [&]<class P>(Index begin, Index end)
                      MIRACLE_KERNEL { row_sums<P>(adjoint.slice(begin, end), gradient + begin); });
}

} // namespace miracle::kernels
