#pragma once

#include <miracle/formats/text.hpp>

namespace miracle::io {

/// Illumina's ids: cg00000029, ch.1.1234R, rs123 and nv-GRCh38-....
inline bool looks_like_probe(std::string_view id) {
    const std::string start = lower(id.substr(0, 5));
    if (start.size() < 5) return false;
    return ((start.starts_with("cg") || start.starts_with("rs")) && is_digit(start[2]) &&
            is_digit(start[4])) ||
           start.starts_with("ch.") || start == "nv-gr";
}

/// The id of the site: cg00000029 for CG00000029, and for EPICv2's cg00000029_TC21, whose suffix
/// gives the strands, the chemistry and the replicate.
inline std::string probe_name(std::string_view id) {
    if (!looks_like_probe(id)) return std::string(id);
    const std::size_t cut = id.rfind('_');
    const std::string suffix = cut == std::string_view::npos ? "" : lower(id.substr(cut + 1));
    if (suffix.size() >= 4 && is_one_of(suffix.substr(0, 2), {"tc", "to", "bc", "bo"}) &&
        std::all_of(suffix.begin() + 2, suffix.end(), is_digit))
        id = id.substr(0, cut);
    return lower(id.substr(0, 2)).append(id.substr(2));
}

} // namespace miracle::io
