#include "cv.hpp"
#include "sections.hpp"

#include <miracle/evaluation/tables.hpp>

namespace tools {

using namespace miracle;

Json scores_json(const Family& family, const Scores& s) {
    Json json{{std::string(family.metric.key), s.metric}};
    if (family.has_dispersion())
        json.update({{"r2", s.r2},
                     {"rmse", s.rmse},
                     {"mae", s.mae},
                     {"mae_lower", s.mae_lower},
                     {"mae_upper", s.mae_upper},
                     {"correlation", s.correlation}});
    if (family.range == Range::flag)
        json.update({{"auroc_lower", s.auroc_lower},
                     {"auroc_upper", s.auroc_upper},
                     {"pooled_auroc", s.pooled_auroc},
                     {"average_precision", s.average_precision},
                     {"accuracy", s.accuracy},
                     {"balanced_accuracy", s.balanced_accuracy},
                     {"brier", s.brier}});
    if (!is_missing(s.lead))
        json.update({{"lead", s.lead}, {"lead_lower", s.lead_lower}, {"lead_upper", s.lead_upper}});
    return json;
}

std::string with_interval(const Scores& s) {
    return fixed(s.metric) + (is_missing(s.auroc_lower)
                                  ? ""
                                  : concat(" (", fixed(s.auroc_lower), " to ", fixed(s.auroc_upper), ")"));
}

Json scores_json(const ClassScores& s) {
    return {{"accuracy", s.accuracy},
            {"accuracy_lower", s.accuracy_lower},
            {"accuracy_upper", s.accuracy_upper},
            {"balanced_accuracy", s.balanced_accuracy},
            {"log_loss", s.log_loss}};
}

std::string class_conclusion(const LabelEvaluation& label, const Names& methods) {
    const ClassScores& s = label.methods[0];
    std::string text =
        concat(label.name, ": the top of ", label.classes.size(), " classes is right with an accuracy of ",
               fixed(s.accuracy), " (", fixed(s.accuracy_lower), " to ", fixed(s.accuracy_upper),
               "), and a balanced accuracy of ", fixed(s.balanced_accuracy));
    for (std::size_t m = 1; m < methods.size(); ++m)
        text += concat("; ", methods[m], " ", fixed(label.methods[m].accuracy));
    return text + ".";
}

std::string with_errors(const Scores& s) {
    return concat(significant(s.mae), " (", significant(s.mae_lower), " to ", significant(s.mae_upper), ")");
}

namespace {

std::string with_lead(const Scores& s) {
    return concat(fixed(s.metric), "; lead ", fixed(s.lead), " (", fixed(s.lead_lower), " to ",
                  fixed(s.lead_upper), ")");
}

/// What is said of a column that does as well as the model. It advises only what has not been tried.
std::string confounder_warning(const Cohort& cohort, const ColumnScore& column, const Scores& model) {
    return concat(cohort.name, ": the column '", column.column, "' alone predicts the label ",
                  column.scores.metric > model.metric ? "better than" : "as well as", " the model (",
                  fixed(column.scores.metric, 2), " against ", fixed(model.metric, 2), ")",
                  is_adjusted_for(cohort, column.column)
                      ? ". The model is adjusted for it."
                      : ", so the model may be learning that; consider --adjust or --group.");
}

Json task_json(const Study& study, const CrossValidation<float>& result, Index task) {
    const Family family = study.family(task);
    const TaskEvaluation& evaluation = result.tasks[task];
    Json entry = scores_json(family, evaluation.methods[0]);
    entry["samples"] = study.rows_of(task, study.all_rows()).size();
    for (std::size_t m = 1; m < result.methods.size(); ++m)
        entry["baselines"][result.methods[m]] = scores_json(family, evaluation.methods[m]);
    entry["confounders"] = Json::array();
    for (const ColumnScore& column : evaluation.columns) {
        entry["columns"][column.column] = column.scores.metric;
        if (column.beats_model) entry["confounders"].push_back(column.column);
    }
    return entry;
}

/// A row for each task and method.
std::vector<Names> summary_rows(const Study& study, const CrossValidation<float>& result) {
    std::vector<Names> rows{{"task", "metric", "method", "value, with MIRACLE's lead and 95% intervals"}};
    for (const auto& [name, classes, methods] : result.labels)
        for (std::size_t m = 0; m < methods.size(); ++m)
            rows.push_back({m == 0 ? name : "", m == 0 ? "top-class accuracy" : "",
                            m == 0 ? "MIRACLE" : result.methods[m],
                            concat(fixed(methods[m].accuracy), " (", fixed(methods[m].accuracy_lower), " to ",
                                   fixed(methods[m].accuracy_upper), "); balanced ",
                                   fixed(methods[m].balanced_accuracy))});
    for (Index task = 0; task < study.tasks(); ++task) {
        const auto& [cohort, methods, columns] = result.tasks[task];
        rows.push_back(
            {cohort, std::string(study.family(task).metric.label), "MIRACLE", with_interval(methods[0])});
        for (std::size_t m = 1; m < methods.size(); ++m)
            rows.push_back({"", "", result.methods[m], with_lead(methods[m])});
        for (const ColumnScore& column : columns)
            if (column.beats_model)
                rows.push_back({"", "", column.column + " alone", fixed(column.scores.metric)});
        for (std::size_t m = 0; m < methods.size() && !is_missing(methods[0].mae); ++m)
            rows.push_back({"", m == 0 ? "mean absolute error" : "", m == 0 ? "MIRACLE" : result.methods[m],
                            with_errors(methods[m])});
    }
    return rows;
}

std::string conclusion(const Study& study, const CrossValidation<float>& result, Index task) {
    const auto& [cohort, methods, columns] = result.tasks[task];
    std::string text =
        concat(cohort, ": held-out ", study.family(task).metric.label, " ", with_interval(methods[0]));
    for (std::size_t m = 1; m < methods.size(); ++m)
        text += concat("; ", result.methods[m], " ", fixed(methods[m].metric));
    if (!is_missing(methods[0].mae)) text += ". Its mean absolute error is " + with_errors(methods[0]);
    return text + (study.is_disease(task) && methods[0].auroc_lower <= 0.5
                       ? ". That is not clearly better than chance."
                       : ".");
}

/// Every repeat's predictions together.
std::vector<Predicted> predicted(const Study& study, const CrossValidation<float>& result, Index task) {
    std::vector<Predicted> methods;
    for (std::size_t m = 0; m < result.methods.size(); ++m) {
        Indices rows;
        Numbers predictions;
        for (std::size_t repeat = 0; repeat < result.folds.size(); ++repeat)
            for (const Index row : study.rows_of(task, study.all_rows())) {
                predictions.push_back(result.predictions(m, repeat, row));
                rows.push_back(row);
            }
        methods.push_back(Predicted::of(m == 0 ? "MIRACLE" : result.methods[m], study, rows, predictions));
    }
    return methods;
}

} // namespace

CvOptions cv_options(const TrainArguments& arguments) {
    CvOptions cv = arguments.cv;
    cv.baselines.clear();
    for (const auto& word : arguments.baselines) {
        const auto found = std::ranges::find(baseline_names, io::heading_key(word), io::heading_key);
        require(found != baseline_names.end() || word == "none", "--baselines takes ",
                examples(baseline_names, 10), " or 'none', not '", word, "'");
        if (word != "none") cv.baselines.push_back(static_cast<Baseline>(found - baseline_names.begin()));
    }
    cv.baselines = distinct(cv.baselines);
    return cv;
}

CvOutput write_validation(RunDirectory& out, const TrainArguments& arguments, const Study& study,
                          const CrossValidation<float>& result, Invocation& invocation) {
    out.add_table("predictions.tsv", held_out_table(study, result));
    CvOutput output{provenance(invocation), {"MIRACLE: cross-validation"}, summary_rows(study, result)};
    output.metrics.update({{"weighting", arguments.weighting},
                           {"folds", arguments.cv.folds},
                           {"repeats", arguments.cv.repeats}});
    if (!result.labels.empty()) out.add_table("confusion.tsv", confusion_table(result.labels));
    for (const LabelEvaluation& label : result.labels) {
        Json& entry = output.metrics["tasks"][label.name] = scores_json(label.methods[0]);
        entry["samples"] = label.methods[0].confusion[0].sum();
        std::vector<double> areas;
        for (Index task = 0; task < study.tasks(); ++task)
            if (study.cohort(task).class_of == label.name)
                areas.push_back(result.tasks[task].methods[0].auroc);
        entry["auroc"] = mean(areas);
        for (std::size_t m = 1; m < result.methods.size(); ++m)
            entry["baselines"][result.methods[m]] = scores_json(label.methods[m]);
        output.report.conclusions.push_back(class_conclusion(label, result.methods));
    }
    const Model<float>& model = result.first_fold.model;
    std::vector<std::vector<Predicted>> by_task;
    for (Index task = 0; task < study.tasks(); ++task) {
        output.metrics["tasks"][study.cohort(task).name] = task_json(study, result, task);
        if (study.cohort(task).class_of.empty())
            output.report.conclusions.push_back(conclusion(study, result, task));
        if (const std::string shares = shares_sentence(model.tasks[task]);
            !shares.empty() && study.rivals(task)[0] == task) {
            output.metrics["tasks"][study.label_name(task)]["parts"] = shares_json(model.tasks[task]);
            invocation.console.describe("in the first fold, " + shares);
        }
        for (const ColumnScore& column : result.tasks[task].columns)
            if (column.beats_model && column.scores.metric >= result.tasks[task].methods[0].metric)
                invocation.console.note(output.report.conclusions.emplace_back(
                    confounder_warning(study.cohort(task), column, result.tasks[task].methods[0])));
        by_task.push_back(predicted(study, result, task));
    }
    output.report.sections = {
        accuracy_section(
            study, by_task, output.summary,
            concat(
                arguments.cv.folds, " folds, repeated ", arguments.cv.repeats,
                " times. The table compares cases and controls within a fold; the curves pool all folds.")),
        model_section(study, model), data_section(study, model.ontology()),
        training_section(study, result.first_fold.history),
        embedding_section(study, model, invocation.execution)};
    output.report.sections[1].text += " This is the first fold's model.";
    if (!result.labels.empty())
        output.report.sections.insert(output.report.sections.begin(), classes_section(result.labels));
    return output;
}

void cross_validate(const TrainArguments& arguments, Invocation& invocation) {
    Training training(arguments, {"predictions.tsv", "confusion.tsv"}, invocation);
    FitOptions& options = training.options;
    CvOptions cv = cv_options(arguments);

    const Inputs inputs = read_inputs(arguments, invocation);
    cv.columns = inputs.columns;
    cv.shard = training.out.shard;
    options.progress = invocation.console.progress("cross-validating");
    const auto result =
        miracle::cross_validate(inputs.study, *inputs.knowledge, options, cv, training.weighting);
    if (training.finish_shard()) return;
    const CvOutput output = write_validation(training.out, arguments, inputs.study, result, invocation);
    training.finish(inputs, output.metrics, output.report, invocation.console);
    invocation.console.summarise(output.summary);
}

} // namespace tools
