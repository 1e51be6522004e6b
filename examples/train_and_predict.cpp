#include <miracle/miracle.hpp>

#include <iostream>

int main() try {
    const auto knowledge = miracle::simulate_knowledge({.sites = 2000, .genes = 800});
    auto cohorts = miracle::simulate(knowledge, {.cohorts = 2, .samples = 200}).cohorts;

    // Hide 40 labels of the first disease, train, and predict those samples.
    const auto truth = miracle::take(cohorts[0].labels, miracle::sequence(40));
    std::fill_n(cohorts[0].labels.begin(), 40, miracle::missing);
    const auto model = miracle::fit(cohorts, knowledge, {.seed = 7}).model;
    const auto predicted = model.predict(cohorts[0].betas, {.samples = miracle::sequence(40)});

    std::cout << "held-out AUROC: " << miracle::auroc(miracle::as_values(predicted.values.col(0)), truth)
              << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
