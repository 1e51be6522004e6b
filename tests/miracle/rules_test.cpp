#include "fixtures.hpp"

TEST_CASE("the defaults find every kind of signal beneath the factors", "[rules]") {
    const auto [signal, least] = GENERATE(table<Signal, double>({{Signal::coherent, 0.9},
                                                                 {Signal::mixed, 0.9},
                                                                 {Signal::sparse, 0.9},
                                                                 {Signal::dense, 0.63},
                                                                 {Signal::subtypes, 0.85}}));
    const Realistic data(signal);
    const Model<float> model = fit_any(data.simulation.cohorts, data.knowledge, {}).model;
    for (const CohortEvaluation& found : evaluate(model, data.simulation.test_cohorts)) {
        CHECK(found.scores.auroc > least);
        CHECK(found.unjudged <= 1);
    }
}

TEST_CASE("a shift of the whole array in cases is found", "[rules]") {
    Realistic data(Signal::dense, 0, 1);
    for (Cohort* cohort : {&data.simulation.cohorts[0], &data.simulation.test_cohorts[0]})
        *cohort = with_logits(*cohort,
                              [](Index i, Index, double x) { return x - 0.05 * static_cast<double>(i % 2); });
    CHECK(scores_on(data.trained(), data.simulation.test_cohorts[0]).auroc > 0.9);
}

TEST_CASE("noise gets probabilities near the share of cases", "[rules]") {
    const Realistic data(Signal::dense, 0, 4);
    for (const CohortEvaluation& found : evaluate(data.trained(), data.simulation.test_cohorts))
        CHECK(found.scores.brier < 0.27);
}

TEST_CASE("outliers at some sites, or anywhere in a pathway, are found by their own rule", "[rules]") {
    const Active people;
    const bool is_burden = GENERATE(false, true);
    const auto draw = [&](std::uint64_t seed) {
        Random random(seed);
        const Cohort plain = people.draw(300, seed, [&](const auto&) { return random.below(2); });
        return with_logits(plain, [&](Index i, Index site, double x) {
            const bool may_move = plain.labels[i] == 1 && (is_burden ? site / 50 == 8 : site % 50 == 7);
            const double sign = (is_burden ? random.below(2) : site / 50 % 2) == 0 ? 1 : -1;
            return random.uniform() < (may_move ? is_burden ? 0.05 : 0.1 : 0.002) ? x + 2.2 * sign : x;
        });
    };
    const Model<float> model =
        fit_any({draw(1)}, people.knowledge, {.stages = {{{2, 1e-3}, {0, 1}, {0, 1}}}}).model;
    CHECK(scores_on(model, draw(2)).auroc > 0.88);
    CHECK(share_of(model, "outliers") > 0.5);
}

TEST_CASE("a trait that is linear in the sites on a logarithmic scale gets that link", "[rules]") {
    const Active people;
    // Untrained, so that the classifier cannot bend in the link's place.
    const auto error = [&](double (*trait)(double)) {
        auto cohorts = each_of(sequence(2), [&](Index seed) {
            return people.draw(200, seed, [&](const auto& a) { return trait(a[0]); });
        });
        for (Cohort& cohort : cohorts) cohort.loss = SquaredError{};
        const Model<float> model =
            fit_any({cohorts[0]}, people.knowledge, {.stages = {{{0, 1}, {0, 1}, {0, 1}}}}).model;
        CHECK((trait(-9) < 0 || model.predict(cohorts[1].betas).values.minCoeff() >= 0));
        CHECK_THROWS_WITH(model.predict(cohorts[1].betas, {.controls = {0, 1, 2}}),
                          mentions("only a task of cases and controls"));
        return scores_on(model, cohorts[1]).mae;
    };
    // A trait with negative values gets no link.
    CHECK(error([](double a) { return std::exp(a); }) <
          0.8 * error([](double a) { return std::exp(a) - 1; }));
    CHECK(error([](double a) { return 5 + a; }) < 1.05 * error([](double a) { return a; }));

    const TraitLink horvath{20, 1, true};
    CHECK((horvath(3) - 20) / 21 == Approx(std::log(4.0 / 21)));
    for (const double age : {0.0, 3.0, 20.0, 70.0})
        CHECK(horvath.inverse(horvath(age)) == Approx(age).margin(1e-12));
}

