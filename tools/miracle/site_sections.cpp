#include "common/prediction_charts.hpp"
#include "finding_sections.hpp"

#include <miracle/explanation/tables.hpp>

namespace tools {

using namespace miracle;

namespace {

constexpr std::size_t top_rows = 10;
constexpr std::size_t labelled_sites = 5;
constexpr std::size_t drawn_sites = 3;

std::string unit_of_effect(const Study& study, Index task) {
    if (study.is_disease(task)) return "Difference in beta";
    return study.family(task).range == Range::time ? "Beta per excess event" : "Beta per unit of the trait";
}

/// Its first gene, or else its id.
std::string short_name(const Ontology& nodes, Index site) {
    const std::string genes = miracle::detail::genes_of(nodes, {site});
    return genes.empty() ? nodes.sites[site] : genes.substr(0, genes.find(';'));
}

Chart volcano_chart(const Ontology& nodes, const TaskFindings& task, const std::string& unit) {
    Chart chart{"Volcano: " + task.task,
                unit,
                "−log10 p",
                {{"", Mark::rings, -1, {}, {}}, {"q < 0.05", Mark::dots, 1, {}, {}}}};
    for (const std::size_t rank : plotted_ranks(task.sites.size())) {
        const Finding& site = task.sites[rank];
        Series& series = chart.series[site.is_found() ? 1 : 0];
        series.x.push_back(site.effect);
        series.y.push_back(-std::log10(site.p));
        if (rank < labelled_sites && site.is_found())
            chart.labels.push_back({site.effect, series.y.back(), short_name(nodes, site.node)});
    }
    if (chart.series[1].x.empty()) chart.series.pop_back();
    return chart;
}

std::optional<Chart> site_manhattan(const Differences& found, const TaskFindings& task) {
    const SitePlaces& places = found.places;
    std::vector<GenomePoint> points;
    for (const Finding& site : task.sites)
        if (places.has(site.node))
            points.push_back(
                {places.chromosome_of[site.node], static_cast<double>(places.bases[site.node]), site.p});
    if (points.empty()) return {};
    return manhattan_chart("Sites: " + task.task, places.chromosomes, points,
                           0.05 / static_cast<double>(task.sites.size()));
}

/// Each sample's beta, by group with the groups' means, or against a trait.
Chart beta_chart(const Study& study, Index task, const Ontology& nodes, Index site) {
    const Betas& betas = study.cohort(task).betas;
    const std::string& id = nodes.sites[site];
    const Index probe = std::ranges::find(betas.probes(), id) - betas.probes().begin();
    const bool has_groups = study.is_disease(task);
    Chart chart{short_name(nodes, site) == id ? id : concat(id, " (", short_name(nodes, site), ")"),
                has_groups ? "" : study.cohort(task).name,
                "Beta",
                {{"", Mark::rings, 0, {}, {}}, {"", Mark::rings, 1, {}, {}}}};
    Random random(1);
    for (const Index row : study.rows_of(task, study.all_rows())) {
        const double beta = betas(study[row].sample, probe);
        if (is_missing(beta)) continue;
        Series& series = chart.series[has_groups && study[row].label == 1 ? 1 : 0];
        series.x.push_back(study[row].label + (has_groups ? 0.5 * (random.uniform() - 0.5) : 0));
        series.y.push_back(beta);
    }
    for (int group = 0; group < 2; ++group) {
        if (has_groups)
            chart.series.push_back({group == 0 ? "mean" : "",
                                    Mark::line,
                                    6,
                                    {group - 0.35, group + 0.35},
                                    Numbers(2, mean(chart.series[group].y))});
        chart.series[group] = thinned(chart.series[group], 500);
    }
    if (has_groups)
        chart.x_names =
            study.cohort(task).class_of.empty() ? Names{"controls", "cases"} : Names{"others", "this class"};
    return chart;
}

std::string place_of(const SitePlaces& places, Index site) {
    return places.has(site) ? concat(places.chromosomes[places.chromosome_of[site]], ":", places.bases[site])
                            : "";
}

Section region_section(const Differences& found, const TaskFindings& task, const std::string& unit) {
    Section section{"Regions: " + task.task,
                    "Neighbouring sites that differ in one direction. q allows for every window that was "
                    "tried, and regions.tsv has all the regions.",
                    {{"region", "sites", "genes", unit, "p", "q"}}};
    for (const auto& [sites, effect, p, q] :
         std::span(task.regions).first(std::min(top_rows, task.regions.size())))
        section.table.push_back(
            {concat(place_of(found.places, sites[0]), "-", found.places.bases[sites.back()]),
             concat(sites.size()), miracle::detail::genes_of(*found.ontology, sites), significant(effect),
             significant(p), significant(q)});
    return section;
}

} // namespace

std::vector<Section> site_sections(const Study& study, const Differences& found, Index number) {
    const TaskFindings& task = found.tasks[number];
    if (task.sites.empty()) return {};
    const Ontology& nodes = *found.ontology;
    const std::string unit = unit_of_effect(study, number);
    Section section{"Sites: " + task.task,
                    "The strongest sites, by a moderated t test on their logits, given any covariates. The "
                    "inflation λ is 1 if no site "
                    "differs; a disease that moves many sites raises it, and so does a batch that goes with "
                    "the label. The plots thin out the weaker sites.",
                    {{"site", "genes", "position", unit + " (95% interval)", "p", "q"}}};
    for (const Finding& site : std::span(task.sites).first(std::min(top_rows, task.sites.size())))
        section.table.push_back({nodes.sites[site.node], miracle::detail::genes_of(nodes, {site.node}),
                                 place_of(found.places, site.node),
                                 concat(significant(site.effect), " (", significant(site.lower), " to ",
                                        significant(site.upper), ")"),
                                 significant(site.p), significant(site.q)});
    if (auto chart = site_manhattan(found, task)) section.charts.push_back(std::move(*chart));
    else
        for (Names& row : section.table) row.erase(row.begin() + 2);
    section.charts.push_back(qq_chart(concat("QQ: ", task.task, ", λ = ", fixed(inflation(task.sites), 2)),
                                      each_of(task.sites, &Finding::p)));
    section.charts.push_back(volcano_chart(nodes, task, unit));
    for (std::size_t rank = 0;
         rank < std::min(drawn_sites, task.sites.size()) && (rank == 0 || task.sites[rank].is_found());
         ++rank)
        section.charts.push_back(beta_chart(study, number, nodes, task.sites[rank].node));
    if (task.regions.empty()) return {section};
    return {section, region_section(found, task, unit)};
}

} // namespace tools
