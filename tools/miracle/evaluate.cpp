#include "cv.hpp"
#include "sections.hpp"

#include <miracle/evaluation/tables.hpp>

namespace tools {

using namespace miracle;

void evaluate(const TrainArguments& arguments, Invocation& invocation) {
    RunDirectory out(arguments.out, {"predictions.tsv", "confusion.tsv"},
                     reading_cohorts(invocation, arguments));
    const auto held = model_in(arguments.model, invocation);
    const Model<float>& model = *held;
    const Inputs inputs = read_inputs(arguments, invocation, &model);
    const Study& study = inputs.study;
    EvaluateOptions options{.execution = invocation.execution};
    Names samples;
    for (const Cohort& cohort : study.cohorts()) append(samples, cohort.betas.samples());
    if (!arguments.known_controls.empty())
        options.controls = controls_in(arguments.known_controls, distinct(samples), invocation);
    const std::vector<CohortEvaluation> results = miracle::evaluate(model, study, options);
    out.add_table("predictions.tsv", held_out_table(study, results));

    Json metrics = provenance(invocation);
    Report report{"MIRACLE: a saved model on new cohorts", inputs.warnings};
    std::vector<Names> summary{
        {"cohort", "task", "samples", "not judged", "anchors", "metric", "value", "balanced accuracy"}};
    std::vector<LabelEvaluation> labels;
    for (const CohortEvaluation& found : results) {
        if (!found.label) continue;
        const ClassScores& scores = labels.emplace_back(*found.label).methods[0];
        (metrics["tasks"][found.label->name] = scores_json(scores))
            .update({{"samples", found.rows.size()}, {"unjudged", found.unjudged}});
        const auto own = take(results, study.rivals(&found - results.data()));
        metrics["tasks"][found.label->name]["auroc"] =
            mean(each_of(own, [](const CohortEvaluation& one) { return one.scores.auroc; }));
        summary.push_back({found.label->name, found.label->name, concat(found.rows.size()),
                           concat(found.unjudged), "0", "top-class accuracy", fixed(scores.accuracy),
                           fixed(scores.balanced_accuracy)});
        report.conclusions.push_back(class_conclusion(*found.label));
    }
    if (!labels.empty()) out.add_table("confusion.tsv", confusion_table(labels));
    std::vector<std::vector<Predicted>> by_task;
    for (Index t = 0; t < study.tasks(); ++t) {
        const CohortEvaluation& found = results[t];
        const std::string& cohort = study.cohort(t).name;
        const Task& task = task_for(model, cohort);
        const Family& family = task.family;
        Json& entry = metrics["tasks"][cohort] = scores_json(family, found.scores);
        entry.update({{"task", found.task},
                      {"samples", found.rows.size()},
                      {"unjudged", found.unjudged},
                      {"anchors", found.anchors}});
        summary.push_back({cohort, found.task, concat(found.rows.size()), concat(found.unjudged),
                           concat(found.anchors), std::string(family.metric.label),
                           with_interval(found.scores), fixed(found.scores.balanced_accuracy)});
        if (!is_missing(found.scores.mae))
            summary.push_back({"", "", "", "", "", "mean absolute error", with_errors(found.scores), ""});
        if (task.class_of.empty())
            report.conclusions.push_back(
                concat(cohort, ": ", family.metric.label, " ", with_interval(found.scores), " on ",
                       std::ssize(found.rows) - found.unjudged, " samples.",
                       is_missing(found.scores.mae)
                           ? ""
                           : " The mean absolute error is " + with_errors(found.scores) + "."));
        if (found.unjudged > 0 && study.rivals(t)[0] == t)
            invocation.console.note(report.conclusions.emplace_back(
                concat(study.label_name(t), ": ", found.unjudged, " of ", found.rows.size(),
                       " samples lie too far from the training samples to be judged, and both accuracies "
                       "count them as wrong.",
                       found.anchors > 0 || !task.can_be_anchored()
                           ? ""
                           : " For another study, anchor the model with --controls.")));
        by_task.push_back({Predicted::of("", study, found.rows, found.predictions)});
    }
    report.sections = {accuracy_section(
        study, by_task, summary, "The anchors are not scored. A case is called above a probability of 0.5.")};
    if (!labels.empty()) report.sections.insert(report.sections.begin(), classes_section(labels));
    out.finish(metrics, report);
    invocation.console.summarise(summary);
}

} // namespace tools
