#pragma once

#include <miracle/core/support/error.hpp>

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace miracle {

using Indices = std::vector<Index>;
using Names = std::vector<std::string>;

/// 0, 1, ..., count - 1.
inline Indices sequence(Index count) {
    Indices all(count);
    std::iota(all.begin(), all.end(), Index{0});
    return all;
}

namespace detail {
/// A stable sort is slow to compile, so all kinds of key share this one.
inline Indices stable_order(Index count, const void* keys, bool (*less)(const void*, Index, Index)) {
    Indices order = sequence(count);
    std::stable_sort(order.begin(), order.end(), [=](Index a, Index b) { return less(keys, a, b); });
    return order;
}
} // namespace detail

/// The positions of `keys` in ascending order; equal keys keep their order.
template <class Keys>
Indices sorted_order(const Keys& keys) {
    return detail::stable_order(std::ssize(keys), &keys, [](const void* held, Index a, Index b) {
        return (*static_cast<const Keys*>(held))[a] < (*static_cast<const Keys*>(held))[b];
    });
}

template <class Items>
auto take(const Items& items, const Indices& positions) {
    std::vector<std::remove_cvref_t<decltype(items[0])>> taken;
    taken.reserve(positions.size());
    for (const Index i : positions) taken.push_back(items[i]);
    return taken;
}

/// One function or member of each item.
template <class Items, class Function>
auto each_of(const Items& items, const Function& function) {
    std::vector<std::remove_cvref_t<decltype(std::invoke(function, *items.begin()))>> results;
    results.reserve(items.size());
    for (const auto& item : items) results.push_back(std::invoke(function, item));
    return results;
}

/// Finds names by value. The names must outlive it.
class NameIndex {
public:
    explicit NameIndex(const Names& names) {
        positions_.reserve(names.size());
        for (Index i = 0; i < std::ssize(names); ++i)
            if (!positions_.emplace(names[i], i).second) duplicates_.push_back(names[i]);
    }
    explicit NameIndex(Names&&) = delete;

    /// The first position of `name`, or -1.
    Index find(std::string_view name) const {
        const auto found = positions_.find(name);
        return found == positions_.end() ? -1 : found->second;
    }

    Indices find_all(const Names& names) const {
        Indices positions;
        positions.reserve(names.size());
        for (const auto& name : names) positions.push_back(find(name));
        return positions;
    }

    const Names& duplicates() const { return duplicates_; }

private:
    std::unordered_map<std::string_view, Index> positions_;
    Names duplicates_;
};

/// Each wanted name's position among `names`, which are distinct, or -1. Sorted lists need no index.
inline Indices positions_in(const Names& names, const Names& wanted) {
    if (!std::is_sorted(names.begin(), names.end()) || !std::is_sorted(wanted.begin(), wanted.end()))
        return NameIndex(names).find_all(wanted);
    auto next = names.begin();
    return each_of(wanted, [&](const std::string& name) -> Index {
        while (next != names.end() && *next < name) ++next;
        return next != names.end() && *next == name ? next - names.begin() : -1;
    });
}

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
    for (const T& item : more) to.push_back(item);
}

/// `first`, then `second`.
inline Names joined(Names first, const Names& second) {
    append(first, second);
    return first;
}

/// Fails if a name is empty or occurs twice. `kind` is like "sample"; `where` is a file's name, or empty.
inline void require_unique(const Names& names, std::string_view kind, const std::string& where = "") {
    const std::string prefix = where.empty() ? "" : where + ": ";
    if (const auto empty = std::find(names.begin(), names.end(), ""); empty != names.end())
        fail(prefix, kind, " number ", empty - names.begin() + 1, " has no id",
             empty == names.begin() && !where.empty()
                 ? "; if the row below the header holds units or a note, delete it"
                 : "");
    if (std::adjacent_find(names.begin(), names.end(), std::greater_equal{}) == names.end()) return;
    const NameIndex index(names);
    if (!index.duplicates().empty())
        fail(prefix, "these ", kind, " ids occur more than once: ", examples(index.duplicates()));
}

/// The enumerator at the position of `word` in `names`.
template <class Enum>
Enum from_name(std::span<const std::string_view> names, std::string_view word, std::string_view kind) {
    const auto found = std::find(names.begin(), names.end(), word);
    require(found != names.end(), "there is no ", kind, " '", word, "', only ", examples(names, 20));
    return static_cast<Enum>(found - names.begin());
}

enum class Direction { ascending, descending };

/// Calls visit(members) for each run of equal values. `order` lists the values' positions, ascending.
template <class Visit>
void for_each_tie(std::span<const double> values, std::span<const Index> order, Direction direction,
                  const Visit& visit) {
    const Index count = std::ssize(order);
    const bool descends = direction == Direction::descending;
    const auto value = [&](Index k) { return values[order[descends ? count - 1 - k : k]]; };
    for (Index begin = 0, end = 0; begin < count; begin = end) {
        for (end = begin + 1; end < count && value(end) == value(begin);) ++end;
        visit(order.subspan(descends ? count - end : begin, end - begin));
    }
}

template <class Visit>
void for_each_tie(std::span<const double> values, const Visit& visit) {
    for_each_tie(values, sorted_order(values), Direction::ascending, visit);
}

/// The distinct values, sorted.
template <class T>
std::vector<T> distinct(std::vector<T> values) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return values;
}

} // namespace miracle
