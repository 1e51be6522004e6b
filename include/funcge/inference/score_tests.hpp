#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/linear/ridge_solver.hpp>
#include <funcge/sample.hpp>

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
    const MatrixXd gram = is_tall ? cross_product(scores, scores) : outer_product(scores, scores);
    const MatrixXd through = is_tall ? product(scores, gram) : product(gram, scores);
    std::vector<double> own(scores.rows());     // the diagonal of G
    std::vector<double> squared(scores.rows()); // and of G²
    double statistic = 0;
    for (Index c = 0; c < scores.cols(); ++c) {
        statistic += std::pow(miracle::sum(column(scores, c)), 2);
        for (Index u = 0; u < scores.rows(); ++u) {
            own[u] += scores(u, c) * scores(u, c);
            squared[u] += through(u, c) * scores(u, c);
        }
    }
    const double variance = 2 * (dot(entries(gram), entries(gram)) - dot(own, own));
    double third = 8 * (dot(entries(product(gram, gram)), entries(gram)) - 3 * dot(own, squared));
    for (const double size : own) third += 16 * std::pow(size, 3);
    if (variance <= 1e-12 * dot(own, own)) return 1;
    const double z = (statistic - miracle::sum(own)) / std::sqrt(variance);
    const double skewness = std::max(0.05, third / std::pow(variance, 1.5));
    const double degrees = 8 / (skewness * skewness);
    return miracle::chi_squared_tail(degrees + z * std::sqrt(2 * degrees), degrees);
}

/// The strongest single column, with Bonferroni's correction.
inline double largest_score_p(const MatrixXd& scores) {
    double largest = 0;
    for (Index c = 0; c < scores.cols(); ++c)
        largest =
            std::max(largest, std::abs(miracle::sum(column(scores, c))) / (norm(column(scores, c)) + 1e-100));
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
    const VectorXd fitted = null.design.times(RidgeSolver(null).solve(1e-12).coefficients);
    const MatrixXd weighted = null.hessian_times(fitted, x0);
    MatrixXd x1 = problem.design.columns(tested);
    x1 -= product(x0, solve_symmetric(null.plus_penalty(cross_product(x0, weighted), sequence(x0.cols())),
                                      cross_product(weighted, x1)));
    if (problem.loss.family() == Family::cox) x1 = centred_columns(x1);
    const VectorXd residuals = null.slopes_at(fitted) * static_cast<double>(rows);
    MatrixXd sums = MatrixXd::Zero(std::ranges::max(units) + 1, x1.cols());
    for (Index c = 0; c < x1.cols(); ++c)
        for (Index i = 0; i < rows; ++i) sums(units[i], c) += residuals[i] * x1(i, c);
    // Fitting the null model shrank the residuals. Widening the units' spread around their mean undoes that.
    const double widening =
        std::sqrt(static_cast<double>(rows) / static_cast<double>(std::max<Index>(1, rows - x0.cols())));
    add_multiple(sums.data(), widening - 1, entries(centred_columns(sums)));
    return sums;
}

/// Adds the p-values of three statistics: for effects along the inputs' main axes of variation,
/// along any axis, and at a single input.
inline void add_p_values(const MatrixXd& scores, std::vector<double>& ps) {
    ps.push_back(quadratic_form_p(scores));
    ps.push_back(largest_score_p(scores));
    if (2 * scores.cols() > scores.rows()) return;
    MatrixXd covariance = cross_product(scores, scores);
    const double lift = 0.01 * mean(diagonal(covariance));
    for (Index k = 0; k < covariance.rows(); ++k) covariance(k, k) += lift;
    ps.push_back(quadratic_form_p(product(scores, miracle::Cholesky(covariance).whitening())));
}

/// For the terms in [first, last): the base columns and, for an interaction, the other terms of the
/// inputs in `adjusting`, as far as the outcomes can carry them. Main effects go first.
inline Indices nuisance_columns(const LinearProblem& problem, Index first, Index last,
                                const Indices& adjusting) {
    const Design& design = problem.design;
    const auto most =
        design.base.cols() + std::min<Index>(1000, static_cast<Index>(problem.outcome.count() / 4));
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
        const bool fits =
            static_cast<double>(design.inputs() * design.terms()) <= problem.outcome.count() / 4;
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
