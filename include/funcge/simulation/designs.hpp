#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/data/smoothing.hpp>
#include <miracle/core/support/random.hpp>

namespace funcge {

struct Simulation {
    Data data;
    MatrixXd effects;           ///< the true ones: positions or genes × terms
    std::vector<double> scores; ///< each row's true mean, logit or log hazard
};

struct SimulationOptions {
    Index samples = 500;
    Family family = Family::gaussian;
    bool softplus = false;   ///< g; otherwise the identity
    double noise = 0.1;      ///< of a trait
    double interactions = 1; ///< scales them; 0 leaves main effects only
    Index genes = 500;       ///< of the scalar design
    std::uint64_t seed = 1;
};

namespace detail {
/// A Poisson count: the arrivals within `mean`, or for a large one their normal limit.
inline double draw_count(double mean, Random& random) {
    if (mean > 1000) return std::round(mean + std::sqrt(mean) * random.normal());
    double count = -1;
    for (double time = 0; time <= mean; time -= std::log(random.uniform())) ++count;
    return count;
}

/// Event times have rate exp(score), and censoring times rate exp(score) / U(1, 3).
inline void draw_outcome(Simulation& simulation, const MatrixXd& z, const SimulationOptions& options,
                         Random& random) {
    std::vector<double> values;
    std::vector<double> events;
    require(std::ranges::count(miracle::families, options.family) > 0,
            "only a built-in family can be simulated");
    for (double& score : simulation.scores) {
        if (options.softplus) score = miracle::softplus(score);
        if (options.family == Family::gaussian) values.push_back(score + options.noise * random.normal());
        if (options.family == Family::binary)
            values.push_back(random.uniform() < miracle::sigmoid(score) ? 1 : 0);
        if (options.family == Family::poisson) values.push_back(draw_count(std::exp(score), random));
        if (options.family != Family::cox) continue;
        const double event = -std::log(random.uniform());
        const double slowing = random.uniform(1, 3);
        const double censoring = -std::log(random.uniform()) * slowing;
        values.push_back(std::min(event, censoring) / std::exp(score));
        events.push_back(event <= censoring ? 1 : 0);
    }
    simulation.data.outcome = Outcome(std::move(values), std::move(events));
    for (Index k = 0; k < z.cols(); ++k)
        simulation.data.exposures.push_back(
            {.name = concat("z", k + 1), .numbers = {column(z, k).begin(), column(z, k).end()}});
}

/// Standard normal columns with correlation rho^|i − j|.
inline MatrixXd autoregressive(Index rows, Index cols, double rho, Random& random) {
    require(rows >= 1 && cols >= 1 && rows <= 1'000'000'000 / cols,
            "a simulation needs between 1 and a billion values");
    MatrixXd x(rows, cols);
    for (Index i = 0; i < rows; ++i)
        for (Index j = 0; j < cols; ++j)
            x(i, j) =
                j == 0 ? random.normal() : rho * x(i, j - 1) + std::sqrt(1 - rho * rho) * random.normal();
    return x;
}
} // namespace detail

/// Genotypes at 100 positions of [0, 1] and two exposures. With l = −36 (0.3 − t)₊² and
/// r = 36 (t − 0.7)₊², the effects are β₀ = l + r, β₁ = l, β₂ = r and γ = (0.4, 0.8).
inline Simulation simulate_curves(const SimulationOptions& options = {}) {
    Random random(options.seed);
    const AnyBasis basis = BSpline::even({0, 1}, 22);
    const std::vector<double> positions = evenly_spaced(0, 1, 100);
    MatrixXd genotypes = product_transposed(detail::autoregressive(options.samples, 22, 0, random),
                                            basis_values(basis, positions));
    for (double& value : std::span(genotypes.data(), genotypes.size()))
        value = std::abs(std::clamp(std::round(value), 0.0, 2.0));
    const MatrixXd z = detail::autoregressive(options.samples, 2, 0, random);

    const auto effects_at = [&](const std::vector<double>& points) {
        MatrixXd effects(std::ssize(points), 3);
        for (Index i = 0; i < effects.rows(); ++i) {
            const double left = -36 * std::pow(std::max(0.0, 0.3 - points[i]), 2);
            const double right = 36 * std::pow(std::max(0.0, points[i] - 0.7), 2);
            effects(i, 0) = left + right;
            effects(i, 1) = options.interactions * left;
            effects(i, 2) = options.interactions * right;
        }
        return effects;
    };
    std::vector<double> breaks = basis.breaks();
    append(breaks, {0.3, 0.7});
    const Quadrature rule = gauss_legendre(distinct(breaks), 3);
    const MatrixXd weights = cross_product(basis_values(basis, rule.nodes),
                                           as_vector(rule.weights).asDiagonal() * effects_at(rule.nodes));
    const MatrixXd integrals = product(Smoother(basis).coefficients(positions, genotypes), weights);

    Simulation simulation{{Curves{positions, genotypes}}, effects_at(positions), {}};
    for (Index i = 0; i < options.samples; ++i)
        simulation.scores.push_back(integrals(i, 0) + z(i, 0) * (0.4 + integrals(i, 1)) +
                                    z(i, 1) * (0.8 + integrals(i, 2)));
    detail::draw_outcome(simulation, z, options, random);
    return simulation;
}

/// Correlated genes and five exposures, the last two of them signs. The first 30 genes, 30 of their
/// interactions and every exposure have coefficients from U(0.5, 0.8).
inline Simulation simulate_genes(const SimulationOptions& options = {}) {
    constexpr Index exposures = 5;
    Random random(options.seed);
    Genes genes{{}, detail::autoregressive(options.samples, options.genes, 0.25, random)};
    for (Index j = 0; j < options.genes; ++j) genes.names.push_back(concat("G", j + 1));
    MatrixXd z = detail::autoregressive(options.samples, exposures, 0.3, random);
    for (double& value : std::span(&z(0, exposures - 2), 2 * z.rows())) value = std::copysign(1, value);

    const Index active = std::min<Index>(30, options.genes);
    MatrixXd effects = MatrixXd::Zero(options.genes, exposures + 1);
    Indices pairs = sequence(active * exposures);
    random.shuffle(pairs);
    for (Index j = 0; j < active; ++j) {
        effects(j, 0) = random.uniform(0.5, 0.8);
        effects(pairs[j] / exposures, 1 + pairs[j] % exposures) =
            options.interactions * random.uniform(0.5, 0.8);
    }
    const MatrixXd sums = product(genes.values, effects);
    std::vector<double> scores(sums.data(), sums.data() + sums.rows());
    for (Index k = 0; k < exposures; ++k) {
        const double own = random.uniform(0.5, 0.8);
        for (Index i = 0; i < z.rows(); ++i) scores[i] += z(i, k) * (own + sums(i, k + 1));
    }

    Simulation simulation{{std::move(genes)}, effects, std::move(scores)};
    detail::draw_outcome(simulation, z, options, random);
    return simulation;
}

} // namespace funcge
