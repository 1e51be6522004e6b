#pragma once

#include <miracle/formats/table.hpp>

// How GEO and Illumina wrap their tables, and what they call their columns.
namespace miracle::io {

inline constexpr Framing array_framing{
    [](std::string_view opening) {
        if (opening.starts_with("[data]") || opening.starts_with("[assay]")) return Frame::section;
        if (opening.starts_with("#probe")) return Frame::header;
        if (opening.starts_with('[')) return Frame::next_section;
        if (!opening.starts_with("!series_") && !opening.starts_with("!sample_") &&
            !opening.starts_with("!platform_") && !opening.starts_with("^platform"))
            return Frame::none;
        if (opening.find("_table_end") != std::string_view::npos) return Frame::end;
        return opening.starts_with("!series_matrix_table_begin") ? Frame::begin : Frame::metadata;
    },
    "the series matrix is truncated; it lacks its last line, !series_matrix_table_end"};

inline SheetConventions array_conventions() {
    return {{"geo_accession"},
            {{"Sentrix_ID", "Sentrix_Position"}, {"FID", "IID"}},
            {"sentrixid", "sampleplate"}};
}

/// A sample sheet, plain or Illumina's.
inline Table read_sheet(const Path& path) {
    TableReader reader(path, array_framing);
    Table sheet = Table::read(reader);
    sheet.conventions = array_conventions();
    return sheet;
}

} // namespace miracle::io
