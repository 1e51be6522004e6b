#include "support/numerics.hpp"

#include <funcge/funcge.hpp>

using namespace funcge;

TEST_CASE("the quadratic form's tail matches random signs", "[inference]") {
    Random random(1);
    const MatrixXd scores = random_matrix(60, GENERATE(5, 90), random).array() + 0.1;
    const double observed = scores.colwise().sum().squaredNorm();
    double larger = 0;
    for (int draw = 0; draw < 20'000; ++draw) {
        Eigen::RowVectorXd sum = Eigen::RowVectorXd::Zero(scores.cols());
        for (Index i = 0; i < 60; ++i) sum += (random.uniform() < 0.5 ? 1 : -1) * scores.row(i);
        larger += sum.squaredNorm() >= observed ? 1.0 / 20'000 : 0;
    }
    CHECK(funcge::detail::quadratic_form_p(scores) == Approx(larger).epsilon(0.15).margin(0.001));
}

TEST_CASE("interaction tests hold their level, also with copied rows, and have power", "[inference]") {
    const Family family = GENERATE(Family::gaussian, Family::binary, Family::cox, Family::poisson);
    const auto tests_of = [&](double interactions, std::uint64_t seed) {
        const Data data =
            simulate_curves({.samples = 150, .family = family, .interactions = interactions, .seed = seed})
                .data;
        Indices twice = sequence(300);
        for (Index& row : twice) row /= 2;
        const TrainingSample sample(data, twice, loss_of(family));
        return test_terms(sample, sample.on(BSpline::even({0, 1}, 4), {}).model);
    };
    Indices rejections(250);
    parallel_jobs({}, 250, [&](Index run) {
        const auto tests = tests_of(0, run + 1);
        rejections[run] = Index{tests[1].p < 0.05} + Index{tests[2].p < 0.05};
    });
    // Of 500 tests, a true rate of 5% passes 99 times in 100, and one of 10% three times.
    CHECK(std::reduce(rejections.begin(), rejections.end()) <= 37);
    CHECK(tests_of(10, 1)[1].p < 0.05);
}

TEST_CASE("bands hold most of the truth, and are narrow enough to exclude zero", "[inference]") {
    const Simulation simulation = simulate_curves({.samples = 300});
    const Explanation found =
        funcge::explain(simulation.data, {.basis_sizes = {16}, .forms = {Form::linear}}, {.resamples = 20});

    CHECK((found.lower.array() <= simulation.effects.array() &&
           simulation.effects.array() <= found.upper.array())
              .count() > 270);
    CHECK((found.upper - found.lower).minCoeff() > 0);
    CHECK((found.upper - found.lower).mean() < 1.5);
    CHECK(found.upper(5, 1) < 0);
    CHECK(found.selected(5, 1) == 1);
    CHECK(found.selected(70, 1) < 0.5);
}
