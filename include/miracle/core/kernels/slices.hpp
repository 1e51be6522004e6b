#pragma once

#include <miracle/core/kernels/csr.hpp>
#include <miracle/core/kernels/math.hpp>

// Kernels for a mask whose wide side has one edge a node, in sliced ELLPACK form. Vector lanes run over 16
// narrow nodes, a slice, and each sample's wide values lie in the order of the weights. So nothing is
// gathered or scattered, and slices are independent.

namespace miracle {

/// A sigmoid's target cannot pass 1, so one above this marks a gap. Unlike a NaN, it survives -ffast-math.
inline constexpr double missing_above = 1.05;

namespace kernels {

inline constexpr Index slice_lanes = 16;
inline constexpr Index group_slices = 8;   ///< the most that are worked on together
inline constexpr Index strip_samples = 32; ///< likewise
inline constexpr Index run_places = 512;   ///< the most that a source is asked for

/// Some neighbouring slices, for one strip of a batch's samples.
template <class T>
struct SliceGroup {
    Index slices;
    const int* starts;  ///< each slice's first place, and the last one's end
    const int* nodes;   ///< by slice and lane; -1 for none
    const T* strengths; ///< by place; null if all are 1
    Index first_sample;
    Index samples;

    template <class P>
    MIRACLE_KERNEL P scaled(const P& value, Index place) const {
        return strengths != nullptr ? value * P::load(strengths + place) : value;
    }
};

/// A group's narrow side, as slices × samples × lanes.
template <class T>
struct Panels {
    static constexpr Index panel = strip_samples * slice_lanes;
    alignas(line_bytes) std::array<T, group_slices * panel> values;

    MIRACLE_KERNEL T* at(Index slice, Index sample) {
        return values.data() + slice * panel + sample * slice_lanes;
    }
    MIRACLE_KERNEL void clear(Index slices) { std::fill_n(values.data(), slices * panel, T{0}); }

    template <class P>
    MIRACLE_KERNEL void load(const SliceGroup<T>& group, Block<T> from) {
        for_squares<P>(group, [&](T* square, const int* nodes, Index sample) MIRACLE_KERNEL {
            std::array<P, P::size> rows;
            unrolled<P::size>([&](int k) MIRACLE_KERNEL {
                rows[k] = nodes[k] < 0 ? P::all(0) : P::load(from.row(nodes[k]) + sample);
            });
            detail::transpose<P::size / 2>(rows);
            unrolled<P::size>([&](Index k) MIRACLE_KERNEL { rows[k].store(square + k * slice_lanes); });
        });
    }

