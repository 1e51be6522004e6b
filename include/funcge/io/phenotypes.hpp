#pragma once

#include <funcge/io/tables.hpp>

namespace funcge::io {

/// Which columns of a phenotype table the model uses.
struct PhenotypeColumns {
    Family family = Family::gaussian;
    std::string outcome{};
    std::string event{};
    ClassNames classes{}; ///< of a binary outcome, or of the event
    Names exposures{};
    Names covariates{};
    Names categorical{}; ///< those of them whose numbers are only names
    std::string group{};
    std::string entry{}; ///< for survival: the time after which a row is at risk
};

/// Data with each row's sample id and its place in the phenotype table.
struct NamedData {
    Data data;
    Names ids;
    Indices table_rows;
    std::string outcome{}; ///< its column
};

namespace detail {
/// The number of id columns in PLINK's layout, FID IID or IID alone; 0 in any other.
inline std::size_t plink_id_columns(const Table& table) {
    if (table.header[0] == "IID") return 1;
    return table.header.size() > 2 && heading_key(table.header[0]) == "fid" &&
                   heading_key(table.header[1]) == "iid"
               ? 2
               : 0;
}

/// PLINK's files may do without a header. Then the first row is one or two ids and numbers; returns how many
/// ids.
inline std::size_t headless_id_columns(const Names& fields) {
    const auto are_numbers = [&](Index first) {
        return std::ssize(fields) > first &&
               std::all_of(fields.begin() + first, fields.end(),
                           [](const auto& field) { return spells_missing(field) || parse_number(field); });
    };
    if (are_numbers(1) && std::ranges::any_of(fields[0], is_digit) && parse_number(fields[1]) &&
        !std::ranges::all_of(fields[1], is_digit))
        return 1;
    return are_numbers(2) && std::ranges::any_of(fields[1], is_digit) &&
                   (std::ranges::any_of(fields[0], is_digit) || !parse_number(fields[1]))
               ? 2
               : 0;
}

inline constexpr Framing plink_framing{[](std::string_view opening) {
    return opening.starts_with("#fid") || opening.starts_with("#iid") ? Frame::header : Frame::none;
}};

/// PLINK writes 1 for a control, 2 for a case, and 0 for neither.
inline std::vector<double> read_flags(const Table& table, const std::string& heading,
                                      const ClassNames& names) {
    const Names& values = table.text(heading);
    const bool is_plink = plink_id_columns(table) > 0 && names.cases.empty() &&
                          std::ranges::count(values, "2") > 0 &&
                          std::ranges::all_of(values, [](const auto& value) {
                              return spells_missing(value) || is_one_of(value, {"0", "1", "2"});
                          });
    return read_classes(table, heading, is_plink ? ClassNames{{"2"}, {"1"}} : names);
}
} // namespace detail

/// In PLINK's layout, which starts with FID and IID or with IID, −9, NONE and a SEX of 0 are missing. Without
/// a header, the columns get PLINK 2's names: PHENO1, PHENO2, and so on.
inline Table read_phenotypes(const Path& path) {
    TableReader reader(path, detail::plink_framing);
    const bool is_fam = without_gz(path).extension() == ".fam" && reader.width() >= 6 &&
                        heading_key(reader.header()[1]) != "iid";
    if (const std::size_t ids = detail::headless_id_columns(reader.header()); is_fam || ids > 0) {
        Names header = is_fam     ? Names{"FID", "IID", "PAT", "MAT", "SEX"}
                       : ids == 2 ? Names{"FID", "IID"}
                                  : Names{"IID"};
        for (int k = 1; std::ssize(header) < reader.width(); ++k) header.push_back(concat("PHENO", k));
        reader.unread_header(header);
    }
    Table table = Table::read(reader);
    table.conventions.id_pairs = {{"FID", "IID"}};
    for (std::size_t c = detail::plink_id_columns(table); c > 0 && c < table.columns.size(); ++c) {
        const bool is_sex =
            table.header[c] == "SEX" && (is_fam || std::ranges::count(table.columns[c], "2") > 0);
        std::ranges::replace_if(
            table.columns[c],
            [&](const auto& value) {
                return parse_number(value) == -9 || value == "NONE" || (is_sex && value == "0");
            },
            "");
    }
    return table;
}

namespace detail {
/// Each row's sample, or -1. As in PLINK, the FID must agree too.
inline Indices samples_of(const Table& table, const NamedInput& input) {
    Indices sample_of = table.match(input.samples, input.path.string());
    if (input.families.empty() || plink_id_columns(table) != 2) return sample_of;
    Indices own;
    for (Index row = 0; row < table.rows(); ++row)
        if (sample_of[row] >= 0 && table.columns[0][row] == input.families[sample_of[row]])
            own.push_back(sample_of[row]);
    if (own.empty()) return sample_of; // the FIDs follow another convention
    for (Index row = 0; row < table.rows(); ++row)
        if (sample_of[row] >= 0 && table.columns[0][row] != input.families[sample_of[row]])
            sample_of[row] = -1;
    return sample_of;
}
} // namespace detail

/// Adds the columns of a table with a row per sample, such as PLINK's covariates, and returns their names.
inline Names add_columns(Table& phenotypes, const Table& more, const NamedInput& input) {
    const Indices sample_of = detail::samples_of(phenotypes, input);
    Indices row_of(input.samples.size(), -1);
    Index row = 0;
    for (const Index sample : detail::samples_of(more, input)) {
        if (sample >= 0 && std::exchange(row_of[sample], row) >= 0)
            fail_at(more.path, more.lines[row], "the sample '", input.samples[sample], "' has a second row");
        ++row;
    }
    const std::size_t ids = std::max<std::size_t>(1, detail::plink_id_columns(more));
    const bool has_default_names = more.header.size() > ids && more.header[ids] == "PHENO1";
    Names added;
    for (std::size_t c = ids; c < more.header.size(); ++c) {
        added.push_back(has_default_names ? concat("COVAR", c - ids + 1) : more.header[c]);
        if (phenotypes.find(added.back()) >= 0)
            fail(more.path.string(), " and ", phenotypes.path.string(), " both have a column '", added.back(),
                 "'");
        phenotypes.header.push_back(added.back());
        Names& values = phenotypes.columns.emplace_back();
        for (const Index sample : sample_of)
            values.push_back(sample >= 0 && row_of[sample] >= 0 ? more.columns[c][row_of[sample]] : "");
    }
    return added;
}

/// Says which rows cannot be used, and why.
inline void note_gaps(const NamedData& named, bool needs_outcome, const Notes& notes) {
    std::map<std::string, Names> ids_by_gap;
    for (Index row = 0; row < named.data.rows(); ++row)
        if (const std::string gap = named.data.gap(row, needs_outcome); !gap.empty())
            ids_by_gap[gap].push_back(named.ids[row]);
    for (const auto& [gap, ids] : ids_by_gap)
        note(notes, "left out ", ids.size(), " rows with ", gap, ": ", examples(ids, 10));
}

/// The table's rows that have a sample in the input, as yet without variables.
inline NamedData match_rows(NamedInput input, const Table& table, const Notes& notes = {}) {
    const Indices sample_of = detail::samples_of(table, input);
    NamedData named{{.input = std::move(input.input), .measure = input.measure}, {}, {}};
    Names unmatched;
    for (Index row = 0; row < table.rows(); ++row) {
        if (sample_of[row] >= 0) named.table_rows.push_back(row);
        else unmatched.push_back(table.id(row));
    }
    named.data.samples = take(sample_of, named.table_rows);
    named.ids = take(input.samples, named.data.samples);
    if (!unmatched.empty())
        note(notes, "left out ", unmatched.size(), " rows whose samples are not in ", input.path.string(),
             ": ", examples(unmatched, 10));
    if (const std::size_t unused = input.samples.size() - distinct(named.ids).size(); unused > 0)
        note(notes, unused, " samples of ", input.path.string(), " have no row in ", table.path.string());
    return named;
}

/// Data for fitting. Rows are sorted by id and content, so the files' order changes nothing.
inline NamedData join(NamedInput input, const Table& phenotypes, const PhenotypeColumns& columns,
                      const Notes& notes = {}) {
    require((columns.family.range == Range::time) != columns.event.empty(),
            "--event goes with --family cox, which needs it");
    NamedData named = match_rows(std::move(input), phenotypes, notes);
    require(columns.entry.empty() || !columns.event.empty(), "entry times go with the family 'cox'");
    named.outcome = columns.outcome;
    Names used{columns.outcome, columns.event, columns.entry};
    for (const Names* headings : {&columns.exposures, &columns.covariates})
        used.insert(used.end(), headings->begin(), headings->end());
    std::erase(used, "");
    std::vector<Names> keys(named.ids.size());
    for (std::size_t i = 0; i < keys.size(); ++i) keys[i].push_back(named.ids[i]);
    Indices found;
    for (const auto& heading : used) {
        const Names& text = phenotypes.text(heading);
        for (std::size_t i = 0; i < keys.size(); ++i) keys[i].push_back(text[named.table_rows[i]]);
        require(std::ranges::count(found, phenotypes.find(heading)) == 0, "the column '", heading,
                "' is used twice");
        found.push_back(phenotypes.find(heading));
    }
    const Indices order = miracle::sorted_order(keys);
    named.ids = take(named.ids, order);
    named.table_rows = take(named.table_rows, order);
    Data& data = named.data;
    data.samples = take(data.samples, order);

    const Table table = phenotypes.take_rows(named.table_rows);
    data.outcome = Outcome(columns.family.range == Range::flag
                               ? detail::read_flags(table, columns.outcome, columns.classes)
                               : table.measurements(columns.outcome),
                           columns.event.empty() ? std::vector<double>{}
                                                 : detail::read_flags(table, columns.event, columns.classes),
                           columns.entry.empty() ? std::vector<double>{} : table.numbers(columns.entry));
    const auto variable = [&](const std::string& heading) {
        return table.checked_variable(heading, std::ranges::count(columns.categorical, heading) > 0);
    };
    std::ranges::transform(columns.exposures, std::back_inserter(data.exposures), variable);
    std::ranges::transform(columns.covariates, std::back_inserter(data.covariates), variable);
    const bool is_time = columns.family.range == Range::time;
    for (Index row = 0; row < table.rows() && (is_time || columns.family.range == Range::non_negative); ++row)
        if (!data.outcome.has_gap(row) && data.outcome.values()[row] < 0)
            fail_at(table.path, table.lines[row], is_time ? "the time " : "the count ",
                    data.outcome.values()[row], " is negative");
    if (auto* sequences =
            std::get_if<Sequences>(&data.input)) { // samples without a row must not stretch the range
        Sequences used_only(sequences->size());
        for (const Index sample : data.samples) used_only[sample] = (*sequences)[sample];
        *sequences = std::move(used_only);
    }
    if (!columns.group.empty()) data.groups = table.categories(columns.group);
    note_gaps(named, true, notes);
    return named;
}

} // namespace funcge::io
