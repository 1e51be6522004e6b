#pragma once

#include <funcge/io/plink.hpp>
#include <funcge/scan/windows.hpp>

namespace funcge::io {

/// A UCSC BED file: a chromosome, a start counted from 0, an end and any name.
inline std::vector<Window> read_windows(const Path& path) {
    std::vector<Window> windows;
    detail::for_plink_rows(path, 1, max_columns, [&](const Names& fields, Index line) {
        if (fields[0].starts_with('#') || is_one_of(fields[0], {"track", "browser"})) return;
        if (fields.size() < 3) fail_at(path, line, "a region needs a chromosome, a start and an end");
        if (line == 1 && !parse_number(fields[1]) && !parse_number(fields[2])) return; // a header
        windows.push_back({chromosome_name(fields[0]), detail::plink_position(path, line, fields[1]) + 1,
                           detail::plink_position(path, line, fields[2]),
                           fields.size() > 3 ? fields[3] : ""});
        if (windows.back().to < windows.back().from)
            fail_at(path, line, "the region does not end after its start");
    });
    if (windows.empty()) fail(path.string(), ": the file has no regions");
    return windows;
}

} // namespace funcge::io
