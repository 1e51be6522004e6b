#pragma once

#include <miracle/core/autodiff/tape.hpp>
#include <miracle/core/support/random.hpp>
#include <miracle/data/sliced_feed.hpp>

namespace miracle {

/// Samples of any tasks, decoded and scaled whenever a layer asks for a run of their sites.
template <class T>
class Batch {
public:
    struct Inputs {
        const Batch* batch;
        bool drops_out;

        Index samples() const { return batch->size(); }

        template <class P>
        MIRACLE_KERNEL void read(Index sample, Index first, Index count, T* out) const {
            if (sample >= samples()) return void(std::fill_n(out, count, T{0}));
            const Lane& lane = batch->lanes_[sample];
            const T* const factors = drops_out && !batch->pattern_.empty()
                                         ? batch->pattern_.data() + pattern_offset(lane.noise, first)
                                         : nullptr;
            lane.feed->template scale<P>(lane.sample, lane.codes + first, lane.upcoming(first, count),
                                         lane.feed->arranged(), first, count, factors, out);
        }
    };

    struct Targets {
        const Batch* batch;

        Index samples() const { return batch->size(); }

        template <class P>
        MIRACLE_KERNEL void read(Index sample, Index first, Index count, T* out) const {
            if (sample >= samples()) return void(std::fill_n(out, count, missing_beta<T>));
            const Lane& lane = batch->lanes_[sample];
            Betas::for_packs<P>(lane.codes + first, lane.upcoming(first, count), count,
                                [out](Index j, const P& beta) MIRACLE_KERNEL { beta.store(out + j); });
        }
    };

    explicit Batch(const Execution& execution) : execution_(execution) {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch() = default;

    Index size() const { return std::ssize(lanes_); }
    void reserve(Index samples) { lanes_.reserve(samples); }
    void clear() { lanes_.clear(); }

    /// `noise` decides which of the sample's sites drop out.
    void add(const SlicedFeed<T>& feed, Index sample, std::uint64_t noise = 0) {
        lanes_.push_back({&feed, sample, noise | 1U, feed.kept(sample)});
    }

    /// Call it after the last add(). It arranges the samples that their feeds did not keep.
    void load() {
        if (std::ranges::all_of(lanes_, [](const Lane& lane) { return lane.codes != nullptr; })) return;
        const Index step = lanes_[0].feed->step();
        const int workers = static_cast<int>(std::min<Index>(execution_.workers(size() * step), size()));
        Index probes = 0;
        for (const Lane& lane : lanes_) probes = std::max(probes, lane.feed->betas().probe_count());
        codes_.resize(std::max(std::ssize(codes_), size() * step + workers * (probes + 1)));
        parallel_for(workers, size(), [&](Index i, int worker) {
            Lane& lane = lanes_[i];
            if (lane.codes != nullptr) return;
            lane.feed->arrange(lane.sample, codes_.data() + size() * step + worker * (probes + 1),
                               codes_.data() + i * step);
            lane.codes = codes_.data() + i * step;
        });
    }

    /// Draws a pattern of kept and dropped inputs. Each sample and run reads it from a random
    /// offset, which costs one load per pack and can be replayed by the backward pass.
    void draw_dropout(double rate, Random& random) {
        const auto dropped = static_cast<Index>(std::lround(rate * pattern_size));
        pattern_.resize(pattern_size + kernels::run_places);
        const std::span pattern(pattern_.data(), pattern_size);
        std::ranges::fill(pattern, static_cast<T>(pattern_size) / static_cast<T>(pattern_size - dropped));
        std::fill_n(pattern.begin(), dropped, T{0});
        random.shuffle(pattern);
        std::copy_n(pattern.begin(), kernels::run_places, pattern_.begin() + pattern_size);
    }

    const Inputs& inputs() const { return inputs_; }
    const Inputs& whole() const { return whole_; } ///< without dropout
    const Targets& targets() const { return targets_; }

private:
    static constexpr unsigned pattern_bits = 10;
    static constexpr Index pattern_size = Index{1} << pattern_bits;

    struct Lane {
        const SlicedFeed<T>* feed;
        Index sample;
        std::uint64_t noise;
        const BetaCode* codes;

        MIRACLE_KERNEL const BetaCode* upcoming(Index first, Index count) const {
            return codes + std::min(first + std::max(count, kernels::run_places), feed->places() - count);
        }
    };

    static Index pattern_offset(std::uint64_t noise, Index first) {
        const std::uint64_t mixed = noise * static_cast<std::uint64_t>(first + 1);
        return static_cast<Index>(((mixed ^ (mixed >> 32U)) * 0x9e3779b97f4a7c15ULL) >> (64 - pattern_bits));
    }

    Execution execution_;
    std::vector<Lane> lanes_;
    Buffer<BetaCode> codes_;
    Buffer<T> pattern_;
    Inputs inputs_{this, true};
    Inputs whole_{this, false};
    Targets targets_{this};
};

/// Calls visit(first, batch) for runs of `samples`, each on a fresh tape.
template <class T, class Visit>
void for_batches(Tape<T>& tape, const SlicedFeed<T>& feed, const Indices& samples, const Visit& visit) {
    Batch<T> batch(tape.execution());
    for (Index first = 0; first < std::ssize(samples); first += kernels::strip_samples) {
        tape.execution().check_stop();
        batch.clear();
        for (Index i = first; i < std::min(first + kernels::strip_samples, std::ssize(samples)); ++i)
            batch.add(feed, samples[i]);
        batch.load();
        tape.reset();
        visit(first, batch);
    }
}

} // namespace miracle
