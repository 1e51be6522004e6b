
#include "cv.hpp"
#include "sections.hpp"

#include <miracle/io/model_file.hpp>
#include <miracle/training/tables.hpp>

namespace tools {

using namespace miracle;

namespace {

Json describe_ontology(const Ontology& ontology, Console& console) {
    const OntologySummary& summary = ontology.summary;
    console.describe(
        concat("model: ", ontology.sites.size(), " sites, ", ontology.genes.size(), " genes, ",
               ontology.pathways.size(), " pathways; ", summary.sites_reaching_pathway, " of ",
               summary.selected_sites, " selected sites reach a pathway, and the rest ",
               std::ssize(ontology.sites) < summary.selected_sites ? "are dropped" : "are used too"));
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
    if (family.has_dispersion() && !labels.empty())
        json.update({{"rmse", std::sqrt(mean_squared_error(found.predictions, labels))},
                     {"mae", (as_vector(found.predictions) - as_vector(labels)).cwiseAbs().mean()},
                     {"correlation", correlation(found.predictions, labels)}});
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
        arguments.model.empty() ? fit_rows(study, split.kept, *inputs.knowledge, options, training.weighting)
                                : extend_rows(*model_in(arguments.model, invocation), study, split.kept,
                                              options, training.weighting));
    const Fit<float>& result = *held;
    if (invocation.deliver(std::shared_ptr<const Model<float>>(held, &result.model))) return;
    const std::vector<double> fitted = predict_rows(result.model, study, study.all_rows(), options.execution);

    Json metrics = provenance(invocation);
    metrics["weighting"] = arguments.weighting;
    metrics["ensemble"] = result.model.predictors.back()->ontologies().size();
    metrics["nodes"] = result.model.predictors.back()->node_names().size();
    metrics["ontology"] = describe_ontology(result.model.ontology(), invocation.console);
    const char* shown = split.held_out.empty() ? "validation" : "held_out";
    std::vector<Names> summary{{"task", "scored on", "samples", "accuracy", "metric", "value"}};
    Report report{"MIRACLE: training"};
    std::vector<std::vector<Predicted>> by_task(study.tasks());
    std::vector<LabelEvaluation> labels;
    for (const Index task : study.leading_tasks()) {
        const Task& own = result.model.tasks[result.model.task_index(study.cohort(task).name)];
        const Indices rows = study.rows_of(task, split.held_out.empty() ? split.kept : split.held_out);
        if (!own.class_of.empty() && !rows.empty()) {
            const ClassScores scores =
                score_classes(study, rows, {split.held_out.empty() ? result.validation : fitted});
            labels.emplace_back(label_of(study.cohorts(), task)).methods = {scores};
            (metrics["tasks"][own.class_of][shown] = scores_json(scores))["samples"] = rows.size();
            summary.push_back({own.class_of, split.held_out.empty() ? "validation" : "held-out",
                               concat(rows.size()), fixed(scores.accuracy), "balanced accuracy",
                               fixed(scores.balanced_accuracy)});
            report.conclusions.push_back(class_conclusion(labels.back()));
        }
        if (const std::string shares = shares_sentence(own); !shares.empty()) {
            metrics["tasks"][study.label_name(task)]["parts"] = shares_json(own);
            invocation.console.describe(shares);
        }
    }
    for (Index task = 0; task < study.tasks(); ++task) {
        Json& entry = metrics["tasks"][study.cohort(task).name];
        const Family family = study.family(task);
        const auto score = [&](const char* key, const Indices& rows, const std::vector<double>& predictions) {
            const Indices own = study.rows_of(task, rows);
            by_task[task] = {
                Predicted::of("", study, own, take(predictions, own))}; // the last is the one shown
            entry[key] = training_scores(family, by_task[task][0]);
        };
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
        if (study.cohort(task).class_of.empty())
            report.conclusions.push_back(
                concat(row[0], ": ", row[4], " ", row[5], " on ", row[2], " ", row[1], " samples."));
        if (scores.contains("mae"))
            summary.push_back({"", "", "", "", "mean absolute error", significant(scores["mae"])});
    }
    if (split.held_out.empty())
        invocation.console.describe(report.conclusions.emplace_back(
            "Validation samples guided the tuning and the blend, so their scores run "
            "high; miracle cv and --holdout give unbiased ones."));

    if (out.has_files()) io::save_model(result.model, out.files().add("model.miracle"));
    out.add_table("history.tsv", history_table(study, result.history));
    out.add_table("fitted.tsv", fitted_table(study, fitted, split.held_out));
    report.sections = {accuracy_section(study, by_task, summary, ""), model_section(study, result.model),
                       data_section(study, result.model.ontology()), training_section(study, result.history),
                       embedding_section(study, result.model, options.execution)};
    if (!labels.empty()) report.sections.insert(report.sections.begin(), classes_section(labels));
    training.finish(inputs, metrics, report, invocation.console);
    invocation.console.summarise(summary);
}

} // namespace tools
