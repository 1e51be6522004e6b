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
    FitOptions quick{.stages = {{{4, 1e-3}, {2, 1e-4}, {2, 1e-4}}}, .ensemble = 1};

    /// The same for an ensemble of the paper's networks.
    FitOptions published() const {
        FitOptions options = quick;
        options.start = Start::informed;
        options.ensemble = 2;
        return options;
    }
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

/// A copy in which each sample keeps a random share of its betas, as they are or as one read each.
inline Cohort thinned(Cohort cohort, double share, bool as_reads = false) {
    Random random(1);
    const BetaCodes codes(cohort.betas.sample_count(), cohort.betas.probe_count());
    for (Index i = 0; i < codes.samples(); ++i)
        for (Index j = 0; j < cohort.betas.probe_count(); ++j)
            if (const double beta = cohort.betas(i, j); random.uniform() < share)
                *codes.at(i, j) = encode_beta(as_reads ? static_cast<double>(random.uniform() < beta) : beta);
    cohort.betas = Betas(codes, cohort.betas.samples(), cohort.betas.probes());
    return cohort;
}

/// Twelve pathways of 50 sites among 1,500. The first six have activities that differ among people, with
/// loadings of either sign, beneath one factor that moves every site.
struct Active {
    static constexpr Index pathways = 6;
    Knowledge knowledge;
    Names probes;

    Active() {
        for (Index site = 0; site < 1500; ++site) {
            knowledge.annotation[probes.emplace_back(concat("cg", 10'000 + site))] = {concat("G", site)};
            if (site < 600 && site % 50 == 0) knowledge.pathways.push_back({concat("P", site / 50), {}});
            if (site < 600) knowledge.pathways.back().genes.emplace_back(concat("G", site));
        }
    }

    /// label(activities) is a sample's label.
    Cohort draw(Index samples, std::uint64_t seed,
                const std::function<double(const Eigen::VectorXd&)>& label) const {
        Random random(seed);
        const BetaCodes codes(samples, 1500);
        Names names;
        std::vector<double> labels;
        for (Index i = 0; i < samples; ++i) {
            const Eigen::VectorXd activities = random_matrix(pathways + 1, 1, random);
            for (Index site = 0; site < 1500; ++site) {
                Random own = Random(99).fork(site);
                const double level = own.normal();
                const double shared = own.normal() * activities[pathways];
                const double active =
                    site < 50 * pathways ? (site % 2 == 0 ? 0.7 : -0.7) * activities[site / 50] : 0;
                *codes.at(i, site) =
                    encode_beta(sigmoid(level + 0.4 * (random.normal() + 0.6 * shared + active)));
            }
            names.push_back(concat("s", seed, "_", i));
            labels.push_back(label(activities));
        }
        return {"d", {codes, names, probes}, labels};
    }
};

inline const detail::BlendedPredictor<float>& blended(const Model<float>& model) {
    return dynamic_cast<const detail::BlendedPredictor<float>&>(*model.predictors.back());
}

inline std::vector<detail::Member<float>> members_of(const Model<float>& model) {
    return dynamic_cast<const detail::PublishedPredictor<float>&>(*model.predictors[0]).members;
}

inline double share_of(const Model<float>& model, std::string_view part) {
    return model.tasks[0].shares.at(std::ranges::find(part_names, part) - part_names.begin());
}

inline Scores scores_on(const Model<float>& model, const Cohort& cohort, const Names& controls = {}) {
    return evaluate(model, std::vector{cohort}, {.controls = controls})[0].scores;
}
