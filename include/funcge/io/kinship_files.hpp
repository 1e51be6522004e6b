#pragma once

#include <funcge/io/plink.hpp>
#include <funcge/mixed/kinship.hpp>

#include <cstring>

namespace funcge::io {

namespace detail {
/// A matrix's file, and that of its ids, from either or from GCTA's prefix.
inline std::pair<Path, Path> kinship_pair(const Path& path) {
    std::string stem = without_gz(path).string();
    for (const std::string ending : {".bin", ".sp", ".id"})
        if (stem.ends_with(ending)) stem.resize(stem.size() - ending.size());
    if (std::filesystem::exists(path) && path.extension() != ".id") return {path, stem + ".id"};
    for (const std::string kind : {"", ".grm"})
        for (const std::string ending : {".bin", ".gz", ".sp", ""})
            if (const Path file = concat(stem, kind, ending); std::filesystem::is_regular_file(file))
                return {file, concat(stem, kind, ".id")};
    return {path, stem + ".id"};
}

/// Each sample's position among those of the genotypes, or −1. It may be named by IID or as FID_IID.
inline Indices kinship_places(const Names& families, const Names& individuals, const Names& samples) {
    Names with_family;
    for (std::size_t i = 0; i < families.size(); ++i)
        with_family.push_back(families[i] + "_" + individuals[i]);
    const Indices first = match_ids(individuals, samples);
    const Indices second = miracle::NameIndex(samples).find_all(with_family);
    return std::ranges::count(first, -1) <= std::ranges::count(second, -1) ? first : second;
}

/// Fills a matrix in the genotypes' order from a file in its own.
class KinshipReader {
public:
    static constexpr Index most_samples = 30'000;

    KinshipReader(const Path& path, const Names& samples) : samples_(samples) {
        std::tie(file_, id_file_) = kinship_pair(path);
        if (std::ssize(samples) > most_samples)
            fail(file_.string(), ": a kinship matrix is limited to ", most_samples,
                 " samples; leave it out, and the genotypes give one");
        if (id_file_.string().ends_with(".grm.N.id"))
            fail(file_.string(),
                 ": this file holds counts of variants; the matrix is the .grm.bin beside it");
        const bool is_gcta = id_file_.string().ends_with(".grm.id");
        places_ = sequence(std::ssize(samples));
        if (is_gcta || std::filesystem::exists(id_file_)) read_ids();
        matrix.setConstant(std::ssize(samples), std::ssize(samples), static_cast<float>(missing));
        if (file_.extension() == ".bin") read_binary();
        else if (is_gcta) read_numbered_pairs(file_.extension() == ".sp");
        else read_text();
    }

    Eigen::MatrixXf matrix;

private:
    static constexpr double kings_own =
        0.5; // KING's kinship of a sample with itself, which PLINK may leave out

    Index size() const { return std::ssize(places_); }

    void read_ids() {
        Names families;
        Names individuals;
        for_plink_rows(id_file_, 1, 3, [&](const Names& fields, Index) {
            if (fields[0].starts_with('#')) return;
            families.push_back(fields[0]);
            individuals.push_back(fields[std::min<std::size_t>(1, fields.size() - 1)]);
        });
        places_ = kinship_places(families, individuals, samples_);
    }

    void set(Index i, Index j, double value) {
        if (std::min(i, j) < 0 || std::max(i, j) >= size())
            fail(file_.string(), ": row ", i + 1, " does not fit a kinship matrix of ", size(), " samples");
        if (places_[i] >= 0 && places_[j] >= 0) matrix(places_[i], places_[j]) = static_cast<float>(value);
    }

    void fill(double diagonal, double rest) {
        for (Index i = 0; i < size(); ++i)
            for (Index j = 0; j < size(); ++j) set(i, j, i == j ? diagonal : rest);
    }

    /// By rows, in float or double: the square, or the lower triangle with or without its diagonal.
    void read_binary() {
        const BinaryFile bytes(file_);
        for (const Index width : {4, 8})
            for (const Index extra : {size(), Index{1}, Index{0}}) {
                const auto length = [&](Index row) { return std::min(size(), row + extra); };
                if (bytes.size() != width * size() * (length(0) + length(size() - 1)) / 2) continue;
                if (extra == 0) fill(kings_own, missing);
                for (Index row = 0, offset = 0; row < size(); offset += width * length(row++)) {
                    const std::string values = bytes.read(offset, width * length(row));
                    for (Index j = 0; j < length(row); ++j) {
                        float narrow = 0;
                        double wide = 0;
                        std::memcpy(width == 4 ? static_cast<void*>(&narrow) : &wide, &values[width * j],
                                    width);
                        set(row, j, narrow + wide);
                    }
                }
                return;
            }
        fail(file_.string(), ": its size does not fit the ", size(), " samples of ",
             std::filesystem::exists(id_file_) ? id_file_.string() : "the genotypes");
    }

