#pragma once

#include <funcge/io/region.hpp>
#include <miracle/formats/binary_file.hpp>

namespace funcge::io {

namespace detail {
/// Calls visit(fields, line) for each row of a headerless PLINK file.
template <class Visit>
void for_plink_rows(const Path& path, std::size_t least, std::size_t most, const Visit& visit) {
    RecordReader reader(path);
    for (Record record; reader.next(record);) {
        if (is_blank(record)) continue;
        const Names fields = split_fields(path, record, ' ');
        if (fields.size() < least || fields.size() > most)
            fail_at(path, record.line, "the row has ", fields.size(), " fields, not ", least);
        visit(fields, record.line);
    }
}

/// The IIDs, or FID_IID where those repeat across families.
inline Names plink_ids(const Path& path, const Names& families, Names individuals) {
    if (individuals.empty()) fail(path.string(), ": the file has no samples");
    if (distinct(individuals).size() < individuals.size())
        for (std::size_t i = 0; i < individuals.size(); ++i)
            individuals[i] = families[i] + "_" + individuals[i];
    miracle::require_unique(individuals, "sample", path.string());
    return individuals;
}

inline double plink_position(const Path& path, Index line, const std::string& field) {
    const auto position = parse_number(field);
    if (!position) fail_at(path, line, "'", field, "' is not a position");
    return *position;
}
} // namespace detail

/// PLINK 1's .bed, with the .bim and .fam beside it. Only the region's bytes are read.
inline NamedInput read_bed(const Path& bed, const Region& region) {
    if (bed != without_gz(bed))
        fail(bed.string(), ": a .bed file is read by position, so it must be unpacked first");
    const BinaryFile file(bed);
    const std::string magic = file.read(0, 3);
    if (magic == std::string("\x6C\x1B\x00", 3))
        fail(bed.string(), ": the file is sample-major; rewrite it with plink --make-bed");
    if (magic != "\x6C\x1B\x01") fail(bed.string(), ": this is not a PLINK 1 .bed file");

    const auto beside = [&](const std::string& extension) {
        const Path packed = Path(bed).replace_extension(extension + ".gz");
        return std::filesystem::exists(packed) && !std::filesystem::exists(without_gz(packed))
                   ? packed
                   : without_gz(packed);
    };
    const Path fam = beside(".fam");
    Names families;
    Names individuals;
    detail::for_plink_rows(fam, 6, max_columns, [&](const Names& fields, Index) {
        families.push_back(fields[0]);
        individuals.push_back(fields[1]);
    });
    Names ids = detail::plink_ids(fam, families, individuals);
    const Index samples = std::ssize(ids);

    const Path bim = beside(".bim");
    detail::RegionFilter filter(bim, region);
    Genotypes genotypes{region.chromosome, {}, {}};
    Indices wanted;
    Index total = 0;
    detail::for_plink_rows(bim, 6, 6, [&](const Names& fields, Index line) {
        const double position = detail::plink_position(bim, line, fields[3]);
        if (position > 0 &&
            filter.accepts(fields[0], position, samples)) { // 0 is unplaced, and below it excluded
            wanted.push_back(total);
            genotypes.variants.push_back(
                {position, detail::allele_name(fields[4]), detail::allele_name(fields[5]), fields[1]});
        }
        ++total;
    });
    const Index bytes = miracle::divide_up(samples, 4);
    if (file.size() != 3 + total * bytes)
        fail(bed.string(), ": the file has ", file.size(), " bytes, but ", total, " variants of ", samples,
             " samples need ", 3 + total * bytes,
             "; it is truncated, or the three files do not belong together");
    filter.require_some();

    const std::array<double, 4> first_alleles{2, missing, 1, 0}; // by two-bit code
    genotypes.dosages.resize(samples, std::ssize(wanted));
    for (Index j = 0; j < std::ssize(wanted); ++j) {
        const std::string codes = file.read(3 + wanted[j] * bytes, bytes);
        for (Index i = 0; i < samples; ++i)
            genotypes.dosages(i, j) =
                first_alleles[(static_cast<unsigned char>(codes.at(i / 4)) >> (2 * (i % 4))) & 3];
    }
    return {bed, std::move(ids), std::move(genotypes)};
}

} // namespace funcge::io
