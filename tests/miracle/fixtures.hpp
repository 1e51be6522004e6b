#pragma once

#include "support/numerics.hpp"

#include <miracle/miracle.hpp>

/// Small cohorts with a strong planted signal.
struct Planted {
    Knowledge knowledge =
        simulate_knowledge({.sites = 300, .genes = 150, .pathways = 30, .genes_per_pathway = 8});
    Simulation simulation =
        simulate(knowledge, {.cohorts = 2, .samples = 60, .effect = 1, .shared_pathways = 1});
    std::vector<Cohort>& cohorts = simulation.cohorts;
    FitOptions quick{.stages = {{{4, 1e-3}, {2, 1e-4}, {2, 1e-4}}}, .ensemble = 2};
};

inline Eigen::MatrixXd values_of(const Betas& betas) {
    Eigen::MatrixXd values(betas.sample_count(), betas.probe_count());
    for (Index i = 0; i < values.rows(); ++i)
        for (Index j = 0; j < values.cols(); ++j) values(i, j) = betas(i, j);
    return values;
}

/// Fits with one instantiation of the training code, whatever the policy.
inline Fit<float> fit_any(const std::vector<Cohort>& cohorts, const Knowledge& knowledge,
                          const FitOptions& options, const AnyWeighting& policy = Uniform{}) {
    return fit(cohorts, knowledge, options, policy);
}

/// One of the realistic designs on a small array, with test samples.
struct Realistic {
    Knowledge knowledge = simulate_knowledge({.sites = 3000, .genes = 1500, .pathways = 100});
    Simulation simulation;

    explicit Realistic(Signal signal, double effect = missing, Index cohorts = 2)
        : simulation(simulate(
              knowledge, {.cohorts = cohorts, .effect = effect, .signal = signal, .test_samples = 200})) {}

    Model<float> trained() const {
        return fit_any(simulation.cohorts, knowledge, {.stages = {{{2, 1e-3}, {1, 1e-4}, {1, 1e-4}}}}).model;
    }
};

/// A copy with each logit x of sample i and probe j replaced by change(i, j, x).
inline Cohort with_logits(Cohort cohort, const std::function<double(Index, Index, double)>& change) {
    const BetaCodes codes(cohort.betas.sample_count(), cohort.betas.probe_count());
    for (Index i = 0; i < codes.samples(); ++i)
        for (Index j = 0; j < cohort.betas.probe_count(); ++j)
            *codes.at(i, j) =
                encode_beta(sigmoid(change(i, j, logit(std::clamp(cohort.betas(i, j), 1e-4, 1 - 1e-4)))));
    cohort.betas = Betas(codes, cohort.betas.samples(), cohort.betas.probes());
    return cohort;
}

inline Scores scores_on(const Model<float>& model, const Cohort& cohort, const Names& controls = {}) {
    return evaluate(model, std::vector{cohort}, {.controls = controls})[0].scores;
}
