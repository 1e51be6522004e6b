#pragma once

#include <miracle/core/autodiff/elementwise.hpp>
#include <miracle/core/kernels/edges.hpp>
#include <miracle/core/layers/mask.hpp>

// Masked layers whose wide side is too large to hold for a batch. They take it a tile at a time,
// in cache, so that neither the input nor its reconstruction is ever stored.

namespace miracle {

inline constexpr Index tile_rows = 128;

/// Supplies rows [first, first + tile.rows) of a wide matrix, with `first` a multiple of
/// tile_rows. The tile has room for tile_rows rows, and its padding must be filled too. Calls come
/// from several threads, may not throw, and must give the same values until the tape is reset.
template <class Source, class T>
concept TileSource = requires(const Source& source, Index first, Block<T> tile) {
    { source.rows() } -> std::convertible_to<Index>;
    { source.cols() } -> std::convertible_to<Index>;
    source.fill(first, tile);
};

/// A sigmoid's target cannot pass 1, so one above this marks a gap. Unlike a NaN, it survives -ffast-math.
inline constexpr double missing_above = 1.05;

namespace detail {
/// Calls visit(share, first row, tile) for each tile, a share's tiles in order on one thread.
/// A second tile of scratch space follows the first.
template <class T, class Source, class Visit>
void for_tiles(Tape<T>& tape, const Source& source, Index shares, const Visit& visit) {
    const Index tiles = divide_up(source.rows(), tile_rows);
    const int workers = tape.execution().workers(4 * source.rows() * padded<T>(source.cols()));
    const Block<T> space = tape.block(2 * tile_rows * workers, source.cols());
    parallel_for(workers, shares, [&](Index share, int worker) {
        for (Index t = tiles * share / shares; t < tiles * (share + 1) / shares; ++t) {
            const Index first = t * tile_rows;
            const Block<T> tile{space.row(2 * tile_rows * worker), std::min(tile_rows, source.rows() - first),
                                source.cols()};
            source.fill(first, tile);
            visit(share, first, tile);
        }
    });
}

/// Sums that tiles scatter into the narrow side, one block per share. The number of shares
/// follows from the mask alone, which fixes the order of summation for any thread count.
template <class T>
class ScatteredSums {
public:
    ScatteredSums(Tape<T>& tape, const Mask<T>& mask, Index samples)
        : shares_(shares(mask)), rows_(mask.cols()), sums_(tape.block(shares_ * rows_, samples)) {}

    static Index shares(const Mask<T>& mask) {
        if (mask.rows() < 16 * tile_rows) return 1;
        const auto affordable = static_cast<std::size_t>(mask.edges() / (8 * mask.cols() + 1));
        return std::clamp<Index>(static_cast<Index>(std::bit_floor(affordable)), 2, 16);
    }

    /// A share's sums, cleared when its first tile asks for them.
    Block<T> of(Index share, Index first, Index wide_rows) const {
        const Block<T> sums = sums_.slice(share * rows_, (share + 1) * rows_);
        if (first / tile_rows == divide_up(wide_rows, tile_rows) * share / shares_)
            std::fill_n(sums.data, sums.size(), T{0});
        return sums;
    }

    /// to[r] = start(r, its old value) + factor Σ shares.
    template <class Start>
    void total(const Execution& execution, T factor, Block<T> to, const Start& start) const {
        kernels::for_ranges<T>(
            execution, rows_, 4 * sums_.size(), [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
                const Index stride = to.stride();
                const Index size = to.size();
                for (Index r = begin; r < end; ++r)
                    for (Index i = r * stride; i < (r + 1) * stride; i += P::size) {
                        P sum = P::load(sums_.data + i);
                        for (Index share = 1; share < shares_; ++share)
                            sum += P::load(sums_.data + share * size + i);
                        (start.template operator()<P>(r, to.data + i) + sum * factor).store(to.data + i);
                    }
            });
    }

private:
    Index shares_;
    Index rows_;
    Block<T> sums_;
};

template <class T>
struct BlockTiles {
    Block<T> values;
    Index rows() const { return values.rows; }
    Index cols() const { return values.cols; }
    void fill(Index first, Block<T> tile) const { std::copy_n(values.row(first), tile.size(), tile.data); }
};
} // namespace detail

/// y = (W ∘ M)ᵀ x + b for a mask of inputs × outputs.
template <class T>
class StreamedEncoder {
public:
    Parameter<T> weights;
    Parameter<T> bias;

    explicit StreamedEncoder(const Mask<T>& mask = Mask<T>())
        : weights(mask.edges()), bias(mask.cols()), mask_(mask) {}

    const Mask<T>& mask() const { return mask_; }

    /// The source must outlive the tape's passes.
    template <TileSource<T> Source>
    Var<T> operator()(Tape<T>& tape, const Source& source) const {
        return record(tape, source, {});
    }