    /// GCTA's text: two numbers from 1, a count and the value; or, if sparse, two numbers from 0 and the
    /// value.
    void read_numbered_pairs(bool is_sparse) {
        if (is_sparse) fill(missing, 0);
        Index rows = 0;
        for_plink_rows(file_, is_sparse ? 3 : 4, is_sparse ? 3 : 4, [&](const Names& fields, Index line) {
            const auto position = [&](Index c) {
                return static_cast<Index>(std::clamp(plink_position(file_, line, fields[c]), -1.0, 1e9)) -
                       (is_sparse ? 0 : 1);
            };
            set(position(0), position(1), number(fields.back(), line));
            set(position(1), position(0), number(fields.back(), line));
            ++rows;
        });
        if (!is_sparse && rows != size() * (size() + 1) / 2)
            fail(file_.string(), ": its ", rows, " rows do not fit ", size(), " samples");
    }

    double number(const std::string& field, Index line) const {
        const auto value = parse_number(field);
        if (!value && !spells_missing(field)) fail_at(file_, line, "'", field, "' is not a number");
        return value.value_or(missing);
    }

    /// A square or a lower triangle. Its shape says whether the first row or the first column holds names.
    void read_text() {
        Names header;
        Names first_column;
        std::vector<std::vector<float>> rows; // without the first column
        RecordReader reader(file_, false);
        for (Record record; reader.next(record);) {
            if (is_blank(record)) continue;
            const auto has = [&](char c) { return record.text.find(c) != std::string_view::npos; };
            Names fields = split_fields(file_, record, has('\t') ? '\t' : has(',') ? ',' : ' ');
            if (fields.size() > 1 && fields.back().empty()) fields.pop_back();
            if (rows.empty()) header = fields;
            if (header.back() == "KINSHIP")
                fail(file_.string(),
                     ": this is a table of pairs; write a matrix, with plink2 --make-king square");
            if (std::max(std::ssize(fields), std::ssize(rows)) > most_samples + 1)
                fail(file_.string(), ": a kinship matrix is limited to ", most_samples, " samples");
            first_column.push_back(fields[0]);
            std::vector<float>& values = rows.emplace_back();
            for (std::size_t c = 1; c < fields.size(); ++c)
                values.push_back(static_cast<float>(rows.size() == 1
                                                        ? parse_number(fields[c]).value_or(missing)
                                                        : number(fields[c], record.line)));
        }
        const Index count = std::ssize(rows);
        const Index width = count > 0 ? std::ssize(rows.back()) + 1 : 0;
        const bool is_triangle = header.size() == 1 && width == count;
        const bool has_header =
            !is_triangle && count > 1 &&
            (std::ssize(header) == count - 1 || (width == count && !parse_number(header[0])));
        const Index given = count - Index{has_header};
        const bool has_row_names = width == given + 1;
        Indices row_places = places_;
        if (has_row_names)
            row_places = places_ = match_ids({first_column.end() - given, first_column.end()}, samples_);
        if (has_header && std::ssize(header) >= given)
            places_ = match_ids({header.end() - given, header.end()}, samples_);
        if (has_header && !has_row_names) row_places = places_;
        const Index skipped =
            is_triangle && given == size() - 1 && id_file_.string().ends_with(".king.id") ? 1 : 0;
        if (given + skipped != size() || width - Index{has_row_names} != given)
            fail(file_.string(), ": its ", count, " rows of ", width, " values do not fit ", size(),
                 " samples");
        if (skipped > 0) fill(kings_own, missing);
        for (Index r = 0; r < given; ++r) {
            std::vector<float> values = std::move(rows[count - given + r]);
            if (!has_row_names)
                values.insert(values.begin(), static_cast<float>(number(first_column[count - given + r],
                                                                        count - given + r + 1)));
            if (std::ssize(values) != (is_triangle ? r + 1 : given))
                fail(file_.string(), ": row ", r + 1, " does not fit a kinship matrix of ", size(),
                     " samples");
            for (Index j = 0; j < std::ssize(values) && row_places[r + skipped] >= 0; ++j)
                if (places_[j] >= 0) matrix(row_places[r + skipped], places_[j]) = values[j];
        }
    }

    const Names& samples_;
    Path file_;
    Path id_file_;
    Indices places_; ///< of the file's samples
};
} // namespace detail

/// The files that read_kinship() opens.
inline std::vector<Path> kinship_files(const Path& path) {
    const auto [matrix, ids] = detail::kinship_pair(path);
    return {matrix, ids};
}

/// A matrix as GCTA, PLINK or GEMMA write it, or a table with the samples' names. Without names or a file of
/// ids, its rows are `samples` in their order.
inline std::shared_ptr<const Kinship> read_kinship(const Path& path, const Names& samples) {
    return std::make_shared<const Kinship>(std::move(detail::KinshipReader(path, samples).matrix));
}

} // namespace funcge::io
