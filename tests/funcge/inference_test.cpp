#include "support/numerics.hpp"

#include <funcge/funcge.hpp>

using namespace funcge;

TEST_CASE("interaction tests hold their level, also with copied rows, and have power", "[inference]") {
    const Family family = GENERATE(Family::gaussian, Family::binary, Family::cox, Family::poisson);
    const auto tests_of = [&](double interactions, std::uint64_t seed, Index samples = 150) {
        Data data = simulate_curves(
                        {.samples = samples, .family = family, .interactions = interactions, .seed = seed})
                        .data;
        data.samples = sequence(2 * samples);
        for (Index& row : data.samples) row /= 2;
        data.outcome = data.outcome.rows(data.samples);
        data.exposures = take_rows(data.exposures, data.samples);
        return test_terms(data, loss_of(family));
    };
    Indices rejections(250);
    parallel_jobs({}, 250, [&](Index run) {
        const auto tests = tests_of(0, run + 1);
        rejections[run] = Index{tests[1].p < 0.05} + Index{tests[2].p < 0.05};
    });
    // Of 500 tests, a true rate of 5% passes 99 times in 100, and one of 10% three times.
    CHECK(std::reduce(rejections.begin(), rejections.end()) <= 37);
    CHECK(tests_of(3, 1, 1000)[1].p < 0.05);
}

TEST_CASE("bands hold most of the truth, and are narrow enough to exclude zero", "[inference]") {
    const Simulation simulation = simulate_curves({.samples = 300});
    const Explanation found =
        funcge::explain(simulation.data, {.basis_sizes = {16}, .forms = {Form::linear}});

    CHECK((found.lower.array() <= simulation.effects.array() &&
           simulation.effects.array() <= found.upper.array())
              .count() > 270);
    CHECK((found.upper - found.lower).minCoeff() > 0);
    CHECK((found.upper - found.lower).mean() < 1.5);
    CHECK(found.upper(5, 1) < 0);
    CHECK(found.supported(5, 1) == 1);
    CHECK(found.supported.col(1).tail(60).sum() == 0);
    CHECK(found.stretches.at(0).area == Approx(-0.324).margin(0.04)); // −36 · 0.3³ / 3
    CHECK(found.scalar_errors[1] > 0);
    CHECK(std::abs(found.fit.model.effects.scalars[1] - 0.4) < 4 * found.scalar_errors[1]);
}

TEST_CASE("a scalar effect's standard error is its error over studies", "[inference]") {
    std::vector<double> z(40);
    parallel_jobs({}, 40, [&](Index run) {
        const Explanation found = funcge::explain(
            simulate_curves({.samples = 200, .noise = 0.2, .seed = static_cast<std::uint64_t>(run + 1)}).data,
            {.basis_sizes = {8}, .lambdas = {0}, .forms = {Form::linear}});
        z[run] = (found.fit.model.effects.scalars[1] - 0.4) / found.scalar_errors[1];
    });
    CHECK(miracle::as_vector(z).norm() / std::sqrt(40) == Approx(1).margin(0.4));
}

TEST_CASE("each gene's q holds its error rate, and its interval the truth", "[inference]") {
    const Family family = GENERATE(Family::gaussian, Family::cox);
    const Simulation simulation =
        simulate_genes({.samples = 1050, .family = family, .noise = 2, .genes = 100});
    const Explanation found =
        funcge::explain(simulation.data, {.lambdas = {0.05}, .forms = {Form::linear}}, {}, loss_of(family));
    const Eigen::ArrayXXd is_true = (simulation.effects.array() != 0).cast<double>();
    CHECK((found.supported.array() * is_true).sum() >= 57);
    CHECK((found.supported.array() * (1 - is_true)).sum() <= 7);
    CHECK((found.lower.array() <= simulation.effects.array() &&
           simulation.effects.array() <= found.upper.array())
              .count() > 510);
}

TEST_CASE("a curved link is no interaction, and hides none", "[inference]") {
    Indices given(20);
    Indices kept(20);
    parallel_jobs({}, 20, [&](Index run) {
        SimulationOptions options{.interactions = 0, .seed = static_cast<std::uint64_t>(run + 1)};
        options.softplus = true;
        const TermTest found = test_terms(simulate_curves(options).data)[2];
        given[run] = Index{found.p_given_scale < 0.05};
        kept[run] = Index{found.p < 0.05};
    });
    CHECK(std::reduce(given.begin(), given.end()) >= 15);
    CHECK(std::reduce(kept.begin(), kept.end()) <= 3);
    SimulationOptions options{.interactions = 3};
    options.softplus = true;
    CHECK(test_terms(simulate_curves(options).data)[2].p < 1e-3);
}

TEST_CASE("cross-validation sets the model beside one without genes and one without interactions",
          "[inference]") {
    const auto found = funcge::cross_validate(simulate_curves({.samples = 200}).data,
                                              {.basis_sizes = {16}, .forms = {Form::linear}});
    REQUIRE(found.baselines.size() == 2);
    CHECK(found.baselines[0].score < found.baselines[1].score);
    CHECK(found.baselines[1].lead.from > 0);
    CHECK(found.interval.length() < 0.05);
}
