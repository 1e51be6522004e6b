#pragma once

#include <miracle/core/error.hpp>

#include <algorithm>
#include <numeric>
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

template <class T>
void append(std::vector<T>& to, const std::vector<T>& more) {
    for (const T& item : more) to.push_back(item);
}

/// The distinct values, sorted.
template <class T>
std::vector<T> distinct(std::vector<T> values) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return values;
}

} // namespace miracle
