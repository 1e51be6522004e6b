#pragma once

#include <miracle/core/support/error.hpp>

#include <limits>

namespace miracle {

/// Counts the epochs since a score, higher being better, last improved.
class Stall {
public:
    /// True if `score` is the best so far.
    bool improves(double score) {
        ++epochs_;
        if (score <= best_) return false;
        best_ = score;
        epochs_ = 0;
        return true;
    }

    int epochs() const { return epochs_; }
    void restart() { epochs_ = 0; }

private:
    double best_ = std::numeric_limits<double>::lowest();
    int epochs_ = 0;
};

struct PlateauOptions {
    double factor = 0.5;
    int patience = 6; ///< epochs without improvement that are tolerated
};

/// Multiplies an optimiser's rates by a factor whenever a score stalls.
class ReduceOnPlateau {
public:
    explicit ReduceOnPlateau(const PlateauOptions& options = {}) : options_(options) {
        require(options.factor > 0 && options.factor <= 1 && options.patience >= 0,
                "reduce-on-plateau needs a factor in (0, 1] and a patience of 0 or more");
    }

    template <class Optimiser>
    void observe(double score, Optimiser& optimiser) {
        if (stall_.improves(score) || stall_.epochs() <= options_.patience) return;
        for (auto& group : optimiser.groups()) group.rate *= options_.factor;
        stall_.restart();
    }

private:
    PlateauOptions options_;
    Stall stall_;
};

} // namespace miracle
