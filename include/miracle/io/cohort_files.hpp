#pragma once

#include <miracle/core/statistics/cox.hpp>
#include <miracle/data/cohort.hpp>
#include <miracle/data/sample_kinds.hpp>
#include <miracle/io/beta_table.hpp>
#include <miracle/io/conventions.hpp>
#include <miracle/io/coverage_files.hpp>
#include <miracle/io/npy.hpp>
#include <miracle/io/packed_betas.hpp>

namespace miracle::io {

namespace detail {
/// "!Sample_characteristics_ch1" cells are "key: value", and a key may stand in a different row
/// for each sample.
inline std::optional<Table> series_matrix_sheet(const TableReader& reader) {
    Table sheet{reader.path(), '\t', {}, {}, {}, array_conventions()};
    // A sample's second value of one key goes under KEY_2, and so on.
    const auto set = [&](const std::string& key, Index sample, std::string value) {
        std::erase(value, '\r');
        for (int repeat = 1;; ++repeat) {
            const std::string heading = repeat == 1 ? key : concat(key, "_", repeat);
            const auto column = std::ranges::find(sheet.header, heading) - sheet.header.begin();
            if (column == std::ssize(sheet.header)) {
                sheet.header.push_back(heading);
                sheet.columns.emplace_back(sheet.rows());
            }
            if (!sheet.columns[column][sample].empty()) continue;
            sheet.columns[column][sample] = trim(value);
            return;
        }
    };
    for (const Record& record : reader.preamble()) {
        if (!record.text.starts_with("!Sample_")) continue;
        const Names cells = split_fields(reader.path(), record, reader.separator());
        const std::string kind = cells[0].substr(std::string_view("!Sample_").size());
        const bool is_keyed = kind.starts_with("characteristics");
        if (!is_keyed && !is_one_of(kind, {"geo_accession", "title", "source_name_ch1"})) continue;
        if (sheet.lines.empty()) sheet.lines.resize(cells.size() - 1);
        if (std::ssize(cells) - 1 > sheet.rows())
            fail_at(reader.path(), record.line, "the row describes more samples than those above it");
        std::ranges::fill(sheet.lines, record.line);
        for (Index sample = 0; sample + 1 < std::ssize(cells); ++sample) {
            const std::string_view cell = cells[sample + 1];
            const std::size_t spaced = cell.find(": ");
            const std::size_t colon = !is_keyed              ? std::string_view::npos
                                      : spaced < cell.size() ? spaced
                                                             : cell.find(':');
            if (colon < cell.size())
                set(concat(trim(cell.substr(0, colon)), kind.ends_with("_ch2") ? "_ch2" : ""), sample,
                    std::string(cell.substr(colon + 1)));
            else if (!cell.empty()) set(kind, sample, std::string(cell));
        }
    }
    if (sheet.header.empty()) return {};
    return sheet;
}
} // namespace detail

/// Betas in any of the layouts of docs/formats.md, with the probes sorted by name.
inline BetaFile read_beta_file(const Path& path, const BetaOptions& options = {}) {
    if (is_archive(path)) {
        require(!options.m_values, path.string(), " is packed, so it holds betas and not M-values");
        BetaFile file = open_packed(path);
        file.betas = detail::without_genotypes(file.betas, options);
        return file;
    }
    if (detail::is_npy(path)) return {detail::NpyReader(path, options).read()};
    if (std::filesystem::is_directory(path) || detail::is_coverage_file(path))
        return {detail::read_coverage_files(detail::coverage_files(path), options)};
    TableReader reader(path, array_framing);
    return {detail::BetaTableReader(reader, options).read(), detail::series_matrix_sheet(reader)};
}

/// Every file that read_beta_file() may open for `path`.
inline Paths beta_files(const Path& path) {
    if (std::filesystem::is_directory(path)) return detail::coverage_files(path);
    if (!detail::is_npy(path)) return {path};
    return {path, detail::id_list(path, "samples"), detail::id_list(path, "probes")};
}

inline Betas read_betas(const Path& path, const BetaOptions& options = {}) {
    return read_beta_file(path, options).betas;
}

/// A sample sheet with one row for each of the betas' samples, in their order. A sample that the
/// sheet lacks gets an empty row.
inline Table align_sheet(Table sheet, const Betas& betas, const Path& betas_path, const Notes& notes = {}) {
    const Indices sample_of = sheet.match(betas.samples(), betas_path.string());
    const Index empty_row = sheet.rows();
    Indices row_of(betas.sample_count(), empty_row);
    Names unmatched;
    for (Index row = 0; row < sheet.rows(); ++row) {
        if (sample_of[row] < 0) {
            unmatched.push_back(sheet.id(row));
            continue;
        }
        const Index earlier = std::exchange(row_of[sample_of[row]], row);
        if (earlier != empty_row && std::ranges::any_of(sheet.columns, [&](const Names& column) {
                return column[row] != column[earlier];
            }))
            fail_at(sheet.path, sheet.lines[row], "sample '", betas.samples()[sample_of[row]],
                    "' has a different row on line ", sheet.lines[earlier]);
    }
    if (!unmatched.empty())
        note(notes, sheet.path.string(), ": left out ", unmatched.size(),
             " rows without betas: ", examples(unmatched));
    for (Names& column : sheet.columns) column.emplace_back();
    sheet.lines.push_back(0);
    return sheet.take_rows(row_of);
}

/// Which columns of a sample sheet describe a task.
struct SheetColumns {
    std::string label = "label";
    ClassNames classes{};
    bool is_trait = false; ///< the label is a number to predict
    std::string group{};
    Names adjust{};
    Names categorical{}; ///< those of `adjust` whose numbers are only names
    std::string
        event{}; ///< if set, the label is a time, and this is 1 for an event; `classes` then name its values
    bool has_classes = false; ///< each value of the label is a class; see has_several_classes()
    Names missing_codes{};    ///< such as "-9"
};

/// Whether a label that nothing describes is plainly of several classes: three words or more, each in five
/// samples.
inline bool has_several_classes(const Table& sheet, const SheetColumns& columns) {
    if (columns.is_trait || !columns.event.empty() || !columns.classes.cases.empty() ||
        !columns.classes.controls.empty())
        return false;
    const Names values = sheet.categories(columns.label);
    Names levels = distinct(values);
    std::erase(levels, "");
    return levels.size() >= 3 && std::ranges::all_of(levels, [&](const std::string& level) {
               return !parse_with_either_mark(level) && std::ranges::count(values, level) >= 5;
           });
}

/// `sheet` must be aligned with the betas. With has_classes, the labels only mark who has one.
inline Cohort make_cohort(const std::string& name, const Betas& betas, const Table& sheet,
                          const SheetColumns& columns, const Notes& notes = {}) {
    Cohort cohort{name, betas, {}};
    if (columns.has_classes)
        for (const auto& value : sheet.categories(columns.label))
            cohort.labels.push_back(value.empty() ? missing : 0);
    else if (columns.is_trait || !columns.event.empty()) cohort.labels = sheet.measurements(columns.label);
    else cohort.labels = read_classes(sheet, columns.label, columns.classes);
    if (columns.is_trait) cohort.loss = SquaredError{};
    if (!columns.event.empty()) {
        cohort.loss = Cox{};
        cohort.events = read_classes(sheet, columns.event, columns.classes);
    }
    if (!columns.group.empty()) cohort.groups = sheet.categories(columns.group);
    for (const auto& heading : columns.adjust) {
        const Variable& covariate = cohort.covariates.emplace_back(
            sheet.checked_variable(heading, std::ranges::count(columns.categorical, heading) > 0));
        note(notes, name, ": adjusting for '", heading, "' as ",
             covariate.is_categorical() ? "categories" : "a number");
    }
    const std::vector<bool> is_sparse = mostly_missing(betas);
    std::map<std::string, Names> remarks;
    for (Index i = 0; i < betas.sample_count(); ++i) {
        const std::string& sample = betas.samples()[i];
        if (is_sparse[i])
            remarks["are left out because they lack most of the betas that other samples have"].push_back(
                sample);
        else if (sheet.lines[i] == 0)
            remarks["are not in the sheet, so no task learns from them"].push_back(sample);
        else if (is_missing(cohort.labels[i]) || (!cohort.events.empty() && is_missing(cohort.events[i])))
            remarks["have no label, so no task learns from them"].push_back(sample);
        else if (has_gap(cohort.covariates, i))
            remarks["are left out for a missing covariate"].push_back(sample);
        else if (!cohort.groups.empty() && cohort.groups[i].empty())
            remarks["have no group, and count as unrelated"].push_back(sample);
        if (is_sparse[i]) cohort.labels[i] = missing;
    }
    for (const auto& [remark, samples] : remarks)
        note(notes, name, ": ", samples.size(), " samples ", remark, ": ", examples(samples, 10));
    return cohort;
}

/// For CvOptions::columns: those of an aligned sheet that could confound the label, which is all but
/// the ids and the label itself.
inline Variables other_columns(const Table& sheet, const SheetColumns& used) {
    Variables columns;
    for (const auto& heading : distinct(sheet.header)) {
        if (heading.empty() || std::ranges::count(sheet.header, heading) > 1 ||
            sheet.find(heading) == sheet.find(used.label) ||
            (!used.event.empty() && sheet.find(heading) == sheet.find(used.event)))
            continue;
        if (rounded_barcode(sheet.text(heading))) continue;
        Variable column{.name = heading, .categories = sheet.categories(heading)};
        const bool is_constant = distinct(column.categories).size() < 2;
        try {
            column = sheet.variable(heading, std::ranges::count(used.categorical, heading) > 0);
        } catch (const DataError&) { // nobody asked for this column, so words among its numbers are no fault
        }
        if (!is_constant && std::ssize(distinct(column.categories)) < sheet.rows())
            columns.push_back(std::move(column));
    }
    return columns;
}

struct CohortFiles {
    std::string name;
    Path betas;
    Path samples{}; ///< may be empty for a GEO series matrix
};

struct LoadedCohort {
    Cohort cohort;
    Table sheet;     ///< in the order of the betas' samples
    Names classes{}; ///< likewise, of a label with several classes

