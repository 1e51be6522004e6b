#pragma once

#include <miracle/core/layers/streamed.hpp>
#include <miracle/data/feed.hpp>

namespace miracle {

/// Samples of any tasks, read straight from their betas whenever a layer asks for a tile.
template <class T>
class Batch {
public:
    /// What multiplies the scaled sites.
    enum class Weights { dropout, gate, none };

    /// An encoder's input, or with Scaled = false the decoder's target.
    template <bool Scaled>
    struct Tiles {
        const Batch* batch;
        Weights weights = Weights::none;
        Index rows() const { return batch->lanes_.front().feed->sites(); }
        Index cols() const { return batch->size(); }
        void fill(Index first, Block<T> tile) const {
            kernels::dispatch<T>(batch->instructions_, [&]<class P>() MIRACLE_KERNEL {
                batch->template gather<P, Scaled>(weights, first, tile);
            });
        }
    };

    explicit Batch(const Execution& execution)
        : instructions_(execution.instructions), kept_(pattern_size + tile_rows, T{1}) {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch() = default;

    Index size() const { return std::ssize(lanes_); }
    void reserve(Index samples) {
        lanes_.reserve(samples);
        scalings_.reserve(samples);
    }
    void clear() {
        lanes_.clear();
        scalings_.clear();
    }

    /// `noise` decides which of the sample's sites drop out.
    void add(const Feed<T>& feed, Index sample, std::uint64_t noise = 0) {
        lanes_.push_back({&feed, sample, noise | 1U, feed.reading().level(sample), feed.gate(sample)});
        if (std::ranges::count(scalings_, &feed.scaling()) == 0) scalings_.push_back(&feed.scaling());
    }

    /// Draws a pattern of kept and dropped inputs. Each sample and tile reads it from a random
    /// offset, which costs one load per pack and can be replayed by the backward pass.
    void draw_dropout(double rate, Random& random) {
        const auto dropped = static_cast<Index>(std::lround(rate * pattern_size));
        const std::span pattern(kept_.data(), pattern_size);
        std::ranges::fill(pattern, static_cast<T>(pattern_size) / static_cast<T>(pattern_size - dropped));
        std::fill_n(pattern.begin(), dropped, T{0});
        random.shuffle(pattern);
        std::copy_n(pattern.begin(), tile_rows, kept_.begin() + pattern_size);
    }

    const Tiles<true>& inputs() const { return inputs_; }
    const Tiles<true>& gated() const { return gated_; }
    const Tiles<true>& whole() const { return whole_; } ///< without dropout
    const Tiles<false>& targets() const { return targets_; }

private:
    static constexpr unsigned pattern_bits = 10;
    static constexpr Index pattern_size = Index{1} << pattern_bits;

    struct Lane {
        const Feed<T>* feed;
        Index sample;
        std::uint64_t noise;
        Level level;
        const T* gate;
    };

    /// Scales P::size samples along their sites, then turns them into the tile's columns.
    template <class P, bool Scaled>
    MIRACLE_KERNEL void gather(Weights weights, Index first, Block<T> tile) const {
        alignas(line_bytes) std::array<T, P::size * tile_rows> rows;
        const Index stride = tile.stride();
        if constexpr (Scaled)
            for (const Scaling<T>* scaling : scalings_) {
                const Index end = std::min(first + 2 * tile_rows, std::ssize(scaling->mean));
                kernels::prefetch_range(scaling->mean.data(), first + tile_rows, end);
                kernels::prefetch_range(scaling->factor.data(), first + tile_rows, end);
            }
        for (Index column = 0; column < stride; column += P::size) {
            for (Index k = 0; k < P::size; ++k) {
                T* row = rows.data() + k * tile_rows;
                if (column + k < size()) read<P, Scaled>(lanes_[column + k], weights, first, row);
                else std::fill_n(row, tile_rows, Scaled ? T{0} : missing_beta<T>);
            }
            for (Index site = 0; site < tile.rows; site += P::size)
                kernels::transpose_square<P>(rows.data() + site, tile_rows,
                                             tile.data + site * stride + column, stride);
        }
    }

    template <class P, bool Scaled>
    MIRACLE_KERNEL void read(const Lane& lane, Weights weights, Index first, T* row) const {
        const Feed<T>& feed = *lane.feed;
        const Betas& betas = feed.betas();

        std::array<BetaCode, tile_rows> room;
        const auto& tile = feed.tile(first);
        const BetaCode* codes =
            tile.is_in_place ? tile.start.at(lane.sample) : betas.codes(lane.sample, feed.run(first), room);
        write<P, Scaled>(lane, weights, first, feed.tile(first + tile_rows).start.at(lane.sample), row,
                         [codes](Index j) MIRACLE_KERNEL { return Betas::decode<P>(codes + j); });
    }

    /// Runs body(j) for a tile's packs. A batch reads more streams at once than the processor
    /// follows by itself, so the sample's `upcoming` codes are asked for along the way.
    template <class P, class Body>
    MIRACLE_KERNEL static void for_tile_packs(const BetaCode* upcoming, const Body& body) {
        constexpr Index line = padded<BetaCode>(1);
        for (Index j = 0; j < tile_rows; j += line) {
            if (upcoming != nullptr) __builtin_prefetch(upcoming + j, 0, 2);
            kernels::unrolled<line / P::size>([&](Index k) MIRACLE_KERNEL { body(j + k * P::size); });
        }
    }

    template <class P, bool Scaled, class Beta>
    MIRACLE_KERNEL void write(const Lane& lane, [[maybe_unused]] Weights weights, Index first,
                              const BetaCode* upcoming, T* row, const Beta& beta_at) const {
        if constexpr (!Scaled) {
            for_tile_packs<P>(upcoming, [&](Index j) MIRACLE_KERNEL { beta_at(j).store(row + j); });
        } else {
            const Scaling<T>& scaling = lane.feed->scaling();
            const T* mean = scaling.mean.data() + first;
            const T* factor = scaling.factor.data() + first;
            std::array<T, tile_rows> adjusted;
            if (scaling.slopes.cols() > 0) mean = expected_betas<P>(lane, first, adjusted.data());
            const T* kept = weights == Weights::gate ? lane.gate + first : ones_.data();
            if (weights == Weights::dropout) kept = kept_.data() + pattern_offset(lane.noise, first);
            const bool is_logit = scaling.is_logit;
            const Level level = lane.level;
            for_tile_packs<P>(upcoming, [&](Index j) MIRACLE_KERNEL {
                const P beta = beta_at(j);
                const P value = is_logit ? levelled_logit(beta, level) : beta;
                const P scaled = kernels::clamp((value - P::load(mean + j)) * P::load(factor + j),
                                                -Scaling<T>::input_limit, Scaling<T>::input_limit);
                kernels::unless_above(scaled * P::load(kept + j), beta, T(missing_above)).store(row + j);
            });
        }
    }

    template <class P>
    MIRACLE_KERNEL static const T* expected_betas(const Lane& lane, Index first, T* out) {
        const Scaling<T>& scaling = lane.feed->scaling();
        std::copy_n(scaling.mean.data() + first, tile_rows, out);
        for (Index k = 0; k < scaling.slopes.cols(); ++k) {
            const T covariate = lane.feed->covariate(lane.sample, k);
            for (Index j = 0; j < tile_rows; j += P::size)
                (P::load(&scaling.slopes(first + j, k)) * covariate).add_to(out + j);
        }
        return out;
    }

    static Index pattern_offset(std::uint64_t noise, Index first) {
        const std::uint64_t mixed = noise * static_cast<std::uint64_t>(first + 1);
        return static_cast<Index>(((mixed ^ (mixed >> 32U)) * 0x9e3779b97f4a7c15ULL) >> (64 - pattern_bits));
    }

    InstructionSet instructions_;
    std::vector<Lane> lanes_;
    std::vector<const Scaling<T>*> scalings_; ///< those of the lanes, once each
    Buffer<T> kept_;
    Buffer<T> ones_ = Buffer<T>(tile_rows, T{1});
    Tiles<true> inputs_{this, Weights::dropout};
    Tiles<true> gated_{this, Weights::gate};
    Tiles<true> whole_{this};
    Tiles<false> targets_{this};
};

} // namespace miracle
