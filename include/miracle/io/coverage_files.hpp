#pragma once

#include <miracle/core/support/chromosomes.hpp>
#include <miracle/formats/records.hpp>
#include <miracle/io/beta_builder.hpp>

// Methylation calls from sequencing, with one sample in a file: bedMethyl, and Bismark's coverage files.
namespace miracle::io::detail {

/// One line of either format.
struct CoverageRow {
    std::string_view chromosome;
    /// The CpG's forward cytosine, counted from 1, is one of these. They differ if the strand is not given.
    std::array<double, 2> bases;
    double methylated;
    double reads; ///< 0 for a row about another modification

    /// Empty if it is in neither format.
    static std::optional<CoverageRow> parse(std::string_view line) {
        constexpr std::size_t bismark_fields = 6;
        constexpr std::size_t encode_fields = 11;
        constexpr std::size_t modkit_fields = 18;
        std::array<std::string_view, modkit_fields> fields;
        std::size_t count = 0;
        // modkit long wrote spaces between its last nine fields.
        const auto is_space = [](char letter) { return letter == '\t' || letter == ' '; };
        for (const auto* start = std::ranges::find_if_not(line, is_space);
             start != line.end() && count < fields.size();) {
            const auto* const end = std::find_if(start, line.end(), is_space);
            fields[count++] = {start, end};
            start = std::find_if_not(end, line.end(), is_space);
        }
        const auto whole = [&](std::size_t k) {
            const double value = parse_number(fields[k]).value_or(-1);
            return value >= 0 && value < 4e9 && value == std::floor(value) ? value : missing;
        };
        const double start = whole(1);
        const double length = whole(2) - start;
        if (is_missing(length) || length < 0 || length > 2) return {};
        CoverageRow row{fields[0], {}, missing, missing};
        if (count == bismark_fields) {
            // One strand from 1; or with a length, one strand from 0 or both from 1.
            row = {fields[0], {start, length == 0 ? start - 1 : start + 1}, whole(4), whole(4) + whole(5)};
            const double percent = parse_with_either_mark(fields[3]).value_or(-9);
            if (row.reads > 0 && std::abs(percent - 100 * row.methylated / row.reads) > 1) return {};
        } else if (count >= encode_fields && is_one_of(fields[5], {"+", "-", "."})) {
            row.bases = {fields[5] == "-" ? start : start + 1, fields[5] == "+" ? start + 1 : start};
            row.reads = whole(9);
            // An array cannot tell 5hmC from 5mC, so every call counts that is not the canonical base.
            row.methylated = count == modkit_fields
                                 ? row.reads - whole(12)
                                 : row.reads * parse_with_either_mark(fields[10]).value_or(missing) / 100;
            if (count == modkit_fields &&
                !is_one_of(fields[3].substr(0, fields[3].find(',')), {"m", "C", "5mC"}))
                row.methylated = row.reads = 0;
        }
        if (is_missing(row.methylated + row.reads) || row.methylated < 0 || row.methylated > row.reads)
            return {};
        return row;
    }

    static bool is_comment(const Record& record) {
        return trim(record.text).empty() || record.text.starts_with('#') ||
               record.text.starts_with("track") || record.text.starts_with("browser") ||
               record.text.starts_with("chrom\t");
    }
};

/// Only a regular file is looked at, since a pipe can be read once.
inline bool is_coverage_file(const Path& path) {
    constexpr int enough_rows = 3; // a header of numbers may look like one
    if (!std::filesystem::is_regular_file(path)) return false;
    RecordReader reader(path, false);
    int rows = 0;
    for (Record record; rows < enough_rows && reader.next(record);) {
        if (CoverageRow::is_comment(record)) continue;
        const auto row = CoverageRow::parse(record.text);
        if (!row || looks_like_probe(row->chromosome)) return false;
        ++rows;
    }
    return rows > 0;
}

/// A file, or a directory's coverage files in the order of their names.
inline Paths coverage_files(const Path& path) {
    if (!std::filesystem::is_directory(path)) return {path};
    Paths files;
    for (const auto& entry : std::filesystem::directory_iterator(path))
        if (!entry.path().filename().string().starts_with('.') &&
            is_one_of(lower(without_gz(entry.path()).extension().string()), {".bed", ".bedmethyl", ".cov"}))
            files.push_back(entry.path());
    if (files.empty()) fail(path.string(), " is a directory without .bed, .bedmethyl or .cov files");
    return distinct(files);
}

/// S1 for S1.bed, S1.bedmethyl.gz and S1.bismark.cov.gz.
inline std::string sample_of_file(const Path& path) {
    const Path stem = without_gz(path).stem();
    return (stem.extension() == ".bismark" ? stem.stem() : stem).string();
}

/// Finds the probes at a place.
class ProbeFinder {
public:
    /// A probe's number is its position among `probes`.
    ProbeFinder(const Positions& positions, const Names& probes)
        : positions_(positions), by_chromosome_(positions.chromosomes.size()) {
        const Indices numbers = NameIndex(probes).find_all(positions.probes);
        for (std::size_t k = 0; k < numbers.size(); ++k)
            by_chromosome_[positions.chromosome_of[k]].emplace_back(positions.bases[k], numbers[k]);
        for (auto& places : by_chromosome_) places = distinct(std::move(places));
    }

