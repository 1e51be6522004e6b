#pragma once

#include <funcge/io/region.hpp>
#include <miracle/formats/binary_file.hpp>

namespace funcge::io {

namespace detail {
/// Calls visit(fields, line) for each row of a headerless PLINK file.
template <class Visit>
void for_plink_rows(const Path& path, std::size_t least, std::size_t most, const Visit& visit) {
    RecordReader reader(path, false);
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

inline double plink_sex(const std::string& field) { return field == "1" ? 1 : field == "2" ? 0 : missing; }

inline double plink_position(const Path& path, Index line, const std::string& field) {
    const auto position = parse_number(field);
    if (!position) fail_at(path, line, "'", field, "' is not a position");
    return *position;
}
} // namespace detail

/// PLINK 1's .bed, with the .bim and .fam beside it, as a Genome. A variant's bytes are read when they are
/// asked for.
inline NamedInput open_bed(const Path& bed) {
    if (bed != without_gz(bed))
        fail(bed.string(), ": a .bed file is read by position, so it must be unpacked first");
    const auto file = std::make_shared<const BinaryFile>(bed);
    const std::string magic = file->read(0, 3);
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
    std::vector<double> is_male;
    detail::for_plink_rows(fam, 6, max_columns, [&](const Names& fields, Index) {
        families.push_back(fields[0]);
        individuals.push_back(fields[1]);
        is_male.push_back(detail::plink_sex(fields[4]));
    });
    Names ids = detail::plink_ids(fam, families, individuals);
    const Index samples = std::ssize(ids);

    const Path bim = beside(".bim");
    Index total = 0;
    detail::for_plink_rows(bim, 5, 6, [&](const Names&, Index) { ++total; });
    const Index bytes = miracle::divide_up(samples, 4);
    if (file->size() != 3 + total * bytes)
        fail(bed.string(), ": the file has ", file->size(), " bytes, but ", total, " variants of ", samples,
             " samples need ", 3 + total * bytes,
             "; it is truncated, or the three files do not belong together");

    const auto for_each = [=](const Genome::Visitor& visit) {
        Index offset = 3 - bytes;
        const Genome::Reader read = [&](std::span<double> dosages) {
            const std::array<double, 4> first_alleles{2, missing, 1, 0}; // by two-bit code
            const std::string codes = file->read(offset, bytes);
            if (std::ssize(codes) < bytes) fail(bed.string(), ": the file changed while it was read");
            for (std::size_t i = 0; i < dosages.size(); ++i)
                dosages[i] = first_alleles[(static_cast<unsigned char>(codes[i / 4]) >> (2 * (i % 4))) & 3];
        };
        detail::for_plink_rows(
            bim, 5, 6, [&](const Names& fields, Index line) { // the centimorgans are optional
                offset += bytes;
                if (const double position = detail::plink_position(bim, line, fields.end()[-3]);
                    position > 0) // 0 is unplaced, and below it excluded
                    visit(chromosome_name(fields[0]),
                          {position, detail::allele_name(fields.end()[-2]),
                           detail::allele_name(fields.back()), fields[1]},
                          read);
            });
    };
    return {bed, std::move(ids), Genome{samples, for_each, is_male}, families};
}

inline NamedInput read_bed(const Path& bed, const Region& region) {
    NamedInput named = open_bed(bed);
    const Genome genome = std::get<Genome>(named.input);
    detail::RegionFilter limit(bed, region); // refuses before anything is held
    genome.for_each([&](const std::string& chromosome, const Variant& variant, const Genome::Reader&) {
        limit.accepts(chromosome, variant.position, genome.samples);
    });
    named.input = detail::region_of(genome, bed, region);
    return named;
}

} // namespace funcge::io
