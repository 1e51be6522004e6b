#include "cv.hpp"
#include "sections.hpp"

#include <miracle/evaluation/tables.hpp>

namespace tools {

using namespace miracle;

namespace {

Json cv_json(Family family, const Scores& s) {
    if (family != Family::binary) return {{"r2", s.r2}, {"rmse", s.rmse}};
    return {{"auroc", s.auroc},
            {"auroc_lower", s.auroc_lower},
            {"auroc_upper", s.auroc_upper},
            {"pooled_auroc", s.pooled_auroc},
            {"average_precision", s.average_precision},
            {"accuracy", s.accuracy},
            {"balanced_accuracy", s.balanced_accuracy},
            {"brier", s.brier}};
}

std::string with_interval(const Scores& s) {
    return concat(fixed(s.auroc), " (", fixed(s.auroc_lower), " to ", fixed(s.auroc_upper), ")");
}

Json task_json(const Study& study, const CrossValidation<float>& result, Index task, Console& console) {
    const Family family = study.family(task);
    const TaskEvaluation& evaluation = result.tasks[task];
    Json entry = cv_json(family, evaluation.methods[0]);
    entry["samples"] = study.rows_of(task, study.all_rows()).size();
    for (std::size_t m = 1; m < result.methods.size(); ++m)
        entry["baselines"][result.methods[m]] = cv_json(family, evaluation.methods[m]);
    entry["confounders"] = Json::array();
    for (const ColumnScore& column : evaluation.columns) {
        entry["columns"][column.column] = column.scores.headline();
        if (!column.beats_model) continue;
        entry["confounders"].push_back(column.column);
        console.note(concat(study.cohort(task).name, ": the column '", column.column,
                            "' alone predicts the label better than the model (",
                            fixed(column.scores.headline(), 2), " against ",
                            fixed(evaluation.methods[0].headline(), 2),
                            "), so the model may be learning that; consider --adjust or --group"));
    }
    return entry;
}

std::vector<Names> summary_rows(const Study& study, const CrossValidation<float>& result) {
    std::vector<Names> rows{{"task", "AUROC (95% interval)"}};
    rows[0].insert(rows[0].end(), result.methods.begin() + 1, result.methods.end());
    rows[0].emplace_back("better alone");
    for (Index task = 0; task < study.tasks(); ++task) {
        const auto& [cohort, methods, columns] = result.tasks[task];
        Names& row = rows.emplace_back(Names{cohort});
        row.push_back(study.family(task) == Family::binary ? with_interval(methods[0])
                                                           : "R2 " + fixed(methods[0].r2));
        for (std::size_t m = 1; m < methods.size(); ++m) row.push_back(fixed(methods[m].headline()));
        row.emplace_back();
        for (const ColumnScore& column : columns)
            if (column.beats_model)
                row.back() += concat(column.column, " ", fixed(column.scores.headline()), " ");
    }
    return rows;
}

std::string conclusion(const Study& study, const CrossValidation<float>& result, Index task) {
    const auto& [cohort, methods, columns] = result.tasks[task];
    std::string text = cohort + ": held-out " +
                       (study.family(task) == Family::binary ? "AUROC " + with_interval(methods[0])
                                                             : "R² " + fixed(methods[0].r2, 2));
    for (std::size_t m = 1; m < methods.size(); ++m)
        text += concat("; ", result.methods[m], " ", fixed(methods[m].headline()));
    text += study.family(task) == Family::binary && methods[0].auroc_lower <= 0.5
                ? ". That is not clearly better than chance."
                : ".";
    for (const ColumnScore& column : columns)
        if (column.beats_model)
            text += concat(" The column '", column.column, "' alone does better (",
                           fixed(column.scores.headline(), 2), "), so it may confound the result.");
    return text;
}

/// Every repeat's predictions together.
std::vector<Predicted> predicted(const Study& study, const CrossValidation<float>& result, Index task) {
    std::vector<Predicted> methods;
    for (std::size_t m = 0; m < result.methods.size(); ++m) {
        Predicted& method = methods.emplace_back(Predicted{m == 0 ? "MIRACLE" : result.methods[m], {}, {}});
        for (std::size_t repeat = 0; repeat < result.folds.size(); ++repeat)
            for (const Index row : study.rows_of(task, study.all_rows())) {
                method.predictions.push_back(result.predictions(m, repeat, row));
                method.truth.push_back(study[row].label);
            }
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
                examples(baseline_names), " or 'none', not '", word, "'");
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
    std::vector<std::vector<Predicted>> by_task;
    for (Index task = 0; task < study.tasks(); ++task) {
        output.metrics["tasks"][study.cohort(task).name] = task_json(study, result, task, invocation.console);
        output.report.conclusions.push_back(conclusion(study, result, task));
        by_task.push_back(predicted(study, result, task));
    }
    const Model<float>& model = result.first_fold.model;
    output.report.sections = {
        accuracy_section(
            study, by_task, output.summary,
            concat(
                arguments.cv.folds, " folds, repeated ", arguments.cv.repeats,
                " times. The table compares cases and controls within a fold; the curves pool all folds.")),
        data_section(study, *model.members[0].ontology), training_section(study, result.first_fold.history),
        embedding_section(study, model, invocation.execution)};
    return output;
}

void cross_validate(const TrainArguments& arguments, Invocation& invocation) {
    Training training(arguments, {"predictions.tsv"}, invocation);
    FitOptions& options = training.options;
    CvOptions cv = cv_options(arguments);

    const Inputs inputs = read_inputs(arguments, invocation);
    cv.columns = other_columns(arguments, inputs);
    options.progress = invocation.console.progress("cross-validating");
    const auto result =
        miracle::cross_validate(inputs.study, inputs.knowledge, options, cv, training.weighting);
    const CvOutput output = write_validation(training.out, arguments, inputs.study, result, invocation);
    training.finish(output.metrics, output.report, invocation.console);
    print_table(output.summary);
}

} // namespace tools
