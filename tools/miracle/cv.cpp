#include "common/results.hpp"
#include "inputs.hpp"

#include <miracle/evaluation.hpp>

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

CvOptions cv_options(const TrainArguments& arguments) {
    CvOptions cv{arguments.folds, arguments.repeats, {}};
    for (const auto& word : arguments.baselines) {
        const auto found = std::ranges::find(baseline_names, io::heading_key(word), io::heading_key);
        require(found != baseline_names.end() || word == "none", "--baselines takes ",
                examples(baseline_names), " or 'none', not '", word, "'");
        if (word != "none") cv.baselines.push_back(static_cast<Baseline>(found - baseline_names.begin()));
    }
    cv.baselines = distinct(cv.baselines);
    return cv;
}

Json task_json(const Study& study, const CrossValidation& result, Index task, Console& console) {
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

void print_summary(const Study& study, const CrossValidation& result) {
    std::vector<Names> rows{{"task", "AUROC (95% interval)"}};
    rows[0].insert(rows[0].end(), result.methods.begin() + 1, result.methods.end());
    rows[0].emplace_back("better alone");
    for (Index task = 0; task < study.tasks(); ++task) {
        const auto& [methods, columns] = result.tasks[task];
        Names& row = rows.emplace_back(Names{study.cohort(task).name});
        row.push_back(study.family(task) == Family::binary
                          ? concat(fixed(methods[0].auroc), " (", fixed(methods[0].auroc_lower), " to ",
                                   fixed(methods[0].auroc_upper), ")")
                          : "R2 " + fixed(methods[0].r2));
        for (std::size_t m = 1; m < methods.size(); ++m) row.push_back(fixed(methods[m].headline()));
        row.emplace_back();
        for (const ColumnScore& column : columns)
            if (column.beats_model)
                row.back() += concat(column.column, " ", fixed(column.scores.headline()), " ");
    }
    print_table(rows);
}

} // namespace

void cross_validate(const TrainArguments& arguments, Invocation& invocation) {
    TrainOptions options = train_options(arguments, invocation);
    CvOptions cv = cv_options(arguments);
    io::OutputDirectory out(arguments.out);
    const Inputs inputs = read_inputs(arguments, invocation);
    const Study& study = inputs.study;
    cv.columns = inputs.other_columns;
    options.progress = invocation.console.progress("cross-validating");
    const CrossValidation result =
        miracle::cross_validate(study, inputs.knowledge, options, cv, weighting(arguments));

    Json metrics = provenance(invocation);
    metrics.update(
        {{"weighting", weighting_names[arguments.weighting]}, {"folds", cv.folds}, {"repeats", cv.repeats}});
    for (Index task = 0; task < study.tasks(); ++task)
        metrics["tasks"][study.cohort(task).name] = task_json(study, result, task, invocation.console);
    Names header{"task", "sample", "repeat", "fold", "label", "probability"};
    header.insert(header.end(), result.methods.begin() + 1, result.methods.end());
    io::TableWriter table(out.add("predictions.tsv"), header);
    for (Index repeat = 0; repeat < cv.repeats; ++repeat)
        for (const Index row : study.all_rows()) {
            std::vector<double> predictions;
            for (std::size_t m = 0; m < result.methods.size(); ++m)
                predictions.push_back(result.predictions(m, repeat, row));
            table.row(study.cohort(study[row].task).name, study.sample_name(row), repeat + 1,
                      result.folds[repeat][row] + 1, study[row].label, predictions);
        }
    write_metrics(out, metrics, invocation);
    out.commit();
    print_summary(study, result);
}

} // namespace tools
