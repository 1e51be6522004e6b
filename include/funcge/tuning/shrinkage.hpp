#pragma once

#include <funcge/solvers/ridge_solver.hpp>
#include <funcge/tuning/folded_problem.hpp>
#include <funcge/tuning/options.hpp>

namespace funcge {

/// A tuned linear model, with the same setting's coefficients in each fold.
struct Tuned {
    Trial trial{{}, 1e300, 0};
    std::vector<VectorXd> fold_coefficients{};
};

inline double count_selected(const Design& design, const VectorXd& b) {
    return static_cast<double>((design.effects(b).array().abs() > 1e-6).count());
}

namespace detail {
inline std::vector<double> decades(int from, int to) {
    std::vector<double> values;
    for (int power = from; power <= to; ++power) values.push_back(std::pow(10.0, power));
    return values;
}

/// The values of one tuning parameter, with the search's position among them.
struct SearchAxis {
    std::vector<double> values;
    bool is_given;
    Index at = 0;

    SearchAxis(const std::vector<double>& given, std::vector<double> usual, double start)
        : values(given.empty() ? std::move(usual) : distinct(given)), is_given(!given.empty()) {
        at = std::min<Index>(std::ranges::lower_bound(values, start * 0.999) - values.begin(),
                             std::ssize(values) - 1);
    }
};
} // namespace detail

/// Tunes the quadratic penalty, without selection. It walks along one parameter at a time while that
/// helps; a grid that the user gave is walked to its ends.
inline Tuned tune_shrinkage(FoldedProblem& problem, const FitOptions& options, const Shrinkage& start,
                            std::vector<Trial>& trials) {
    const bool is_curve = problem.whole.roughness.size() > 0;
    const bool interacts = problem.whole.design.terms() > 1;
    std::vector<double> ridges = detail::decades(is_curve ? -9 : -4, 3);
    for (const double ridge : detail::decades(-2, 1)) ridges.push_back(ridge * std::sqrt(10.0));
    std::array<detail::SearchAxis, 3> axes{
        detail::SearchAxis(options.ridges, distinct(ridges), start.ridge),
        detail::SearchAxis(is_curve ? options.smoothness : std::vector{0.0}, detail::decades(-8, 6),
                           start.smoothness),
        detail::SearchAxis(interacts ? options.interaction_shrinkage : std::vector{1.0}, {1, 4, 30, 1000},
                           start.interactions)};

    std::vector<std::unique_ptr<RidgeSolver>> solvers(problem.count());
    problem.for_each([&](Index f) { solvers[f] = std::make_unique<RidgeSolver>(problem.folds[f].training); });
    Tuned best;
    Indices tried;
    const auto improves = [&](double allowance = 0) {
        Index cell = 0;
        for (const auto& axis : axes) cell = cell * std::ssize(axis.values) + axis.at;
        if (std::ranges::count(tried, cell) > 0 && allowance == 0) return false;
        tried.push_back(cell);
        const Shrinkage shrinkage{axes[0].values[axes[0].at], axes[1].values[axes[1].at],
                                  axes[2].values[axes[2].at]};
        problem.set(shrinkage);
        std::vector<VectorXd> coefficients(problem.count());
        const double loss = problem.pooled_loss([&](Index f) {
            return problem.folds[f].held_out.times(coefficients[f] = solvers[f]->solve(1e-5).coefficients);
        });
        const Design& design = problem.whole.design;
        trials.push_back({{.basis_size = is_curve ? design.inputs() : 0, .shrinkage = shrinkage},
                          loss,
                          static_cast<double>(design.inputs() * design.terms())});
        if (problem.whole.deviance(loss) >= problem.whole.deviance(best.trial.loss) + allowance) return false;
        best = {trials.back(), std::move(coefficients)};
        return true;
    };
    improves();
    for (int round = 0; round < thresholds::shrinkage_rounds; ++round) {
        const double before = problem.whole.deviance(best.trial.loss);
        for (auto& axis : axes) {
            const Index origin = axis.at;
            Index chosen = origin;
            for (const Index direction : {1, -1}) {
                if (chosen != origin && !axis.is_given) break;
                for (axis.at = origin + direction; axis.at >= 0 && axis.at < std::ssize(axis.values);
                     axis.at += direction) {
                    if (improves()) chosen = axis.at;
                    else if (!axis.is_given) break;
                }
            }
            axis.at = chosen;
        }
        if (problem.whole.deviance(best.trial.loss) > before - thresholds::shrinkage_round_saving) break;
    }

    if (++axes[0].at < std::ssize(axes[0].values))
        improves(thresholds::stronger_ridge_share * problem.whole.evidence());
    return best;
}

} // namespace funcge
