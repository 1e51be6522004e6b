#include "fixtures.hpp"

TEST_CASE("the defaults find every kind of signal beneath the factors", "[prior]") {
    const auto [signal, least] = GENERATE(table<Signal, double>({{Signal::coherent, 0.9},
                                                                 {Signal::mixed, 0.9},
                                                                 {Signal::sparse, 0.9},
                                                                 {Signal::dense, 0.63},
                                                                 {Signal::subtypes, 0.85}}));
    const Realistic data(signal);
    const Model<float> model = data.trained();
    for (const CohortEvaluation& found : evaluate(model, data.simulation.test_cohorts)) {
        CHECK(found.scores.auroc > least);
        CHECK(found.unjudged <= 1);
    }
}

TEST_CASE("a shift of the whole array in cases is found, although levelling would remove it", "[prior]") {
    Realistic data(Signal::dense, 0, 1);
    for (Cohort* cohort : {&data.simulation.cohorts[0], &data.simulation.test_cohorts[0]})
        *cohort = with_logits(*cohort,
                              [](Index i, Index, double x) { return x - 0.05 * static_cast<double>(i % 2); });
    CHECK(scores_on(data.trained(), data.simulation.test_cohorts[0]).auroc > 0.9);
}

TEST_CASE("noise gets probabilities near the share of cases", "[prior]") {
    const Realistic data(Signal::dense, 0, 4);
    for (const CohortEvaluation& found : evaluate(data.trained(), data.simulation.test_cohorts))
        CHECK(found.scores.brier < 0.27);
}

TEST_CASE_METHOD(Planted, "the untrained network scores as the prior's rule does, fold by fold", "[prior]") {
    const Study study(cohorts);
    Random random(1);
    const auto prepared = detail::MemberBuilder<float>(study, study.all_rows(), quick)
                              .prepare(knowledge, {study.all_rows(), {}}, random);
    Tape<float> tape;
    const TaskData<float>& data = prepared.data[1];
    CHECK(largest_difference<double>(prepared.member.scores(tape, data.feed, 1, data.training),
                                     prepared.start->rules[1].held_out) < 1e-3);
}

TEST_CASE("the mixture's posterior mean is the closed form of one normal", "[prior]") {
    const Eigen::MatrixXf z = (Eigen::MatrixXf(2, 2) << 3, -1, 0.5, 2).finished();
    const prior::EffectMixture mixture(z, Eigen::Vector2d(1, 1));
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

TEST_CASE("the factors are those that stand above the noise", "[prior]") {
    const Signal signal = GENERATE(Signal::planted, Signal::sparse);
    const Cohort cohort = Realistic(signal, 0, 1).simulation.cohorts[0];
    const Indices samples = sequence(150);
    const Indices sites = sequence(3000);
    const std::vector<int> probes(sites.begin(), sites.end());
    const Eigen::MatrixXd none(150, 0);
    const Reading logits{.is_logit = true};
    const Scaling<float> scaling(
        site_statistics({}, cohort.betas, samples, probes, cohort.labels, none, logits), 1, logits);
    const Feed<float> feed(cohort.betas, probes, scaling, none);
    const SiteMatrix x(feed, samples, {});
    const prior::Contrast contrast(prior::SampleSpace(x, {}), samples, as_vector(cohort.labels), none, 3000);
    CHECK(contrast.factors.count() == (signal == Signal::planted ? 0 : 8));
    CHECK(prior::site_contrasts(x, {contrast})[0].adjusted.z().squaredNorm() / 3000 ==
          Approx(1).margin(0.08));
}

TEST_CASE("the vector logarithm keeps its bound on each instruction set", "[prior]") {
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

TEST_CASE("the elastic net is glmnet's", "[prior]") {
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
