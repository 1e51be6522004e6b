#pragma once

#include <miracle/core/support/result_table.hpp>
#include <miracle/training/fit.hpp>

namespace miracle {

/// The names of a history's tasks. The default model has one for all the classes of a label.
inline Names weighted_tasks(const Study& study, const std::vector<EpochRecord>& history) {
    if (!history.empty() && history[0].task_losses.size() == study.tasks())
        return each_of(study.cohorts(), &Cohort::name);
    return each_of(study.leading_tasks(), [&](Index task) { return study.label_name(task); });
}

/// A row for each record.
inline ResultTable history_table(const Study& study, const std::vector<EpochRecord>& history) {
    Names header{"stage",
                 "epoch",
                 "steps",
                 "seconds",
                 "loss",
                 "reconstruction",
                 "latent_penalty",
                 "validation_loss",
                 "validation_accuracy"};
    for (const char* kind : {"loss.", "weight."})
        for (const auto& task : weighted_tasks(study, history)) header.push_back(kind + task);
    ResultTable table(joined(header, {"alpha", "beta", "gamma", "rate", "member"}));
    for (const EpochRecord& r : history)
        table.add_row(r.stage, r.epoch, r.steps, r.seconds, r.loss, r.reconstruction, r.latent_penalty,
                      r.validation_loss, r.validation_accuracy, r.task_losses, r.task_weights,
                      r.weights.alpha, r.weights.beta, r.weights.gamma, r.rate, r.member);
    return table;
}

/// The estimated fractions of the cohorts that have a cell reference, which must be the same in all.
inline ResultTable cell_fraction_table(const Study& study) {
    const auto first =
        std::ranges::find_if(study.cohorts(), [](const Cohort& cohort) { return cohort.cells != nullptr; });
    require(first != study.cohorts().end(), "no cohort has a cell reference");
    ResultTable table(joined({"task", "sample"}, first->cells->cells));
    for (const Cohort& cohort : study.cohorts()) {
        const Eigen::MatrixXd fractions =
            cohort.cells ? cell_fractions(cohort.betas, *cohort.cells) : Eigen::MatrixXd();
        for (Index i = 0; i < fractions.rows(); ++i)
            table.add_row(cohort.name, cohort.betas.samples()[i], fractions.row(i));
    }
    return table;
}

/// `predictions` are those of predict_rows() for all rows; `held_out` is ascending.
inline ResultTable fitted_table(const Study& study, Values predictions, const Indices& held_out = {}) {
    ResultTable table({"task", "sample", "set", "label", "probability"});
    for (const Index row : study.all_rows())
        table.add_row(study.cohort(study[row].task).name, study.sample_name(row),
                      std::ranges::binary_search(held_out, row) ? "held_out" : "training", study[row].label,
                      predictions[row]);
    return table;
}

} // namespace miracle
