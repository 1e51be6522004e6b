#include "fixtures.hpp"

TEST_CASE_METHOD(Planted, "attributions add up to the logit, and point at the planted pathways",
                 "[explanation]") {
    const Model<float> model = fit_any(cohorts, knowledge,
                                       {.architecture = {.hidden = GENERATE(Indices{}, Indices{4})},
                                        .start = GENERATE(Start::prior, Start::informed),
                                        .ensemble = 2})
                                   .model;
    const PredictOptions options{.tasks = {"disease2"}, .samples = {1}};
    const Attribution found = attribute(model, cohorts[1].betas, options).at(0);
    CHECK(sigmoid(found.logit) ==
          Approx(model.predict(cohorts[1].betas, options).values(0, 0)).epsilon(1e-5));
    for (const auto* level : {&found.pathways, &found.genes, &found.sites}) {
        double sum = found.baseline;
        for (const auto& share : *level) sum += share.second;
        CHECK(sum == Approx(found.logit).margin(1e-3));
    }
    CHECK(found.pathways.at(simulation.shared_pathways[0]) +
              found.pathways.at(simulation.own_pathways[1][0]) >
          0.2 * (found.logit - found.baseline));
}

TEST_CASE("attributions of a class add up for any sample, and name the pathways that act together",
          "[explanation]") {
    const Active people;
    const Cohort cohort = people.draw(400, 1, [](const auto& a) {
        return a[2] * a[4] > 0.3 ? 0 : a[2] * a[4] < -0.3 ? 1 : 2;
    });
    const Names classes = each_of(cohort.labels, [](double label) { return concat(label); });
    const Model<float> model = fit_any(split_classes(cohort, classes), people.knowledge, {}).model;
    const PredictOptions options{.tasks = {"d=0"}, .samples = sequence(20)};
    std::map<std::string, double> sizes;
    for (const Cohort& form : {cohort, thinned(cohort, 0.7), thinned(cohort, 0.3, true)}) {
        const Eigen::VectorXd chances = model.predict(form.betas, options).values;
        const std::vector<Attribution> all = attribute(model, form.betas, options);
        for (Index i = 0; i < 20; ++i) {
            CHECK(sigmoid(all[i].logit) == Approx(chances[i]).epsilon(1e-5));
            for (const auto* level : {&all[i].pathways, &all[i].genes, &all[i].sites})
                CHECK(all[i].baseline +
                          sum(each_of(*level, [](const auto& share) { return share.second; })) ==
                      Approx(all[i].logit).margin(2e-3));
            for (const auto& [pathway, share] : all[i].pathways) sizes[pathway] += std::abs(share);
        }
    }
    CHECK(std::min(sizes["P2"], sizes["P4"]) >
          3 * std::max({sizes["P0"], sizes["P1"], sizes["P3"], sizes["P5"]}));
}