    /// For an input on the tape, such as one whose gradient is wanted.
    Var<T> operator()(Tape<T>& tape, Var<T> x) const {
        using Tiles = detail::BlockTiles<T>;
        return record(tape, *new (tape.template scratch<Tiles>(1)) Tiles{x.block()}, x);
    }

private:
    template <class Source>
    Var<T> record(Tape<T>& tape, const Source& source, Var<T> x) const {
        require(source.rows() == mask_.rows() && source.rows() > 0, "StreamedEncoder: ", source.rows(),
                " inputs for a mask of ", mask_.rows());
        const InstructionSet instructions = tape.execution().instructions;
        const kernels::Csr<T> csr = mask_.csr();
        const T* w = weights.values().data();
        const bool to_input = x && x.needs_gradient();
        const Var<T> y =
            tape.result(mask_.cols(), source.cols(), to_input || tape.tracks(weights) || tape.tracks(bias));
        const detail::ScatteredSums<T> sums(tape, mask_, source.cols());
        detail::for_tiles(tape, source, sums.shares(mask_), [&](Index share, Index first, Block<T> tile) {
            const Block<T> own = sums.of(share, first, csr.rows);
            kernels::dispatch<T>(instructions, [&]<class P>() MIRACLE_KERNEL {
                const Index last = first + tile.rows;
                kernels::prefetch_next_tile(csr, first, last, w);
                kernels::add_along_edges<P, kernels::Ask::ahead, T>(
                    csr, first, last, w, {csr.row_of, tile, first}, {csr.columns, own});
            });
        });
        sums.total(tape.execution(), 1, y.block(),
                   [b = bias.values().data()]<class P>(Index r, const T*)
                       MIRACLE_KERNEL { return P::all(b[r]); });

        tape.on_backward(y, [=, this, &tape, &source](Block<T> dy) {
            if (tape.tracks(bias)) kernels::bias_gradient(tape.execution(), dy, bias.gradient().data());
            if (to_input) kernels::csr_add_product(tape.execution(), csr, w, dy, tape.adjoint(x));
            if (!tape.tracks(weights)) return;
            T* gradient = weights.gradient().data();
            const Index shares = std::min<Index>(32, divide_up(csr.rows, 8 * tile_rows));
            detail::for_tiles(tape, source, shares, [&](Index, Index first, Block<T> tile) {
                kernels::dispatch<T>(instructions, [&]<class P>() MIRACLE_KERNEL {
                    const Index last = first + tile.rows;
                    kernels::prefetch_next_tile(csr, first, last, gradient);
                    kernels::edge_products<P, kernels::Ask::ahead, T>(
                        csr, first, last, {csr.row_of, tile, first}, {csr.columns, dy}, gradient);
                });
            });
        });
        return y;
    }

    Mask<T> mask_;
};

/// x̂ = sigmoid((W ∘ M) h + b) for a mask of outputs × inputs, fused with its squared error.
template <class T>
class StreamedDecoder {
public:
    Parameter<T> weights;
    Parameter<T> bias;

    explicit StreamedDecoder(const Mask<T>& mask = Mask<T>())
        : weights(mask.edges()), bias(mask.rows()), mask_(mask) {}

    /// x̂ itself, for when it is wanted whole. It has no gradient.
    Block<T> restore(Tape<T>& tape, Var<T> h) const {
        const Block<T> restored = tape.block(mask_.rows(), h.cols());
        kernels::csr_product(tape.execution(), mask_.csr(), weights.values().data(), bias.values().data(),
                             h.block(), restored);
        kernels::for_packs<T>(tape.execution(), restored.size(),
                              [x = restored.data]<class P>(Index i)
                                  MIRACLE_KERNEL { kernels::sigmoid(P::load(x + i)).store(x + i); });
        return restored;
    }

