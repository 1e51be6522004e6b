#pragma once

#include <miracle/core/support/checkpoint.hpp>
#include <miracle/core/support/indices.hpp>

#include <map>
#include <mutex>

namespace miracle {

/// Lets a computation's jobs, such as folds, run on several machines. Given part K of N, the computation runs
/// every Nth job, leaves their results here, and returns nothing of use. Given the results of all the parts,
/// it ends as one run would have. Several threads may call it at once.
class Shard {
public:
    using Results = std::map<Index, std::string>; ///< by piece of work

    /// Counts from 1.
    Shard(Index part, Index parts) : part_(part), parts_(parts) {
        require(part >= 1 && part <= parts && parts <= 1'000'000, "a shard is K of N with 1 <= K <= N, not ",
                part, " of ", parts);
    }

    explicit Shard(Results of_all_parts) : results_(std::move(of_all_parts)) {}

    Index part() const { return part_; }
    Index parts() const { return parts_; }
    bool is_merged() const { return parts_ == 0; }
    bool runs(Index job) const { return !is_merged() && job % parts_ == part_ - 1; }
    const Results& results() const { return results_; }

    /// Keeps the values of a piece of work or, once merged, restores them; see StateStream.
    template <class... Values>
    void exchange(Index piece, Values&... values) {
        const std::scoped_lock lock(mutex_);
        if (is_merged() && !results_.contains(piece)) fail("the shards lack some of this run's work");
        StateStream stream = is_merged() ? StateStream(results_[piece]) : StateStream();
        stream(values...);
        if (!is_merged()) results_[piece] = stream.bytes();
    }

private:
    Index part_ = 0;
    Index parts_ = 0;
    Results results_;
    std::mutex mutex_;
};

} // namespace miracle
