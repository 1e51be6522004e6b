#pragma once

#include <funcge/inference/score_tests.hpp>
#include <funcge/tuning/fit.hpp>
#include <miracle/core/statistics/association.hpp>

namespace funcge {

struct ExplainOptions {
    Index resamples = 60; ///< each is tuned afresh; 0 gives the tests without bands
    double level = 0.95;
};

struct Explanation {
    Fit fit;
    std::vector<TermTest> tests;
    // Like fit.model.reported_effects(): positions or genes × terms. Missing without resamples.
    MatrixXd lower{};
    MatrixXd upper{};
    MatrixXd selected{}; ///< the share of resamples in which the effect is not zero
};

namespace detail {
/// A fit's effects, and those of its relative without selection.
struct EffectPair {
    MatrixXd chosen;
    MatrixXd unselected;

    static EffectPair of(Model model, Effects unselected) {
        MatrixXd chosen = model.reported_effects();
        model.effects = std::move(unselected);
        return {std::move(chosen), model.reported_effects()};
    }
};

/// Genotypes become the curves that the model saw, so that every resample counts the same alleles.
inline Data with_fixed_alleles(Data data, const Panel& panel) {
    if (!panel.variants.empty())
        data.input = Curves{panel.positions(), panel.values(data.input, sequence(sample_count(data.input)))};
    return data;
}

/// A selected effect's spread alone would give a band of no width wherever nothing is selected. So
/// the band is the hull of two normal intervals: around the fit, and around the fit without selection.
inline void set_bands(const EffectPair& centre, const std::vector<EffectPair>& resamples, double level,
                      Explanation& out) {
    out.lower = out.upper = out.selected =
        MatrixXd::Constant(centre.chosen.rows(), centre.chosen.cols(), missing);
    const auto count = static_cast<double>(resamples.size());
    const double z = miracle::normal_quantile((1 + level) / 2);
    for (Index i = 0; count > 0 && i < centre.chosen.size(); ++i) {
        const auto interval = [&](MatrixXd EffectPair::*which) {
            const double estimate = (centre.*which)(i);
            double squares = 0;
            for (const EffectPair& resample : resamples)
                squares += std::pow((resample.*which)(i)-estimate, 2);
            return Interval{estimate - z * std::sqrt(squares / count),
                            estimate + z * std::sqrt(squares / count)};
        };
        const Interval chosen = interval(&EffectPair::chosen);
        const Interval unselected = interval(&EffectPair::unselected);
        out.lower(i) = std::min(chosen.from, unselected.from);
        out.upper(i) = std::max(chosen.to, unselected.to);
        double times = 0;
        for (const EffectPair& resample : resamples) times += resample.chosen(i) != 0 ? 1 : 0;
        out.selected(i) = times / count;
    }
}
} // namespace detail

/// Fits, tests each term, and repeats the whole tuning on resamples of the samples or groups for
/// pointwise bands. The resamples keep the fit's form.
template <class T = float, Loss L = SquaredError, BasisChoice B = BSplines,
          PenaltyApproximation A = LocalLinear>
Explanation explain(const Data& data, const FitOptions& options = {}, const ExplainOptions& settings = {},
                    L loss = {}, B bases = {}, A approximation = {}) {
    require(settings.resamples == 0 || (settings.resamples >= 10 && settings.resamples <= 10'000),
            "resamples must be 0, or 10 to 10000, not ", settings.resamples);
    require(settings.level > 0 && settings.level < 1, "a confidence level lies between 0 and 1, not ",
            settings.level);
    miracle::ProgressMeter meter(options.progress, static_cast<double>(settings.resamples + 1));
    FitOptions inner = options;
    inner.progress = meter.part();
    const TrainingSample sample(data, sequence(data.rows()), loss);
    const AnyBasisFamily family = as_family(std::move(bases), data.input);
    const auto fit_on = [&](const Data& source, const Indices& rows) {
        detail::Fitter<T> fitter(source, rows, inner, loss, family, approximation);
        Fit fitted = fitter.run();
        return std::pair(std::move(fitted), fitter.unselected_effects());
    };
    auto [whole, unselected] = fit_on(data, sequence(data.rows()));
    Explanation result{std::move(whole), {}};
    result.tests = test_terms(sample, result.fit.model, options.execution);

    const Data fixed = detail::with_fixed_alleles(data, result.fit.model.projection.panel);
    const Indices units = sample.units();
    inner.progress = {};
    inner.forms = {result.fit.choice.form};
    if (result.fit.choice.form != Form::published)
        inner.forms.push_back(Form::linear); // a resample may select nothing
    if (result.fit.choice.form != Form::linear) inner.network.frobenius = {result.fit.choice.frobenius};
    std::vector<detail::EffectPair> resamples(settings.resamples);
    miracle::parallel_jobs(options.execution, settings.resamples, [&](Index b) {
        Random random = Random(options.seed).fork(~1ULL).fork(b);
        std::string cause = "a level of an exposure is too rare";
        for (int attempt = 0; attempt < 20; ++attempt) {
            const Indices rows = take(sample.rows(), miracle::bootstrap_rows(units, random));
            try {
                auto [refitted, relative] = fit_on(fixed, rows);
                if (refitted.model.effects.terms != result.fit.model.effects.terms) continue;
                refitted.model.positions = result.fit.model.positions;
                resamples[b] = detail::EffectPair::of(std::move(refitted.model), std::move(relative));
            } catch (const DataError& error) { // such as a resample without cases
                cause = error.what();
                continue;
            }
            return meter.advance(1);
        }
        fail("the data are too few to resample: ", cause);
    });
    detail::set_bands(detail::EffectPair::of(result.fit.model, std::move(unselected)), resamples,
                      settings.level, result);
    return result;
}

} // namespace funcge
