#pragma once

#include <funcge/tuning/fit.hpp>

namespace funcge {

struct CvOptions {
    Index folds = 5;
};

struct CrossValidation {
    Indices rows; ///< the complete ones
    Indices folds;
    std::vector<double> predictions; ///< a log hazard is relative to the mean of its fold's training rows
    std::vector<Choice> choices;     ///< by fold
    double score;                    ///< the family's metric; see held_out_metric()
};

/// Every choice, the counted alleles included, is made again inside each fold.
template <class T = float, Loss L = SquaredError, BasisChoice B = BSplines,
          PenaltyApproximation A = LocalLinear>
CrossValidation cross_validate(const Data& data, const FitOptions& options = {}, const CvOptions& cv = {},
                               L loss = {}, B bases = {}, A approximation = {}) {
    options.validate();
    const TrainingSample sample(data, sequence(data.rows()), loss);
    CrossValidation result{sample.rows(),
                           sample.folds(cv.folds, Random(options.seed).fork(~0ULL)),
                           std::vector<double>(sample.rows().size()),
                           {},
                           0};
    miracle::ProgressMeter meter(options.progress, static_cast<double>(cv.folds));
    result.choices.resize(cv.folds);
    miracle::parallel_jobs(options.execution, cv.folds, [&](Index fold) {
        const miracle::Split split = miracle::split_at(result.folds, fold);
        FitOptions inner = options;
        inner.progress = meter.part();
        try {
            const Fit fitted =
                fit_rows<T>(data, take(result.rows, split.kept), inner, loss, bases, approximation);
            VectorXd predicted =
                fitted.model.predict(data, {take(result.rows, split.held_out),
                                            miracle::Coding::Unseen::average, options.execution});
            if (loss.family().range == Range::time)
                predicted.array() -= fitted.model.predict(data, {.rows = fitted.rows}).mean();
            for (Index i = 0; i < predicted.size(); ++i) result.predictions[split.held_out[i]] = predicted[i];
            result.choices[fold] = fitted.choice;
        } catch (const DataError& error) {
            fail("without fold ", fold + 1, ", ", error.what());
        }
    });
    result.score =
        held_out_metric(loss.family(), result.predictions, data.outcome.rows(result.rows), result.folds);
    return result;
}

} // namespace funcge
