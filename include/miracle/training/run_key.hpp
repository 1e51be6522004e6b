#pragma once

#include <miracle/data/study.hpp>
#include <miracle/training/options.hpp>
#include <miracle/weighting/policy.hpp>

// What decides a network's training, written out for the key of its checkpoints. A policy or a schedule is
// code, so it is known by what it does.
namespace miracle::detail {

inline std::uint64_t digest(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

/// Every beta of these samples, with the probes' names.
inline std::uint64_t digest_betas(const Betas& betas, const Indices& samples, const Execution& execution) {
    std::vector<std::uint64_t> blocks(divide_up(betas.probe_count(), BetaCodes::block_probes));
    parallel_jobs(execution, std::ssize(blocks), [&](Index block) {
        const Index first = block * BetaCodes::block_probes;
        const Index width = std::min(BetaCodes::block_probes, betas.probe_count() - first);
        StateStream parts;
        for (Index j = 0; j < width; ++j) parts.write(betas.probes()[first + j]);
        for (const Index sample : samples)
            parts.write(digest(
                {reinterpret_cast<const char*>(betas.codes()->at(sample, first)), width * sizeof(BetaCode)}));
        blocks[block] = digest(parts.bytes());
        betas.release(first, first);
    });
    StateStream whole;
    whole.write(blocks);
    return digest(whole.bytes());
}

/// The betas, outcomes, covariates and losses of some of a study's rows.
inline void write_data_key(StateStream& key, const Study& study, const Indices& rows,
                           const Execution& execution) {
    Random random(1);
    for (Index task = 0; task < study.tasks(); ++task) {
        const Cohort& cohort = study.cohort(task);
        const Indices own = study.rows_of(task, rows);
        const Indices samples = study.samples(own);
        const Outcome outcome = study.outcome(own);
        if (study.rivals(task)[0] == task) key.write(digest_betas(cohort.betas, samples, execution));
        key.write(outcome.values(), outcome.events(), study.units(own), study.family(task).name);
        for (const Variable& covariate : take_rows(cohort.covariates, samples)) {
            key.write(covariate.numbers);
            for (const auto& category : covariate.categories) key.write(category);
        }
        std::vector<double> scores(own.size());
        std::vector<double> gradient(own.size());
        for (const double spread : {0.1, 1.0, 10.0}) {
            for (double& score : scores) score = spread * random.normal();
            key.write(cohort.loss.evaluate(scores, outcome.targets(), {.gradient = gradient}), gradient);
        }
    }
}

inline void write_options_key(StateStream& key, const FitOptions& o) {
    key.write(o.seed, o.batch, o.dropout, o.classifier_decay, o.early_stop, o.patience, o.plateau.factor,
              o.plateau.patience, o.execution.instructions, o.architecture.variant,
              o.architecture.activation.has_value(), o.architecture.activation.value_or(Activation{}),
              o.architecture.hidden, o.variance_shrinkage, o.top_sites, o.start, o.site_rules);
    const auto schedule = o.schedule; // a copy, since it may have a state
    for (int stage = 1; stage <= 3; ++stage) {
        const Stage& plan = o.stages[stage - 1];
        key.write(plan.epochs, plan.rate, plan.weights);
        for (int epoch = 1; schedule && epoch <= plan.epochs; ++epoch) {
            LossWeights weights = plan.weights;
            schedule(stage, epoch, weights);
            key.write(weights);
        }
    }
}

/// The weights that a copy of the policy gives over a range of made-up steps.
inline void write_weighting_key(StateStream& key, AnyWeighting policy, Index tasks) {
    Random random(1);
    Eigen::VectorXd gamma = Eigen::VectorXd::Constant(tasks, 1 / static_cast<double>(tasks));
    TaskStep step{gamma, Eigen::VectorXd::Ones(tasks), gamma, Eigen::MatrixXd(2 * tasks, tasks)};
    for (int trial = 0; trial < 32; ++trial) {
        for (double& loss : step.losses) loss = random.uniform(0, 2);
        for (double& accuracy : step.validation_accuracy) accuracy = random.uniform();
        for (Index i = 0; i < step.gradients.size(); ++i) step.gradients(i) = random.normal();
        policy.weigh(step, gamma, random);
        key.write(gamma);
    }
}

/// 0 without checkpoints. `tasks` are those that the policy weighs.
inline std::uint64_t run_key(const Study& study, const Indices& rows, const FitOptions& options,
                             const AnyWeighting& weighting, Index tasks) {
    if (!options.checkpoints) return 0;
    StateStream key;
    write_data_key(key, study, rows, options.execution);
    write_options_key(key, options);
    write_weighting_key(key, weighting, tasks);
    return digest(key.bytes());
}

} // namespace miracle::detail
