
#include "cv.hpp"
#include "finding_sections.hpp"

#include <miracle/explanation/tables.hpp>

namespace tools {

using namespace miracle;

namespace {

Index discoveries(const Findings& findings) {
    return std::ranges::count_if(findings, [](const Finding& finding) { return finding.is_found(); });
}

} // namespace

void explain(const TrainArguments& arguments, Invocation& invocation) {
    Training training(
        arguments,
        {"predictions.tsv", "confusion.tsv", "pathways.tsv", "genes.tsv", "sites.tsv", "similarity.tsv"},
        invocation);
    FitOptions& options = training.options;
    ExplainOptions settings{cv_options(arguments)};
    RunDirectory& out = training.out;
    const Inputs inputs = read_inputs(arguments, invocation);
    settings.cv.columns = inputs.columns;
    settings.cv.shard = out.shard;
    options.progress = invocation.console.progress("explaining");
    const Explanation<float> result =
        miracle::explain(inputs.study, *inputs.knowledge, options, settings, training.weighting);
    if (training.finish_shard()) return;
    const Ontology& nodes = *result.ontology;

    CvOutput output = write_validation(out, arguments, inputs.study, result.validation, invocation);
    out.add_table("pathways.tsv", pathway_table(nodes, result.tasks));
    out.add_table("genes.tsv", gene_table(nodes, result.tasks));
    out.add_table("sites.tsv", std::ssize(result.tasks), [&](Index first, Index count) {
        return site_table(nodes, std::span(result.tasks).subspan(first, count));
    });
    if (!result.similarities.empty()) out.add_table("similarity.tsv", similarity_table(result.similarities));

    Names conclusions;
    std::vector<Names> summary{{"task", "pathways", "genes", "sites", "at q < 0.05; the best pathway"}};
    for (const TaskFindings& task : result.tasks) {
        const Index found = discoveries(task.pathways);
        const std::string best = found > 0 ? concat(nodes.pathways[task.pathways[0].node][0], " (",
                                                    name(task.pathways[0].direction),
                                                    ", q = ", significant(task.pathways[0].q), ")")
                                           : "";
        summary.push_back({task.task, concat(found), concat(discoveries(task.genes)),
                           concat(discoveries(task.sites)), best});
        conclusions.insert(task.task == "shared" ? conclusions.begin() : conclusions.end(),
                           concat(task.task == "shared" ? "Shared by two diseases or more" : task.task, ": ",
                                  found, " pathways, ", discoveries(task.genes), " genes and ",
                                  discoveries(task.sites), " sites at q < 0.05.",
                                  found > 0 ? " The strongest pathway is " + best + "." : ""));
        output.metrics["discoveries"][task.task] = {
            {"pathways", found}, {"genes", discoveries(task.genes)}, {"sites", discoveries(task.sites)}};
        if (task.task != "shared") output.metrics["inflation"][task.task] = inflation(task.sites);
    }
    for (Index task = 0; task < inputs.study.tasks(); ++task)
        if (const std::string doubt =
                unadjusted_columns(inputs.study.cohort(task), result.validation.tasks[task]);
            !doubt.empty() &&
            discoveries(result.tasks[task].sites) + discoveries(result.tasks[task].pathways) > 0)
            invocation.console.note(conclusions.emplace_back(doubt));
    Report& report = output.report;
    report.title = "MIRACLE: pathways, genes and sites";
    report.conclusions.insert(report.conclusions.begin(), conclusions.begin(), conclusions.end());
    const std::vector<Section> findings = finding_sections(result);
    report.sections.insert(report.sections.begin(), findings.begin(), findings.end());
    training.finish(inputs, output.metrics, report, invocation.console);
    invocation.console.summarise(summary);
}

} // namespace tools
