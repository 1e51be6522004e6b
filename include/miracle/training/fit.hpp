#pragma once

#include <miracle/training/ensemble.hpp>

namespace miracle {

namespace detail {
// Nearly all the time to compile lies behind these two, so a project may instantiate them in one file alone.
template <class T>
Fit<T> train(const Study& study, const Indices& rows, const Knowledge& knowledge, const FitOptions& options,
             const AnyWeighting& weighting) {
    return EnsembleTraining<T, AnyWeighting>(study, rows, options, weighting).train(knowledge);
}

template <class T>
Fit<T> train_more_tasks(const Model<T>& model, const Study& study, const Indices& rows,
                        const FitOptions& options) {
    return EnsembleTraining<T, AnyWeighting>(study, rows, options, Uniform{}).extend(model);
}
} // namespace detail

/// Trains on some of a study's observations; no other sample's betas or label is read.
template <class T = float, TaskWeighting Weighting = Uniform>
Fit<T> fit_rows(const Study& study, const Indices& rows, const Knowledge& knowledge,
                const FitOptions& options = {}, Weighting weighting = {}) {
    return detail::train<T>(study, rows, knowledge, options, std::move(weighting));
}

template <class T = float, TaskWeighting Weighting = Uniform>
Fit<T> fit(const Study& study, const Knowledge& knowledge, const FitOptions& options = {},
           Weighting weighting = {}) {
    return fit_rows<T>(study, study.all_rows(), knowledge, options, std::move(weighting));
}

/// Adds tasks to a model without its original data. The autoencoder stays frozen, so the earlier
/// tasks' predictions do not change by a bit. The new classifiers train at the first stage's pace.
template <class T>
Fit<T> extend_rows(const Model<T>& model, const Study& study, const Indices& rows, FitOptions options = {}) {
    options.stages[1] = options.stages[0];
    require(options.stages[1].epochs > 0 || options.has_prior(),
            "a new task trains for the first stage's epochs, which cannot be 0");
    return detail::train_more_tasks(model, study, rows, options);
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
    for (Index task = 0; task < study.tasks(); ++task) {
        const Cohort& cohort = study.cohort(task);
        const Indices own = study.rows_of(task, rows);
        if (own.empty()) continue;
        const Eigen::MatrixXd values =
            model
                .predict(cohort.betas,
                         {{cohort.name}, study.samples(own), cohort.covariates, 0, execution, {}, false})
                .values;
        for (Index i = 0; i < values.rows(); ++i) predictions[own[i]] = values(i, 0);
    }
    return take(predictions, rows);
}

} // namespace miracle
