#pragma once

#include <miracle/core/support/result_table.hpp>
#include <miracle/evaluation/cross_validation.hpp>
#include <miracle/evaluation/external.hpp>

namespace miracle {

/// In the columns of cross-validation, as one fold of one repeat.
inline ResultTable held_out_table(const Study& study, const std::vector<CohortEvaluation>& results) {
    ResultTable table({"task", "sample", "repeat", "fold", "label", "probability"});
    for (Index task = 0; task < study.tasks(); ++task)
        for (std::size_t i = 0; i < results[task].rows.size(); ++i) {
            const Index row = results[task].rows[i];
            table.add_row(study.cohort(task).name, study.sample_name(row), 1, 1, study[row].label,
                          results[task].predictions[i]);
        }
    return table;
}

/// Every held-out prediction, with a column for each baseline.
template <class T>
ResultTable held_out_table(const Study& study, const CrossValidation<T>& result) {
    ResultTable table(joined({"task", "sample", "repeat", "fold", "label", "probability"},
                             {result.methods.begin() + 1, result.methods.end()}));
    std::vector<double> predictions(result.methods.size());
    for (std::size_t repeat = 0; repeat < result.folds.size(); ++repeat)
        for (const Index row : study.all_rows()) {
            for (std::size_t m = 0; m < predictions.size(); ++m)
                predictions[m] = result.predictions(m, repeat, row);
            table.add_row(study.cohort(study[row].task).name, study.sample_name(row), repeat + 1,
                          result.folds[repeat][row] + 1, study[row].label, predictions);
        }
    return table;
}

/// How often MIRACLE called each class for each true one. A sample that was not judged has the call NA.
inline ResultTable confusion_table(const std::vector<LabelEvaluation>& labels) {
    ResultTable table({"task", "repeat", "label", "predicted", "count"});
    for (const auto& [name, classes, methods] : labels)
        for (std::size_t repeat = 0; repeat < methods[0].confusion.size(); ++repeat) {
            const Eigen::MatrixXi& counts = methods[0].confusion[repeat];
            const Names calls = counts.rightCols(1).sum() > 0 ? joined(classes, {"NA"}) : classes;
            for (Index truth = 0; truth < counts.rows(); ++truth)
                for (Index call = 0; call < std::ssize(calls); ++call)
                    table.add_row(name, repeat + 1, classes[truth], calls[call], counts(truth, call));
        }
    return table;
}

} // namespace miracle
