#pragma once

#include <miracle/core/kernels/dispatch.hpp>

#include <ranges>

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

    Index edges() const { return starts[rows] - starts[0]; }

    Csr slice(Index begin, Index end) const {
        return {end - begin, starts + begin, columns, strengths, weight_of};
    }

    MIRACLE_KERNEL T weight(const T* weights, Index edge) const {
        const T free = weights[weight_of != nullptr ? weight_of[edge] : edge];
        return strengths != nullptr ? free * strengths[edge] : free;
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

/// Asks for a strip of a row, into the given level of cache.
template <int Level = 1>
MIRACLE_KERNEL inline void prefetch_strip(const void* start) {
    __builtin_prefetch(start, 0, 4 - Level);
    __builtin_prefetch(static_cast<const char*>(start) + line_bytes, 0, 4 - Level);
}

/// How many edges ahead a kernel asks for the row that it will need.
inline constexpr Index edges_ahead = 12;

enum class Write { assign, add };

/// y[r] = bias[r] + Σ w_e x[column_e] over row r's edges; with Write::add, y[r] replaces bias[r].
template <class P, Write Mode, class T>
MIRACLE_KERNEL inline void gather_rows(Csr<T> mask, const T* weights, const T* bias, Block<T> x, Block<T> y) {
    const Index stride = x.stride();
    for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
        for (Index r = 0; r < mask.rows; ++r) {
            T* out = y.data + r * stride + column;
            std::array<P, Packs> sum;
            unrolled<Packs>([&](int k) MIRACLE_KERNEL {
                sum[k] =
                    Mode == Write::add ? P::load(out + k * P::size) : P::all(bias != nullptr ? bias[r] : 0);
            });
            for (Index e = mask.starts[r], end = mask.starts[r + 1]; e < end; ++e) {
                const P w = P::all(mask.weight(weights, e));
                const T* in = x.data + mask.columns[e] * stride + column;
                unrolled<Packs>([&](int k)
                                    MIRACLE_KERNEL { add_product(sum[k], w, P::load(in + k * P::size)); });
            }
            unrolled<Packs>([&](int k) MIRACLE_KERNEL { sum[k].store(out + k * P::size); });
        }
    });
}

/// y[column_e] += w_e x[r]: the transposed product.
template <class P, bool Prefetch = true, class T>
MIRACLE_KERNEL inline void scatter_rows(Csr<T> mask, const T* weights, Block<T> x, Block<T> y) {
    const Index stride = x.stride();
    const Index last = mask.starts[mask.rows] - edges_ahead;
    for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
        for (Index r = 0; r < mask.rows; ++r) {
            const T* in = x.data + r * stride + column;
            for (Index e = mask.starts[r], end = mask.starts[r + 1]; e < end; ++e) {
                const P w = P::all(mask.weight(weights, e));
                T* out = y.data + mask.columns[e] * stride + column;
                if (Prefetch && e < last)
                    prefetch_strip(y.data + mask.columns[e + edges_ahead] * stride + column);
                unrolled<Packs>([&](int k) MIRACLE_KERNEL {
                    P sum = P::load(out + k * P::size);
                    add_product(sum, w, P::load(in + k * P::size));
                    sum.store(out + k * P::size);
                });
            }
        }
    });
}

/// Adds up the lanes of a stream of packs, P::size of them at once, into consecutive outputs.
template <class P>
class LaneSums {
    using T = typename P::Scalar;

public:
    /// `factors`, unless null, multiply the sums.
    MIRACLE_KERNEL LaneSums(T* out, const T* factors) : out_(out), factors_(factors) {}

    /// `waiting` lives with the caller, so that the other members can stay in registers.
    MIRACLE_KERNEL void push(const P& pack, std::array<P, P::size>& waiting) {
        waiting[count_++] = pack;
        if (count_ < P::size) return;
        std::array<P, P::size> rows;
        unrolled<P::size>([&](int i) MIRACLE_KERNEL { rows[i] = waiting[i]; });
        P sums = lane_sums(rows);
        if (factors_ != nullptr) {
            sums = sums * P::load(factors_);
            factors_ += P::size;
        }
        sums.add_to(out_);
        out_ += P::size;
        count_ = 0;
    }

    /// The remainder takes the same arithmetic, so that where a range ends changes no bit.
    MIRACLE_KERNEL void finish(std::array<P, P::size>& waiting) {
        const int left = count_;
        if (left == 0) return;
        std::array<T, P::size> out{};
        std::array<T, P::size> factors{};
        T* const destination = std::exchange(out_, out.data());
        std::copy_n(destination, left, out.data());
        if (factors_ != nullptr) std::copy_n(std::exchange(factors_, factors.data()), left, factors.data());
        while (count_ != 0) push(P::all(0), waiting);
        std::copy_n(out.data(), left, destination);
        out_ = nullptr;
        factors_ = nullptr;
    }

private:
    T* out_;
    const T* factors_;
    int count_ = 0;
};

