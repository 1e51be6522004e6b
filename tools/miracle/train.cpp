
#include "inputs.hpp"
#include "sections.hpp"

#include <miracle/io/model_file.hpp>
#include <miracle/training/tables.hpp>

namespace tools {

using namespace miracle;

namespace {

Json describe_ontology(const Ontology& ontology, Console& console) {
    const OntologySummary& summary = ontology.summary;
    console.describe(concat("network: ", ontology.sites.size(), " sites, ", ontology.genes.size(), " genes, ",
                            ontology.pathways.size(), " pathways; ", summary.sites_reaching_pathway, " of ",
                            summary.selected_sites, " selected sites reach a pathway, and the rest ",
                            std::ssize(ontology.sites) < summary.selected_sites
                                ? "are dropped"
                                : "pass through unannotated nodes"));
    Json json{{"sites", ontology.sites.size()},
              {"genes", ontology.genes.size()},
              {"pathways", ontology.pathways.size()},
              {"unannotated_gene_nodes", ontology.gene_nodes() - std::ssize(ontology.genes)},
              {"unannotated_pathway_nodes", ontology.pathway_nodes() - std::ssize(ontology.pathways)},
              {"site_gene_edges", ontology.site_gene.nonZeros()},
              {"gene_pathway_edges", ontology.pathway_gene.nonZeros()}};
    for (const auto& [key, count] : OntologySummary::counts()) json[key] = summary.*count;
    return json;
}

Json training_scores(const Family& family, const Predicted& found) {
    const Values labels = found.truth.values();
    Json json{{"samples", labels.size()}};
    if (family.range == Range::flag) json["accuracy"] = accuracy(found.predictions, labels);
    json[std::string(family.metric.key)] =
        labels.empty() ? missing : family.metric.of(found.predictions, found.truth);
    if (family.has_dispersion()) json["rmse"] = std::sqrt(mean_squared_error(found.predictions, labels));
    return json;
}

} // namespace

void train(const TrainArguments& arguments, Invocation& invocation) {
    require(arguments.holdout == 0 || (arguments.holdout >= 0.01 && arguments.holdout <= 0.5),
            "--holdout takes a share from 0.01 to 0.5");
    Training training(arguments, {"model.miracle", "history.tsv", "fitted.tsv"}, invocation);
    FitOptions& options = training.options;
    RunDirectory& out = training.out;
    const Inputs inputs = read_inputs(arguments, invocation);
    const Study& study = inputs.study;
    const Split split = study.hold_out(arguments.holdout, Random(invocation.seed).fork(~0ULL));
    options.progress = invocation.console.progress("training");
    const auto held = std::make_shared<const Fit<float>>(
        arguments.model.empty()
            ? fit_rows(study, split.kept, *inputs.knowledge, options, training.weighting)
            : extend_rows(*model_in(arguments.model, invocation), study, split.kept, options));
    const Fit<float>& result = *held;
    if (invocation.deliver(std::shared_ptr<const Model<float>>(held, &result.model))) return;
    const std::vector<double> fitted = predict_rows(result.model, study, study.all_rows(), options.execution);

    Json metrics = provenance(invocation);
    metrics["weighting"] = arguments.weighting;
    metrics["ensemble"] = result.model.members.size();
    metrics["ontology"] = describe_ontology(*result.model.members[0].ontology, invocation.console);
    const char* shown = split.held_out.empty() ? "validation" : "held_out";
    std::vector<Names> summary{{"task", "scored on", "samples", "accuracy", "metric", "value"}};
    Report report{"MIRACLE: training"};
    std::vector<std::vector<Predicted>> by_task(study.tasks());
    for (Index task = 0; task < study.tasks(); ++task) {
        Json& entry = metrics["tasks"][study.cohort(task).name];
        const Family family = study.family(task);
        const auto score = [&](const char* key, const Indices& rows, const std::vector<double>& predictions) {
            const Indices own = study.rows_of(task, rows);
            by_task[task] = {
                Predicted::of("", study, own, take(predictions, own))}; // the last is the one shown
            entry[key] = training_scores(family, by_task[task][0]);
        };
        for (Index rule = 0; rule < result.rule_shares.rows(); ++rule)
            entry["rules"][std::string(prior::rule_names[rule])] = result.rule_shares(rule, task);
        entry["family"] = name(study.family(task));
        score("training", split.kept, fitted);
        score("validation", split.kept, result.validation);
        if (!split.held_out.empty()) score("held_out", split.held_out, fitted);
        const Json& scores = entry[shown];
        summary.push_back({study.cohort(task).name, split.held_out.empty() ? "validation" : "held-out",
                           scores["samples"].dump(), fixed(scores.value("accuracy", missing)),
                           std::string(family.metric.label),
                           fixed(scores.value(std::string(family.metric.key), missing))});
        const Names& row = summary.back();
        report.conclusions.push_back(
            concat(row[0], ": ", row[4], " ", row[5], " on ", row[2], " ", row[1], " samples."));
    }
    if (split.held_out.empty())
        invocation.console.describe(report.conclusions.emplace_back(
            "Validation samples guided the choice of rules and early stopping, so their scores run "
            "high; miracle cv and --holdout give unbiased ones."));

    if (out.has_files()) io::save_model(result.model, out.files().add("model.miracle"));
    out.add_table("history.tsv", history_table(study, result.history));
    out.add_table("fitted.tsv", fitted_table(study, fitted, split.held_out));
    report.sections = {
        accuracy_section(study, by_task, summary, ""), data_section(study, *result.model.members[0].ontology),
        training_section(study, result.history), embedding_section(study, result.model, options.execution)};
    training.finish(inputs, metrics, report, invocation.console);
    invocation.console.summarise(summary);
}

} // namespace tools
