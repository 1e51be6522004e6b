#pragma once

#include <miracle/core/algebra/products.hpp>
#include <miracle/data/batch.hpp>

// Passes over a task's scaled sites, as the network sees them, without holding them all.
namespace miracle {

/// Calls visit(first, batch) for runs of `samples`, each on a fresh tape.
template <class T, class Visit>
void for_batches(Tape<T>& tape, const Feed<T>& feed, const Indices& samples, const Visit& visit) {
    constexpr Index run = 32;
    Batch<T> batch(tape.execution());
    for (Index first = 0; first < std::ssize(samples); first += run) {
        batch.clear();
        for (Index i = first; i < std::min(first + run, std::ssize(samples)); ++i)
            batch.add(feed, samples[i]);
        tape.reset();
        visit(first, batch);
    }
}

/// The matrix X of some samples × sites. The feed must outlive it.
class SiteMatrix {
public:
    SiteMatrix(const Feed<float>& feed, const Indices& samples, const Execution& execution)
        : batch_(execution), sites_(feed.sites()), execution_(execution) {
        for (const Index sample : samples) batch_.add(feed, sample);
    }

    Index samples() const { return batch_.size(); }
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

    Index shares() const { return std::min<Index>(16, divide_up(sites_, run)); }

    void for_shares(const std::function<void(Index, Index, const single::View&)>& visit) const {
        const Index runs = divide_up(sites_, run);
        parallel_jobs(execution_, shares(), [&](Index share) {
            Buffer<float> room(run * padded<float>(samples()));
            for (Index r = runs * share / shares(); r < runs * (share + 1) / shares(); ++r) {
                const Block<float> block{room.data(), std::min(run, sites_ - r * run), samples()};
                for (Index k = 0; k < block.rows; k += tile_rows)
                    batch_.whole().fill(r * run + k, block.slice(k, std::min(k + tile_rows, block.rows)));
                visit(share, r * run,
                      Eigen::Map<const Eigen::MatrixXf, 0, Eigen::OuterStride<>>(
                          block.data, block.cols, block.rows, Eigen::OuterStride<>(block.stride())));
            }
        });
    }

    Batch<float> batch_;
    Index sites_;
    Execution execution_;
};

/// Enough tiles to tell how far a sample lies from others.
inline Indices telling_tiles(Index sites) { return sampled_tiles(sites, 64); }

/// The scaled sites of those tiles × samples, padded with zeros.
template <class T>
Eigen::MatrixXf telling_sites(const Feed<T>& feed, const Indices& samples, const Execution& execution) {
    const Indices firsts = telling_tiles(feed.sites());
    Eigen::MatrixXf x = Eigen::MatrixXf::Zero(tile_rows * std::ssize(firsts), std::ssize(samples));
    Tape<T> tape(execution);
    for_batches(tape, feed, samples, [&](Index start, const Batch<T>& batch) {
        const Block<T> room = tape.block(tile_rows, batch.size());
        for (Index t = 0; t < std::ssize(firsts); ++t) {
            const Block<T> tile = room.slice(0, std::min(tile_rows, feed.sites() - firsts[t]));
            batch.whole().fill(firsts[t], tile);
            for (Index i = 0; i < tile.cols; ++i)
                for (Index site = 0; site < tile.rows; ++site)
                    x(t * tile_rows + site, start + i) = static_cast<float>(tile(site, i));
        }
    });
    return x;
}

} // namespace miracle
