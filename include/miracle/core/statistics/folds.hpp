#pragma once

#include <miracle/core/support/indices.hpp>
#include <miracle/core/support/random.hpp>

namespace miracle {

/// Joins rows into units that must stay on one side of every split. Two rows that share a key
/// under any one kind of link are in one unit, and so on through chains of links.
class Units {
public:
    explicit Units(Index rows) : parent_(sequence(rows)) {}

    /// One key per row; an empty key links nothing.
    void link(const Names& keys) {
        require(keys.size() == parent_.size(), "Units: ", keys.size(), " keys for ", parent_.size(), " rows");
        const NameIndex first(keys);
        for (Index row = 0; row < std::ssize(keys); ++row)
            if (!keys[row].empty()) link(row, first.find(keys[row]));
    }

    void link(Index row, Index other) {
        const Index a = root(row);
        const Index b = root(other);
        parent_[std::max(a, b)] = std::min(a, b);
    }

    /// Each row's unit, numbered from 0 in order of first appearance.
    Indices numbers() {
        Indices unit(parent_.size());
        Index count = 0;
        for (Index row = 0; row < std::ssize(unit); ++row)
            unit[row] = root(row) == row ? count++ : unit[root(row)];
        return unit;
    }

    /// The first row of this one's unit.
    Index root(Index row) {
        while (parent_[row] != row) row = parent_[row] = parent_[parent_[row]];
        return row;
    }

private:
    Indices parent_;
};

/// Each row's fold. Rows of one unit share a fold, and every stratum is spread as evenly as the
/// units allow: the largest units go first, each to the fold that has least of its strata.
inline Indices assign_folds(const Indices& units, const Indices& strata, Index folds, Random random) {
    require(units.size() == strata.size(), "assign_folds: units and strata differ in length");
    require(folds >= 2, "at least 2 folds are needed, not ", folds);
    std::vector<Indices> members;
    for (const Index row : sorted_order(units)) {
        if (members.empty() || units[members.back()[0]] != units[row]) members.push_back({});
        members.back().push_back(row);
    }
    if (std::ssize(members) < folds)
        fail("cannot make ", folds, " folds from ", members.size(), " independent samples or groups");
    random.shuffle(members);
    Indices negated_sizes;
    for (const Indices& rows : members) negated_sizes.push_back(-std::ssize(rows));

    const Index stratum_count = *std::ranges::max_element(strata) + 1;
    std::vector<double> total(stratum_count);
    for (const Index stratum : strata) ++total[stratum];
    std::vector<double> held(folds * stratum_count);
    Indices sizes(folds);
    Indices fold_of(units.size());
    for (const Index unit : sorted_order(negated_sizes)) {
        const auto crowding = [&](Index fold) {
            double share = 0;
            for (const Index row : members[unit])
                share += held[fold * stratum_count + strata[row]] / std::pow(total[strata[row]], 2);
            return std::pair(share, sizes[fold]);
        };
        Index best = 0;
        auto least = crowding(best);
        for (Index fold = 1; fold < folds; ++fold)
            if (const auto own = crowding(fold); own < least) {
                least = own;
                best = fold;
            }
        sizes[best] += std::ssize(members[unit]);
        for (const Index row : members[unit]) {
            fold_of[row] = best;
            ++held[best * stratum_count + strata[row]];
        }
    }
    return fold_of;
}

/// As many folds as wanted, or as the units allow.
inline Index feasible_folds(const Indices& units, Index wanted) {
    return std::clamp<Index>(std::ssize(distinct(units)), 2, wanted);
}

struct Split {
    Indices kept;
    Indices held_out;
};

/// The positions outside and inside one fold.
inline Split split_at(const Indices& fold_of, Index fold) {
    Split split;
    for (Index row = 0; row < std::ssize(fold_of); ++row)
        (fold_of[row] == fold ? split.held_out : split.kept).push_back(row);
    return split;
}

} // namespace miracle
