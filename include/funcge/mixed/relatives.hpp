#pragma once

#include <funcge/mixed/relatedness.hpp>

namespace funcge::detail {

/// Two samples, and the correlation of their genomes.
struct Pair {
    float correlation;
    Index first;
    Index second;
};

/// Entries of K, less its part along some leading axes. In a large study they come from a count sketch of the
/// markers, with an error of about 0.03.
class Relatives {
public:
    Relatives(const Relatedness& kinship, const Execution& execution)
        : kinship_(kinship), execution_(execution) {
        if (kinship.matrix().size() > 0) return;
        constexpr Index width = 1024;
        constexpr Index run = 64;
        const Markers& markers = *kinship.markers();
        Random random(1);
        const Eigen::VectorXf signs = random_signs(markers.count(), 1, random) / std::sqrt(markers.count());
        sketch_.setZero(kinship.size(), width);
        miracle::parallel_jobs(execution, miracle::divide_up(kinship.size(), run), [&](Index k) {
            const Index count = std::min(run, kinship.size() - k * run);
            for (Index first = 0; first < markers.count(); first += width)
                markers.add_columns(std::span(kinship.samples()).subspan(k * run, count), first, signs,
                                    sketch_.middleRows(k * run, count));
        });
        const Eigen::RowVectorXf means =
            multiply(Tall(Tall::Ones(1, kinship.size())), sketch_, execution) / kinship.size();
        sketch_.rowwise() -= means;
    }

    /// From here on, the first `count` axes are taken out.
    void remove_axes(Index count) {
        if (sketch_.size() == 0) {
            removed_ = kinship_.leading_part(count, -1);
            return;
        }
        if (count == removed_.rows()) return;
        if (removed_.size() > 0)
            sketch_ += multiply(kinship_.axes().leftCols(removed_.rows()), removed_, execution_);
        const Tall axes = kinship_.axes().leftCols(count);
        removed_ = multiply(axes.transpose(), sketch_, execution_);
        sketch_ -= multiply(axes, removed_, execution_);
    }

    Tall among(const Indices& some) const {
        if (sketch_.size() == 0) {
            const Tall part = rows_of(removed_, some);
            return square_of(kinship_.matrix(), some) - multiply(part, part.transpose(), execution_);
        }
        Tall k(some.size(), some.size());
        for (Index i = 0; i < k.rows(); ++i)
            for (Index j = 0; j <= i; ++j) k(i, j) = k(j, i) = entry(some[i], some[j]);
        return k;
    }

    /// Each sample's closest first-degree relatives among those before it, the closest pairs first.
    std::vector<Pair> links() const {
        constexpr std::size_t most = 3; // two parents and a sibling
        const std::vector<Signature> signatures =
            sketch_.size() > 0 ? signatures_of() : std::vector<Signature>{};
        std::vector<float> sizes(kinship_.size());
        for (Index i = 0; i < kinship_.size(); ++i) sizes[i] = std::sqrt(std::max(1e-6F, entry(i, i)));
        const auto sort = [](std::vector<Pair>& some) {
            some = take(some, miracle::sorted_order(miracle::each_of(some, [](const Pair& one) {
                            return -static_cast<double>(one.correlation);
                        })));
        };
        std::vector<std::vector<Pair>> found(kinship_.size());
        miracle::parallel_jobs(execution_, kinship_.size(), [&](Index i) {
            for (const Index j : signatures.empty() ? sequence(i) : candidates(signatures, i))
                if (const float r = entry(i, j) / (sizes[i] * sizes[j]); r > constants::first_degree)
                    found[i].push_back({r, j, i});
            sort(found[i]);
            found[i] = {found[i].begin(),
                        found[i].begin() + static_cast<Index>(std::min(most, found[i].size()))};
        });
        std::vector<Pair> all;
        for (const auto& own : found) append(all, own);
        sort(all);
        return all;
    }

private:
    /// The signs of 256 random projections (Charikar 2002). First-degree relatives differ in 85 ± 8 of them,
    /// and strangers in 128 ± 8.
    using Signature = std::array<std::uint64_t, 4>;
    static constexpr int most_differences = 103;

    float entry(Index i, Index j) const {
        if (sketch_.size() > 0) return sketch_.row(i).dot(sketch_.row(j));
        return kinship_.matrix()(i, j) - removed_.row(i).dot(removed_.row(j));
    }

    std::vector<Signature> signatures_of() const {
        Random random(2);
        const Tall projections = multiply(sketch_, random_signs(sketch_.cols(), 256, random), execution_);
        std::vector<Signature> all(projections.rows());
        for (Index i = 0; i < projections.rows(); ++i)
            for (Index k = 0; k < projections.cols(); ++k)
                all[i][k / 64] = all[i][k / 64] << 1U | (projections(i, k) > 0 ? 1U : 0U);
        return all;
    }

    Indices candidates(const std::vector<Signature>& all, Index i) const {
        Indices found(i + 1);
        Index count = 0;
        miracle::kernels::dispatch<float>(execution_.instructions, [&]<class P>() MIRACLE_KERNEL {
            const Signature own = all[i];
            for (Index j = 0; j < i; ++j) {
                int differences = 0;
                miracle::kernels::unrolled<4>(
                    [&](int k) MIRACLE_KERNEL { differences += __builtin_popcountll(own[k] ^ all[j][k]); });
                if (differences <= most_differences) found[count++] = j;
            }
        });
        found.resize(count);
        return found;
    }

    const Relatedness& kinship_;
    Execution execution_;
    Tall sketch_;
    Tall removed_; ///< samples × axes for a matrix, and axes × the sketch's width for a sketch
};

/// Joins linked samples in the links' order, while a cluster's size stays within `most`. Returns each
/// sample's cluster, numbered by first appearance.
inline Indices clusters_of(const std::vector<Pair>& links, Indices sizes, Index most) {
    miracle::Units clusters(std::ssize(sizes));
    for (const Pair& link : links) {
        const Index a = clusters.root(link.first);
        const Index b = clusters.root(link.second);
        if (a == b || sizes[a] + sizes[b] > most) continue;
        clusters.link(a, b);
        sizes[std::min(a, b)] = sizes[a] + sizes[b];
    }
    return clusters.numbers();
}

} // namespace funcge::detail
