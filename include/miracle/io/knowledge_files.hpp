#pragma once

#include <miracle/core/support/chromosomes.hpp>
#include <miracle/io/conventions.hpp>
#include <miracle/io/probes.hpp>
#include <miracle/ontology/knowledge.hpp>

#include <unordered_set>

namespace miracle::io {

namespace detail {
inline float read_strength(const Path& path, Index line, std::string_view field) {
    const auto strength = parse_with_either_mark(field);
    if (!strength || *strength < 0 || *strength > 1)
        fail_at(path, line, "the strength '", field, "' is not a number from 0 to 1");
    return static_cast<float>(*strength);
}

/// "GENE", or "GENE:0.5" with a strength. A colon before anything else is part of the symbol.
inline GeneLink read_link(const Path& path, Index line, const std::string& field) {
    const std::size_t colon = field.rfind(':');
    const std::string tail = colon == std::string::npos ? "" : field.substr(colon + 1);
    const bool is_strength =
        parse_with_either_mark(tail) && (tail.size() == 1 || tail.find_first_of(".,") != std::string::npos);
    return is_strength ? GeneLink(field.substr(0, colon), read_strength(path, line, tail)) : GeneLink(field);
}
} // namespace detail

namespace detail {
/// The columns of a manifest that place its probes.
struct PositionColumns {
    Index chromosome;
    Index position;

    explicit PositionColumns(const TableReader& reader)
        : chromosome(reader.find({"chr", "chromosome", "chrom", "seqnames"})),
          position(reader.find({"mapinfo", "position", "pos", "genomiccoordinate"})) {}

    bool exist() const { return chromosome >= 0 && position >= 0; }

