#include "fixtures.hpp"

TEST_CASE("a model holds up in another study, or says that it cannot", "[new study]") {
    const Realistic data(Signal::coherent, missing, 1);
    const Model<float> model = data.trained();
    const Cohort& test = data.simulation.test_cohorts[0];
    const double accuracy = scores_on(model, test).accuracy;
    REQUIRE(accuracy > 0.8);

    CHECK(scores_on(model, with_logits(test, [](Index, Index, double x) { return x + 0.15; })).accuracy >
          accuracy - 0.07);
    CHECK(scores_on(model, with_logits(test, [](Index, Index, double x) { return x * 1.1; })).accuracy >
          accuracy - 0.02);

    const auto moved_by = [&](double size) {
        return with_logits(test,
                           [=](Index, Index probe, double x) { return x + size * Random(probe).normal(); });
    };
    const Predictions near = model.predict(moved_by(0.3).betas);
    CHECK((near.values.array() - 0.5).abs().maxCoeff() < 0.4);
    CHECK(near.distance.minCoeff() > 1.2);
    const Cohort far = moved_by(1.2);
    CHECK(std::ranges::all_of(column(model.predict(far.betas).values, 0), is_missing));
    CHECK(scores_on(model, far).accuracy == 0);
    CHECK(is_missing(attribute(model, far.betas, {.samples = {0}}).at(0).logit));

    Indices controls;
    for (Index i = 0; i < 20; i += 2) controls.push_back(i);
    const Names ids = take(far.betas.samples(), controls);
    CHECK(scores_on(model, far, ids).balanced_accuracy > accuracy - 0.12);
    CHECK(evaluate(model, std::vector{far}, {.controls = ids})[0].rows.size() == 190);
    CHECK(model.predict(far.betas, {.samples = {33}, .controls = controls}).values(0, 0) ==
          model.predict(far.betas, {.controls = controls}).values(33, 0));
    CHECK_THROWS_WITH(scores_on(model, far, take(far.betas.samples(), sequence(6))), mentions("is a case"));
}

TEST_CASE("one aberrant probe makes no case, and absent key probes make no control", "[new study]") {
    const Realistic data(Signal::sparse, 1.2, 1);
    const Model<float> model = data.trained();
    const Cohort& test = data.simulation.test_cohorts[0];
    const Eigen::MatrixXd betas = values_of(test.betas);
    const Eigen::VectorXd before = model.predict(test.betas).values.col(0);
    const Eigen::VectorXd differences = betas.transpose() * (as_vector(test.labels).array() - 0.5).matrix();
    const Indices key = largest(differences.cwiseQuotient(centred_columns(betas).colwise().norm().transpose())
                                    .cwiseAbs()
                                    .cast<float>(),
                                12);

    for (const Index site : key) {
        const double push = std::copysign(5.0, differences[site]);
        const Cohort odd =
            with_logits(test, [&](Index, Index j, double x) { return j == site ? x + push : x; });
        const Eigen::VectorXd after = model.predict(odd.betas).values.col(0);
        CHECK((before.array() < 0.05 && after.array() > 0.9).count() <= 2);
    }
    Eigen::MatrixXd gaps = betas;
    gaps(Eigen::all, key).setConstant(missing);
    const Eigen::VectorXd after =
        model.predict(Betas::view(gaps, test.betas.samples(), test.betas.probes())).values;
    CHECK((after.array() - 0.5).abs().maxCoeff() < 0.4);
}

TEST_CASE("reconstruction restores the shared variation of probes that are hidden", "[new study]") {
    const Realistic data(Signal::coherent, 0, 1);
    const Model<float> model = data.trained();
    const Betas& test = data.simulation.test_cohorts[0].betas;
    const Eigen::MatrixXd truth = values_of(test);
    const Eigen::MatrixXd shown = truth.rightCols(2400);
    const Betas part = Betas::view(shown, test.samples(), {test.probes().begin() + 600, test.probes().end()});
    const Reconstruction sites = reconstruct(model, part);
    REQUIRE(sites.names == test.probes());
    const Eigen::MatrixXd hidden = truth.leftCols(600);
    const double left = (hidden - sites.values.topRows(600).transpose().cast<double>()).squaredNorm();
    CHECK(1 - left / centred_columns(hidden).squaredNorm() > 0.15); // the factors are 0.4 of the variance

    const Reconstruction genes = reconstruct(model, part, Resolution::genes);
    std::vector<double> own;
    for (Index site = 0; site < 3000; ++site)
        if (std::ranges::count(data.knowledge.annotation.at(sites.names[site]), genes.names[0],
                               &GeneLink::gene) > 0)
            own.push_back(sites.values(site, 7));
    CHECK(genes.values(0, 7) == Approx(mean(own)));
}
