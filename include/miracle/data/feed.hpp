#pragma once

#include <miracle/core/layers/streamed.hpp>
#include <miracle/data/betas.hpp>

namespace miracle {

/// How one task's betas become the encoder's input: (beta − mean − slopes · covariates) · factor,
/// limited to ±input_limit, and 0 for a missing beta.
template <class T>
struct Scaling {
    /// In standard deviations. A site that barely varied in training cannot swamp the rest.
    static constexpr T input_limit = 8;

    Buffer<T> mean;
    Buffer<T> factor; ///< 0 for a site that the task's training samples did not measure
    Matrix<T> slopes; ///< sites × covariate columns

    Scaling() = default;

    /// The arrays are padded to whole tiles.
    Scaling(Index sites, Index covariates)
        : mean(round_up(sites, tile_rows)), factor(mean),
          slopes(Matrix<T>::Zero(std::ssize(mean), covariates)) {}
};

/// A cohort's betas as a model sees them. The scaling must outlive it.
template <class T>
class Feed {
public:
    /// Where a tile's codes lie.
    struct Tile {
        BetaCodes::Column start; ///< empty for a view, and if the first site is absent
        bool is_adjacent = false;
        bool is_in_place = false; ///< a whole tile of codes follows `start`
    };

    /// `probes` gives each of the model's sites in `betas`, or -1; `design` is samples × covariates.
    Feed(Betas betas, std::vector<int> probes, const Scaling<T>& scaling, Eigen::MatrixXd design)
        : betas_(std::move(betas)), scaling_(&scaling), probes_(std::move(probes)),
          design_(std::move(design)) {
        for (Index first = 0; first < sites(); first += tile_rows) {
            const auto run = ProbeRun::of(&probes_[first], std::min(tile_rows, sites() - first));
            Tile& tile = tiles_.emplace_back();
            tile.is_adjacent = run.is_adjacent;
            if (betas_.codes() == nullptr || probes_[first] < 0) continue;
            tile.start = betas_.codes()->column(probes_[first]);
            tile.is_in_place = run.is_adjacent && run.count == tile_rows;
        }
        tiles_.emplace_back();
    }

    Index sites() const { return std::ssize(probes_); }
    const Betas& betas() const { return betas_; }
    const Scaling<T>& scaling() const { return *scaling_; }
    const std::vector<int>& probes() const { return probes_; }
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
};

} // namespace miracle
