#include "findings.hpp"
#include "finding_sections.hpp"

#include <miracle/evaluation/confounding.hpp>
#include <miracle/explanation/tables.hpp>

namespace tools {

using namespace miracle;

namespace {

Index discoveries(const Findings& findings) {
    return std::ranges::count_if(findings, [](const Finding& finding) { return finding.is_found(); });
}

/// Names the sample sheet's columns that go with the label and were not adjusted for; empty if none does.
std::string confounders_of(const Inputs& inputs, Index task) {
    const Cohort& cohort = inputs.study.cohort(task);
    Names found;
    for (const Variable& column : inputs.columns[task])
        if (!is_adjusted_for(cohort, column.name) && goes_with_label(inputs.study, task, column))
            found.push_back(column.name);
    return found.empty() ? ""
                         : concat(cohort.name, ": the label goes with ", examples(found, 10),
                                  ", so some findings may be due to that; --adjust takes a column out.");
}

} // namespace

std::vector<Names> write_findings(RunDirectory& out, const Inputs& inputs, const Differences& found,
                                  Json& metrics, Report& report, Console& console) {
    const Ontology& nodes = *found.ontology;
    const bool has_places =
        std::ranges::any_of(found.places.chromosome_of, [](Index number) { return number >= 0; });
    out.add_table("pathways.tsv", pathway_table(nodes, found.tasks));
    out.add_table("genes.tsv", gene_table(nodes, found.tasks));
    out.add_table("sites.tsv", std::ssize(found.tasks), [&](Index first, Index count) {
        return site_table(nodes, std::span(found.tasks).subspan(first, count), found.places);
    });
    if (has_places) out.add_table("regions.tsv", region_table(found));
    else console.describe("no site has a position, so no regions were sought; --positions gives them");
    if (!found.similarities.empty()) out.add_table("similarity.tsv", similarity_table(found.similarities));

    Names conclusions;
    std::vector<Names> summary{
        {"task", "pathways", "genes", "sites", "regions", "at q < 0.05; the best pathway"}};
    for (const TaskFindings& task : found.tasks) {
        const bool is_shared = task.task == "shared";
        const bool has_regions = has_places && !is_shared;
        const Index pathways = discoveries(task.pathways);
        const std::string best = pathways > 0 ? concat(nodes.pathways[task.pathways[0].node][0], " (",
                                                       name(task.pathways[0].direction),
                                                       ", q = ", significant(task.pathways[0].q), ")")
                                              : "";
        summary.push_back({task.task, concat(pathways), concat(discoveries(task.genes)),
                           concat(discoveries(task.sites)), has_regions ? concat(task.regions.size()) : "-",
                           best});
        conclusions.insert(is_shared ? conclusions.begin() : conclusions.end(),
                           concat(is_shared ? "Shared by two diseases or more" : task.task, ": ", pathways,
                                  " pathways, ", discoveries(task.genes), " genes",
                                  has_regions ? concat(", ", task.regions.size(), " regions") : "", " and ",
                                  discoveries(task.sites), " sites at q < 0.05.",
                                  pathways > 0 ? " The strongest pathway is " + best + "." : ""));
        Json& counts = metrics["discoveries"][task.task] = {
            {"pathways", pathways}, {"genes", discoveries(task.genes)}, {"sites", discoveries(task.sites)}};
        if (has_regions) counts["regions"] = task.regions.size();
        if (is_shared) continue;
        metrics["inflation"][task.task] = inflation(task.sites);
        metrics["site_model"][task.task] = {{"variance_ratio", task.variance_ratio},
                                            {"correlation", task.correlation},
                                            {"prior_degrees", task.prior_degrees}};
    }
    for (Index task = 0; task < inputs.study.tasks(); ++task)
        if (const std::string doubt = confounders_of(inputs, task);
            !doubt.empty() &&
            discoveries(found.tasks[task].sites) + discoveries(found.tasks[task].pathways) > 0)
            console.note(conclusions.emplace_back(doubt));
    report.title = "MIRACLE: pathways, genes and sites";
    report.conclusions = joined(conclusions, report.conclusions);
    const std::vector<Section> sections = finding_sections(inputs.study, found);
    report.sections.insert(report.sections.begin(), sections.begin(), sections.end());
    return summary;
}

} // namespace tools
