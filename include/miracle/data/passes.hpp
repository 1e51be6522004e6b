#pragma once

#include <miracle/core/algebra/products.hpp>
#include <miracle/core/autodiff/tape.hpp>
#include <miracle/data/feed.hpp>

// Passes over a task's scaled sites, as the network sees them, without holding them all.
namespace miracle {

/// Some samples' sites, in the model's own order, a tile at a time. The feed must outlive it.
template <class T>
class SiteTiles {
public:
    /// With `are_scaled` false, it gives the betas themselves.
    SiteTiles(const Feed<T>& feed, Indices samples, const Execution& execution, bool are_scaled = true)
        : feed_(feed), samples_(std::move(samples)), instructions_(execution.instructions),
          are_scaled_(are_scaled) {}

    Index samples() const { return std::ssize(samples_); }

    /// `first` is a multiple of tile_rows, and the tile has room for that many rows.
    void fill(Index first, Block<T> tile) const {
        const ProbeRun run = ProbeRun::of(&feed_.probes()[first], tile.rows);
        const bool has_next = first + tile_rows < feed_.sites() && feed_.probes()[first + tile_rows] >= 0;
        const Reader reader{this, run,
                            has_next ? feed_.betas().codes()->column(feed_.probes()[first + tile_rows])
                                     : BetaCodes::Column{}};
        kernels::dispatch<T>(instructions_,
                             [&]<class P>() MIRACLE_KERNEL { kernels::read_tile<P>(reader, first, tile); });
    }

private:
    struct Reader {
        const SiteTiles* tiles;
        ProbeRun run;
        BetaCodes::Column next;

        template <class P>
        MIRACLE_KERNEL void read(Index column, Index first, Index count, T* out) const {
            if (column >= tiles->samples()) return void(std::fill_n(out, count, T{0}));
            const Feed<T>& feed = tiles->feed_;
            const Index sample = tiles->samples_[column];

            if (!tiles->are_scaled_) return feed.betas().template read<P>(sample, run, out);
            std::array<BetaCode, tile_rows> room;
            const BetaCode* const codes = feed.betas().codes(sample, run, room);
            feed.template scale<P>(sample, codes, next.first != nullptr ? next.at(sample) : codes,
                                   feed.scaling(), first, count, nullptr, out);
        }
    };

    const Feed<T>& feed_;
    Indices samples_;
    InstructionSet instructions_;
    bool are_scaled_;
};

/// The matrix X of some samples × sites. The feed must outlive it.
class SiteMatrix {
public:
    SiteMatrix(const Feed<float>& feed, const Indices& samples, const Execution& execution)
        : tiles_(feed, samples, execution), sites_(feed.sites()), execution_(execution) {}

    Index samples() const { return tiles_.samples(); }
    Index sites() const { return sites_; }

    /// Calls visit(first site, columns of X) for runs of sites, from several threads.
    void for_runs(const std::function<void(Index, const single::View&)>& visit) const {
        for_shares([&](Index, Index first, const single::View& x) { visit(first, x); });
    }

    /// The sum of term(first site, columns of X) over the runs, in an order that no thread count changes.
    Eigen::MatrixXd sum(const std::function<Eigen::MatrixXf(Index, const single::View&)>& term) const {
        std::vector<Eigen::MatrixXf> sums(shares());
        for_shares([&](Index share, Index first, const single::View& x) {
            if (sums[share].size() == 0) sums[share] = term(first, x);
            else sums[share] += term(first, x);
        });
        Eigen::MatrixXd total = sums[0].cast<double>();
        for (std::size_t share = 1; share < sums.size(); ++share) total += sums[share].cast<double>();
        return total;
    }

    /// X Xᵀ
    Eigen::MatrixXd gram() const {
        return sum([](Index, const single::View& run) { return single::lower_gram(run); })
            .selfadjointView<Eigen::Lower>();
    }

    /// X w, for w of sites × columns.
    Eigen::MatrixXd times(const Eigen::MatrixXf& w) const {
        return sum([&](Index first, const single::View& x) {
            return single::product(x, w.middleRows(first, x.cols()));
        });
    }

    /// Xᵀ a, for a of samples × columns.
    Eigen::MatrixXf transposed_times(const Eigen::MatrixXf& a) const {
        Eigen::MatrixXf result(sites_, a.cols());
        for_runs([&](Index first, const single::View& x) {
            result.middleRows(first, x.cols()) = single::cross_product(x, a);
        });
        return result;
    }

private:
    static constexpr Index run = 4 * tile_rows;

    Index shares() const {
        return std::clamp<Index>(sites_ / (4 * run), std::min<Index>(4, divide_up(sites_, run)), 64);
    }

    void for_shares(const std::function<void(Index, Index, const single::View&)>& visit) const {
        const Index runs = divide_up(sites_, run);
        parallel_jobs(execution_, shares(), [&](Index share) {
            Buffer<float> room(run * padded<float>(samples()));
            for (Index r = runs * share / shares(); r < runs * (share + 1) / shares(); ++r) {
                const Block<float> block{room.data(), std::min(run, sites_ - r * run), samples()};
                for (Index k = 0; k < block.rows; k += tile_rows)
                    tiles_.fill(r * run + k, block.slice(k, std::min(k + tile_rows, block.rows)));
                visit(share, r * run,
                      Eigen::Map<const Eigen::MatrixXf, 0, Eigen::OuterStride<>>(
                          block.data, block.cols, block.rows, Eigen::OuterStride<>(block.stride())));
            }
        });
    }

    SiteTiles<float> tiles_;
    Index sites_;
    Execution execution_;
};

/// Enough tiles to tell how far a sample lies from others.
inline Indices telling_tiles(Index sites) { return sampled_tiles(sites, 64); }

/// The scaled sites of the tiles that begin at `firsts` × samples, padded with zeros.
template <class T>
Eigen::MatrixXf tiles_of(const Feed<T>& feed, const Indices& firsts, const Indices& samples,
                         const Execution& execution) {
    Eigen::MatrixXf x = Eigen::MatrixXf::Zero(tile_rows * std::ssize(firsts), std::ssize(samples));
    const SiteTiles<T> tiles(feed, samples, execution);
    parallel_jobs(execution, std::ssize(firsts), [&](Index t) {
        Buffer<T> room(tile_rows * padded<T>(x.cols()));
        const Block<T> tile{room.data(), std::min(tile_rows, feed.sites() - firsts[t]), x.cols()};
        tiles.fill(firsts[t], tile);
        x.middleRows(t * tile_rows, tile.rows) = as_matrix(tile).template cast<float>();
    });
    return x;
}

template <class T>
Eigen::MatrixXf telling_sites(const Feed<T>& feed, const Indices& samples, const Execution& execution) {
    return tiles_of(feed, telling_tiles(feed.sites()), samples, execution);
}

} // namespace miracle
