#pragma once

#include <miracle/formats/table_reader.hpp>
#include <miracle/io/beta_builder.hpp>

namespace miracle::io::detail {

/// Reads a text table of betas. One thread reads and inflates while the others parse.
class BetaTableReader {
public:
    BetaTableReader(TableReader& table, const BetaOptions& options) : table_(table), options_(options) {
        // The GDC's files have no header.
        if (const Names& first = table.header(); first.size() == 2 && looks_like_probe(first[0]) &&
                                                 (spells_missing(first[1]) || parse_number(first[1])))
            table.unread_header({"probe", "Beta_value"});
        require_values();
        id_column_ = find_ids();
        probes_in_rows_ = has_probes_in_rows();
        choose_columns();
        pair_detections();
    }

    Betas read() {
        const Index parts = Index{4} * options_.execution.workers(options_.execution.parallel_work);
        BetaBuilder builder(table_.path(), names_, probes_in_rows_, options_);
        Names ids;
        Chunk current;
        Chunk next;
        for (fill(current); current.count > 0; std::swap(current, next)) {
            BetaCode* codes = builder.add_rows(current.count);
            const Index first = std::ssize(ids);
            ids.resize(first + current.count);
            parallel_jobs(options_.execution, parts + 1, [&](Index job) {
                if (job == 0) return fill(next);
                for (Index r = current.count * (job - 1) / parts; r < current.count * job / parts; ++r)
                    ids[first + r] = parse(current.records[r], builder, codes + r * builder.width());
            });
        }
        const Index values = std::ssize(ids) * std::ssize(names_);
        if (2 * undetected_ > values)
            fail(table_.path().string(), ": most detection p-values are above ", most_detection_p,
                 "; remove those columns if they hold something else");
        if (undetected_ > 0)
            note(options_.notes, table_.path().string(), ": ", undetected_.load(), " of ", values,
                 " betas have a detection p-value above ", most_detection_p, ", and count as missing");
        return builder.finish(std::move(ids));
    }

private:
    static constexpr double most_detection_p = 0.01; // as in minfi and ChAMP

    struct Chunk {
        std::vector<Record> records;
        Index count = 0;
    };

    /// Such as a probe's gene or chromosome beside the betas.
    static bool is_text(const std::vector<Names>& rows, Index column) {
        Index words = 0;
        for (const Names& row : rows) {
            if (column >= std::ssize(row) || spells_missing(row[column])) continue;
            if (parse_with_either_mark(row[column])) return false;
            ++words;
        }
        return words >= 3;
    }

    void fill(Chunk& chunk) {
        constexpr std::size_t chunk_bytes = std::size_t{2} << 20U;
        chunk.count = 0;
        for (std::size_t bytes = 0; bytes < chunk_bytes; ++chunk.count) {
            if (chunk.count == std::ssize(chunk.records)) chunk.records.emplace_back();
            Record& record = chunk.records[chunk.count];
            if (!table_.next(record)) return;
            bytes += std::max(record.text.size(), names_.size());
        }
    }

    void require_values() const {
        const auto& above = table_.preamble();
        const bool is_geo =
            std::ranges::any_of(above, [](const Record& line) { return line.text.starts_with("!S"); });
        if (table_.peek(1).empty())
            fail(table_.path().string(), is_geo ? ": the series matrix has an empty table; GEO keeps this "
                                                  "study's values in its supplementary files"
                                                : ": the table has no rows");
        if (table_.width() < 2)
            fail_at(table_.path(), table_.header_line(), "the table has one column; it needs ids and betas");
        for (const Record& line : above)
            if (line.text.starts_with("ID_REF"))
                fail_at(table_.path(), line.line, "this header conflicts with the one on line ",
                        table_.header_line(), "; keep one, with a column per sample");
        const Names& header = table_.header();
        const auto is_beta = [](const std::string& field) {
            return field.find_first_of(".,") != std::string::npos &&
                   parse_with_either_mark(field).value_or(2) <= 1;
        };
        if (2 * std::count_if(header.begin() + 1, header.end(), is_beta) >= table_.width() - 1)
            fail_at(table_.path(), table_.header_line(),
                    "the first row holds values; the table needs a header of ids");
    }

