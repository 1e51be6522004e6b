#pragma once

#include <miracle/evaluation/classes.hpp>
#include <miracle/network/model.hpp>

namespace miracle {

struct EvaluateOptions {
    Names controls{}; ///< ids of known controls: each cohort that holds some is anchored on those, and scored
                      ///< on the rest
    double min_coverage = PredictOptions{}.min_coverage;
    Execution execution{};
};

/// A saved model's task on one labelled cohort.
struct CohortEvaluation {
    std::string task;
    Indices rows;                    ///< of the study: all of the cohort's but its anchors
    std::vector<double> predictions; ///< for those; `missing` where the task cannot judge
    Index anchors;
    Index unjudged;
    Scores scores; ///< of the judged samples, except that both accuracies count the others as wrong
    std::optional<LabelEvaluation> label{}; ///< in the first class of a label: over all the model's classes
};

/// The model's task of that name, or its only one.
template <class T>
const Task& task_for(const Model<T>& model, const std::string& cohort) {
    return model.tasks[model.tasks.size() == 1 ? 0 : model.task_index(cohort)];
}

/// Scores a model on cohorts that it has not seen, in their order.
template <class T>
std::vector<CohortEvaluation> evaluate(const Model<T>& model, const Study& study,
                                       const EvaluateOptions& options = {}) {
    const NameIndex known(options.controls);
    std::vector<CohortEvaluation> results;
    std::map<Index, Eigen::MatrixXd> of_labels; // by the first of some rivals
    for (Index t = 0; t < study.tasks(); ++t) {
        const Cohort& cohort = study.cohort(t);
        const Task& task = task_for(model, cohort.name);
        require(task.family.range == study.family(t).range, "cohort '", cohort.name, "' is ",
                study.family(t).name, ", but task '", task.name, "' is ", task.family.name);
        Indices controls;
        for (Index sample = 0; sample < cohort.betas.sample_count(); ++sample) {
            if (known.find(cohort.betas.samples()[sample]) < 0) continue;
            if (task.can_be_anchored() && cohort.labels[sample] == 1)
                fail("'", cohort.betas.samples()[sample], "' is given as a control, but is a case of '",
                     cohort.name, "'");
            controls.push_back(sample);
        }
        Indices rows = study.rows_of(t, study.all_rows());
        std::erase_if(rows, [&](Index row) { return known.find(study.sample_name(row)) >= 0; });
        if (rows.empty()) fail("cohort '", cohort.name, "' has no labelled sample to score");
        const Index index = model.task_index(task.name);
        const Indices rivals = rivals_among(model.tasks, index);
        Eigen::MatrixXd& all = of_labels[study.rivals(t)[0]];
        if (all.size() == 0)
            all = model
                      .predict(cohort.betas,
                               {take(model.task_names(), rivals), study.samples(rows), cohort.covariates,
                                options.min_coverage, options.execution, controls})
                      .values;
        const auto column_of = [&](Index own) { return std::ranges::find(rivals, own) - rivals.begin(); };
        const Eigen::VectorXd values = all.col(column_of(index));

        Indices judged;
        std::vector<double> calls; // wrong where there is none
        for (Index i = 0; i < values.size(); ++i) {
            if (!is_missing(values[i])) judged.push_back(i);
            calls.push_back(is_missing(values[i]) ? 1 - study[rows[i]].label : values[i]);
        }
        Scores scores;
        if (!judged.empty())
            scores = score_repeats(task.family, {{Indices(judged.size()), take(values, judged)}},
                                   study.outcome(take(rows, judged)), study.units(take(rows, judged)));
        if (study.is_disease(t)) {
            scores.accuracy = accuracy(calls, study.labels(rows));
            scores.balanced_accuracy = balanced_accuracy(calls, study.labels(rows));
        }
        results.push_back({task.name,
                           rows,
                           {values.begin(), values.end()},
                           std::ssize(controls),
                           values.size() - std::ssize(judged),
                           scores});
        if (task.class_of.empty() || cohort.class_of.empty() || study.rivals(t)[0] != t) continue;
        const Indices truth = each_of(take(study.rivals(t), study.classes(rows)), [&](Index own) -> Index {
            return column_of(model.task_index(study.cohort(own).name));
        });
        results.back().label.emplace(label_of(model.tasks, index)).methods = {
            score_classes({all}, truth, study.units(rows))};
    }
    return results;
}

} // namespace miracle
