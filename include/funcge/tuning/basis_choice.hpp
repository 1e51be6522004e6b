#pragma once

#include <funcge/basis/b_spline.hpp>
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

/// B-splines like `even`, with their knots at the positions' quantiles; nothing if those are nearly even too.
inline std::optional<AnyBasis> at_quantiles(const AnyBasis& even, const std::vector<double>& positions) {
    if (even.recipe().kind != "bspline") return {};
    std::vector<double> breaks = even.recipe().numbers;
    const auto degree = static_cast<int>(breaks.back());
    breaks.pop_back();
    const std::vector<double> places =
        evenly_spaced(0, static_cast<double>(positions.size() - 1), std::ssize(breaks));
    double moved = 0;
    for (std::size_t k = 1; k + 1 < breaks.size(); ++k) {
        const auto below = static_cast<std::size_t>(places[k]);
        const double knot =
            std::lerp(positions[below], positions[below + 1], places[k] - static_cast<double>(below));
        moved = std::max(moved, std::abs(knot - std::exchange(breaks[k], knot)));
    }
    if (moved < thresholds::uneven_knots * even.domain().length()) return {};
    return BSpline(breaks, degree);
}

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
    if (is_given && sample.is_functional() && sizes.back() > std::max<Index>(64, 2 * sample.resolution()))
        fail(sizes.back(), " basis functions are too many for an input that can tell ", sample.resolution(),
             " apart");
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
    // A family that gives one basis at every size has the user's own knots.
    if (sample.is_functional() && bases(sample.domain(), 8).size() != bases(sample.domain(), 16).size())
        if (auto uneven = at_quantiles(*best.model.projection.basis, sample.positions())) {
            BasisCandidate candidate = tuned_on(std::move(uneven), best.dense.trial.choice.shrinkage);
            if (candidate.problem->whole.deviance(candidate.dense.trial.loss) <
                lowest - thresholds::cheap_basis_allowance)
                best = std::move(candidate);
        }
    if (done) done(1);
    return best;
}

} // namespace funcge::detail
