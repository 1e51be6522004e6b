#pragma once

#include <miracle/core/layers/slices.hpp>
#include <miracle/data/feed.hpp>

namespace miracle {

/// A feed in the order in which a network's site layers hold the sites.
template <class T>
class SlicedFeed : public Feed<T> {
public:
    SlicedFeed(Feed<T> feed, std::shared_ptr<const Slices<T>> slices)
        : Feed<T>(std::move(feed)), slices_(std::move(slices)) {
        const Scaling<T>& scaling = this->scaling();
        arranged_.mean = slices_->template arranged<T>(scaling.mean);
        arranged_.factor = slices_->template arranged<T>(scaling.factor);
        arranged_.slopes.setZero(places(), scaling.slopes.cols());
        arranged_.slopes(slices_->row_places, every) = scaling.slopes.topRows(this->sites());
        sources_ = slices_->arranged(this->probes(), -1);
    }

    Index places() const { return slices_->places(); }
    const Scaling<T>& arranged() const { return arranged_; }

    /// Codes from one sample to the next. An odd number of cache lines spreads them over the cache's sets.
    Index step() const { return (divide_up(places(), padded<BetaCode>(1)) | 1) * padded<BetaCode>(1); }

    /// Writes a sample's codes by place. `room` needs one code more than the betas have probes.
    void arrange(Index sample, BetaCode* room, BetaCode* out) const {
        *room++ = missing_code;
        this->betas().codes()->read_row(sample, std::span(room, this->betas().probe_count()));
        const int* const sources = sources_.data();
#pragma GCC unroll 8
        for (Index place = 0, count = places(); place < count; ++place) out[place] = room[sources[place]];
    }

    /// Arranges these samples once, for all the batches that draw them.
    void keep(const Indices& samples, const Execution& execution) {
        const std::size_t size = samples.size() * step();
        kept_.reset(AlignedAllocator<BetaCode>().allocate(size),
                    [size](BetaCode* codes) { AlignedAllocator<BetaCode>().deallocate(codes, size); });
        kept_at_.assign(this->betas().sample_count(), -1);
        const Index parts = std::min<Index>(64, std::ssize(samples));
        parallel_jobs(execution, parts, [&](Index part) {
            std::vector<BetaCode> room(this->betas().probe_count() + 1);
            for (Index i = std::ssize(samples) * part / parts; i < std::ssize(samples) * (part + 1) / parts;
                 ++i)
                arrange(samples[i], room.data(), kept_.get() + (kept_at_[samples[i]] = i * step()));
        });
    }

    /// Null if the sample was not kept.
    const BetaCode* kept(Index sample) const {
        return kept_at_.empty() || kept_at_[sample] < 0 ? nullptr : kept_.get() + kept_at_[sample];
    }

private:
    std::shared_ptr<const Slices<T>> slices_;
    Scaling<T> arranged_;
    Buffer<int> sources_; ///< each place's probe, or -1
    std::shared_ptr<BetaCode> kept_;
    Indices kept_at_;
};

} // namespace miracle