    /// A probe that maps nowhere has none, or 0.
    void add(Positions& positions, std::string probe, const Names& row) const {
        const double place = parse_number(row[position]).value_or(0);
        if (place >= 1 && place < 4e9 && place == std::floor(place) && !spells_missing(row[chromosome]))
            positions.add(std::move(probe), chromosome_key(row[chromosome]),
                          static_cast<std::uint32_t>(place));
    }
};

inline Index find_probes(const TableReader& reader) {
    return reader.find(
        {"probe", "probeid", "ilmnid", "id", "idref", "compositeelementref", "cpg", "site", "name"});
}
} // namespace detail

/// A table of probes with their chromosomes and the positions of their cytosines, from 1, such as a manifest.
inline std::shared_ptr<const Positions> read_positions(const Path& path) {
    TableReader reader(path, array_framing);
    const detail::PositionColumns columns(reader);
    if (!columns.exist())
        fail_at(path, reader.header_line(),
                "positions need the columns chr and position, or CHR and MAPINFO, but found ",
                examples(reader.header(), 12));
    const Index probes = std::max<Index>(0, detail::find_probes(reader));
    Positions positions;
    for (Record record; reader.next(record);) {
        const Names row = reader.fields(record, true);
        if (!spells_missing(row[columns.position]) && !parse_number(row[columns.position]))
            fail_at(path, record.line, "the position '", row[columns.position], "' is not a whole number");
        columns.add(positions, probe_name(row[probes]), row);
    }
    if (positions.probes.empty()) fail(path.string(), ": no probe has a position");
    return std::make_shared<const Positions>(std::move(positions));
}

/// A table of probes and their genes: two or three columns, an Illumina manifest, a GEO platform
/// table or a GDC file. A probe may have several rows, and several genes in a field.
/// A manifest's positions are added to `positions`, unless that is null.
inline Annotation read_annotation(const Path& path, Positions* positions = nullptr) {
    TableReader reader(path, array_framing);
    const Index named_genes = reader.find({"ucscrefgenename", "genes", "gene", "genesymbol", "genesymbols",
                                           "symbol", "genename", "genenames", "gencodev41name"});
    // EPICv2's UCSC column lacks most of the genes that this one has.
    const Index more_genes = reader.find({"gencodev41name"});
    const bool is_simple = reader.width() == 2 || reader.width() == 3;
    if (named_genes < 0 && !is_simple)
        fail_at(path, reader.header_line(),
                "no column holds genes; expected UCSC_RefGene_Name, Gene_Symbol or genes, but found ",
                examples(reader.header(), 12));
    if (reader.width() == 1)
        fail_at(path, reader.header_line(), "this is a list of genes; a column of probes is needed too");
    const Index genes = named_genes >= 0 ? named_genes : 1;
    const Index named_probes = detail::find_probes(reader);
    const detail::PositionColumns places(reader);
    const Index probes = named_probes >= 0 ? named_probes : Index{genes == 0};
    const Index strengths = named_genes < 0 && reader.width() == 3 ? 2 : reader.find({"strength", "weight"});
    if (named_genes < 0 && named_probes < 0)
        reader.unread_header(); // an unknown heading is a probe that no cohort has

    Annotation annotation;
    for (Record record; reader.next(record);) {
        const Names row = reader.fields(record, true);
        const bool has_strength = strengths >= 0 && !spells_missing(row[strengths]);
        if (has_strength && record.line == reader.header_line() && !looks_like_probe(row[probes]) &&
            !parse_with_either_mark(row[strengths]))
            continue;
        Names symbols = split_list(row[genes], row[genes].find(':') == std::string::npos ? ";,|/" : ";|/");
        if (more_genes >= 0) append(symbols, split_list(row[more_genes], ";"));
        const Names values = has_strength ? split_list(row[strengths], ";") : Names{};
        if (values.size() > 1 && values.size() != symbols.size())
            fail_at(path, record.line, "there are ", values.size(), " strengths for ", symbols.size(),
                    " genes");
        if (annotation.size() == 1 << 15)
            annotation.reserve(1 << 20); // a whole array: spare it five rehashes
        auto& links = annotation[probe_name(row[probes])];
        if (positions != nullptr && places.exist()) places.add(*positions, probe_name(row[probes]), row);
        for (std::size_t k = 0; k < symbols.size(); ++k) {
            if (spells_missing(symbols[k])) continue;
            GeneLink link = detail::read_link(path, record.line, symbols[k]);
            if (has_strength)
                link.strength = detail::read_strength(
                    path, record.line, values.empty() ? "" : values[values.size() == 1 ? 0 : k]);
            if (std::ranges::count(links, link) == 0) links.push_back(std::move(link));
        }
    }
    if (annotation.empty()) fail(path.string(), ": the annotation has no rows");
    return annotation;
}

namespace detail {
/// GMT has no quoting, but a spreadsheet puts quotes around a field with a comma.
inline Names gmt_fields(std::string_view line) {
    Names fields;
    for (std::size_t start = 0; start <= line.size();) {
        const std::size_t end = std::min(line.find('\t', start), line.size());
        const std::string_view field = trim(line.substr(start, end - start));
        fields.emplace_back(field.size() > 1 && field.starts_with('"') && field.ends_with('"')
                                ? FieldCursor(field, '\t').next()
                                : field);
        start = end + 1;
    }
    return fields;
}

/// As a spreadsheet leaves MARCH1 or SEPT2: 1-Mar, Sep-02 or 2024-09-02.
inline bool is_date(const std::string& symbol) {
    const Names parts = split_list(lower(symbol), "-/.");
    const auto numbers =
        std::ranges::count_if(parts, [](const auto& part) { return std::ranges::all_of(part, is_digit); });
    const auto months = std::ranges::count_if(parts, [](const auto& part) {
        return is_one_of(part, {"feb", "mar", "apr", "sep", "oct", "nov", "dec"});
    });
    const bool has_one_separator =
        std::ranges::count(symbol, symbol[parts.empty() ? 0 : parts[0].size()]) == 2;
    return numbers + months == std::ssize(parts) &&
           ((numbers == 3 && has_one_separator) || (numbers > 0 && months == 1));
}
} // namespace detail

/// A GMT file: on each line a name, a description and the genes, between tabs. If most descriptions are among
/// `known` genes, the file has none.
inline std::vector<Pathway> read_gmt(const Path& path, const std::unordered_set<std::string>& known = {}) {
    std::vector<std::pair<Index, Names>> lines;
    RecordReader reader(path, false);
    std::size_t genes_in_second_place = 0;
    for (Record record; reader.next(record);) {
        if (is_blank(record) || record.text.starts_with('#')) continue;
        const Names& fields = lines.emplace_back(record.line, detail::gmt_fields(record.text)).second;
        if (fields.size() < 2 || fields[0].empty())
            fail_at(path, record.line, "a GMT line needs a name, a description and genes, separated by tabs");
        genes_in_second_place += fields[1] != fields[0] && known.contains(gene_key(fields[1])) ? 1 : 0;
    }
    const std::size_t first_gene = 2 * genes_in_second_place > lines.size() ? 1 : 2;
    std::vector<Pathway> pathways;
    std::unordered_map<std::string, std::size_t> seen;
    for (auto& [line, fields] : lines) {
        Pathway pathway{fields[0], {}};
        for (std::string& field : std::span(fields).subspan(first_gene)) {
            if (const std::size_t comma = field.find(','); comma != std::string::npos &&
                                                           field.find(':') == std::string::npos &&
                                                           parse_number(field.substr(comma + 1)))
                field[comma] = ':'; // Enrichr's GENE,1.0
            if (!field.empty()) pathway.genes.push_back(detail::read_link(path, line, field));
        }
        const auto [earlier, is_new] = seen.try_emplace(pathway.name, pathways.size());
        if (!is_new && pathways[earlier->second].genes == pathway.genes) continue;
        // Reactome has pathways of one name, which its ids in the description tell apart.
        if (!is_new) pathway.name += " (" + fields[1] + ")";
        if (!is_new &&
            (first_gene == 1 || fields[1].empty() || !seen.try_emplace(pathway.name, pathways.size()).second))
            pathway.name = concat(fields[0], " (line ", line, ")");
        pathways.push_back(std::move(pathway));
    }
    if (pathways.empty()) fail(path.string(), ": the file has no pathways");
    return pathways;
}

inline Knowledge read_knowledge(const Path& annotation, const Path& gmt, const Notes& notes = {}) {
    Positions positions;
    Knowledge knowledge{read_annotation(annotation, &positions), {}};
    if (!positions.probes.empty())
        knowledge.positions = std::make_shared<const Positions>(std::move(positions));
    const auto note_dates = [&](const Path& path, const std::unordered_set<std::string>& symbols) {
        Names dates;
        std::ranges::copy_if(symbols, std::back_inserter(dates), detail::is_date);
        if (!dates.empty())
            note(notes, path.string(), ": ", dates.size(),
                 " gene symbols look like dates, as a spreadsheet leaves MARCH1 or SEPT2, and will not "
                 "match: ",
                 examples(distinct(dates), 10));
    };
    std::unordered_set<std::string> symbols;
    for (const auto& [site, links] : knowledge.annotation)
        for (const GeneLink& link : links) symbols.insert(gene_key(link.gene));
    note_dates(annotation, symbols);
    knowledge.pathways = read_gmt(gmt, symbols);
    symbols.clear();
    for (const Pathway& pathway : knowledge.pathways)
        for (const GeneLink& link : pathway.genes) symbols.insert(link.gene);
    note_dates(gmt, symbols);
    return knowledge;
}

} // namespace miracle::io