TEST_CASE("stacking gives the parts the weights that made the label, and a wrong part none", "[rules]") {
    Random random(1);
    const Eigen::MatrixXd x = random_matrix(20'000, 3, random);
    std::vector<double> labels;
    for (Index i = 0; i < x.rows(); ++i)
        labels.push_back(random.uniform() < sigmoid(2 * x(i, 0) + 0.5 * x(i, 1) - x(i, 2)) ? 1 : 0);
    const auto stack =
        detail::Stack::fit({x.col(0), 4 * x.col(1), x.col(2)}, {CrossEntropy{}, Outcome(labels)}, 20'000);
    CHECK(stack.weights[0] / stack.weights[1] == Approx(16).epsilon(0.1));
    CHECK(stack.weights[2] == Approx(0.0025).margin(0.0025));
}

TEST_CASE("L-BFGS finds the minimum of Rosenbrock's function", "[rules]") {
    const auto valley = [](const Eigen::VectorXd& x, Eigen::VectorXd& gradient) {
        const double across = x[1] - x[0] * x[0];
        gradient << -2 * (1 - x[0]) - 400 * x[0] * across, 200 * across;
        return (1 - x[0]) * (1 - x[0]) + 100 * across * across;
    };
    CHECK(minimise(valley, Eigen::Vector2d(-1.2, 1), Eigen::Vector2d(1, 1), 1e-14).isOnes(1e-5));
}

TEST_CASE("the mixture's posterior mean is the closed form of one normal", "[rules]") {
    const Eigen::MatrixXf z = (Eigen::MatrixXf(2, 2) << 3, -1, 0.5, 2).finished();
    const detail::EffectMixture mixture(z, Eigen::Vector2d(1, 1));
    const auto under = [&](Index pattern) {
        return mixture.posterior_means(
            z, mixture.likelihoods(z),
            Eigen::VectorXf::Unit(mixture.components(), mixture.component(pattern, 1)));
    };
    CHECK(under(0).row(0).isApprox(Eigen::RowVector2f(2, 0))); // variance 2 in the first task
    CHECK(under(2).isApprox(z * 2 / 3));                       // in each
    CHECK(
        under(3).row(0).isApprox(Eigen::RowVector2f(0.8F, 0.8F))); // one effect, seen twice: 4/5 of the mean
}

TEST_CASE("the factors are those that stand above the noise", "[rules]") {
    const Signal signal = GENERATE(Signal::planted, Signal::sparse);
    const Cohort cohort = Realistic(signal, 0, 1).simulation.cohorts[0];
    const Indices samples = sequence(150);
    const Indices sites = sequence(3000);
    const std::vector<int> probes(sites.begin(), sites.end());
    const Eigen::MatrixXd none(150, 0);
    const Reading logits{.is_logit = true};
    const Scaling<float> scaling(
        site_statistics({}, cohort.betas, samples, probes, cohort.labels, none, logits), 1, true);
    const Feed<float> feed(cohort.betas, probes, scaling, none);
    const SiteMatrix x(feed, samples, {});
    const detail::Contrast contrast(detail::SampleSpace(x, {}), samples, as_vector(cohort.labels), none,
                                    3000);
    CHECK(contrast.factors.count() == (signal == Signal::planted ? 0 : 8));
    CHECK(detail::site_effects(x, {contrast})[0].z(0).squaredNorm() / 3000 == Approx(1).margin(0.08));
}

TEST_CASE("the vector logarithm keeps its bound on each instruction set", "[rules]") {
    for (const auto set : {InstructionSet::portable, InstructionSet::avx2, InstructionSet::avx512}) {
        if (!is_supported(set)) continue;
        Buffer<float> x(1024);
        for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::exp(static_cast<float>(i) / 80 - 6);
        Buffer<float> found = x;
        kernels::for_packs<float>({.instructions = set}, 1024,
                                  [y = found.data()]<class P>(Index i) MIRACLE_KERNEL {
                                      kernels::log_ratio(P::load(y + i), P::all(0.7F)).store(y + i);
                                  });
        for (std::size_t i = 0; i < x.size(); ++i)
            REQUIRE(found[i] == Approx(std::log(double{x[i]} / 0.7F)).epsilon(3e-7).margin(3e-7));
    }
}

TEST_CASE("the elastic net is glmnet's", "[rules]") {
    Eigen::MatrixXf x(40, 3);
    std::vector<double> y;
    for (int i = 0; i < 40; ++i) {
        for (int j = 0; j < 3; ++j) x(i, j) = static_cast<float>(std::sin((i + 1) * (j + 1.3)));
        y.push_back(x(i, 0) - 0.5 * x(i, 1) + std::cos(7 * i) > 0.2 ? 1 : 0);
    }
    ElasticNet net(sequence(40), CrossEntropy{}, Outcome(y));
    net.add_columns(x);
    net.solve(0.08);
    // glmnet(x, y, "binomial", alpha = 0.5, lambda = 0.08, standardize = FALSE): the intercept, then plus
    // each coefficient
    const Eigen::MatrixXf units = (Eigen::MatrixXf(4, 3) << 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1).finished();
    CHECK(largest_difference<double>(net.scores(units),
                                     Eigen::Vector4d(-0.37722, 0.61829, -0.78398, -0.30808)) < 3e-3);
}
