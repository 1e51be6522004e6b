#pragma once

#include <funcge/inference/genome_fit.hpp>
#include <funcge/inference/score_tests.hpp>
#include <funcge/tuning/fit.hpp>
#include <miracle/core/statistics/cross_validated.hpp>

namespace funcge {

struct CvOptions {
    Index folds = 5;
    bool baselines = true;
    std::shared_ptr<const Kinship> kinship{}; ///< if set, each fold's training rows lose their polygenic
                                              ///< part; for a Genome, it is that genome's own
};

/// A simpler model on the same folds.
struct CvBaseline {
    std::string name; ///< "no_genes" or "no_interactions"
    std::vector<double> predictions;
    double score;
    Interval lead; ///< a 95% interval of the full model's score less this one's
};

struct CrossValidation {
    Indices rows; ///< the complete ones
    Indices folds;
    std::vector<double> predictions;     ///< a log hazard is relative to the mean of its fold's training rows
    std::vector<Choice> choices;         ///< by fold
    double score;                        ///< the family's metric; see held_out_metric()
    Interval interval{missing, missing}; ///< 95%, over resamples of the held-out samples or groups
    std::vector<CvBaseline> baselines{};
};

namespace detail {
inline void add_intervals(CrossValidation& result, const Data& data, const Family& family) {
    const Indices units = data.units(result.rows);
    const Outcome outcome = data.outcome.rows(result.rows);
    const auto interval = [&](const std::vector<double>* baseline, double centre) {
        const double half = miracle::bootstrap_margin(units, [&](const Indices& rows) {
            const Outcome own = outcome.rows(rows);
            if (std::ranges::count(own.values(), own.values()[0]) == own.size()) return missing;
            const auto score = [&](const std::vector<double>& all) {
                return held_out_metric(family, take(all, rows), own, take(result.folds, rows));
            };
            return score(result.predictions) - (baseline != nullptr ? score(*baseline) : 0);
        });
        return Interval{centre - half, std::min(baseline != nullptr ? 1e300 : 1, centre + half)};
    };
    result.interval = interval(nullptr, result.score);
    for (CvBaseline& baseline : result.baselines)
        baseline.lead = interval(&baseline.predictions, result.score - baseline.score);
}
} // namespace detail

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
    if (cv.baselines) result.baselines.push_back({"no_genes", result.predictions, 0, {}});
    if (cv.baselines && !data.exposures.empty())
        result.baselines.push_back({"no_interactions", result.predictions, 0, {}});
    miracle::ProgressMeter meter(options.progress, static_cast<double>(cv.folds));
    result.choices.resize(cv.folds);
    const auto* genome = std::get_if<Genome>(&data.input);
    const auto kinship = genome != nullptr && !cv.kinship ? Kinship::of(*genome) : cv.kinship;
    miracle::parallel_jobs(options.execution, cv.folds, [&](Index fold) {
        const miracle::Split split = miracle::split_at(result.folds, fold);
        const Indices kept = take(result.rows, split.kept);
        const auto predict = [&](const Data& source, const FitOptions& settings,
                                 std::vector<double>& predictions, bool has_genes = true) {
            const Fit fitted =
                genome != nullptr
                    ? detail::fit_scores(source, kept, loss, kinship, options.execution, has_genes)
                    : fit_rows<T>(source, kept, settings, loss, bases, approximation);
            if (genome != nullptr && settings.progress) settings.progress(1);
            VectorXd predicted =
                fitted.model.predict(source, {take(result.rows, split.held_out),
                                              miracle::Coding::Unseen::average, options.execution});
            if (loss.family().range == Range::time)
                predicted.array() -=
                    fitted.model.predict(source, {fitted.rows, miracle::Coding::Unseen::average}).mean();
            for (Index i = 0; i < predicted.size(); ++i) predictions[split.held_out[i]] = predicted[i];
            return fitted.choice;
        };
        try {
            Data own = genome != nullptr ? data : allowing_for(kinship, data, kept, loss, options.execution);
            FitOptions inner = options;
            inner.progress = meter.part();
            result.choices[fold] = predict(own, inner, result.predictions);
            if (!cv.baselines) return;
            // A ridge this strong holds every genetic effect at zero.
            predict(own,
                    {.basis_sizes = {8},
                     .ridges = {1e12},
                     .smoothness = {0},
                     .interaction_shrinkage = {1},
                     .lambdas = {0},
                     .forms = {Form::linear},
                     .execution = options.execution},
                    result.baselines[0].predictions, false);
            if (own.exposures.empty()) return;
            append(own.covariates, std::exchange(own.exposures, {}));
            inner.progress = {};
            inner.forms = {Form::linear};
            predict(own, inner, result.baselines[1].predictions);
        } catch (const DataError& error) {
            fail("without fold ", fold + 1, ", ", error.what());
        }
    });
    const Outcome outcome = data.outcome.rows(result.rows);
    result.score = held_out_metric(loss.family(), result.predictions, outcome, result.folds);
    for (CvBaseline& baseline : result.baselines)
        baseline.score = held_out_metric(loss.family(), baseline.predictions, outcome, result.folds);
    detail::add_intervals(result, data, loss.family());
    return result;
}

} // namespace funcge