    /// The first column, unless another holds probe ids and it does not, or R put row numbers before it.
    Index find_ids() const {
        const std::vector<Names> rows = table_.peek(20);
        const auto all_are = [&](Index column, const auto& test) {
            return std::ranges::all_of(
                rows, [&](const Names& row) { return column < std::ssize(row) && test(row[column]); });
        };
        for (Index column = 0; column < table_.width(); ++column)
            if (all_are(column, looks_like_probe)) return column;
        const auto is_word = [](const std::string& field) {
            return !spells_missing(field) && !parse_with_either_mark(field);
        };
        return table_.width() > 2 && table_.header()[0].empty() && !all_are(0, is_word) && all_are(1, is_word)
                   ? 1
                   : 0;
    }

    bool has_probes_in_rows() const {
        const auto share_of_probes = [&](const Names& ids) {
            const auto count = std::ranges::count_if(ids, [&](const std::string& id) {
                return looks_like_probe(id) || (options_.is_probe && options_.is_probe(id));
            });
            return static_cast<double>(count) / static_cast<double>(ids.size());
        };
        Names row_ids;
        for (const Names& row : table_.peek(50))
            row_ids.push_back(row[std::min(id_column_, std::ssize(row) - 1)]);
        return share_of_probes(row_ids) >=
               share_of_probes({table_.header().begin() + 1, table_.header().end()});
    }

    /// GenomeStudio and GEO put p-values, signals and annotation beside the betas.
    void choose_columns() {
        const Names& header = table_.header();
        const auto mentions = [](const std::string& key, std::initializer_list<std::string_view> words) {
            return std::ranges::any_of(words, [&](auto word) { return key.find(word) != std::string::npos; });
        };
        const Index single = table_.find({"betavalue"});
        const std::vector<Names> rows = table_.peek(20);
        const std::vector<bool> is_beside = beside_marked_betas(rows);
        // The suffix is a part of the ids if only some of the samples have it.
        bool is_marked = true;
        for (Index c = 0; c < table_.width(); ++c)
            is_marked = is_marked && (c == id_column_ || is_beside[c] || is_marked_beta(header[c]));
        Names skipped;
        bool has_signals = false;
        is_beta_.resize(header.size());
        for (Index c = 0; c < table_.width(); ++c) {
            if (c == id_column_ || (c == 0 && header[0].empty())) continue;
            const std::string key = probes_in_rows_ ? heading_key(header[c]) : "";
            const bool is_signal = mentions(key, {"methylatedsignal", "signala", "signalb", "intensity"}) ||
                                   key.ends_with("methylated");
            const bool is_other = is_signal || is_text(rows, c) ||

                                  mentions(key, {"detection", "pval", "detp"}) || is_beside[c] ||
                                  (single >= 0 && c != single);
            has_signals = has_signals || is_signal;
            is_beta_[c] = is_other ? 0 : 1;
            if (is_other) skipped.push_back(header[c]);
            else if (c == single) names_.push_back(only_sample());
            else names_.push_back(is_marked ? without_beta_suffix(header[c]) : header[c]);
        }
        if (names_.empty())
            fail_at(table_.path(), table_.header_line(), "no column holds betas, only ", examples(skipped),
                    has_signals ? "; " + why_not_betas(0, 1e4) : "");
        if (!skipped.empty())
            note(options_.notes, table_.path().string(),
                 ": skipped columns that are not samples: ", examples(skipped));
    }

    /// Gives each column of detection p-values its sample: the one whose name it holds, or else the one in
    /// the same place among its kind, or else the one before it.
    void pair_detections() {
        const Names& header = table_.header();
        detected_.assign(header.size(), -1);
        Indices columns;
        Indices before;
        for (Index c = 0, samples = 0; c < table_.width() && probes_in_rows_; samples += is_beta_[c++]) {
            const std::string key = heading_key(header[c]);
            const bool is_named =
                key.find("detection") != std::string::npos || key.find("detp") != std::string::npos;
            const auto is_its = [&](const std::string& name) { return key == heading_key(name) + "pval"; };
            if (c == id_column_ || is_beta_[c] != 0 ||
                !(is_named || (key.ends_with("pval") && std::ranges::any_of(names_, is_its))))
                continue;
            columns.push_back(c);
            before.push_back(samples - 1);
        }
        for (std::size_t k = 0; k < columns.size(); ++k) {
            const std::string& heading = header[columns[k]];
            Index& sample = detected_[columns[k]] =
                columns.size() == names_.size() ? static_cast<Index>(k) : before[k];
            std::size_t longest = 0;
            for (Index s = 0; s < std::ssize(names_); ++s) {
                const std::string& name = names_[s];
                if (name.size() <= longest || name.size() >= heading.size() || !heading.starts_with(name) ||
                    std::isalnum(static_cast<unsigned char>(heading[name.size()])) != 0)
                    continue;
                std::tie(sample, longest) = std::pair(s, name.size());
            }
        }
    }