    using Places = std::span<const std::pair<double, Index>>;

    Places on(std::string_view chromosome) const {
        const auto found = std::ranges::find(positions_.chromosomes, chromosome_key(chromosome));
        return found == positions_.chromosomes.end() ? Places{}
                                                     : by_chromosome_[found - positions_.chromosomes.begin()];
    }

    static Places at(Places places, const std::array<double, 2>& bases) {
        for (const double base : bases)
            if (const auto found = std::ranges::equal_range(places, base, {}, &Places::value_type::first);
                !found.empty())
                return {found.begin(), found.end()};
        return {};
    }

private:
    const Positions& positions_;
    std::vector<std::vector<std::pair<double, Index>>> by_chromosome_;
};

/// The betas at the probes that have a position, with their depths. A CpG's two strands are added up.
inline Betas read_coverage_files(const Paths& files, const BetaOptions& options) {
    if (!options.positions || options.positions->probes.empty())
        fail(files[0].string(),
             " holds methylation calls by position; give the probes' positions with --positions");
    require(!options.m_values, files[0].string(), " holds counts of reads, and not M-values");
    const Names probes = distinct(options.positions->probes);
    const ProbeFinder finder(*options.positions, probes);
    const BetaCodes codes(std::ssize(files), std::ssize(probes));
    const auto depths = std::make_shared<const BetaCodes>(std::ssize(files), std::ssize(probes));
    Indices covered(files.size());
    parallel_jobs(options.execution, std::ssize(files), [&](Index sample) {
        const Path& path = files[sample];
        std::vector<std::array<double, 2>> counts(probes.size()); // methylated reads, and all
        RecordReader reader(path, false);
        std::string chromosome;
        ProbeFinder::Places places;
        Index calls = 0;
        for (Record record; reader.next(record);) {
            if (CoverageRow::is_comment(record)) continue;
            const auto row = CoverageRow::parse(record.text);
            if (!row)
                fail_at(path, record.line,
                        "this is no row of a bedMethyl file or of a Bismark coverage file");
            if (row->chromosome != chromosome) places = finder.on(chromosome = row->chromosome);
            calls += row->reads > 0 ? 1 : 0;
            for (const auto& [base, probe] : ProbeFinder::at(places, row->bases))
                counts[probe] = {counts[probe][0] + row->methylated, counts[probe][1] + row->reads};
        }
        Index found = 0;
        for (Index probe = 0; probe < std::ssize(probes); ++probe) {
            const auto [methylated, reads] = counts[probe];
            if (reads == 0) continue;
            *codes.at(sample, probe) = encode_beta(methylated / reads);
            *depths->at(sample, probe) = static_cast<BetaCode>(std::min(reads, beta_scale));
            ++found;
        }
        if (found == 0 && files.size() == 1)
            fail(path.string(), ": none of its ", calls,
                 " calls of 5mC lies at a probe; the positions must be of the genome build that the reads "
                 "were aligned to");
        covered[sample] = found;
    });
    note(options.notes, "reads cover ", std::ranges::min(covered),
         files.size() > 1 ? concat(" to ", std::ranges::max(covered)) : "", " of the ", probes.size(),
         " probes with a position");
    return {codes, each_of(files, sample_of_file), probes, depths};
}

} // namespace miracle::io::detail
