#pragma once

#include <miracle/core/statistics/variables.hpp>
#include <miracle/formats/column_checks.hpp>
#include <miracle/formats/id_matching.hpp>

#ifdef MIRACLE_UTF8PROC
#include <utf8proc.h>
#endif
#include <miracle/formats/table_reader.hpp>

namespace miracle::io {

/// What the spellings of one level share: lower case and, with utf8proc, Unicode's compatible form.
inline std::string level_key(const std::string& text) {
#ifdef MIRACLE_UTF8PROC
    const std::unique_ptr<void, void (*)(void*)> composed(
        utf8proc_NFKC(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
    if (composed) return lower(static_cast<const char*>(composed.get()));
#endif
    return lower(text);
}

/// Reads a file's numbers with one decimal mark, and refuses to guess where "1,234" could be
/// either a thousand or a little over one.
class NumberReader {
public:
    NumberReader(Path path, char separator) : path_(std::move(path)), separator_(separator) {}

    /// `missing` for a gap.
    double read(std::string_view field, Index line, std::string_view column) {
        if (spells_missing(field)) return missing;
        const auto value = parse_with_either_mark(field);
        if (!value)
            fail_at(path_, line, "'", field.substr(0, 80), "' in column '", column, "' is not a number");
        const std::size_t mark = field.find_last_of(".,");
        if (mark == std::string_view::npos) return *value;
        Sighting& sighting = field[mark] == ',' ? comma_ : point_;
        if (sighting.line == 0) sighting = {line, std::string(field)};
        const std::string_view whole = field.substr(0, mark).substr(field.starts_with('-') ? 1 : 0);
        const bool could_group =
            field.size() - mark == 4 && !whole.empty() && whole.size() <= 3 && whole[0] != '0';
        sighting.is_decimal = sighting.is_decimal || !could_group;
        return *value;
    }

    /// Call once all numbers are read.
    void finish() const {
        if (comma_.line == 0) return;
        if (point_.line != 0)
            fail_at(path_, comma_.line, "'", comma_.text, "' has a comma, but line ", point_.line, " has '",
                    point_.text, "'; use one decimal mark and no thousands separator");
        if (!comma_.is_decimal && separator_ != ';')
            fail_at(path_, comma_.line, "the comma in '", comma_.text,
                    "' could mark decimals or thousands; write decimals with a point");
    }

private:
    struct Sighting {
        Index line = 0;
        std::string text;
        bool is_decimal = false;
    };
    Path path_;
    char separator_;
    Sighting comma_;
    Sighting point_;
};

/// What a field's own tools call the columns of a sample sheet, beyond the names that any table may use.
struct SheetConventions {
    Names id_headings{};
    std::vector<std::pair<std::string, std::string>> id_pairs{}; ///< columns that make an id, joined by _
    Names batch_headings{}; ///< heading keys of numbers that are only names
};

/// A table small enough to hold as text, such as a sample sheet.
struct Table {
    Path path;
    char separator = '\t';
    Names header;
    std::vector<Names> columns;
    Indices lines; ///< of each row in the file
    SheetConventions conventions{};
    bool knows_its_gaps = false; ///< mark_missing() was told the codes, so no other number is suspect

    static Table read(const Path& path) {
        TableReader reader(path);
        return read(reader);
    }

    static Table read(TableReader& reader) {
        Table table{
            reader.path(), reader.separator(), reader.header(), std::vector<Names>(reader.width()), {}};
        for (Record record; reader.next(record);) {
            Names row = reader.fields(record, reader.separator() != ' ');
            for (std::size_t c = 0; c < row.size(); ++c) table.columns[c].push_back(std::move(row[c]));
            table.lines.push_back(record.line);
        }
        if (table.lines.empty()) fail(table.path.string(), ": the table has no rows");
        return table;
    }

    Index rows() const { return std::ssize(lines); }

    Table take_rows(const Indices& positions) const {
        Table taken{path, separator, header, {}, take(lines, positions), conventions, knows_its_gaps};
        for (const Names& values : columns) taken.columns.push_back(take(values, positions));
        return taken;
    }

    /// The column with this heading or, failing that, one that differs in case or punctuation; or -1.
    Index find(std::string_view heading) const {
        for (const bool exact : {true, false}) {
            Indices found;
            for (Index c = 0; c < std::ssize(header); ++c)
                if (exact ? header[c] == heading : is_same_heading(header[c], heading)) found.push_back(c);
            if (found.size() > 1) fail(path.string(), ": more than one column is named '", heading, "'");
            if (!found.empty()) return found[0];
        }
        return -1;
    }

    const Names& text(std::string_view heading) const {
        const Index column = find(heading);
        if (column < 0)
            fail(path.string(), ": there is no column '", heading, "', only ", examples(header, 20));
        return columns[column];
    }

    /// With gaps as empty strings. Spellings that differ only in letter case become the commonest of them.
    Names categories(std::string_view heading) const {
        Names values = text(heading);
        std::map<std::string, std::string> spelling;
        std::map<std::string, std::pair<Index, std::string>> seen; // each spelling's count and key
        for (const auto& value : values) ++seen[value].first;
        for (auto& [value, found] : seen) {
            std::string& best = spelling.try_emplace(found.second = level_key(value), value).first->second;
            if (found.first > seen[best].first) best = value;
        }
        for (auto& value : values) value = spells_missing(value) ? "" : spelling[seen[value].second];
        refuse(rounded_barcode(values), heading);
        return values;
    }

    /// Columns that share a reader must share their decimal mark.
    std::vector<double> numbers(std::string_view heading, NumberReader& reader) const {
        std::vector<double> values;
        for (const auto& field : text(heading))
            values.push_back(reader.read(field, lines[values.size()], heading));
        return values;
    }

    std::vector<double> numbers(std::string_view heading) const {
        NumberReader reader(path, separator);
        std::vector<double> values = numbers(heading, reader);
        reader.finish();
        return values;
    }

    /// Numbers if most of the column's values are, so that a stray word is an error and not a
    /// category. Barcodes and numbered batches are categories although they look like numbers.
    Variable variable(const std::string& heading, bool force_categories = false) const {
        Index filled = 0;
        Index numeric = 0;
        Index barcodes = 0;
        for (const auto& field : text(heading)) {
            filled += spells_missing(field) ? 0 : 1;
            numeric += parse_with_either_mark(field) ? 1 : 0;
            barcodes += field.size() >= 10 && std::ranges::all_of(field, is_digit) ? 1 : 0;
        }
        if (filled == 0) fail(path.string(), ": column '", heading, "' has no values");
        const bool is_batch = is_one_of(heading_key(heading), {"batch", "plate", "slide", "chip"}) ||
                              std::ranges::count(conventions.batch_headings, heading_key(heading)) > 0;
        if (force_categories || is_batch || barcodes == filled || 2 * numeric <= filled)
            return {.name = heading, .categories = categories(heading)};
        return {.name = heading, .numbers = numbers(heading)};
    }

    /// Makes a gap of every cell that holds one of these codes, but for the ids.
    void mark_missing(const Names& codes) {
        knows_its_gaps = knows_its_gaps || !codes.empty();
        for (const auto& code : codes)
            for (Names& values : columns)
                for (std::size_t row = 0; row < values.size() && values.data() != &id(0); ++row)
                    if (const auto number = parse_number(code);
                        values[row] == code || (number && parse_with_either_mark(values[row]) == number))
                        values[row].clear();
    }

    /// Numbers for a model, among which no code for a gap hides.
    std::vector<double> measurements(std::string_view heading) const {
        std::vector<double> values = numbers(heading);
        if (!knows_its_gaps) refuse(stray_code(values), heading);
        return values;
    }

    /// A variable for a model. Unless it is declared as categories, what only looks like them is refused.
    Variable checked_variable(const std::string& heading, bool is_declared_categorical = false) const {
        Variable found = variable(heading, is_declared_categorical);
        if (!found.is_categorical()) return {.name = heading, .numbers = measurements(heading)};
        for (const auto check : {numbers_with_unit, misspelt_level})
            if (!is_declared_categorical) refuse(check(found.categories), heading);
        return found;
    }

    void refuse(const std::optional<Suspicion>& suspicion, std::string_view heading) const {
        if (suspicion) fail_at(path, lines[suspicion->row], "in column '", heading, "', ", suspicion->cause);
    }

    /// A column read as a model saw it in training, with its levels spelled as they were then.
    Variable variable_like(const Coding::Entry& entry) const {
        if (entry.levels.empty()) return {.name = entry.name, .numbers = numbers(entry.name)};
        std::map<std::string, std::string> spelling;
        for (const auto& level : entry.levels) spelling[level_key(level)] = level;
        Names values = categories(entry.name);
        for (auto& value : values) value = spelling.try_emplace(level_key(value), value).first->second;
        return {.name = entry.name, .categories = values};
    }

    Names id_headings() const {
        return joined({"sample", "iid", "id", "sample_id", "sample_name"}, conventions.id_headings);
    }

    /// A row's id, for messages.
    const std::string& id(Index row) const {
        for (const auto& heading : id_headings())
            if (const Index column = find(heading); column >= 0) return columns[column][row];
        return columns[0][row];
    }

    /// Each row's position among `samples`, or -1. The ids are in the column with a usual heading
    /// or, failing that, in the one that names most samples.
    Indices match(const Names& samples, std::string_view source) const {
        Indices best;
        Index most = 0;
        const auto consider = [&](const Names& ids) {
            Indices positions = match_ids(ids, samples);
            const Index count =
                std::ssize(distinct(positions)) - (std::ranges::count(positions, -1) > 0 ? 1 : 0);
            if (count > most) std::tie(most, best) = std::pair(count, std::move(positions));
        };
        Index usual = -1;
        for (const auto& heading : id_headings())
            if (const Index column = find(heading); column >= 0 && most == 0) {
                consider(columns[column]);
                if (usual < 0) usual = column;
            }
        if (most > 0) return best;
        for (const auto& [left, right] : conventions.id_pairs) {
            if (find(left) < 0 || find(right) < 0) continue;
            Names joined = text(left);
            const Names& ends = text(right);
            for (Index row = 0; row < rows(); ++row) joined[row] += "_" + ends[row];
            consider(joined);
        }
        // Small numbers match by chance, so only the first column may hold numeric ids unannounced.
        for (Index c = 0; c < std::ssize(columns); ++c)
            if ((c == 0 && usual < 0 && !header[0].empty()) || !parse_number(columns[c][0]))
                consider(columns[c]);
        if (most == 0 && usual < 0 && header[0].empty() && parse_number(columns[0][0]))
            fail(path.string(),
                 ": no column is named 'sample' or 'id', and numbers in any other could match ", source,
                 " by chance; rename the one that holds the ids");
        if (most == 0)
            fail(path.string(), " and ", source, " have no sample ids in common: the first has ",
                 examples(columns[std::max<Index>(usual, 0)]), ", the second ", examples(samples));
        return best;
    }
};

/// Which values of a column mean what. Letter case does not matter.
struct ClassNames {
    Names cases{};
    Names controls{}; ///< if given, rows with any third value are left out
};

/// 1 for a case, 0 for a control, `missing` otherwise. 0/1 and a few usual pairs of words need no names.
inline std::vector<double> read_classes(const Table& table, const std::string& heading,
                                        const ClassNames& names) {
    const auto canonical = [](const std::string& value) {
        const auto number = parse_with_either_mark(value);
        return number ? concat(*number) : lower(value);
    };
    Names values = table.categories(heading);
    Names levels = distinct(values);
    std::erase(levels, "");
    std::ranges::transform(values, values.begin(), canonical);
    const auto present = [&](const Names& wanted) {
        Names found;
        for (std::size_t k = 0; k < wanted.size(); ++k)
            for (const char* comma : {", ", ","}) { // a list cuts a value such as "lupus, active" in two
                std::string name;
                for (std::size_t end = k; end < wanted.size(); ++end) {
                    name.append(end > k ? comma : "").append(trim(wanted[end]));
                    if (std::ranges::count(values, canonical(name)) == 0) continue;
                    if (end > k && std::ranges::count(values, canonical(wanted[k])) +
                                           std::ranges::count(values, canonical(wanted[end])) >
                                       0)
                        fail(table.path.string(), ": '", name, "' could be one value of column '", heading,
                             "' or several; rename it without the comma");
                    found.push_back(canonical(name));
                }
            }
        return found;
    };
    Names cases = present(names.cases);
    Names controls = present(names.controls);
    const bool is_named = !cases.empty();
    if (!is_named) {
        cases = {"1", "case", "true", "yes"};
        controls = {"0", "control", "false", "no"};
    }
    std::vector<double> labels(values.size(), missing);
    for (std::size_t row = 0; row < values.size(); ++row) {
        if (values[row].empty()) continue;
        if (controls.empty() && names.controls.empty() && std::ranges::count(cases, values[row]) == 0)
            controls.push_back(values[row]);
        if (std::ranges::count(cases, values[row]) > 0) labels[row] = 1;
        else if (std::ranges::count(controls, values[row]) > 0) labels[row] = 0;
        else if (!is_named)
            fail_at(table.path, table.lines[row], "column '", heading, "' holds ", examples(levels, 6),
                    names.cases.empty() ? "" : concat(", and not ", examples(names.cases)),
                    "; a label is 0 or 1, unless --case says which value marks a case");
        else if (names.controls.empty())
            fail_at(table.path, table.lines[row], "column '", heading, "' holds ", examples(levels, 6),
                    "; say with --control which of them are controls");
    }
    return labels;
}

} // namespace miracle::io
