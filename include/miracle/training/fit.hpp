#pragma once

#include <miracle/network/reconstruction.hpp>
#include <miracle/training/blended_training.hpp>
#include <miracle/training/published_training.hpp>
#include <miracle/weighting/uniform.hpp>

namespace miracle {

/// A trained model with the record of its training.
template <class T>
struct Fit {
    Model<T> model;
    std::vector<EpochRecord> history;
    /// For each of the study's observations, a prediction made without its label, or `missing`. Tuning, early
    /// stopping and the blend saw these samples, so the figure is optimistic.
    std::vector<double> validation;
};

namespace detail {
/// Adds the study's tasks to a model. A new one needs `knowledge`. Nearly all the time to compile lies behind
/// this, so a project may instantiate it in one file alone.
template <class T>
Fit<T> train(Model<T> model, const Study& study, const Indices& rows, const Knowledge* knowledge,
             const FitOptions& options, const AnyWeighting& weighting) {
    options.validate();
    for (const Task& task : model.tasks)
        for (const Cohort& cohort : study.cohorts())
            require(task.name != cohort.name && (task.class_of.empty() || task.class_of != cohort.class_of),
                    "the model already has a task '", task.name, "'");
    require(!options.is_published() || study.unlabelled().empty(),
            "the paper's network takes no unlabelled betas");
    Trained trained = options.is_published() && model.predictors.empty()
                          ? train_published<T>(study, rows, *knowledge, options, weighting)
                          : BlendedTraining<T>(study, rows, options, knowledge,
                                               model.predictors.empty() ? nullptr : model.predictors[0].get())
                                .run(weighting);
    model.add(std::move(trained.predictor));
    if (knowledge != nullptr && knowledge->positions && !options.predicts_only)
        model.positions = std::make_shared<const Positions>(knowledge->positions->of(model.ontology().sites));
    return {std::move(model), std::move(trained.history), std::move(trained.validation)};
}
} // namespace detail

/// Trains on some of a study's observations, and on its samples without a label. No other observation's betas
/// or label is read.
template <class T = float, TaskWeighting Weighting = Uniform>
Fit<T> fit_rows(const Study& study, const Indices& rows, const Knowledge& knowledge,
                const FitOptions& options = {}, Weighting weighting = {}) {
    return detail::train<T>({}, study, rows, &knowledge, options, std::move(weighting));
}

template <class T = float, TaskWeighting Weighting = Uniform>
Fit<T> fit(const Study& study, const Knowledge& knowledge, const FitOptions& options = {},
           Weighting weighting = {}) {
    return fit_rows<T>(study, study.all_rows(), knowledge, options, std::move(weighting));
}

/// Adds tasks to a model without its original data; the earlier tasks' predictions do not change by a bit.
/// The new tasks get the default model, on the old one's nodes if that is a default model too.
template <class T, TaskWeighting Weighting = Uniform>
Fit<T> extend_rows(const Model<T>& model, const Study& study, const Indices& rows,
                   const FitOptions& options = {}, Weighting weighting = {}) {
    require(!model.predictors.empty(), "an empty model cannot be extended");
    return detail::train<T>(model, study, rows, nullptr, options, std::move(weighting));
}

template <class T>
Fit<T> extend(const Model<T>& model, const Study& study, const FitOptions& options = {}) {
    return extend_rows(model, study, study.all_rows(), options);
}

/// For each of `rows`, the prediction of its own task, which is the neutral one where the task cannot judge.
template <class T>
std::vector<double> predict_rows(const Model<T>& model, const Study& study, const Indices& rows,
                                 const Execution& execution = {}) {
    std::vector<double> predictions(study.observations().size());
    std::vector<Indices> rows_by_task(study.tasks());
    for (const Index row : rows) rows_by_task[study[row].task].push_back(row);
    for (const Index first : study.leading_tasks()) {
        const Indices tasks = study.rivals(first);
        const Cohort& cohort = study.cohort(first);
        PredictOptions options{{}, {}, cohort.covariates, 0, execution, {}, false};
        for (const Index task : tasks) {
            options.tasks.push_back(study.cohort(task).name);
            append(options.samples, study.samples(rows_by_task[task]));
        }
        options.samples = distinct(options.samples);
        if (options.samples.empty()) continue;
        const Eigen::MatrixXd values = model.predict(cohort.betas, options).values;
        for (Index k = 0; k < values.cols(); ++k)
            for (const Index row : rows_by_task[tasks[k]])
                predictions[row] = values(std::ranges::lower_bound(options.samples, study[row].sample) -
                                              options.samples.begin(),
                                          k);
    }
    return take(predictions, rows);
}

} // namespace miracle
