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