    /// The cohort, or one for each of its classes.
    std::vector<Cohort> tasks() const {
        return classes.empty() ? std::vector{cohort} : split_classes(cohort, classes);
    }
};

/// From what has been read of the files. Without a sheet, the betas must carry their own.
inline LoadedCohort join_cohort(const CohortFiles& files, BetaFile file, std::optional<Table> sheet,
                                const SheetColumns& columns = {}, const Notes& notes = {}) {
    if (!sheet) sheet = std::move(file.sheet);
    if (!sheet)
        fail(files.betas.string(), ": cohort '", files.name,
             "' needs a sample sheet, since only a GEO series matrix carries its own labels");
    sheet->mark_missing(columns.missing_codes);
    Table aligned = align_sheet(*sheet, file.betas, files.betas, notes);
    SheetColumns used = columns;
    used.has_classes = columns.has_classes || has_several_classes(aligned, columns);
    LoadedCohort loaded{make_cohort(files.name, file.betas, aligned, used, notes), aligned};
    if (!used.has_classes) return loaded;
    loaded.classes = aligned.categories(columns.label);
    for (std::size_t i = 0; i < loaded.classes.size(); ++i)
        if (is_missing(std::exchange(loaded.cohort.labels[i], missing))) loaded.classes[i].clear();
    return loaded;
}

inline LoadedCohort read_cohort(const CohortFiles& files, const SheetColumns& columns = {},
                                const BetaOptions& options = {}) {
    std::optional<Table> sheet;
    if (!files.samples.empty()) {
        sheet = read_sheet(files.samples);
        sheet->text(columns.label); // fails before the long read
    }
    return join_cohort(files, read_beta_file(files.betas, options), std::move(sheet), columns, options.notes);
}

/// A table of betas with a row for each probe and a column for each cell type.
inline std::shared_ptr<const CellReference> read_cell_reference(const Path& path) {
    const Betas table = read_betas(path);
    CellReference reference{table.samples(), table.probes(),
                            Eigen::MatrixXd(table.probe_count(), table.sample_count())};
    for (Index probe = 0; probe < table.probe_count(); ++probe)
        for (Index cell = 0; cell < table.sample_count(); ++cell) {
            reference.betas(probe, cell) = table(cell, probe);
            if (is_missing(table(cell, probe)))
                fail(path.string(), ": '", reference.cells[cell], "' has no beta at '",
                     reference.probes[probe], "'");
        }
    return std::make_shared<const CellReference>(std::move(reference));
}

} // namespace miracle::io
