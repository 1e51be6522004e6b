#pragma once

#include <funcge/io/plink.hpp>

namespace funcge::io {

namespace detail {
struct PlacedVariant {
    std::string chromosome;
    Variant variant;
};

/// A .bim, or a .map, which has no alleles. An id may occur several times.
inline std::multimap<std::string, PlacedVariant> read_map(const Path& path) {
    std::multimap<std::string, PlacedVariant> variants;
    for_plink_rows(path, 3, 6, [&](const Names& fields, Index line) {
        const bool has_alleles = fields.size() >= 5;
        const double position = plink_position(path, line, fields.end()[has_alleles ? -3 : -1]);
        variants.emplace(fields[1],
                         PlacedVariant{fields[0],
                                       {position, has_alleles ? allele_name(fields.end()[-2]) : "0",
                                        has_alleles ? allele_name(fields.back()) : "0", fields[1]}});
    });
    return variants;
}

/// From a heading such as rs123_A, or rs123_A(/G) with the other allele.
inline PlacedVariant place_column(const TableReader& reader, std::string heading,
                                  std::multimap<std::string, PlacedVariant>& map, const Path& map_path) {
    std::string other = "0";
    if (const std::size_t open = heading.rfind("(/"); open != std::string::npos && heading.ends_with(')')) {
        other = allele_name(heading.substr(open + 2, heading.size() - open - 3));
        heading.resize(open);
    }
    const std::size_t cut = heading.rfind('_');
    if (cut == std::string::npos)
        fail_at(reader.path(), reader.header_line(), "the heading '", heading, "' is not VARIANT_ALLELE");
    const std::string id = heading.substr(0, cut);
    const std::string counted = allele_name(heading.substr(cut + 1));
    if (map_path.empty()) {
        const Names parts = split_list(id, ":_");
        if (parts.size() < 2 || id.find(':') == std::string::npos || !parse_number(parts[1]))
            fail(reader.path().string(),
                 ": a .raw file has no positions; put its .bim or .map beside it, or name one with --map");
        return {parts[0], {parse_number(parts[1]).value_or(0), counted, other, id}};
    }
    const auto found = map.lower_bound(id);
    if (found == map.end() || found->first != id)
        fail(map_path.string(), ": the file lacks the variant '", id, "' of ", reader.path().string());
    PlacedVariant placed = std::move(map.extract(found).mapped());
    Variant& variant = placed.variant;
    if (variant.other == counted) std::swap(variant.counted, variant.other);
    if (variant.counted != counted && variant.counted != "0" && counted != "0")
        fail(reader.path().string(), ": '", id, "' counts the allele ", counted, ", but ", map_path.string(),
             " gives it ", variant.counted, " and ", variant.other);
    variant.counted = counted;
    if (other != "0") variant.other = other;
    return placed;
}
} // namespace detail

/// The output of PLINK's --recode A. Positions come from `map`, from a .bim or .map of the same name,
/// or from ids such as 2:136608646.
inline NamedInput read_raw(const Path& path, const Region& region, Path map = {}) {
    constexpr Index leading_columns = 6;
    TableReader reader(path);
    if (reader.width() <= leading_columns || heading_key(reader.header()[1]) != "iid")
        fail_at(path, reader.header_line(),
                "a .raw file starts with FID IID PAT MAT SEX PHENOTYPE, and then has the variants");
    for (const char* extension : {".bim", ".map"})
        if (const Path beside = without_gz(path).replace_extension(extension);
            map.empty() && std::filesystem::exists(beside))
            map = beside;
    auto placed = map.empty() ? std::multimap<std::string, detail::PlacedVariant>{} : detail::read_map(map);

    if (const auto unnamed = std::ranges::count_if(
            reader.header(),
            [](const auto& heading) { return heading.starts_with("._") && heading != "._HET"; });
        unnamed > 0 && unnamed < static_cast<Index>(placed.count(".")))
        fail(path.string(), ": ", unnamed, " variants have the id '.', and ", map.string(),
             " has more of those, so their positions are unknown; give the .bim of exactly these variants");
    detail::RegionFilter filter(path, region);
    Genotypes genotypes{region.chromosome, {}, {}};
    Indices wanted;
    for (Index c = leading_columns; c < reader.width(); ++c) {
        if (reader.header()[c].ends_with("_HET")) continue; // dominance, from --recode AD
        detail::PlacedVariant one = detail::place_column(reader, reader.header()[c], placed, map);
        if (one.variant.position <= 0 || !filter.accepts(one.chromosome, one.variant.position, 1)) continue;
        wanted.push_back(c);
        genotypes.variants.push_back(std::move(one.variant));
    }
    filter.require_some();

    Names families;
    Names individuals;
    std::vector<double> dosages;
    for (Record record; reader.next(record);) {
        const Names row = reader.fields(record);
        families.push_back(row[0]);
        individuals.push_back(row[1]);
        genotypes.is_male.push_back(detail::plink_sex(row[4]));
        filter.require_within_limit(std::ssize(individuals));
        for (const Index c : wanted) {
            dosages.push_back(spells_missing(row[c]) ? missing : parse_with_either_mark(row[c]).value_or(-1));
            if (!is_missing(dosages.back()) && (dosages.back() < 0 || dosages.back() > 2))
                fail_at(path, record.line, "'", row[c], "' in column '", reader.header()[c],
                        "' is not a dosage from 0 to 2");
        }
    }
    genotypes.dosages =
        Eigen::Map<const MatrixXd>(dosages.data(), std::ssize(wanted), std::ssize(individuals)).transpose();
    return {path, detail::plink_ids(path, families, individuals), std::move(genotypes), families};
}

} // namespace funcge::io
