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

/// A gap in scaled values is exactly 0.
inline bool has_gaps(const single::View& x) {
    bool found = false;
    kernels::dispatch<float>(widest_instruction_set(), [&]<class P>() MIRACLE_KERNEL {
        P zeros = P::all(0);
        for (Index j = 0; j < x.cols() && x.rows() >= P::size; ++j)
            for (Index i = 0; i < x.rows(); i += P::size) { // the last pack may overlap the one before it
                const P scaled =
                    P::load(x.data() + j * x.outerStride() + std::min(i, x.rows() - P::size)) * 1e15F;
                zeros += kernels::unless_above(P::all(1), scaled * scaled, 0);
            }
        found = kernels::lane_sum(zeros) > 0 || (x.rows() < P::size && (x.array() == 0).any());
    });
    return found;
}

/// 0 for a gap, and 1 for any other scaled value.
template <class Values>
auto measured(const Values& x) {
    return (x.array().abs() * 1e30F).min(1.0F).matrix();
}

/// The matrix X of some samples × sites. The feeds must outlive it.
class SiteMatrix {
public:
    /// The sites that a pass takes at a time.
    static constexpr Index run = 4 * tile_rows;

    SiteMatrix(const Feed<float>& feed, const Indices& samples, const Execution& execution)
        : sites_(feed.sites()), execution_(execution) {
        append(feed, samples);
    }

    /// Adds rows, from a feed of the same sites.
    void append(const Feed<float>& feed, const Indices& samples) {
        parts_.emplace_back(feed, samples, execution_);
        samples_ += std::ssize(samples);
        gram_.resize(0, 0);
    }

    /// From now on a gap holds nodes · loadings. `nodes` has a row for each sample, and the loadings must
    /// outlive the matrix.
    void fill_gaps(Eigen::MatrixXf nodes, const Eigen::MatrixXf& loadings) {
        nodes_ = std::move(nodes);
        loadings_ = &loadings;
        gram_.resize(0, 0);
    }

    Index samples() const { return samples_; }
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

    /// X Xᵀ, which is kept.
    const Eigen::MatrixXd& gram() const {
        if (gram_.size() == 0)
            gram_ = sum([](Index, const single::View& x) {
                        return single::lower_gram(x);
                    }).selfadjointView<Eigen::Lower>();
        return gram_;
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

    /// Calls visit(first position, those columns) for runs of `sites`, which are ascending.
    void for_columns(const Indices& sites,
                     const std::function<void(Index, const single::View&)>& visit) const {
        const auto between = [&](Index first, Index count) {
            return Indices(std::ranges::lower_bound(sites, first),
                           std::ranges::lower_bound(sites, first + count));
        };
        for_shares(
            [&](Index, Index first, const single::View& x) {
                const Index position = std::ranges::lower_bound(sites, first) - sites.begin();
                const Indices own = between(first, x.cols());
                if (std::ssize(own) == x.cols()) return visit(position, x);
                Eigen::MatrixXf some(x.rows(), std::ssize(own));
                for (Index j = 0; j < some.cols(); ++j) some.col(j) = x.col(own[j] - first);
                visit(position, some);
            },
            [&](Index first) { return !between(first, run).empty(); });
    }

    Eigen::MatrixXf columns(const Indices& sites) const {
        Eigen::MatrixXf all(samples_, std::ssize(sites));
        prefer_huge_pages(all.data(), all.size() * sizeof(float));
        for_columns(
            sites, [&](Index first, const single::View& some) { all.middleCols(first, some.cols()) = some; });
        return all;
    }

private:
    Index shares() const {
        return std::clamp<Index>(sites_ / (4 * run), std::min<Index>(4, divide_up(sites_, run)), 64);
    }

    void for_shares(const std::function<void(Index, Index, const single::View&)>& visit,
                    const std::function<bool(Index)>& is_wanted = {}) const {
        const Index runs = divide_up(sites_, run);
        parallel_jobs(execution_, shares(), [&](Index share) {
            Buffer<float> room(run * padded<float>(samples_));
            Buffer<float> of_part(parts_.size() > 1 ? room.size() : 0);
            for (Index r = runs * share / shares(); r < runs * (share + 1) / shares(); ++r) {
                if (is_wanted && !is_wanted(r * run)) continue;
                const Block<float> block{room.data(), std::min(run, sites_ - r * run), samples_};
                read(r * run, block, of_part.data());
                Eigen::Map<Eigen::MatrixXf, 0, Eigen::OuterStride<>> x(block.data, block.cols, block.rows,
                                                                       Eigen::OuterStride<>(block.stride()));
                if (loadings_ != nullptr && has_gaps(x))
                    x.array() += (1 - measured(x).array()) *
                                 single::product(nodes_, loadings_->middleCols(r * run, x.cols())).array();
                visit(share, r * run, x);
            }
        });
    }

    /// One part is read in place, and several through `room`.
    void read(Index first, Block<float> block, float* room) const {
        Index column = 0;
        for (const SiteTiles<float>& part : parts_) {
            const Block<float> own =
                parts_.size() > 1 ? Block<float>{room, block.rows, part.samples()} : block;
            for (Index k = 0; k < own.rows; k += tile_rows)
                part.fill(first + k, own.slice(k, std::min(k + tile_rows, own.rows)));
            if (parts_.size() > 1) as_matrix(block).middleCols(column, own.cols) = as_matrix(own);
            column += own.cols;
        }
    }

    std::vector<SiteTiles<float>> parts_;
    Index samples_ = 0;
    Index sites_;
    Execution execution_;
    Eigen::MatrixXf nodes_;
    const Eigen::MatrixXf* loadings_ = nullptr;
    mutable Eigen::MatrixXd gram_;
};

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

/// For each sample, measure(its scaled values at some evenly spread sites, as a column), a few at a time.
template <class T>
Eigen::VectorXd on_sampled_sites(const Feed<T>& feed, const Indices& samples, const Execution& execution,
                                 const std::function<double(const Eigen::MatrixXf&)>& measure) {
    constexpr Index most_tiles = 64;
    constexpr Index at_once = 256;
    Eigen::VectorXd all(samples.size());
    for (Index first = 0; first < all.size(); first += at_once) {
        const Eigen::MatrixXf x = tiles_of(
            feed, sampled_tiles(feed.sites(), most_tiles),
            {samples.begin() + first, samples.begin() + std::min(first + at_once, all.size())}, execution);
        for (Index i = 0; i < x.cols(); ++i) all[first + i] = measure(x.col(i));
    }
    return all;
}

/// How far each sample lies from the scaling's centre.
template <class T>
Eigen::VectorXd mean_squares(const Feed<T>& feed, const Indices& samples, const Execution& execution) {
    return on_sampled_sites(feed, samples, execution, [](const Eigen::MatrixXf& x) {
        return x.squaredNorm() / std::max(1.0F, measured(x).sum());
    });
}

} // namespace miracle
