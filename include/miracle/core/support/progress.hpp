#pragma once

#include <algorithm>
#include <functional>
#include <mutex>
#include <utility>

namespace miracle {

/// Told the share of a job that is done, from one thread at a time. It may throw to cancel the job.
using ProgressCallback = std::function<void(double)>;

/// Adds up work from several threads for a ProgressCallback.
class ProgressMeter {
public:
    ProgressMeter(ProgressCallback callback, double total) : callback_(std::move(callback)), total_(total) {}

    void advance(double amount) {
        if (!callback_) return;
        const std::scoped_lock lock(mutex_);
        done_ += amount;
        callback_(std::min(1.0, done_ / total_));
    }

    /// The callback for a part of the job that counts as `amount`.
    ProgressCallback part(double amount = 1) {
        if (!callback_) return {};
        return [this, amount, reported = 0.0](double share) mutable {
            advance(amount * (share - reported));
            reported = share;
        };
    }

private:
    ProgressCallback callback_;
    double total_;
    double done_ = 0;
    std::mutex mutex_;
};

} // namespace miracle
