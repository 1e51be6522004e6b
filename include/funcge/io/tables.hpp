#pragma once

#include <funcge/data/data.hpp>
#include <miracle/formats/table.hpp>

namespace funcge::io {

using namespace miracle::io;

/// An input with its samples' ids.
struct NamedInput {
    Path path;
    Names samples;
    Input input;
    Names families{};      ///< PLINK's, if the file has them
    std::string measure{}; ///< the heading of a long table's values
};

/// The columns of a long table; either may be left to its usual name.
struct LongColumns {
    std::string value{};
    std::string position{};
};

namespace detail {

/// The first column, or the second if R put its row numbers before it.
inline Index id_column(const TableReader& reader) {
    if (reader.width() < 2)
        fail(reader.path().string(), ": the table needs a column of ids and a column of values");
    return reader.width() > 2 && reader.header()[0].empty() &&
                   reader.find({"id", "sample", "iid", "sampleid"}) == 1
               ? 1
               : 0;
}

/// An id and then numbers on each row. Returns samples × columns.
inline MatrixXd read_wide(TableReader& reader, Index id, NumberReader numbers, Names& ids) {
    std::vector<double> values;
    for (Record record; reader.next(record);) {
        const Names row = reader.fields(record);
        if (row[id].empty())
            fail_at(reader.path(), record.line, "the row has no id; if it holds units or remarks, remove it");
        ids.push_back(row[id]);
        for (Index c = id + 1; c < reader.width(); ++c)
            values.push_back(numbers.read(row[c], record.line, reader.header()[c]));
    }
    numbers.finish();
    if (values.empty())
        fail(reader.path().string(),
             ": the table needs a column of ids, a column of values and at least one row");
    miracle::require_unique(ids, "sample", reader.path().string());
    return Eigen::Map<const MatrixXd>(values.data(), reader.width() - id - 1, std::ssize(ids)).transpose();
}

/// R puts an X before a heading that is a number.
inline std::string_view position_text(std::string_view heading) {
    return heading.size() > 1 && heading[0] == 'X' && is_digit(heading[1]) ? heading.substr(1) : heading;
}

inline NamedInput read_wide_curves(TableReader& reader, Index id) {
    Curves curves;
    NumberReader numbers(reader.path(), reader.separator());
    for (Index c = id + 1; c < reader.width(); ++c) {
        const std::string& heading = reader.header()[c];
        if (!parse_with_either_mark(position_text(heading)))
            fail_at(reader.path(), reader.header_line(), "the heading '", heading, "' is not a position");
        curves.positions.push_back(numbers.read(position_text(heading), reader.header_line(), heading));
    }
    // A first row that starts with an id and then jumps about is data.
    const Names headings(reader.header().begin() + id + 1, reader.header().end());
    const bool is_ordered = std::ranges::is_sorted(curves.positions) ||
                            std::ranges::is_sorted(curves.positions, std::greater{}) ||
                            std::ranges::is_sorted(headings);
    const bool has_heading =
        reader.header()[id].empty() || std::ranges::none_of(reader.header()[id], is_digit);
    if (!has_heading && (!is_ordered || distinct(curves.positions).size() < headings.size()))
        fail_at(reader.path(), reader.header_line(),
                "the first row looks like a sample's values; the table needs a header of positions");
    Names ids;
    curves.values = read_wide(reader, id, numbers, ids);
    return {reader.path(), std::move(ids), std::move(curves)};
}

} // namespace detail

/// A table with a row per sample and position, whose ids are in a column of a usual name, or else in column
/// `id`. Nothing is guessed: positions are in a column of a usual name, or in the only one that is left.
inline NamedInput long_curves(const Table& table, Index id, const LongColumns& columns,
                              const Notes& notes = {}) {
    for (const char* heading : {"sampleid", "iid", "sample", "id"})
        if (const Index named = table.find(heading); named >= 0) id = named;
    Indices free;
    for (Index c = 0; c < std::ssize(table.header); ++c)
        if (c != id && !table.header[c].empty()) free.push_back(c);
    const auto claim = [&](const std::string& given, Index usual) {
        if (!given.empty()) table.text(given);
        const Index column = given.empty() ? usual : table.find(given);
        return std::erase(free, column) > 0 ? column : -1;
    };
    Index value = claim(columns.value, -1);
    Indices usual;
    std::ranges::copy_if(free, std::back_inserter(usual), [&](Index c) {
        return is_one_of(heading_key(table.header[c]),
                         {"t", "position", "pos", "bp", "time", "day", "week", "month", "visit"});
    });
    Index position = claim(columns.position, usual.size() == 1 ? usual[0] : -1);
    if (value < 0) value = claim("", position >= 0 && free.size() == 1 ? free[0] : table.find("value"));
    if (position < 0 && value >= 0 && free.size() == 1) position = free[0];
    if (position < 0 || value < 0)
        fail(table.path.string(), ": the headings ", examples(table.header, 6),
             " are not positions. A wide table needs numbers there; a long one needs ",
             position < 0 ? "--position and --value" : "--value",
             "; inputs without an order go under --genes");
    note(notes, table.path.string(), ": positions are in column '", table.header[position],
         "' and values in '", table.header[value], "'");
    NumberReader numbers(table.path, table.separator);
    const std::vector<double> positions = table.numbers(table.header[position], numbers);
    const std::vector<double> values = table.numbers(table.header[value], numbers);
    numbers.finish();

    Names ids;
    std::vector<std::vector<std::pair<double, double>>> points;
    std::unordered_map<std::string, Index> sample_of;
    for (Index row = 0; row < table.rows(); ++row) {
        const auto [sample, is_new] = sample_of.try_emplace(table.columns[id][row], ids.size());
        if (is_new) ids.push_back(sample->first);
        points.resize(ids.size());
        if (is_missing(values[row])) continue;
        if (is_missing(positions[row])) fail_at(table.path, table.lines[row], "the value has no position");
        points[sample->second].emplace_back(positions[row], values[row]);
    }
    miracle::require_unique(ids, "sample", table.path.string());
    Sequences sequences(ids.size());
    Names repeating;
    for (std::size_t i = 0; i < ids.size(); ++i) {
        std::ranges::sort(points[i]);
        for (const auto& [at, value] : points[i]) {
            sequences[i].positions.push_back(at);
            sequences[i].values.push_back(value);
        }
        if (distinct(sequences[i].positions).size() < points[i].size()) repeating.push_back(ids[i]);
    }
    if (!repeating.empty())
        note(
            notes, table.path.string(), ": ", repeating.size(),
            " samples have several values at one position, which count as replicates: ", examples(repeating));
    return {table.path, std::move(ids), std::move(sequences), {}, table.header[value]};
}

/// A wide table, with positions in its header, or a long one, with a row per sample and position.
inline NamedInput read_curves(const Path& path, const LongColumns& columns = {}, const Notes& notes = {}) {
    TableReader reader(path);
    const Index id = detail::id_column(reader);
    const auto numeric = std::ranges::count_if(reader.header(), [](const auto& heading) {
        return parse_with_either_mark(detail::position_text(heading)).has_value();
    });
    if (2 * numeric < reader.width() || !(columns.value + columns.position).empty())
        return long_curves(Table::read(reader), id, columns, notes);
    return detail::read_wide_curves(reader, id);
}

/// Samples in rows and genes in the header.
inline NamedInput read_genes(const Path& path) {
    TableReader reader(path);
    const Index id = detail::id_column(reader);
    Names ids;
    Genes genes{{reader.header().begin() + id + 1, reader.header().end()},
                detail::read_wide(reader, id, {path, reader.separator()}, ids)};
    miracle::require_unique(genes.names, "gene", path.string());
    return {path, std::move(ids), std::move(genes)};
}

} // namespace funcge::io