    /// to[node] = its values + bias[node], which may be null.
    template <class P>
    MIRACLE_KERNEL void store(const SliceGroup<T>& group, const T* bias, Block<T> to) {
        for_squares<P>(group, [&](T* square, const int* nodes, Index sample) MIRACLE_KERNEL {
            std::array<P, P::size> rows;
            unrolled<P::size>([&](Index k) MIRACLE_KERNEL { rows[k] = P::load(square + k * slice_lanes); });
            detail::transpose<P::size / 2>(rows);
            unrolled<P::size>([&](int k) MIRACLE_KERNEL {
                if (nodes[k] >= 0)
                    (rows[k] + (bias != nullptr ? bias[nodes[k]] : 0)).store(to.row(nodes[k]) + sample);
            });
        });
    }

private:
    template <class P, class Visit>
    MIRACLE_KERNEL void for_squares(const SliceGroup<T>& group, const Visit& visit) {
        for (Index slice = 0; slice < group.slices; ++slice)
            for (Index lane = 0; lane < slice_lanes; lane += P::size)
                for (Index sample = 0; sample < padded<T>(group.samples); sample += P::size)
                    visit(at(slice, sample) + lane, group.nodes + slice * slice_lanes + lane,
                          group.first_sample + sample);
    }
};

/// Asks for the rows of a block that a group will load or store.
template <class T>
MIRACLE_KERNEL inline void prefetch_nodes(const SliceGroup<T>& group, Block<T> block) {
    for (Index k = 0; k < group.slices * slice_lanes; ++k)
        if (group.nodes[k] >= 0) prefetch_strip<2>(block.row(group.nodes[k]) + group.first_sample);
}

/// Reads a group's places for Count samples at a time, and calls visit(slice, lane, sample, begin, end,
/// values) for each pack of lanes. Sample k of those has its value of a place at values[k run_places +
/// place].
template <class P, int Count, class T, class Source, class Visit>
MIRACLE_KERNEL inline void for_slice_runs(const SliceGroup<T>& group, const Source& source,
                                          const Visit& visit) {
    alignas(line_bytes) std::array<T, Count * run_places> room;
    const Index stop = group.starts[group.slices];
    for (Index first = group.starts[0]; first < stop; first += run_places) {
        const Index last = std::min(stop, first + run_places);
        for (Index sample = 0; sample < group.samples; sample += Count) {
            for (Index k = 0; k < Count; ++k)
                source.template read<P>(group.first_sample + sample + k, first, last - first,
                                        room.data() + k * run_places);
            for (Index slice = 0; slice < group.slices; ++slice) {
                const Index begin = std::max<Index>(first, group.starts[slice]);
                const Index end = std::min<Index>(last, group.starts[slice + 1]);
                for (Index lane = 0; lane < slice_lanes && begin < end; lane += P::size)
                    visit(slice, lane, sample, begin + lane, end, room.data() + (begin + lane - first));
            }
        }
    }
}

/// y[node] = bias[node] + Σ w x over the node's places.
template <class P, class T, class Source>
MIRACLE_KERNEL inline void slice_product(SliceGroup<T> group, const Source& x, const T* weights,
                                         const T* bias, Block<T> y) {
    constexpr int count = 8;
    Panels<T> sums;
    sums.clear(group.slices);
    prefetch_nodes(group, y);
    for_slice_runs<P, count>(
        group, x,
        [&](Index slice, Index lane, Index sample, Index begin, Index end, const T* values) MIRACLE_KERNEL {
            T* const own = sums.at(slice, sample) + lane;
            std::array<P, count> sum;
            unrolled<count>([&](Index k) MIRACLE_KERNEL { sum[k] = P::load(own + k * slice_lanes); });
            for (Index place = begin; place < end; place += slice_lanes, values += slice_lanes) {
                const P w = group.scaled(P::load(weights + place), place);
                unrolled<count>([&](Index k) MIRACLE_KERNEL {
                    add_product(sum[k], w, P::load(values + k * run_places));
                });
            }
            unrolled<count>([&](Index k) MIRACLE_KERNEL { sum[k].store(own + k * slice_lanes); });
        });
    sums.template store<P>(group, bias, y);
}

/// gradient[place] += Σ_samples adjoint[node] x[place].
template <class P, class T, class Source>
MIRACLE_KERNEL inline void slice_weight_gradient(SliceGroup<T> group, const Source& x, Block<T> adjoint,
                                                 T* gradient) {
    constexpr int count = 8;
    Panels<T> slopes;
    slopes.template load<P>(group, adjoint);
    for_slice_runs<P, count>(
        group, x,
        [&](Index slice, Index lane, Index sample, Index begin, Index end, const T* values) MIRACLE_KERNEL {
            std::array<P, count> slope;
            unrolled<count>([&](Index k)
                                MIRACLE_KERNEL { slope[k] = P::load(slopes.at(slice, sample + k) + lane); });
            for (Index place = begin; place < end; place += slice_lanes, values += slice_lanes) {
                std::array<P, 2> sum{};
                unrolled<count>([&](Index k) MIRACLE_KERNEL {
                    add_product(sum[k % 2], slope[k], P::load(values + k * run_places));
                });
                group.scaled(sum[0] + sum[1], place).add_to(gradient + place);
            }
        });
}

/// The squared error of sigmoids, over the targets that are not missing.
template <class P>
struct SigmoidError {
    using T = typename P::Scalar;
    static constexpr int count = sizeof(P) == line_bytes ? 8 : 4; ///< packs at a time, as the registers allow
    static constexpr T to_exponent = -std::numbers::log2e_v<T>;