    /// The mean of (x̂ − x)² over the targets that are not missing; the padding must be missing.
    /// All gradients come from the same pass, and backward only scales them.
    template <TileSource<T> Source>
    Var<T> squared_error(Tape<T>& tape, Var<T> h, const Source& targets) const {
        require(h.rows() == mask_.cols() && targets.rows() == mask_.rows() && targets.rows() > 0 &&
                    h.cols() == targets.cols(),
                "StreamedDecoder: the input and targets do not fit a mask of ", mask_.rows(), " x ",
                mask_.cols());
        const bool has_gradient = h.needs_gradient() || tape.tracks(weights) || tape.tracks(bias);
        const Var<T> error = tape.result(1, 1, has_gradient);
        const kernels::Csr<T> csr = mask_.csr();
        const detail::ScatteredSums<T> d_input(tape, mask_, h.cols());
        T* d_weights = zero_padded(tape, weights.size());
        T* d_bias = zero_padded(tape, bias.size());
        const Index tiles = divide_up(csr.rows, tile_rows);
        auto* totals = tape.template scratch<Totals>(tiles);

        detail::for_tiles(tape, targets, d_input.shares(mask_), [&](Index share, Index first, Block<T> tile) {
            const Index last = first + tile.rows;
            const Block<T> logits{tile.row(tile_rows), tile.rows, tile.cols};
            const kernels::EdgeEnds<T> outputs{csr.row_of, logits, first};
            const kernels::EdgeEnds<T> inputs{csr.columns, h.block()};
            const kernels::EdgeEnds<T> sums{csr.columns, d_input.of(share, first, csr.rows)};
            const T* w = weights.values().data();
            const T* b = bias.values().data();
            const Index begin = csr.starts[first];
            const Index end = csr.starts[last];
            std::fill(d_weights + begin, d_weights + end, T{0});
            std::fill(d_bias + first, d_bias + last, T{0});
            kernels::dispatch<T>(tape.execution().instructions, [&]<class P>() MIRACLE_KERNEL {
                using namespace kernels;
                fill_rows<P>(logits, b + first);
                add_along_edges<P, Ask::nothing>(csr, first, last, w, inputs, outputs);
                prefetch_next_tile(csr, first, last, w, d_weights);
                prefetch_range(b, last, std::min(csr.rows, last + tile_rows));
                prefetch_range(d_bias, last, std::min(csr.rows, last + tile_rows));
                const Index stride = logits.stride();
                const Index edges = csr.edges();
                totals[first / tile_rows] = to_slopes<P>(logits.data, tile, [=](Index step) MIRACLE_KERNEL {
                    // The sums that this tile scatters into, and the inputs that the next one gathers.
                    if (begin + step >= end) return;
                    prefetch_strip<2>(sums.at(begin + step, stride));
                    if (end + step < edges) prefetch_strip<2>(inputs.at(end + step, stride));
                });
                if (!has_gradient) return;
                row_sums<P>(logits, d_bias + first);
                edge_products<P, Ask::nothing>(csr, first, last, outputs, inputs, d_weights);
                add_along_edges<P, Ask::nothing>(csr, first, last, w, outputs, sums);
            });
        });
        double squares = 0;
        double observed = 0;
        for (const Totals& tile : std::span(totals, tiles)) {
            squares += tile.squares;
            observed += tile.observed;
        }
        const double share = observed > 0 ? 1 / observed : 0;
        error.block()(0, 0) = static_cast<T>(squares * share);

        tape.on_backward(error, [=, this, &tape](Block<T> dy) {
            const Execution& execution = tape.execution();
            const auto factor = static_cast<T>(2 * share * *dy.data);
            if (tape.tracks(weights))
                detail::add_scaled(execution, factor, d_weights, weights.size(), weights.gradient().data());
            if (tape.tracks(bias))
                detail::add_scaled(execution, factor, d_bias, bias.size(), bias.gradient().data());
            if (!h.needs_gradient()) return;
            const auto claim = tape.claim_adjoint(h);
            d_input.total(execution, factor, claim.first,
                          [is_new = claim.second]<class P>(Index, const T* old)
                              MIRACLE_KERNEL { return is_new ? P::all(0) : P::load(old); });
        });
        return error;
    }

private:
    struct Totals {
        T squares;
        T observed;
    };

    static T* zero_padded(Tape<T>& tape, Index size) {
        T* values = tape.scratch(size);
        std::fill(values + size, values + padded<T>(size), T{0});
        return values;
    }

    /// Replaces each logit by (x̂ − x) x̂ (1 − x̂), or by 0 where x is missing. The arithmetic leaves
    /// the memory system idle, so ahead(step) gets to prefetch at every cache line.
    template <class P, class Ahead>
    MIRACLE_KERNEL static Totals to_slopes(T* logits, Block<T> targets, const Ahead& ahead) {
        constexpr Index line = padded<T>(1);
        kernels::exp_of_negated<P>(logits, targets.size());
        P squares = P::all(0);
        P observed = P::all(0);
        for (Index step = 0, lines = targets.size() / line; step < lines; ++step) {
            ahead(step);
            kernels::unrolled<line / P::size>([&](Index k) MIRACLE_KERNEL {
                const Index i = step * line + k * P::size;
                const P target = P::load(targets.data + i);
                const P restored = P::all(1) / (P::load(logits + i) + 1);
                const P residual = kernels::unless_above(restored - target, target, T(missing_above));
                add_product(squares, residual, residual);
                observed += kernels::unless_above(P::all(1), target, T(missing_above));
                (residual * (restored - restored * restored)).store(logits + i);
            });
        }
        return {kernels::lane_sum(squares), kernels::lane_sum(observed)};
    }

    Mask<T> mask_;
};

} // namespace miracle
