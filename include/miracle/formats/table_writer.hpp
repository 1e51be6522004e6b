#pragma once

#include <miracle/core/support/result_table.hpp>
#include <miracle/formats/output.hpp>
#include <miracle/formats/text.hpp>

#include <array>
#include <charconv>

namespace miracle::io {

/// Writes tab-separated rows in which a name stays text, for a spreadsheet and for our reader.
class TableWriter {
public:
    /// The file must outlive the writer.
    TableWriter(OutputFile& file, const Names& header) : file_(file) {
        if (!header.empty()) row(header);
    }

    /// Each cell is a name, a number, or a range of them.
    template <class... Cells>
    void row(const Cells&... cells) {
        line_.clear();
        (add(cells), ...);
        end_line();
    }

    void row_of(const ResultTable& table, Index row) {
        line_.clear();
        for (const auto& column : table.columns())
            std::visit([&](const auto& cells) { add(cells[row]); }, column);
        end_line();
    }

private:
    void end_line() {
        line_.back() = '\n';
        file_.write(line_);
    }

    template <class Cell>
    void add(const Cell& cell) {
        if constexpr (std::is_convertible_v<Cell, std::string_view>) add_name(cell);
        else if constexpr (std::is_integral_v<Cell>) line_ += std::to_string(cell) + '\t';
        else if constexpr (std::is_floating_point_v<Cell>) add_number(cell);
        else
            for (const auto& each : cell) add(each);
    }

    void add_number(double value) {
        std::array<char, 32> digits{};
        if (!is_finite(value)) line_ += "NA";
        else
            line_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value == 0 ? 0 : value,
                                                      std::chars_format::general, 10)
                                            .ptr);
        line_ += '\t';
    }

    void add_name(std::string_view name) {
        const bool quoted = name.find_first_of("\t\r\n\"") != std::string_view::npos ||
                            name.starts_with('#') || name.starts_with('!');
        if (quoted) line_ += '"';
        if (needs_apostrophe(name)) line_ += '\'';
        for (const char c : name) line_.append(c == '"' ? 2 : 1, c);
        line_ += quoted ? "\"\t" : "\t";
    }

    OutputFile& file_;
    std::string line_;
};

/// The caller commits the file.
inline void write_table(const ResultTable& table, OutputFile& file) {
    TableWriter writer(file, table.header());
    for (Index row = 0; row < table.rows(); ++row) writer.row_of(table, row);
}

inline void write_table(const ResultTable& table, const Path& path) {
    OutputFile file(path);
    write_table(table, file);
    file.commit();
}

} // namespace miracle::io
