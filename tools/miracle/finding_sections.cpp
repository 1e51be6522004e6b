#include "finding_sections.hpp"

#include "common/run_directory.hpp"

namespace tools {

using namespace miracle;

namespace {

constexpr Index listed_sites = 30'000;

std::string pathway_name(const Ontology& ontology, Index node) {
    std::string text;
    for (const auto& name : ontology.pathways[node]) text += (text.empty() ? "" : " = ") + name;
    return text;
}

const Finding* finding_of(const Findings& findings, Index node) {
    const auto found = std::ranges::find(findings, node, &Finding::node);
    return found == findings.end() ? nullptr : &*found;
}

std::string with_ends(double value, double lower, double upper) {
    return is_missing(value) ? "NA"
                             : concat(fixed(value, 2), " (", fixed(lower, 2), " to ", fixed(upper, 2), ")");
}

Section shared_section(const Differences& found) {
    constexpr std::size_t most_rows = 8;
    const Ontology& ontology = *found.ontology;
    const Findings& shared = found.tasks.back().pathways;
    const std::span tasks(found.tasks.begin(), found.tasks.end() - 1);
    Section section{"What the diseases share", "No pathway has evidence in two diseases at q < 0.05."};
    if (shared.empty() || !shared[0].is_found()) return section;
    section.text = "Each disease's effect, in standard deviations with its 95% interval; ● marks q < 0.05 in "
                   "that disease. Positive is more "
                   "methylated, and ± is the typical size of effects that go both ways. A row opens to the "
                   "pathways that mostly repeat it.";
    section.table = {{"pathway", "genes", "direction", "q"}};
    for (const TaskFindings& task : tasks) section.table[0].push_back(task.task);
    for (const Finding& common : shared) {
        if (!common.is_found() || common.leader >= 0) continue;
        if (section.table.size() > most_rows) {
            section.text += concat(" These are the best ", most_rows, " rows; pathways.tsv has them all.");
            break;
        }
        Names& row = section.table.emplace_back(Names{
            pathway_name(ontology, common.node), concat(ontology.pathway_gene.row(common.node).nonZeros()),
            std::string(name(common.direction)), significant(common.q)});
        for (const TaskFindings& task : tasks) {
            const Finding* own = finding_of(task.pathways, common.node);
            row.push_back(own == nullptr ? ""
                                         : concat(own->direction == Movement::mixed ? "±" : "",
                                                  with_ends(own->effect, own->lower, own->upper),
                                                  own->is_found() ? " ●" : ""));
        }
        Names& folded = section.folded.emplace_back();
        for (const Finding& other : shared)
            if (other.is_found() && other.leader == common.node)
                folded.push_back(concat(pathway_name(ontology, other.node), " (", name(other.direction),
                                        ", q = ", significant(other.q), ")"));
    }
    return section;
}

Section similarity_section(const std::vector<Similarity>& pairs) {
    Section section{"How alike the diseases are",
                    "The correlation of two diseases' effects over all sites, each estimated without the "
                    "other. Noise draws it toward "
                    "zero. It is NA for cohorts that share samples.",
                    {{"disease", "and", "correlation (95% interval)"}}};
    for (const Similarity& pair : pairs)
        section.table.push_back(
            {pair.first, pair.second, with_ends(pair.correlation, pair.lower, pair.upper)});
    return section;
}

/// Each task's best findings in turn, without those that fold into a better one.
HeatMap pathway_map(const Ontology& ontology, const std::vector<TaskFindings>& tasks) {
    constexpr std::size_t most_rows = 30;
    HeatMap map{"The strongest distinct pathways", "z of a common direction", {}, {}};
    Indices shown;
    for (const TaskFindings& task : tasks) {
        map.columns.push_back(task.task);
        const std::size_t enough = shown.size() + std::clamp<std::size_t>(most_rows / tasks.size(), 1, 12);
        for (const Finding& finding : task.pathways)
            if (shown.size() < enough && finding.is_found() && finding.leader < 0 &&
                std::ranges::count(shown, finding.node) == 0)
                shown.push_back(finding.node);
    }
    for (const Index node : shown) {
        map.rows.push_back(ontology.pathways[node][0]);
        map.values.emplace_back();
        map.starred.emplace_back();
        for (const TaskFindings& task : tasks) {
            const Finding* own = finding_of(task.pathways, node);
            map.values.back().push_back(own == nullptr ? missing : own->z_common);
            map.starred.back().push_back(own != nullptr && own->is_found());
        }
    }
    return map;
}

double rounded(double value) { return io::parse_number(significant(value)).value_or(missing); }

Json findings_json(const Ontology& ontology, const std::vector<TaskFindings>& tasks) {
    std::map<Index, Index> site_number;
    Json data;
    for (const TaskFindings& task : tasks) {
        Json levels;
        for (const auto level : finding_levels) {
            Json rows = Json::array();
            for (const Finding& f : task.*level) {
                const bool is_site = level == &TaskFindings::sites;
                if (is_site && std::ssize(rows) == listed_sites) break;
                const Index node =
                    is_site ? site_number.try_emplace(f.node, site_number.size()).first->second : f.node;
                rows.push_back(
                    {node, rounded(f.effect), rounded(f.p), rounded(f.q), static_cast<int>(f.direction)});
                if (level == &TaskFindings::pathways)
                    rows.back().insert(rows.back().end(), {f.leader, rounded(f.share)});
            }
            levels.push_back(std::move(rows));
        }
        data["tasks"].push_back({{"name", task.task}, {"levels", std::move(levels)}});
    }
    Names pathways;
    std::vector<Indices> genes_of(ontology.pathways.size());
    for (Index p = 0; p < std::ssize(genes_of); ++p) {
        pathways.push_back(pathway_name(ontology, p));
        for (SparseMatrix<float>::InnerIterator edge(ontology.pathway_gene, p); edge; ++edge)
            genes_of[p].push_back(edge.col());
    }
    Names sites(site_number.size());
    std::vector<Indices> sites_of(ontology.gene_nodes());
    for (const auto& [site, number] : site_number) {
        sites[number] = ontology.sites[site];
        for (SparseMatrix<float>::InnerIterator edge(ontology.site_gene, site); edge; ++edge)
            sites_of[edge.col()].push_back(number);
    }
    data["names"] = Json::array({pathways, ontology.genes, sites});
    data["children"] = Json::array({genes_of, sites_of});
    return data;
}

Section pathway_section(const Ontology& ontology, const std::vector<TaskFindings>& tasks) {
    const bool has_shares =
        std::ranges::any_of(tasks[0].pathways, [](const Finding& f) { return !is_missing(f.share); });
    Section section{
        .heading = "Pathways",
        .text = concat(
            "A pathway's p-value asks whether it differs, and more than random genes with as many probes. "
            "Its q-value favours pathways that vary much among the samples. ",
            has_shares ? "Its share is the part of the model's held-out prediction that passes through it. "
                       : "",
            "Open a row for the pathways that mostly repeat it and for its genes, and a gene for those of "
            "its sites that are among the best ",
            listed_sites, "; the TSV files have all."),
        .findings = findings_json(ontology, tasks).dump(-1, ' ', false, Json::error_handler_t::replace)};
    if (HeatMap map = pathway_map(ontology, tasks); !map.rows.empty() && map.columns.size() > 1)
        section.heat_maps.push_back(std::move(map));
    return section;
}

} // namespace

std::vector<Section> finding_sections(const Study& study, const Differences& found) {
    std::vector<Section> sections;
    if (!found.similarities.empty())
        sections = {shared_section(found), similarity_section(found.similarities)};
    sections.push_back(pathway_section(*found.ontology, found.tasks));
    for (Index task = 0; task < study.tasks(); ++task) append(sections, site_sections(study, found, task));
    return sections;
}

} // namespace tools
