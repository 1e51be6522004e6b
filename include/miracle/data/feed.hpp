#pragma once

#include <miracle/data/scaling.hpp>

namespace miracle {

/// A cohort's betas as a model sees them. The scaling must outlive it.
template <class T>
class Feed {
public:
    /// Where a tile's codes lie.
    struct Tile {
        BetaCodes::Column start; ///< empty if the first site is absent
        bool is_adjacent = false;
        bool is_in_place = false; ///< a whole tile of codes follows `start`
    };

    /// `probes` gives each of the model's sites in `betas`, or -1; `design` is all its samples × covariates.
    /// Only `samples` may be read through it.
    Feed(const Betas& betas, std::vector<int> probes, const Scaling<T>& scaling, Eigen::MatrixXd design,
         const Indices& samples = {}, const Execution& execution = {})
        : betas_(betas.encoded(execution)), scaling_(&scaling), probes_(std::move(probes)),
          design_(std::move(design)),
          reading_(scaling.is_levelled ? levelled_reading(execution, betas_, samples, probes_, scaling)
                                       : Reading{scaling.is_logit}) {
        for (Index first = 0; first < sites(); first += tile_rows) {
            const auto run = ProbeRun::of(&probes_[first], std::min(tile_rows, sites() - first));
            Tile& tile = tiles_.emplace_back();
            tile.is_adjacent = run.is_adjacent;
            if (probes_[first] < 0) continue;
            tile.start = betas_.codes()->column(probes_[first]);
            tile.is_in_place = run.is_adjacent && run.count == tile_rows;
        }
        tiles_.emplace_back();
    }

    Index sites() const { return std::ssize(probes_); }
    const Betas& betas() const { return betas_; }
    const Scaling<T>& scaling() const { return *scaling_; }
    const std::vector<int>& probes() const { return probes_; }
    const Eigen::MatrixXd& design() const { return design_; }
    const Reading& reading() const { return reading_; }

    /// For training: sample i goes through gates[gate_of[i]], which must not have seen its label.
    void cross_fit(std::vector<Buffer<T>> gates, Indices gate_of) {
        gates_ = std::move(gates);
        gate_of_ = std::move(gate_of);
    }
    const T* gate(Index sample) const {
        return (gates_.empty() ? scaling_->gate : gates_[gate_of_[sample]]).data();
    }

    T covariate(Index sample, Index k) const { return static_cast<T>(design_(sample, k)); }

    /// The probes of the tile that starts at site `first`.
    ProbeRun run(Index first) const {
        return {&probes_[first], std::min(tile_rows, sites() - first), tile(first).is_adjacent};
    }

    /// An empty tile follows the last.
    const Tile& tile(Index first) const { return tiles_[static_cast<std::size_t>(first) / tile_rows]; }

private:
    Betas betas_;
    const Scaling<T>* scaling_;
    std::vector<int> probes_;
    std::vector<Tile> tiles_;
    Eigen::MatrixXd design_;
    Reading reading_;
    std::vector<Buffer<T>> gates_;
    Indices gate_of_;
};

} // namespace miracle
