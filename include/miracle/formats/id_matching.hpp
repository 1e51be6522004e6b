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

/// Likewise, but a whole number as a spreadsheet would leave it: 7 for 007 and for 7.0.
inline std::string id_key(std::string_view id) {
    const std::string_view digits = id.ends_with(".0") ? id.substr(0, id.size() - 2) : id;
    const std::string key = mangled(digits);
    if (key.size() < 2 || key[0] != 'x' || !std::all_of(key.begin() + 1, key.end(), is_digit))
        return mangled(id);
    return "x" + key.substr(std::min(key.find_first_not_of('0', 1), key.size() - 1));
}

/// For each of `ids`, its position among the distinct `known`, or -1. An id without an exact match
/// may differ in letter case, or by R's or a spreadsheet's changes, as long as only one reading exists.
inline Indices match_ids(const Names& ids, const Names& known) {
    Indices positions = NameIndex(known).find_all(ids);
    std::vector<bool> taken(known.size());
    for (const Index position : positions)
        if (position >= 0) taken[position] = true;
    std::unordered_map<std::string, Indices> candidates;
    for (Index k = 0; k < std::ssize(known); ++k)
        if (!taken[k]) candidates[id_key(known[k])].push_back(k);
    std::unordered_map<Index, std::string_view> claimed_by;
    for (std::size_t i = 0; i < ids.size(); ++i) {
        const auto found = positions[i] < 0 ? candidates.find(id_key(ids[i])) : candidates.end();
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
