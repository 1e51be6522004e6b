#pragma once

#include <funcge/mixed/relatives.hpp>

#include <map>

namespace funcge::detail {

/// A study's rows, ordered so that those of a sample, and those of close relatives and of small groups, lie
/// together in blocks. A small study with kinship is one block.
struct Layout {
    Indices rows;          ///< of the data
    Indices samples;       ///< of the input, each once
    Indices sample_of;     ///< each row's place among those
    Indices sample_starts; ///< each sample's first row, and then the end
    Indices block_starts;  ///< each block's first sample, and then the end
    Indices groups{};      ///< of each row; empty if there are none
    Indices families{};    ///< of each sample: chains of first-degree relatives; empty if there are too few
    bool is_exact = true;  ///< the blocks are independent of each other

    std::optional<Relatedness> kinship{};
    Index axes = 0; ///< how many axes of kinship tie the blocks together
    /// K within the blocks, beyond those axes, unless the layout is exact.
    BlockDiagonal close_kinship{};

    /// `terms` is the number of columns that a variant is multiplied with.
    Layout(const Data& data, const Indices& used, const std::shared_ptr<const Kinship>& given, Index terms,
           const Execution& execution, Index most_exact_rows) {
        std::vector<Indices> rows_of;
        std::vector<Pair> links = gather(data, used, rows_of);
        const Index count = std::ssize(samples);
        const Index pairs = terms * (terms + 1) / 2;
        const Indices sizes =
            miracle::each_of(rows_of, [&](const Indices& own) { // a block's cost grows with both
                return std::max(std::ssize(own), pairs / lanes);
            });

        std::optional<Relatives> relatives;
        if (given) {
            require(given->samples() == sample_count(data.input), "the kinship has ", given->samples(),
                    " samples, and the input ", sample_count(data.input));
            relatives.emplace(kinship.emplace(given, samples, execution), execution);
            std::vector<Pair> close = find_families(*relatives);
            append(close, links);
            links = std::move(close);
        }
        Indices blocks = clusters_of(links, sizes, constants::most_block_rows);
        is_exact = !given && std::ranges::all_of(links, [&](const Pair& link) {
            return blocks[link.first] == blocks[link.second];
        });
        const Indices order = miracle::sorted_order(blocks);
        for (Index s = 0; s < count; ++s) {
            if (s == 0 || blocks[order[s]] != blocks[order[s - 1]]) block_starts.push_back(s);
            sample_starts.push_back(std::ssize(rows));
            append(rows, rows_of[order[s]]);
            sample_of.resize(rows.size(), s);
        }
        block_starts.push_back(count);
        sample_starts.push_back(std::ssize(rows));
        const bool is_small =
            std::ssize(used) <= most_exact_rows && count * count * pairs <= constants::most_exact_entries;
        if (!is_exact && is_small) std::tie(block_starts, is_exact) = std::pair(Indices{0, count}, true);
        if (!is_exact) close_kinship = BlockDiagonal(block_starts);
        if (!is_exact && given) {
            relatives->remove_axes(axes = axes_to_keep(terms));
            for (Index b = 0; b < close_kinship.blocks(); ++b)
                close_kinship.block(b) =
                    relatives->among({order.begin() + block_starts[b], order.begin() + block_starts[b + 1]});
        }
        if (given) kinship->reorder(order);
        samples = take(samples, order);
        if (!families.empty()) families = take(families, order);
        if (data.groups.empty()) return;
        miracle::Units numbered(std::ssize(rows));
        numbered.link(take(data.groups, rows));
        groups = numbered.numbers();
    }

    Index row_count() const { return std::ssize(rows); }
    Index size() const { return std::ssize(samples); }

private:
    /// Lists the samples and their rows, and links the samples of each group.
    std::vector<Pair> gather(const Data& data, const Indices& used, std::vector<Indices>& rows_of) {
        Indices place(sample_count(data.input), -1);
        std::map<std::string, Index> last_in_group;
        std::vector<Pair> links;
        for (const Index row : used) {
            const Index sample = data.samples.empty() ? row : data.samples[row];
            if (place[sample] < 0) place[samples.emplace_back(sample)] = std::ssize(rows_of);
            rows_of.resize(samples.size());
            rows_of[place[sample]].push_back(row);
            if (data.groups.empty() || data.groups[row].empty()) continue;
            Index& last = last_in_group.try_emplace(data.groups[row], place[sample]).first->second;
            links.push_back({0, std::exchange(last, place[sample]), place[sample]});
        }
        return links;
    }

    std::vector<Pair> find_families(Relatives& relatives) {
        // A family of n siblings has an eigenvalue of about n / 2; a larger one is a population's.
        relatives.remove_axes(kinship->axes_above(constants::largest_family / 2.0));
        std::vector<Pair> links = relatives.links();
        families = clusters_of(links, Indices(size(), 1), std::min(constants::largest_family, size() / 2));
        // A given matrix is the user's whole model of relatedness.
        if (kinship->markers() == nullptr ||
            size() - std::ranges::max(families) <= constants::fewest_relatives)
            families.clear();
        return links;
    }

    Index axes_to_keep(Index terms) const {
        const double least = constants::least_axis_share * static_cast<double>(size());
        const Index most = std::min(size() / 20, constants::most_axis_columns / terms);
        // Where they cannot all be kept, only those help that stand out from the rest.
        return kinship->axes_above(kinship->axes_above(least) > most ? 2 * kinship->eigenvalue(most) : least);
    }
};

} // namespace funcge::detail
