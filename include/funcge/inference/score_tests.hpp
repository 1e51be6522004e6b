#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/solvers/ridge_solver.hpp>
#include <funcge/tuning/training_sample.hpp>

// Score tests of "no effect anywhere". They use fixed bases and fit only the null model, so tuning
// cannot bias them, and they take their variance from each unit's summed score, so neither related
// rows nor unequal variances can.

namespace funcge {

struct TermTest {
    std::string term; ///< "main", or an exposure's name with all its levels
    double p;
};

namespace detail {

/// The tail of ‖Σ s_u‖² under random signs of the units' scores, from its first three moments.
inline double quadratic_form_p(const MatrixXd& scores) {
    // Traces of powers of the units' Gram matrix G, by way of the smaller of the two Gram matrices.
    const bool is_tall = scores.rows() > scores.cols();
    const MatrixXd gram = is_tall ? cross_product(scores, scores) : product_transposed(scores, scores);
    const MatrixXd through = is_tall ? product(scores, gram) : product(gram, scores);
    const VectorXd own = scores.rowwise().squaredNorm();                   // the diagonal of G
    const VectorXd squared = through.cwiseProduct(scores).rowwise().sum(); // and of G²
    const double variance = 2 * (gram.squaredNorm() - own.squaredNorm());
    const double third = 8 * (product(gram, gram).cwiseProduct(gram).sum() - 3 * own.dot(squared)) +
                         16 * own.array().cube().sum();
    if (variance <= 1e-12 * own.squaredNorm()) return 1;
    const double z = (scores.colwise().sum().squaredNorm() - own.sum()) / std::sqrt(variance);
    const double skewness = std::max(0.05, third / std::pow(variance, 1.5));
    const double degrees = 8 / (skewness * skewness);
    return miracle::chi_squared_tail(degrees + z * std::sqrt(2 * degrees), degrees);
}

/// The strongest single column, with Bonferroni's correction.
inline double largest_score_p(const MatrixXd& scores) {
    double largest = 0;
    for (Index c = 0; c < scores.cols(); ++c)
        largest = std::max(largest, std::abs(scores.col(c).sum()) / (scores.col(c).norm() + 1e-100));
    return std::min(1.0, 2 * miracle::normal_tail(largest) * static_cast<double>(scores.cols()));
}

/// Cauchy's combination, which holds under any correlation of the tests.
inline double combined_p(const std::vector<double>& ps) {
    double mean = 0;
    for (const double p : ps)
        mean += 1 / std::tan(std::numbers::pi * std::clamp(p, 1e-300, 0.9)) / static_cast<double>(ps.size());
    return std::atan2(1, mean) / std::numbers::pi;
}

/// units × tested columns: the scores at the null model's fit, less their projection on its columns.
inline MatrixXd efficient_scores(const LinearProblem& problem, const Indices& nuisance, const Indices& tested,
                                 const Indices& units) {
    const Index rows = problem.design.rows();
    const LinearProblem null{{problem.design.columns(nuisance), MatrixXd(rows, 0), MatrixXd::Ones(rows, 1)},
                             problem.outcome,
                             problem.loss,
                             {}};
    const MatrixXd& x0 = null.design.base;
    const LinearFit solution = RidgeSolver(null).solve(1e-12);
    if (!solution.converged && !RidgeSolver(null).solve(1e-6).converged)
        fail("the model without the tested effect did not converge, so there is no test");
    const VectorXd fitted = null.design.times(solution.coefficients);
    const MatrixXd weighted = null.hessian_times(fitted, x0);
    MatrixXd x1 = problem.design.columns(tested);
    x1 -= product(x0, solve_symmetric(null.plus_penalty(cross_product(x0, weighted), sequence(x0.cols())),
                                      cross_product(weighted, x1)));
    if (problem.loss.family().range == Range::time) x1 = centred_columns(x1);
    const VectorXd residuals = null.slopes_at(fitted) * static_cast<double>(rows);
    MatrixXd sums = MatrixXd::Zero(std::ranges::max(units) + 1, x1.cols());
    for (Index c = 0; c < x1.cols(); ++c)
        for (Index i = 0; i < rows; ++i) sums(units[i], c) += residuals[i] * x1(i, c);
    // Fitting the null model shrank the residuals. Widening the units' spread around their mean undoes that.
    const double samples = problem.independent_share * static_cast<double>(rows);
    const double widening = std::sqrt(samples / std::max(1.0, samples - static_cast<double>(x0.cols())));
    return sums + (widening - 1) * centred_columns(sums);
}

/// Adds the p-values of three statistics: for effects along the inputs' main axes of variation,
/// along any axis, and at a single input.
inline void add_p_values(const MatrixXd& scores, std::vector<double>& ps) {
    ps.push_back(quadratic_form_p(scores));
    ps.push_back(largest_score_p(scores));
    if (2 * scores.cols() > scores.rows()) return;
    MatrixXd covariance = cross_product(scores, scores);
    covariance.diagonal().array() += 0.01 * covariance.diagonal().mean();
    ps.push_back(quadratic_form_p(product(scores, miracle::Cholesky(covariance).whitening())));
}

/// For the terms in [first, last): the base columns and, for an interaction, the other terms of the
/// inputs in `adjusting`, as far as the outcomes can carry them. Main effects go first.
inline Indices nuisance_columns(const LinearProblem& problem, Index first, Index last,
                                const Indices& adjusting) {
    const Design& design = problem.design;
    const auto most = design.base.cols() + std::min<Index>(1000, static_cast<Index>(problem.evidence() / 4));
    Indices columns = sequence(design.base.cols());
    for (Index k = 0; k < design.terms() && first > 0; ++k)
        for (const Index j : adjusting)
            if ((k < first || k >= last) && std::ssize(columns) < most)
                columns.push_back(design.position(j, k));
    return columns;
}
} // namespace detail

/// The main effect at the mean exposures, and each exposure's interaction given everything else.
/// With more genes than the outcomes can carry, those that `fitted` selected stand for the rest.
inline std::vector<TermTest> test_terms(const TrainingSample& sample, const Model& fitted,
                                        const Execution& execution = {}) {
    const Indices units = sample.units();
    std::vector<TermTest> tests{{"main", 1}};
    Indices starts{0, 1};
    for (const auto& entry : fitted.standardisation.exposures.entries) {
        tests.push_back({entry.name, 1});
        starts.push_back(starts.back() + std::ssize(entry.means));
    }
    std::vector<std::vector<double>> ps(tests.size());
    for (const Index size : sample.is_functional()
                                ? distinct(Indices{std::min<Index>(8, sample.resolution()),
                                                   std::min<Index>(32, sample.resolution())})
                                : Indices{0}) {
        const LinearProblem problem =
            sample
                .on(size > 0 ? std::optional<AnyBasis>(BSplines{}(sample.domain(), size)) : std::nullopt,
                    execution)
                .problem;
        const Design& design = problem.design;
        const bool fits = static_cast<double>(design.inputs() * design.terms()) <= problem.evidence() / 4;
        if (size > 8 && !fits) continue;
        Indices adjusting = sequence(design.inputs());
        if (size == 0 && !fits) {
            std::vector<double> weakness(design.inputs());
            for (Index j = 0; j < design.inputs(); ++j)
                weakness[j] =
                    -std::abs(fitted.effects.coefficients(0, j)) * fitted.standardisation.input_scales[j];
            adjusting = miracle::sorted_order(weakness);
            std::erase_if(adjusting, [&](Index j) { return weakness[j] == 0; });
        }
        for (std::size_t t = 0; t < tests.size(); ++t) {
            Indices tested;
            for (Index j = 0; j < design.inputs(); ++j)
                for (Index k = starts[t]; k < starts[t + 1]; ++k) tested.push_back(design.position(j, k));
            detail::add_p_values(detail::efficient_scores(
                                     problem,
                                     detail::nuisance_columns(problem, starts[t], starts[t + 1], adjusting),
                                     tested, units),
                                 ps[t]);
        }
    }
    for (std::size_t t = 0; t < tests.size(); ++t) tests[t].p = detail::combined_p(ps[t]);
    return tests;
}

} // namespace funcge
