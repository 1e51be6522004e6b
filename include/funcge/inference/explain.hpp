#pragma once

#include <funcge/inference/bands.hpp>
#include <funcge/inference/gene_tests.hpp>
#include <funcge/inference/score_tests.hpp>
#include <funcge/tuning/fit.hpp>

namespace funcge {

struct ExplainOptions {
    double level = 0.95;
    std::shared_ptr<const Kinship>
        kinship{}; ///< from outside the region; without it, the samples are taken as unrelated
};

struct Explanation {
    Fit fit;
    std::vector<TermTest> tests;
    // These are like fit.model.reported_effects(): positions or genes × terms.
    MatrixXd lower{};
    MatrixXd upper{};
    MatrixXd supported{}; ///< 1 within a stretch, or for a gene whose q is below 1 − level; otherwise 0
    MatrixXd p{};         ///< for genes, as is the next
    MatrixXd q{};         ///< among the main effects, or among all the interactions
    std::vector<Stretch> stretches{}; ///< for curves, of each term whose test passes
    VectorXd scalar_errors{};         ///< of fit.model.effects.scalars
    std::vector<Locus> loci{};        ///< for genotypes: of each term with p < 0.05
    std::vector<double> variant_positions{};
    std::vector<std::vector<double>> variant_p{}; ///< by test: each of those variants' own
    NullSummary null{};
};

namespace detail {
/// That a supported stretch's area has its sign.
inline double stretch_probability(double level) { return 1 - (1 - level) / constants::stretch_chances; }

/// Returns what each term's curve adds to the variance of its scalar effect.
inline VectorXd add_bands(const NearFit& near, const Indices& term_ends, double level, Explanation& out) {
    const Model& model = out.fit.model;
    VectorXd variances;
    const std::vector<CurvePosterior> curves = near.curves(variances);
    for (Index k = 0; k < std::ssize(curves); ++k) {
        const TermTest& test = out.tests[std::ranges::upper_bound(term_ends, k) - term_ends.begin()];
        // Under the index form the posterior allows for the outcome's scale itself.
        const double p = model.predictor.form == Form::index ? std::min(test.p, test.p_given_scale) : test.p;
        const std::vector<Stretch> own =
            p < 1 - level ? curves[k].stretches(model.effects.terms[k], stretch_probability(level))
                          : std::vector<Stretch>{};
        append(out.stretches, own);
        for (Index i = 0; i < out.lower.rows(); ++i) {
            const double position = model.positions[i];
            out.lower(i, k) = std::min(out.lower(i, k), curves[k].quantile(position, (1 - level) / 2));
            out.upper(i, k) = std::max(out.upper(i, k), curves[k].quantile(position, (1 + level) / 2));
            out.supported(i, k) =
                std::ranges::any_of(own, [&](const Stretch& one) { return one.range.contains(position); })
                    ? 1
                    : 0;
        }
    }
    return variances;
}

/// The same for genes, whose `effects` are per standard deviation.
inline VectorXd add_gene_tests(const std::vector<std::vector<VariantEffect>>& effects,
                               const VectorXd& deviations, double level, Explanation& out) {
    const Model& model = out.fit.model;
    const Index terms = out.lower.cols();
    const double z = miracle::normal_quantile((1 + level) / 2);
    VectorXd variances = VectorXd::Zero(terms);
    out.p = out.q = MatrixXd::Constant(out.lower.rows(), terms, missing);
    for (Index j = 0; j < out.p.rows(); ++j)
        for (Index k = 0; k < terms; ++k) {
            const VariantEffect& own = effects[j][k];
            const bool is_at_origin = k == 0 && terms > 1; // as the estimate is
            const double effect = (is_at_origin ? effects[j][1].main_effect : own.effect) / deviations[j];
            const double error = (is_at_origin ? effects[j][1].main_se : own.se) / deviations[j];
            std::tie(out.p(j, k), out.lower(j, k), out.upper(j, k)) =
                std::tuple(own.p, effect - z * error, effect + z * error);
            if (model.effects.coefficients(k, j) != 0 && !is_missing(error))
                variances[k] += std::pow(model.standardisation.input_means[j] * error, 2);
        }
    for (const auto& [first, end] : {std::pair{Index{0}, out.p.rows()}, {out.p.rows(), out.p.size()}}) {
        Indices tested;
        for (Index i = first; i < end; ++i)
            if (!is_missing(out.p(i))) tested.push_back(i);
        const std::vector<double> q = miracle::q_values(take(Values(out.p.data(), out.p.size()), tested));
        for (std::size_t i = 0; i < q.size(); ++i)
            out.supported(tested[i]) = (out.q(tested[i]) = q[i]) < 1 - level ? 1 : 0;
    }
    return variances;
}
} // namespace detail

/// Fits and tests each term. Curves get pointwise bands and their supported stretches, and genes a test each.
template <class T = float, Loss L = SquaredError, BasisChoice B = BSplines,
          PenaltyApproximation A = LocalLinear>
Explanation explain(const Data& data, const FitOptions& options = {}, const ExplainOptions& settings = {},
                    L loss = {}, B bases = {}, A approximation = {}) {
    require(settings.level > 0 && settings.level < 1, "a confidence level lies between 0 and 1, not ",
            settings.level);
    require(!std::holds_alternative<Genome>(data.input),
            "explain needs one region's genotypes; scan tests a whole genome");
    options.validate();
    miracle::ProgressMeter meter(options.progress, 1);
    Explanation result;
    const detail::TestedInput tested(data, sequence(data.rows()), loss, settings.kinship, options.execution);
    const detail::Tester tester(tested.study, false);
    result.tests = tested.test(tester, result.loci, result.variant_p);
    result.variant_positions = tested.positions();
    result.null = tester.summary();
    meter.advance(0.2);

    Data adjusted = data;
    if (tested.has_polygenes()) adjusted.outcome = tested.without_polygenes(tester.scores(), data.outcome);
    FitOptions inner = options;
    inner.progress = meter.part(0.6);
    result.fit = fit<T>(adjusted, inner, loss, std::move(bases), std::move(approximation));

    const Model& model = result.fit.model;
    result.lower = result.upper = model.reported_effects();
    result.supported.setZero(result.lower.rows(), result.lower.cols());
    const detail::NearFit near(tester.scores().null, model, data);
    result.scalar_errors = near.scalar_errors(
        model.projection.basis
            ? detail::add_bands(near, tester.scores().null.term_ends(), settings.level, result)
            : detail::add_gene_tests(detail::test_genes(tester, tested.values()), tested.deviations(),
                                     settings.level, result));
    meter.advance(0.2);
    return result;
}

} // namespace funcge