    static bool is_marked_beta(const std::string& heading) {
        return heading_key(heading).ends_with("avgbeta");
    }

    /// Where some columns end in AVG_Beta, those that belong to their samples or hold no betas.
    std::vector<bool> beside_marked_betas(const std::vector<Names>& rows) const {
        const Names& header = table_.header();
        Names marked;
        for (const auto& heading : header)
            if (is_marked_beta(heading)) marked.push_back(heading.substr(0, lower(heading).rfind("avg")));
        std::vector<bool> is_beside(header.size());
        for (Index c = 0; c < table_.width() && !marked.empty(); ++c) {
            bool has_fraction = false;
            bool has_other = false;
            for (const Names& row : rows) {
                if (c >= std::ssize(row) || spells_missing(row[c])) continue;
                const double value = parse_with_either_mark(row[c]).value_or(-1);
                has_fraction = has_fraction || (value > 0 && value < 1);
                has_other = has_other || value < 0 || value > 1;
            }
            const auto is_its_sample = [&](const std::string& start) { return header[c].starts_with(start); };
            is_beside[c] = !is_marked_beta(header[c]) &&
                           (!has_fraction || has_other || std::ranges::any_of(marked, is_its_sample));
        }
        return is_beside;
    }

    static std::string without_beta_suffix(const std::string& heading) {
        std::string name = heading.substr(0, lower(heading).rfind("avg"));
        if (!name.empty() && is_punctuation(name.back())) name.pop_back();
        return name;
    }

    /// A GDC file holds one sample, and its name is the file's.
    std::string only_sample() const { return without_gz(table_.path()).stem().string(); }

    std::string parse(const Record& record, const BetaBuilder& builder, BetaCode* codes) const {
        FieldCursor cursor(record.text, table_.separator());
        std::string id;
        BetaCode* const first = codes;
        Indices failed;
        for (Index c = 0, width = table_.width(); c < width; ++c) {
            if (cursor.done()) table_.fields(record); // fails, with the counts
            if (is_beta_[c] == 0) {
                const std::string_view field = cursor.next();
                if (c == id_column_) id = field;
                if (detected_[c] >= 0 && parse_with_either_mark(field).value_or(0) > most_detection_p)
                    failed.push_back(detected_[c]);
                continue;
            }
            double value = 0;
            if (!cursor.next_number(value)) {
                const std::string_view field = cursor.next();
                if (spells_missing(field)) {
                    *codes++ = missing_code;
                    continue;
                }
                const auto number = parse_with_either_mark(field);
                if (!number)
                    reject(record, c, concat("is '", field.substr(0, 80), "', which is not a number"));
                value = *number;
            }
            if (!builder.encode(value, *codes++)) reject_range(record, c, builder, value);
        }
        while (!cursor.done())
            if (!cursor.next().empty()) table_.fields(record);
        for (const Index sample : failed)
            undetected_ += Index{std::exchange(first[sample], missing_code) != missing_code};
        return id;
    }

    [[noreturn]] void reject(const Record& record, Index column, const std::string& why) const {
        table_.fields(record); // a row of the wrong length is the likelier cause
        fail_at(table_.path(), record.line, "the value in column '", table_.header()[column], "' ", why);
    }

    [[noreturn]] void reject_range(const Record& record, Index column, const BetaBuilder& builder,
                                   double value) const {
        const Names row = table_.fields(record);
        double lowest = value;
        double highest = value;
        for (std::size_t c = 0; c < row.size(); ++c)
            if (is_beta_[c] != 0) {
                lowest = std::min(lowest, parse_with_either_mark(row[c]).value_or(value));
                highest = std::max(highest, parse_with_either_mark(row[c]).value_or(value));
            }
        reject(record, column, builder.complaint(value, lowest, highest));
    }

    TableReader& table_;
    const BetaOptions& options_;
    Index id_column_ = 0;
    bool probes_in_rows_ = true;
    std::vector<char> is_beta_;
    Names names_;      ///< of the columns that hold betas
    Indices detected_; ///< by column: the sample whose detection p-values it holds, or −1
    mutable std::atomic<Index> undetected_ = 0;
};

} // namespace miracle::io::detail
