#pragma once

#include <miracle/formats/text.hpp>

namespace miracle::io {

/// An id as R's make.names would leave it, in lower case.
inline std::string mangled(std::string_view id) {
    std::string key = lower(id);
    if (!key.empty() && (is_punctuation(key[0]) || is_digit(key[0])) &&
        (key[0] != '.' || (key.size() > 1 && is_digit(key[1]))))
        key.insert(0, "x");
    for (char& c : key)
        if (is_punctuation(c) && c != '_') c = '.';
    return key;
}

/// For each of `ids`, its position among the distinct `known`, or -1. An id without an exact match
/// may differ in letter case or by R's changes, as long as only one reading exists.
inline Indices match_ids(const Names& ids, const Names& known) {
    Indices positions = NameIndex(known).find_all(ids);
    std::vector<bool> taken(known.size());
    for (const Index position : positions)
        if (position >= 0) taken[position] = true;
    std::unordered_map<std::string, Indices> candidates;
    for (Index k = 0; k < std::ssize(known); ++k)
        if (!taken[k]) candidates[mangled(known[k])].push_back(k);
    std::unordered_map<Index, std::string_view> claimed_by;
    for (std::size_t i = 0; i < ids.size(); ++i) {
        const auto found = positions[i] < 0 ? candidates.find(mangled(ids[i])) : candidates.end();
        if (found == candidates.end()) continue;
        if (found->second.size() > 1)
            fail("the id '", ids[i], "' could be any of ", examples(take(known, found->second)));
        positions[i] = found->second[0];
        if (const auto first = claimed_by.try_emplace(positions[i], ids[i]).first->second; first != ids[i])
            fail("the id '", known[positions[i]], "' could be either of '", first, "' and '", ids[i], "'");
    }
    return positions;
}

} // namespace miracle::io
