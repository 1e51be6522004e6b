#pragma once

#include <miracle/core/kernels/csr.hpp>

// Kernels for a tile of rows that have one or two edges each, as sites do. They loop over the
// edges alone, since the ends of such rows cannot be predicted.

namespace miracle::kernels {

/// The rows of a block that edges lead to. The block starts at row `first`.
template <class T>
struct EdgeEnds {
    const int* row_of;
    Block<T> block;
    Index first = 0;

    MIRACLE_KERNEL T* at(Index edge, Index stride) const {
        return block.data + (row_of[edge] - first) * stride;
    }
};

/// With Ask::ahead, a kernel prefetches the far ends of the edges about one tile on.
enum class Ask { nothing, ahead };
inline constexpr Index tile_edges_ahead = 160;

/// to[e] += w_e from[e] for the edges of rows [begin, end).
template <class P, Ask Prefetch, class T>
MIRACLE_KERNEL inline void add_along_edges(Csr<T> mask, Index begin, Index end, const T* weights,
                                           EdgeEnds<T> from, EdgeEnds<T> to) {
    // Neighbouring edges often share a destination, and would wait for each other's sums.
    constexpr int turns = 4;
    const Index stride = from.block.stride();
    const Index first = mask.starts[begin];
    const Index last = mask.starts[end];
    const Index edges = mask.edges();
    const Index step = divide_up(last - first, turns);
    for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
        for (Index start = first; start < first + step; ++start)
            unrolled<turns>([&](Index turn) MIRACLE_KERNEL {
                const Index e = start + turn * step;
                if (e >= last) return;
                const P w = P::all(mask.scaled(weights[e], e));
                const T* in = from.at(e, stride) + column;
                T* out = to.at(e, stride) + column;
                if (Prefetch == Ask::ahead && e + tile_edges_ahead < edges)
                    prefetch_strip<2>(to.at(e + tile_edges_ahead, stride) + column);
                unrolled<Packs>([&](int k) MIRACLE_KERNEL {
                    P sum = P::load(out + k * P::size);
                    add_product(sum, w, P::load(in + k * P::size));
                    sum.store(out + k * P::size);
                });
            });
    });
}

/// gradient_e += strength_e Σ_samples own_end[e] far_end[e] for the edges of rows [begin, end).
template <class P, Ask Prefetch, class T>
MIRACLE_KERNEL inline void edge_products(Csr<T> mask, Index begin, Index end, EdgeEnds<T> own_end,
                                         EdgeEnds<T> far_end, T* gradient) {
    const Index stride = own_end.block.stride();
    const Index edges = mask.edges();
    for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
        add_lane_sums<P, is_wide_strip<P, Packs>>(
            mask.starts[begin], mask.starts[end], gradient, [=](Index e) MIRACLE_KERNEL {
                if (Prefetch == Ask::ahead && e + tile_edges_ahead < edges)
                    prefetch_strip<2>(far_end.at(e + tile_edges_ahead, stride) + column);
                const auto own = load_strip<P, Packs>(own_end.at(e, stride) + column);
                return mask.scaled(strip_product<P, Packs>(own, far_end.at(e, stride) + column), e);
            });
    });
}

/// Sets every sample of row r to values[r].
template <class P, class T>
MIRACLE_KERNEL inline void fill_rows(Block<T> block, const T* values) {
    const Index stride = block.stride();
    for_strips<P>(stride, [=]<int Packs>(Index column) MIRACLE_KERNEL {
        for (Index r = 0; r < block.rows; ++r) {
            const P value = P::all(values[r]);
            unrolled<Packs>(
                [&](int k) MIRACLE_KERNEL { value.store(block.data + r * stride + column + k * P::size); });
        }
    });
}

/// Asks for what the tile after rows [begin, end) reads of the mask, and of arrays with a value per edge.
template <class T, class... Values>
MIRACLE_KERNEL inline void prefetch_next_tile(const Csr<T>& mask, Index begin, Index end,
                                              const Values*... per_edge) {
    const Index first = mask.starts[end];
    const Index count = first - mask.starts[begin] + padded<int>(1); // a guess, from this tile
    const Index last = std::min(mask.edges(), first + count);
    __builtin_prefetch(mask.starts + std::min(mask.rows, end + 2 * (end - begin)));
    prefetch_range(mask.columns, last, std::min(mask.edges(), last + count)); // read a tile early
    prefetch_range(mask.row_of, first, last);
    prefetch_range(mask.strengths, first, last);
    (prefetch_range(per_edge, first, last), ...);
}

} // namespace miracle::kernels
