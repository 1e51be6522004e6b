#include "common/results.hpp"
#include "cv.hpp"
#include "sections.hpp"

#include <miracle/explanation/explain.hpp>

namespace tools {

using namespace miracle;

namespace {

void write_findings(io::OutputDirectory& out, const Ontology& nodes, const std::vector<TaskFindings>& tasks) {
    const auto header = [](const char* kind, const Names& more) {
        Names names{"task", kind, "rank", "effect", "p", "q", "stability", "z"};
        names.insert(names.end(), more.begin(), more.end());
        return names;
    };
    io::TableWriter pathways(
        out.add("pathways.tsv"),
        header("pathway", {"genes", "difference", "p_difference", "overlaps", "overlap"}));
    io::TableWriter genes(out.add("genes.tsv"), header("gene", {}));
    io::TableWriter sites(out.add("sites.tsv"), header("site", {"genes"}));
    for (const TaskFindings& task : tasks) {
        const auto write = [&](io::TableWriter& table, const std::string& name, std::size_t rank,
                               const Finding& f, const auto&... more) {
            table.row(task.task, name, rank + 1, f.effect, f.p, f.q, f.stability, f.z, more...);
        };
        for (std::size_t rank = 0; rank < task.pathways.size(); ++rank) {
            const Finding& f = task.pathways[rank];
            const Names& names = nodes.pathways[f.node];
            for (std::size_t k = 0; k < names.size(); ++k) {
                const std::string overlaps = k > 0               ? names[0]
                                             : f.overlapped >= 0 ? nodes.pathways[f.overlapped][0]
                                                                 : "";
                write(pathways, names[k], rank, f, nodes.pathway_gene.row(f.node).nonZeros(), f.difference,
                      f.p_difference, overlaps, k > 0 ? 1 : f.overlap);
            }
        }
        for (std::size_t rank = 0; rank < task.genes.size(); ++rank)
            write(genes, nodes.genes[task.genes[rank].node], rank, task.genes[rank]);
        for (std::size_t rank = 0; rank < task.sites.size(); ++rank) {
            std::string symbols;
            for (SparseMatrix<float>::InnerIterator edge(nodes.site_gene, task.sites[rank].node); edge;
                 ++edge)
                if (edge.col() < std::ssize(nodes.genes))
                    symbols += (symbols.empty() ? "" : ";") + nodes.genes[edge.col()];
            write(sites, nodes.sites[task.sites[rank].node], rank, task.sites[rank], symbols);
        }
    }
}

Index discoveries(const Findings& findings) {
    return std::ranges::count_if(findings, [](const Finding& finding) { return finding.q < 0.05; });
}

} // namespace

void explain(const TrainArguments& arguments, Invocation& invocation) {
    Training training(arguments, invocation);
    FitOptions& options = training.options;
    ExplainOptions settings{cv_options(arguments), arguments.resamples};
    io::OutputDirectory out(arguments.out);
    const Inputs inputs = read_inputs(arguments, invocation);
    settings.cv.columns = other_columns(arguments, inputs);
    options.progress = invocation.console.progress("explaining");
    const Explanation<float> result =
        miracle::explain(inputs.study, inputs.knowledge, options, settings, weighting(arguments));
    const Ontology& nodes = *result.ontology;

    CvOutput output = write_validation(out, arguments, inputs.study, result.validation, invocation);
    write_findings(out, nodes, result.tasks);
    Names conclusions;
    std::vector<Names> summary{{"task", "pathways", "genes", "sites", "at q < 0.05; the best pathway"}};
    for (const TaskFindings& task : result.tasks) {
        const Index found = discoveries(task.pathways);
        const std::string best = found > 0 ? concat(nodes.pathways[task.pathways[0].node][0],
                                                    " (q = ", significant(task.pathways[0].q), ")")
                                           : "";
        summary.push_back({task.task, concat(found), concat(discoveries(task.genes)),
                           concat(discoveries(task.sites)), best});
        conclusions.push_back(concat(task.task == "shared" ? "Shared by two diseases or more" : task.task,
                                     ": ", found, " pathways, ", discoveries(task.genes), " genes and ",
                                     discoveries(task.sites), " sites at q < 0.05.",
                                     found > 0 ? " The strongest pathway is " + best + "." : ""));
        output.metrics["discoveries"][task.task] = {
            {"pathways", found}, {"genes", discoveries(task.genes)}, {"sites", discoveries(task.sites)}};
    }
    Report& report = output.report;
    report.title = "MIRACLE: pathways, genes and sites";
    report.conclusions.insert(report.conclusions.begin(), conclusions.begin(), conclusions.end());
    report.sections.insert(report.sections.begin(), findings_section(nodes, result.tasks));
    training.finish(out, output.metrics, report, invocation);
    print_table(summary);
}

} // namespace tools
