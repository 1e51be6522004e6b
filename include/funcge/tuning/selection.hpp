#pragma once

#include <funcge/penalty/local_linear.hpp>
#include <funcge/solvers/sparse_solver.hpp>
#include <funcge/tuning/shrinkage.hpp>

namespace funcge {

/// Solutions along a sequence of λ, each starting from the last. Curves start from the smooth fit and
/// drop inputs, since entering one of many collinear neighbours first is arbitrary. Genes, which may
/// outnumber the rows, start from none.
class SelectionPath {
public:
    SelectionPath(const LinearProblem& whole, const FitOptions& options, AnyApproximation approximate,
                  double ratio)
        : approximate_(std::move(approximate)) {
        const Design& design = whole.design;

        Surrogate at_zero;
        at_zero.clear(design.terms(), 1);
        approximate_({1, 1, 3}, MatrixXd::Zero(design.terms(), 1), at_zero);
        starts_dense_ = whole.roughness.size() > 0 || at_zero.group[0] == 0;

        lambdas_ = distinct(options.lambdas);
        std::erase(lambdas_, 0.0);
        if (options.lambdas.empty()) {
            const VectorXd none = SparseSolver(whole, LocalLinear{}, VectorXd::Zero(design.size()))
                                      .solve({1e100, 1e100, 3})
                                      .coefficients;
            const VectorXd gradient = design.transposed_times(whole.slopes_at(design.times(none)));
            double largest = 1e-12;
            for (Index j = 0; j < design.inputs(); ++j)
                largest = std::max(largest, design.effects(gradient).col(j).norm() / ratio);
            const auto path = starts_dense_ ? thresholds::path_from_dense : thresholds::path_from_empty;
            for (int k = path.first; k >= path.last; --k)
                lambdas_.push_back(1.01 * largest * std::pow(path.ratio, k));
        }
        if (!starts_dense_) std::ranges::reverse(lambdas_);
    }

    const std::vector<double>& lambdas() const { return lambdas_; }
    bool starts_dense() const { return starts_dense_; }

    std::unique_ptr<SparseSolver> begin(const LinearProblem& problem) const {
        return std::make_unique<SparseSolver>(problem, approximate_,
                                              starts_dense_ ? RidgeSolver(problem).solve().coefficients
                                                            : VectorXd::Zero(problem.design.size()));
    }

    /// Walks the path up to the chosen λ.
    LinearFit fit(const LinearProblem& problem, const Choice& choice) const {
        if (choice.lambda == 0) return RidgeSolver(problem).solve(1e-10);
        const auto solver = begin(problem);
        for (const double lambda : lambdas_) {
            if (starts_dense_ ? lambda >= choice.lambda : lambda <= choice.lambda) break;
            solver->solve({choice.lambda_ratio * lambda, lambda, choice.concavity}, loose_tolerance);
        }
        return solver->solve(choice.mcp(), 1e-8);
    }

    static constexpr double loose_tolerance = 1e-4;

private:
    AnyApproximation approximate_;
    bool starts_dense_;
    std::vector<double> lambdas_;
};

namespace detail {

inline double charged_deviance(const LinearProblem& problem, const Trial& trial) {
    return problem.deviance(trial.loss) + thresholds::coefficient_charge * trial.selected;
}

/// Cross-validates one path, until it is clearly past its best.
inline void walk_path(const FoldedProblem& problem, const SelectionPath& path, Choice choice, bool may_stop,
                      std::vector<Tuned>& candidates) {
    std::vector<std::unique_ptr<SparseSolver>> solvers(problem.count());
    problem.for_each([&](Index f) { solvers[f] = path.begin(problem.folds[f].training); });
    double lowest = 1e300;
    int worse = 0;
    for (const double lambda : path.lambdas()) {
        choice.lambda = lambda;
        Tuned& tuned = candidates.emplace_back(Tuned{{choice, 0, 0}, std::vector<VectorXd>(problem.count())});
        tuned.trial.loss = problem.pooled_loss([&](Index f) {
            tuned.fold_coefficients[f] =
                solvers[f]->solve(choice.mcp(), SelectionPath::loose_tolerance).coefficients;
            return problem.folds[f].held_out.times(tuned.fold_coefficients[f]);
        });
        for (const VectorXd& b : tuned.fold_coefficients)
            tuned.trial.selected +=
                count_selected(problem.whole.design, b) / static_cast<double>(problem.count());
        const double charged = charged_deviance(problem.whole, tuned.trial);
        lowest = std::min(lowest, charged);
        worse = charged > lowest + thresholds::path_miss_deviance ? worse + 1 : 0;
        const bool is_exhausted = path.starts_dense()
                                      ? tuned.trial.selected == 0
                                      : tuned.trial.selected > problem.whole.outcome.count() / 2;
        if (may_stop && (worse == thresholds::path_misses || is_exhausted)) return;
    }
}
} // namespace detail

/// Tunes the MCP. Of the settings that predict nearly as well as the best, `dense` included, it
/// takes the one with the lowest charged deviance.
inline Tuned tune_selection(FoldedProblem& problem, const AnyApproximation& approximate,
                            const FitOptions& options, const Tuned& dense, std::vector<Trial>& trials,
                            bool eases_smoothing = false) {
    const LinearProblem& whole = problem.whole;
    const bool is_curve = whole.roughness.size() > 0;
    std::vector<double> concavities{thresholds::published_concavity};
    if (is_curve) append(concavities, {thresholds::curve_concavity, thresholds::sharp_concavity});
    std::vector<double> ratios{std::sqrt(whole.design.terms())};
    if (!is_curve && whole.design.terms() > 2) ratios.push_back(ratios[0] / 2);
    if (!options.concavities.empty()) concavities = options.concavities;
    if (!options.lambda_ratios.empty()) ratios = options.lambda_ratios;

    Choice choice = dense.trial.choice;
    if (!is_curve && options.ridges.empty())
        choice.shrinkage = {.ridge = std::min(choice.shrinkage.ridge, thresholds::ridge_under_selection)};
    std::vector shrinkages{choice.shrinkage};
    if (eases_smoothing && is_curve && options.smoothness.empty())
        shrinkages.emplace_back(choice.shrinkage).smoothness /= thresholds::eased_smoothing;
    std::vector<Tuned> candidates;
    for (const Shrinkage& shrinkage : shrinkages) {
        problem.set(choice.shrinkage = shrinkage);
        for (const double ratio : ratios) {
            const SelectionPath path(whole, options, approximate, ratio);
            for (const double concavity : concavities) {
                choice.lambda_ratio = ratio;
                choice.concavity = concavity;
                if (!path.lambdas().empty())
                    detail::walk_path(problem, path, choice, options.lambdas.empty(), candidates);
            }
        }
    }
    for (const Tuned& candidate : candidates) trials.push_back(candidate.trial);
    if (options.lambdas.empty() || std::ranges::count(options.lambdas, 0.0) > 0) candidates.push_back(dense);

    double limit = 1e300;
    for (const Tuned& candidate : candidates)
        limit = std::min(limit, whole.deviance(candidate.trial.loss) + thresholds::near_best_deviance +
                                    thresholds::near_best_share * whole.evidence());
    return *std::ranges::min_element(candidates, {}, [&](const Tuned& candidate) {
        return std::pair(whole.deviance(candidate.trial.loss) > limit,
                         detail::charged_deviance(whole, candidate.trial));
    });
}

} // namespace funcge