/// gradient_e += strength_e Σ_samples a[r] b[column_e].
template <class P, bool Prefetch = true, class T>
MIRACLE_KERNEL inline void edge_products(Csr<T> mask, Block<T> a, Block<T> b, T* gradient) {
    const Index last = mask.starts[mask.rows] - edges_ahead;
    const Index stride = a.stride();
    const Index first = mask.starts[0];
    for_strips<P>(stride, [&]<int Packs>(Index column) MIRACLE_KERNEL {
        std::array<P, P::size> waiting{};
        LaneSums<P> sums(gradient + first, mask.strengths != nullptr ? mask.strengths + first : nullptr);
        for (Index r = 0; r < mask.rows; ++r) {
            std::array<P, Packs> own;
            unrolled<Packs>(
                [&](int k) MIRACLE_KERNEL { own[k] = P::load(a.data + r * stride + column + k * P::size); });
            for (Index e = mask.starts[r], end = mask.starts[r + 1]; e < end; ++e) {
                const T* other = b.data + mask.columns[e] * stride + column;
                if (Prefetch && e < last)
                    prefetch_strip(b.data + mask.columns[e + edges_ahead] * stride + column);
                P sum = own[0] * P::load(other);
                unrolled<Packs - 1>([&](int k) MIRACLE_KERNEL {
                    add_product(sum, own[k + 1], P::load(other + (k + 1) * P::size));
                });
                sums.push(sum, waiting);
            }
        }
        sums.finish(waiting);
    });
}

/// gradient[r] += Σ_samples a[r].
template <class P, class T>
MIRACLE_KERNEL inline void row_sums(Block<T> a, T* gradient) {
    const Index stride = a.stride();
    std::array<P, P::size> waiting{};
    LaneSums<P> sums(gradient, nullptr);
    for (Index r = 0; r < a.rows; ++r) {
        const T* row = a.data + r * stride;
        P sum = P::load(row);
        for (Index c = P::size; c < stride; c += P::size) sum += P::load(row + c);
        sums.push(sum, waiting);
    }
    sums.finish(waiting);
}

/// Runs kernel<P>(begin, end) over row ranges of about equal cost.
template <class T, class Kernel>
void for_csr_rows(const Execution& execution, const Csr<T>& mask, Index samples, const Kernel& kernel) {
    const int workers = execution.workers((mask.edges() + mask.rows) * padded<T>(samples));
    const Index shares = workers;
    const auto boundary = [&](Index share) -> Index {
        if (share == shares) return mask.rows;
        const auto cost_before = [&](Index row) { return mask.starts[row] - mask.starts[0] + 2 * row; };
        return *std::ranges::lower_bound(std::views::iota(Index{0}, mask.rows + 1),
                                         cost_before(mask.rows) * share / shares, {}, cost_before);
    };
    parallel_for(workers, shares, [&](Index share, int) {
        const Index begin = boundary(share);
        const Index end = boundary(share + 1);
        dispatch<T>(execution.instructions,
                    [&]<class P>() MIRACLE_KERNEL { kernel.template operator()<P>(begin, end); });
    });
}

/// y = (W ∘ M) x + bias, which may be null.
template <class T>
void csr_product(const Execution& execution, const Csr<T>& mask, const T* weights, const T* bias, Block<T> x,
                 Block<T> y) {
    for_csr_rows(execution, mask, x.cols, [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        gather_rows<P, Write::assign>(mask.slice(begin, end), weights,
                                      bias != nullptr ? bias + begin : nullptr, x, y.slice(begin, end));
    });
}

/// y += (W ∘ M) x. On the transposed pattern this is the input gradient.
template <class T>
void csr_add_product(const Execution& execution, const Csr<T>& mask, const T* weights, Block<T> x,
                     Block<T> y) {
    for_csr_rows(execution, mask, x.cols, [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        gather_rows<P, Write::add, T>(mask.slice(begin, end), weights, nullptr, x, y.slice(begin, end));
    });
}

/// gradient += M ∘ (adjoint xᵀ), at the edges only.
template <class T>
void csr_weight_gradient(const Execution& execution, const Csr<T>& mask, Block<T> adjoint, Block<T> x,
                         T* gradient) {
    for_csr_rows(execution, mask, x.cols, [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
        edge_products<P>(mask.slice(begin, end), adjoint.slice(begin, end), x, gradient);
    });
}

template <class T>
void bias_gradient(const Execution& execution, Block<T> adjoint, T* gradient) {
    for_ranges<T>(execution, adjoint.rows, 4 * adjoint.size(),
                  [&]<class P>(Index begin, Index end)
                      MIRACLE_KERNEL { row_sums<P>(adjoint.slice(begin, end), gradient + begin); });
}

} // namespace miracle::kernels