    P squares = P::all(0);
    P observed = P::all(0);

    /// Replaces each logit, times to_exponent, by (x̂ − x) x̂ (1 − x̂), or by 0 where x is missing.
    MIRACLE_KERNEL void to_slopes(std::array<P, count>& values, const T* targets, Index step) {
        detail::exp2_in_place(values);
        unrolled<count>([&](Index k) MIRACLE_KERNEL {
            const P target = P::load(targets + k * step);
            const P restored = P::all(1) / (values[k] + 1);
            const P residual = unless_above(restored - target, target, T(missing_above));
            add_product(squares, residual, residual);
            observed += unless_above(P::all(1), target, T(missing_above));
            values[k] = residual * multiply_add(-restored, restored, restored);
        });
    }
};

/// What a decoder's pass reads and adds to, by place.
template <class T>
struct DecoderArrays {
    const T* weights;
    const T* bias;
    T* d_weights;
    T* d_bias;
};

/// The error of x̂ = sigmoid(w h[node] + b), with half of each of its gradients. d_input is written.
template <class P, class T, class Source>
MIRACLE_KERNEL inline SigmoidError<P> slice_error(SliceGroup<T> group, const Source& targets,
                                                  DecoderArrays<T> arrays, Block<T> h, Block<T> d_input) {
    using Error = SigmoidError<P>;
    constexpr int count = Error::count;
    Error error;
    Panels<T> inputs;
    Panels<T> sums;
    inputs.template load<P>(group, h);
    sums.clear(group.slices);
    prefetch_nodes(group, d_input);
    for_slice_runs<P, count>(
        group, targets,
        [&](Index slice, Index lane, Index sample, Index begin, Index end, const T* values) MIRACLE_KERNEL {
            const T* const input = inputs.at(slice, sample) + lane;
            T* const own = sums.at(slice, sample) + lane;
            std::array<P, count> sum;
            unrolled<count>([&](Index k) MIRACLE_KERNEL { sum[k] = P::load(own + k * slice_lanes); });
            for (Index place = begin; place < end; place += slice_lanes, values += slice_lanes) {
                const P w = group.scaled(P::load(arrays.weights + place), place);
                const P slope = w * Error::to_exponent;
                const P offset = P::load(arrays.bias + place) * Error::to_exponent;
                std::array<P, count> d;
                unrolled<count>([&](Index k) MIRACLE_KERNEL {
                    d[k] = multiply_add(slope, P::load(input + k * slice_lanes), offset);
                });
                error.to_slopes(d, values, run_places);
                P d_weight = P::all(0);
                P d_bias = P::load(arrays.d_bias + place);
                unrolled<count>([&](Index k) MIRACLE_KERNEL {
                    add_product(sum[k], w, d[k]);
                    add_product(d_weight, d[k], P::load(input + k * slice_lanes));
                    d_bias += d[k];
                });
                group.scaled(d_weight, place).add_to(arrays.d_weights + place);
                d_bias.store(arrays.d_bias + place);
            }
            unrolled<count>([&](Index k) MIRACLE_KERNEL { sum[k].store(own + k * slice_lanes); });
        });
    sums.template store<P>(group, nullptr, d_input);
    return error;
}

inline constexpr Index tile_places = 128;

/// Turns a source's places from `first` into the rows of a tile, which has room for whole slice_lanes of
/// them.
template <class P, class T, class Source>
MIRACLE_KERNEL inline void read_tile(const Source& source, Index first, Block<T> tile,
                                     Index first_sample = 0) {
    alignas(line_bytes) std::array<T, P::size * tile_places> room;
    const Index stride = tile.stride();
    const Index count = round_up(tile.rows, slice_lanes);
    for (Index sample = 0; sample < stride; sample += P::size) {
        for (Index k = 0; k < P::size; ++k)
            source.template read<P>(first_sample + sample + k, first, count, room.data() + k * tile_places);
        for (Index row = 0; row < count; row += P::size)
            transpose_square<P>(room.data() + row, tile_places, tile.data + row * stride + sample, stride);
    }
}

} // namespace kernels
} // namespace miracle
