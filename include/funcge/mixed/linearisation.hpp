#pragma once

#include <funcge/mixed/exposures.hpp>
#include <funcge/solvers/ridge_solver.hpp>
#include <miracle/core/statistics/association.hpp>

namespace funcge::detail {

/// A model of any family near its fit to independent rows: residuals ≈ roots ∘ (x b) + noise of one size.
struct Linearisation {
    VectorXd scores;
    VectorXd roots; ///< of each row's information
    VectorXd residuals;
    bool converged;

    /// x is standardised, and starts with a constant.
    Linearisation(const MatrixXd& x, const Outcome& outcome, const AnyLoss& loss)
        : roots(x.rows()), residuals(x.rows()) {
        const LinearProblem problem{
            {x, MatrixXd(x.rows(), 0), MatrixXd::Ones(x.rows(), 1)}, outcome, loss, {}};
        const LinearFit fitted = RidgeSolver(problem).solve(1e-11);
        converged = fitted.converged || RidgeSolver(problem).solve(1e-6).converged;
        scores = product(x, fitted.coefficients);
        loss.evaluate(as_values(scores), outcome.targets(),
                      {std::span(residuals.data(), residuals.size()), std::span(roots.data(), roots.size())});
        roots *= outcome.count();
        if (loss.family().range == Range::time) roots = event_chances(x, outcome);
        roots = roots.cwiseMax(1e-6 * roots.mean()).cwiseSqrt();
        residuals = -outcome.count() * residuals.cwiseQuotient(roots);
    }

private:
    /// A martingale residual's variance is the chance of an event. That is 1 − exp(−c exp(score)) if all rows
    /// are followed equally long, and a regression on x corrects it where they are not.
    VectorXd event_chances(const MatrixXd& x, const Outcome& outcome) const {
        VectorXd even = even_chances(outcome.count());
        if (outcome.count() == static_cast<double>(outcome.size())) return even;
        const Outcome has_event = Outcome({outcome.events().begin(), outcome.events().end()});
        const MatrixXd columns = side_by_side(x, standardised(even.unaryExpr([](double chance) {
                                                  return miracle::logit(std::clamp(chance, 1e-6, 1 - 1e-6));
                                              })));
        const AnyLoss loss = CrossEntropy{};
        const LinearProblem problem{
            {columns, MatrixXd(x.rows(), 0), MatrixXd::Ones(x.rows(), 1)}, has_event, loss, {}};
        return product(columns, RidgeSolver(problem).solve(1 / static_cast<double>(x.rows())).coefficients)
            .unaryExpr(loss.family().response);
    }

    VectorXd even_chances(double events) const {
        const VectorXd risks = miracle::relative_risks(as_values(scores));
        const auto at = [&](double log_c) -> VectorXd {
            return 1 - (-std::exp(log_c) * risks.array()).exp();
        };
        double log_c = 0;
        for (int halvings = 0; halvings < 20; ++halvings)
            log_c += std::ldexp(at(log_c).sum() < events ? 32 : -32, -halvings);
        return at(log_c);
    }
};

/// y ≈ h(x b), with h a quadratic spline.
struct SplineLink {
    MatrixXd spline; ///< of the index x b
    VectorXd fitted;
    VectorXd slopes;

    SplineLink(const VectorXd& index, const VectorXd& y)
        : spline(side_by_side(VectorXd::Ones(y.size()), quadratic_spline(index, 4))) {
        const VectorXd c = Projector(spline).coefficients(y);
        fitted = product(spline, c);
        slopes.setConstant(y.size(), c[1]);
        for (Index k = 2; k < c.size(); ++k) slopes += 2 * c[k] * spline.col(k).cwiseSqrt();
    }

    /// By Gauss and Newton's steps, from the straight fit on x's first `additive` columns.
    static SplineLink fit(const MatrixXd& x, Index additive, const VectorXd& y) {
        SplineLink link(standardised(y - Projector(x.leftCols(additive)).residuals(y)), y);
        for (int round = 0; round < 3; ++round) {
            const VectorXd step = Projector(link.slopes.asDiagonal() * x).coefficients(y - link.fitted);
            link = {standardised(link.spline.col(1) + product(x, step)), y};
        }
        return link;
    }
};

/// The monotone rescaling of y under which it is most likely to be x b plus normal noise of variance exp(z
/// γ). It is piecewise linear in y's normal scores. Empty if it is y itself within chance, or if y has few
/// values.
inline std::vector<double> additive_scale(const MatrixXd& x, const MatrixXd& z, const VectorXd& y) {
    constexpr Index pieces = 8;
    constexpr double chance = 25; // n (1 − r²), which a normal trait seldom passes
    if (distinct(std::vector(y.begin(), y.end())).size() < 2 * pieces) return {};
    const VectorXd scores = miracle::NormalScores(y.size())(y);
    const std::vector<double> breaks = evenly_spaced(-2.4, 2.4, pieces + 1);
    MatrixXd ramps(y.size(), pieces);
    VectorXd counts(pieces);
    for (Index k = 0; k < pieces; ++k) {
        const double from = k == 0 ? -10 : breaks[k];
        const double to = k + 1 == pieces ? 10 : breaks[k + 1];
        ramps.col(k) = scores.cwiseMax(from).cwiseMin(to);
        counts[k] = static_cast<double>((scores.array() >= from && scores.array() < to).count());
    }
    VectorXd slopes = VectorXd::Ones(pieces);
    VectorXd precisions = VectorXd::Ones(y.size());
    for (int round = 0; round < 6; ++round) {
        // ½ cᵀ A c − Σ counts log c, one slope at a time
        const MatrixXd left =
            Projector(precisions.asDiagonal() * x).residuals(precisions.asDiagonal() * ramps);
        const MatrixXd a = cross_product(left, left) + 1e-9 * MatrixXd::Identity(pieces, pieces);
        for (Index sweep = 0; sweep < 200 * pieces; ++sweep) {
            const Index k = sweep % pieces;
            const double others = a.col(k).dot(slopes) - a(k, k) * slopes[k];
            slopes[k] = a(k, k) < 1e-6
                            ? 0
                            : (std::sqrt(others * others + 4 * a(k, k) * counts[k]) - others) / (2 * a(k, k));
        }
        precisions =
            (product(z, log_variance_fit(z, product(left, slopes).cwiseQuotient(precisions))).array() / -2)
                .exp();
    }
    const VectorXd rescaled = standardised(product(ramps, slopes));
    const auto count = static_cast<double>(y.size());
    const double r = rescaled.dot(standardised(y).col(0)) / count;
    if (count * (1 - r * r) < chance) return {};
    return {rescaled.begin(), rescaled.end()};
}

/// Whether each value is off the floor or ceiling at which a quarter of them or more pile up. No rescaling
/// can undo such a pile. Empty if there is none, or if too few values lie off it.
inline std::vector<double> off_the_pile(Values y) {
    const auto [low, high] = std::ranges::minmax(y);
    const double end = std::ranges::count(y, low) >= std::ranges::count(y, high) ? low : high;
    const Index piled = std::ranges::count(y, end);
    if (4 * piled < std::ssize(y) || std::min(piled, std::ssize(y) - piled) < 50) return {};
    return miracle::each_of(y, [&](double value) { return value == end ? 0.0 : 1.0; });
}

} // namespace funcge::detail
