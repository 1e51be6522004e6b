#pragma once

#include <funcge/mixed/exposures.hpp>
#include <funcge/solvers/ridge_solver.hpp>

namespace funcge::detail {

/// A model of any family near its fit to independent rows: residuals ≈ roots ∘ (x b) + noise of variance 1.
struct Linearisation {
    VectorXd coefficients;
    VectorXd scores;
    VectorXd roots; ///< of each row's expected information
    VectorXd residuals;
    double dispersion = 1; ///< the log likelihood is −count · loss / dispersion

    /// x is standardised, and starts with a constant.
    static Linearisation of(const MatrixXd& x, const Outcome& outcome, const AnyLoss& loss) {
        const LinearProblem problem = problem_of(x, outcome, loss);
        const LinearFit fitted = RidgeSolver(problem).solve(1e-11);
        if (!fitted.converged && !RidgeSolver(problem).solve(1e-6).converged)
            fail("the model without the tested effect did not converge, so there is no test");
        Linearisation fit{fitted.coefficients, product(x, fitted.coefficients), VectorXd(x.rows()),
                          VectorXd(x.rows())};
        loss.evaluate(as_values(fit.scores), outcome.targets(),
                      {std::span(fit.residuals.data(), x.rows()), std::span(fit.roots.data(), x.rows())});
        fit.roots *= outcome.count();
        if (loss.family().range == Range::time) fit.roots = event_chances(x, outcome);
        fit.roots = fit.roots.cwiseMax(1e-6 * fit.roots.mean()).cwiseSqrt();
        fit.residuals = -outcome.count() * fit.residuals.cwiseQuotient(fit.roots);
        if (loss.family().has_dispersion()) fit.standardise();
        return fit;
    }

    void standardise() {
        const double unit = standard_deviation(as_values(residuals)) + 1e-12;
        dispersion = unit * unit;
        roots /= unit;
        residuals /= unit;
    }

private:
    static LinearProblem problem_of(const MatrixXd& x, const Outcome& outcome, const AnyLoss& loss) {
        return {{x, MatrixXd(x.rows(), 0), MatrixXd::Ones(x.rows(), 1)}, outcome, loss, {}};
    }

    /// A martingale residual's variance is the row's chance of an event.
    static VectorXd event_chances(const MatrixXd& x, const Outcome& outcome) {
        if (outcome.count() == static_cast<double>(outcome.size())) return VectorXd::Ones(x.rows());
        const LinearProblem problem = problem_of(x, Outcome(outcome.events()), CrossEntropy{});
        return product(x, RidgeSolver(problem).solve(1e-6).coefficients).unaryExpr(&miracle::sigmoid);
    }
};

} // namespace funcge::detail
