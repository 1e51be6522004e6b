#pragma once

#include <funcge/inference/score_tests.hpp>
#include <funcge/tuning/fit.hpp>
#include <miracle/core/statistics/association.hpp>

namespace funcge {

struct ExplainOptions {
    Index resamples = 60; ///< each selects afresh; 0 gives the tests without bands
    double level = 0.95;
    std::shared_ptr<const Kinship>
        kinship{}; ///< from outside the region; without it, the samples are taken as unrelated
};

struct Explanation {
    Fit fit;
    std::vector<TermTest> tests;
    // Like fit.model.reported_effects(): positions or genes × terms. Missing without resamples.
    MatrixXd lower{};
    MatrixXd upper{};
    MatrixXd selected{};       ///< the share of resamples in which the effect is not zero
    VectorXd scalar_errors{};  ///< of fit.model.effects.scalars
    std::vector<Locus> loci{}; ///< for genotypes: of each term with p < 0.05
    NullSummary null{};
};

namespace detail {
/// A fit's effects, and those of its relative without selection.
struct EffectPair {
    MatrixXd chosen;
    MatrixXd unselected;
    VectorXd scalars;

    static EffectPair of(Model model, Effects unselected) {
        MatrixXd chosen = model.reported_effects();
        std::swap(model.effects, unselected);
        return {std::move(chosen), model.reported_effects(), unselected.scalars};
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
                      const VectorXd& widening, Explanation& out) {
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
            const double half = z * widening[i / centre.chosen.rows()] * std::sqrt(squares / count);
            return Interval{estimate - half, estimate + half};
        };
        const Interval chosen = interval(&EffectPair::chosen);
        const Interval unselected = interval(&EffectPair::unselected);
        out.lower(i) = std::min(chosen.from, unselected.from);
        out.upper(i) = std::max(chosen.to, unselected.to);
        double times = 0;
        for (const EffectPair& resample : resamples) times += resample.chosen(i) != 0 ? 1 : 0;
        out.selected(i) = times / count;
    }
    VectorXd squares = VectorXd::Zero(centre.scalars.size());
    double whole = 0; // a resample may lack a covariate's level
    for (const EffectPair& resample : resamples)
        if (resample.scalars.size() == squares.size()) {
            squares += (resample.scalars - centre.scalars).cwiseAbs2();
            ++whole;
        }
    out.scalar_errors = (squares / (whole >= 5 ? whole : missing)).cwiseSqrt() * widening.maxCoeff();
}
} // namespace detail

/// Fits, tests each term, and repeats the selection on resamples of the samples or groups for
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
        Effects relative;
        Fit fitted = detail::run_fitter<T>(source, rows, inner, loss, family, approximation, &relative);
        return std::pair(std::move(fitted), std::move(relative));
    };
    Explanation result;
    Data adjusted = data;
    const detail::TestedInput tested(data, sample.rows(), loss, settings.kinship, options.execution);
    const detail::Tester tester(tested.study, false);
    const Index terms = tested.study.z.cols();
    result.tests = tested.test(tester, result.loci);
    result.null = tester.summary();
    if (settings.kinship || !tested.study.hidden_columns.empty())
        adjusted.outcome = tested.without_polygenes(tester.scores(), data.outcome);
    if (settings.kinship && inner.basis_sizes.empty() && std::holds_alternative<Genotypes>(data.input))
        for (const Index size : thresholds::basis_sizes)
            if (size == thresholds::basis_sizes[0] ||
                (size <= sample.resolution() && size * terms <= thresholds::coefficients_under_kinship))
                inner.basis_sizes.push_back(size);
    if (settings.kinship && inner.forms.empty())
        inner.forms = {Form::linear}; // as the polygenic part was fitted
    Effects unselected;
    std::tie(result.fit, unselected) = fit_on(adjusted, sequence(data.rows()));

    const Data fixed = detail::with_fixed_alleles(std::move(adjusted), result.fit.model.projection.panel);
    const Indices units = sample.units();
    inner.progress = {};
    const Choice& choice = result.fit.choice;
    if (choice.basis_size > 0 &&
        !choice.under_link) { // a curve's selection is tuned afresh, but not its smoothing
        inner.basis_sizes = {choice.basis_size};
        inner.ridges = {choice.shrinkage.ridge};
        inner.smoothness = {choice.shrinkage.smoothness};
        inner.interaction_shrinkage = {choice.shrinkage.interactions};
    }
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
                      settings.level,
                      settings.kinship ? tested.widening(tester.scores()) : VectorXd::Ones(terms), result);
    return result;
}

} // namespace funcge
