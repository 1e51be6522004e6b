#include "fixtures.hpp"

// Each of these fails if the network does not train.

TEST_CASE("the classifier learns what no linear rule can, and only by training", "[network]") {
    const Active people;
    const bool is_product = GENERATE(false, true);
    const auto is_case = [&](const auto& a) {
        return is_product ? a[0] * a[1] > 0 : std::abs(a[0]) + std::abs(a[1]) > 1.5;
    };
    const Cohort training = people.draw(300, 1, is_case);
    const Cohort test = people.draw(300, 2, is_case);
    const Model<float> model = fit_any({training}, people.knowledge, {}).model;
    CHECK(scores_on(model, test).auroc > 0.88);
    CHECK(share_of(model, "classifier") > 0.7);
    CHECK(scores_on(fit_any({training}, people.knowledge, {.stages = {{{0, 1}, {0, 1}, {0, 1}}}}).model, test)
              .auroc < 0.65);
}

TEST_CASE_METHOD(Planted, "the stages, the loss weights, the variant and the policy all act on the result",
                 "[network]") {
    quick.early_stop = false;
    const Eigen::MatrixXd usual = fit_any(cohorts, knowledge, quick).model.predict(cohorts[0].betas).values;
    const auto change = [&](const std::function<void(FitOptions&)>& edit,
                            const AnyWeighting& policy = Uniform{}) {
        FitOptions options = quick;
        edit(options);
        return largest_difference(
            fit_any(cohorts, knowledge, options, policy).model.predict(cohorts[0].betas).values, usual);
    };
    for (int stage = 0; stage < 3; ++stage)
        CHECK(change([&](FitOptions& o) { o.stages[stage].epochs = 0; }) > 1e-4);
    CHECK(change([](FitOptions& o) { o.stages[0].weights.alpha = 0; }) > 1e-4);
    CHECK(change([](FitOptions& o) { o.dropout = 0; }) > 1e-4);
    CHECK(change([](FitOptions& o) { o.architecture.variant = Variant::plain; }) > 1e-4);
    for (const AnyWeighting& policy :
         std::vector<AnyWeighting>{PwInVal{}, RandomWeights{}, GroupDro{}, GradNorm{}, Mgda{}})
        CHECK(change([](FitOptions&) {}, policy) > 1e-4);
}

TEST_CASE("training on masked samples teaches the encoder clusters that normal nodes miss", "[network]") {
    const Active people;
    // Eight kinds of tissue, which the labels ignore.
    const auto draw = [&](std::uint64_t seed) {
        Random random(seed);
        const Cohort plain = people.draw(300, seed, [&](const auto&) { return random.below(2); });
        return with_logits(plain, [](Index i, Index site, double x) {
            return x + 0.8 * Random(7).fork(8 * site + i % 8).normal();
        });
    };
    const Cohort test = draw(2);
    const auto error = [&](int epochs) {
        const Model<float> model =
            fit_any({draw(1)}, people.knowledge, {.stages = {{{epochs, 1e-3}, {0, 1}, {0, 1}}}}).model;
        return (reconstruct(model, test.betas).values - reconstruct(model, thinned(test, 0.02).betas).values)
            .squaredNorm();
    };
    CHECK(error(50) < 0.8 * error(0));
}

TEST_CASE("the paper's literal model learns by itself", "[network]") {
    const Knowledge knowledge =
        simulate_knowledge({.sites = 300, .genes = 150, .pathways = 30, .genes_per_pathway = 8});
    const Simulation data = simulate(
        knowledge, {.cohorts = 2, .samples = 200, .effect = 1, .shared_pathways = 1, .test_samples = 200});
    const auto trained_at = [&](double rate) {
        return fit_any(data.cohorts, knowledge,
                       {.ontology = {.keep_unannotated = false},
                        .architecture = {.activation = Activation::relu, .hidden = {32}},
                        .start = Start::random,
                        .stages = {{{50, rate}, {5, rate / 10}, {5, rate / 10}}},
                        .dropout = 0,
                        .classifier_decay = 0,
                        .variance_shrinkage = 0,
                        .ensemble = 1});
    };
    const Fit<float> trained = trained_at(1e-3);
    CHECK(scores_on(trained.model, data.test_cohorts[0]).auroc > 0.9);
    CHECK(trained.history.back().reconstruction < trained.history.front().reconstruction);
    CHECK(scores_on(trained_at(1e-30).model, data.test_cohorts[0]).auroc < 0.8);
}
