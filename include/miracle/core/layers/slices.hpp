#pragma once

#include <miracle/core/kernels/slices.hpp>
#include <miracle/core/layers/mask.hpp>

namespace miracle {

/// The order in which sliced layers hold the rows of a mask of wide × narrow nodes, each at a place.
///
/// Narrow nodes are sorted by their number of rows with no other edge, and cut into slices. A slice's places
/// hold the first such row of each of its nodes, then the second, and so on. The loose rows follow all the
/// slices: those with several edges, and those past a node's longest_slice, which keeps the slices' work
/// even.
template <class T>
class Slices {
public:
    static constexpr Index longest_slice = 128;

    Mask<T> mask;
    std::vector<int> row_at;     ///< by place; -1 for padding
    std::vector<int> row_places; ///< the inverse
    std::vector<int>
        edge_places;  ///< among a layer's weights: its row's place, or for a loose edge one after the slices
    Index sliced = 0; ///< the places of all the slices
    Mask<T> loose;    ///< loose rows × narrow nodes

    explicit Slices(const Mask<T>& whole)
        : mask(whole), row_places(whole.rows(), -1), edge_places(whole.edges()) {
        const kernels::Csr<T> csr = mask.csr();
        Indices counts(mask.cols());
        for (Index row = 0; row < csr.rows; ++row)
            if (csr.starts[row + 1] == csr.starts[row] + 1)
                if (Index& count = counts[csr.columns[csr.starts[row]]]; count < longest_slice)
                    row_places[row] = static_cast<int>(count++);
        const Indices firsts = cut_slices(counts);
        row_at.assign(sliced, -1);
        if (csr.strengths != nullptr) strengths_.resize(sliced);
        Indices loose_rows;
        for (int row = 0; row < csr.rows; ++row) {
            int& place = row_places[row];
            if (place < 0) {
                loose_rows.push_back(row);
                continue;
            }
            const Index edge = csr.starts[row];
            place = edge_places[edge] =
                static_cast<int>(firsts[csr.columns[edge]] + place * kernels::slice_lanes);
            row_at[place] = row;
            if (csr.strengths != nullptr) strengths_[place] = csr.strengths[edge];
        }
        // In the order of their first nodes, neighbouring rows share what they read.
        const auto first_node = [&](Index row) {
            return csr.starts[row] < csr.starts[row + 1] ? csr.columns[csr.starts[row]] : 0;
        };
        std::vector<Eigen::Triplet<T>> loose_edges;
        for (const Index row : take(loose_rows, sorted_order(each_of(loose_rows, first_node)))) {
            const int place = row_places[row] = static_cast<int>(row_at.size());
            row_at.push_back(static_cast<int>(row));
            for (Index edge = csr.starts[row]; edge < csr.starts[row + 1]; ++edge) {
                edge_places[edge] = static_cast<int>(sliced + std::ssize(loose_edges));
                loose_edges.emplace_back(place - sliced, csr.columns[edge], csr.scaled(T{1}, edge));
            }
        }
        SparseMatrix<T> rest(std::ssize(row_at) - sliced, mask.cols());
        rest.setFromTriplets(loose_edges.begin(), loose_edges.end());
        loose = Mask<T>(rest);
        transposed_ = loose.transposed();
        transposed_order_ = loose.transposed_order();
        row_at.resize(round_up(std::ssize(row_at), kernels::slice_lanes), -1);
    }

    Index places() const { return std::ssize(row_at); }
    Index weights() const { return sliced + loose.edges(); }
    Index groups() const { return std::ssize(group_starts_) - 1; }

    /// The work of the groups before this one.
    Index cost_before(Index group) const {
        constexpr Index per_slice = 4 * kernels::slice_lanes;
        return starts_[group_starts_[group]] + per_slice * group_starts_[group];
    }

    /// Narrow nodes × loose rows, whose weights are those from `sliced` on.
    kernels::Csr<T> loose_transposed() const {
        kernels::Csr<T> arrays = transposed_.csr();
        arrays.weight_of = transposed_order_.data();
        return arrays;
    }

    /// Runs kernel<P>(number, group) for each group and each strip of samples. One thread does all of a
    /// group.
    template <class Kernel>
    void for_groups(const Execution& execution, Index samples, const Kernel& kernel) const {
        kernels::for_balanced<T>(
            execution, groups(), [&](Index group) { return cost_before(group); }, 4 * samples,
            [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
                for (Index group = begin; group < end; ++group)
                    for (Index first = 0; first < samples; first += kernels::strip_samples) {
                        const Index slice = group_starts_[group];
                        kernel.template operator()<P>(
                            group,
                            kernels::SliceGroup<T>{group_starts_[group + 1] - slice, &starts_[slice],
                                                   &nodes_[slice * kernels::slice_lanes],
                                                   strengths_.empty() ? nullptr : strengths_.data(), first,
                                                   std::min(kernels::strip_samples, samples - first)});
                    }
            });
    }

    /// values(row) at each place, and `padding` between.
    template <class Value, class Values>
    Buffer<Value> arranged(const Values& values, Value padding = {}) const {
        Buffer<Value> by_place(places(), padding);
        for (Index row = 0; row < mask.rows(); ++row) by_place[row_places[row]] = values[row];
        return by_place;
    }

private:
    /// Returns each narrow node's first place.
    Indices cut_slices(const Indices& counts) {
        constexpr Index group_places = 1024;
        const Indices order = sorted_order(each_of(counts, std::negate{}));
        Indices firsts(counts.size());
        nodes_.assign(order.begin(), order.end());
        nodes_.resize(round_up(std::ssize(order), kernels::slice_lanes), -1);
        for (Index first = 0; first < std::ssize(order); first += kernels::slice_lanes) {
            for (Index k = first; k < std::min(first + kernels::slice_lanes, std::ssize(order)); ++k)
                firsts[order[k]] = sliced + k - first;
            sliced += counts[order[first]] * kernels::slice_lanes;
            starts_.push_back(static_cast<int>(sliced));
            const Index slices = std::ssize(starts_) - 1;
            if (sliced - starts_[group_starts_.back()] >= group_places ||
                slices - group_starts_.back() == kernels::group_slices ||
                first + kernels::slice_lanes >= std::ssize(order))
                group_starts_.push_back(slices);
        }
        return firsts;
    }

    std::vector<int> nodes_;
    std::vector<int> starts_{0};
    Indices group_starts_{0};
    Buffer<T> strengths_;
    Mask<T> transposed_;
    std::vector<int> transposed_order_;
};

} // namespace miracle
