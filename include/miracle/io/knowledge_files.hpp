#pragma once

#include <miracle/io/conventions.hpp>
#include <miracle/io/probes.hpp>
#include <miracle/ontology/knowledge.hpp>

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

/// A table of probes and their genes: two or three columns, an Illumina manifest, a GEO platform
/// table or a GDC file. A probe may have several rows, and several genes in a field.
inline Annotation read_annotation(const Path& path) {
    TableReader reader(path, array_framing);
    const Index named_genes = reader.find(
        {"ucscrefgenename", "genes", "gene", "genesymbol", "genesymbols", "symbol", "genename", "genenames"});
    const bool is_simple = reader.width() == 2 || reader.width() == 3;
    if (named_genes < 0 && !is_simple)
        fail_at(path, reader.header_line(),
                "no column holds genes; expected UCSC_RefGene_Name, Gene_Symbol or genes, but found ",
                examples(reader.header(), 12));
    const Index genes = named_genes >= 0 ? named_genes : 1;
    const Index named_probes = reader.find(
        {"probe", "probeid", "ilmnid", "id", "idref", "compositeelementref", "cpg", "site", "name"});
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
        const Names symbols =
            split_list(row[genes], row[genes].find(':') == std::string::npos ? ";,|/" : ";|/");
        const Names values = has_strength ? split_list(row[strengths], ";") : Names{};
        if (values.size() > 1 && values.size() != symbols.size())
            fail_at(path, record.line, "there are ", values.size(), " strengths for ", symbols.size(),
                    " genes");
        auto& links = annotation[probe_name(row[probes])];
        for (std::size_t k = 0; k < symbols.size(); ++k) {
            if (spells_missing(symbols[k])) continue;
            GeneLink link = detail::read_link(path, record.line, symbols[k]);
            if (has_strength)
                link.strength = detail::read_strength(
                    path, record.line, values.empty() ? "" : values[values.size() == 1 ? 0 : k]);
            if (links.empty() || links.back() != link) links.push_back(std::move(link));
        }
    }
    if (annotation.empty()) fail(path.string(), ": the annotation has no rows");
    return annotation;
}

/// A GMT file: on each line a name, a description and the genes, between tabs.
inline std::vector<Pathway> read_gmt(const Path& path) {
    RecordReader reader(path);
    std::vector<Pathway> pathways;
    std::unordered_map<std::string, std::pair<Index, std::size_t>> seen;
    for (Record record; reader.next(record);) {
        if (is_blank(record) || record.text.starts_with('#')) continue;
        const Names fields = split_fields(path, record, '\t');
        if (fields.size() < 2 || fields[0].empty())
            fail_at(path, record.line, "a GMT line needs a name, a description and genes, separated by tabs");
        Pathway pathway{fields[0], {}};
        for (std::size_t k = 2; k < fields.size(); ++k)
            if (!fields[k].empty()) pathway.genes.push_back(detail::read_link(path, record.line, fields[k]));
        const auto [earlier, is_new] = seen.try_emplace(pathway.name, record.line, pathways.size());
        if (!is_new && pathways[earlier->second.second].genes == pathway.genes) continue;
        // Reactome has pathways of one name, which its ids in the description tell apart.
        if (!is_new) pathway.name += " (" + fields[1] + ")";
        if (!is_new &&
            (fields[1].empty() || !seen.try_emplace(pathway.name, record.line, pathways.size()).second))
            fail_at(path, record.line, "the pathway '", fields[0], "' has other genes on line ",
                    earlier->second.first);
        pathways.push_back(std::move(pathway));
    }
    if (pathways.empty()) fail(path.string(), ": the file has no pathways");
    return pathways;
}

inline Knowledge read_knowledge(const Path& annotation, const Path& gmt) {
    return {read_annotation(annotation), read_gmt(gmt)};
}

} // namespace miracle::io
