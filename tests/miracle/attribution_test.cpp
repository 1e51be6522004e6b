#include "fixtures.hpp"

TEST_CASE_METHOD(Planted, "attributions add up to the logit, and point at the planted pathways",
                 "[explanation]") {
    const Model<float> model =
        fit_any(cohorts, knowledge,
                {.architecture = {.hidden = GENERATE(Indices{}, Indices{4})}, .ensemble = 2})
            .model;
    const PredictOptions options{.tasks = {"disease2"}, .samples = {1}};
    const Attribution found = attribute(model, cohorts[1].betas, options).at(0);
    CHECK(sigmoid(found.logit) ==
          Approx(model.predict(cohorts[1].betas, options).values(0, 0)).epsilon(1e-5));
    for (const auto* level : {&found.pathways, &found.genes, &found.sites}) {
        double sum = found.baseline;
        for (const auto& share : *level) sum += share.second;
        CHECK(sum == Approx(found.logit).margin(1e-9));
    }
    CHECK(found.pathways.at(simulation.shared_pathways[0]) +
              found.pathways.at(simulation.own_pathways[1][0]) >
          0.2 * (found.logit - found.baseline));
}
