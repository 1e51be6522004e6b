#pragma once

#include <funcge/tuning/shrinkage.hpp>
#include <funcge/tuning/training_sample.hpp>

#include <memory>

namespace funcge::detail {

/// The problem on one basis, with its shrinkage tuned.
struct BasisCandidate {
    Model model;
    std::unique_ptr<FoldedProblem> problem;
    Tuned dense;
};

/// Doubles the size while that helps. Genes have no basis, and one candidate.
inline BasisCandidate choose_basis(const TrainingSample& sample, const AnyBasisFamily& bases,
                                   const Indices& fold_of, const FitOptions& options,
                                   std::vector<Trial>& trials, const miracle::ProgressCallback& done) {
    const auto tuned_on = [&](std::optional<AnyBasis> basis, const Shrinkage& start) {
        auto setup = sample.on(std::move(basis), options.execution);
        auto problem = std::make_unique<FoldedProblem>(std::move(setup.problem), fold_of, options.execution);
        Tuned dense = tune_shrinkage(*problem, options, start, trials);
        return BasisCandidate{std::move(setup.model), std::move(problem), std::move(dense)};
    };
    const bool is_given = !options.basis_sizes.empty();
    Indices sizes = is_given ? distinct(options.basis_sizes)
                             : Indices(thresholds::basis_sizes.begin(), thresholds::basis_sizes.end());
    BasisCandidate best;
    if (!sample.is_functional()) {
        best = tuned_on({}, {.ridge = 1});
        sizes.clear();
    }
    Shrinkage start{.ridge = 0.01, .smoothness = 0.01};
    double lowest = 1e300;
    Index last_size = 0;
    int misses = 0;
    for (const Index size : sizes) {
        AnyBasis basis = bases(sample.domain(), is_given ? size : std::min(size, sample.resolution()));
        if (std::exchange(last_size, basis.size()) == basis.size()) continue;
        if (!is_given && best.problem &&
            (misses == thresholds::dear_basis_misses ||
             basis.size() * best.problem->whole.design.terms() > RidgeSolver::max_narrow))
            break;
        BasisCandidate candidate = tuned_on(std::move(basis), start);
        start = candidate.dense.trial.choice.shrinkage;
        const double deviance = candidate.problem->whole.deviance(candidate.dense.trial.loss);
        const bool is_cheap = last_size <= thresholds::cheap_basis;
        const bool wins = is_cheap ? deviance < lowest + thresholds::cheap_basis_allowance
                                   : deviance < lowest - thresholds::dear_basis_saving;
        if (wins) best = std::move(candidate);
        if (wins) lowest = std::min(lowest, deviance);
        if (!is_cheap) misses = wins ? 0 : misses + 1;
        if (done)
            done(static_cast<double>(last_size) / static_cast<double>(std::max(last_size, sizes.back())));
    }
    if (done) done(1);
    return best;
}

} // namespace funcge::detail
