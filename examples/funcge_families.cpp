// One fit for each kind of outcome, with everything tuned on the training rows.

#include <funcge/funcge.hpp>

#include <iostream>

using namespace funcge;

int main() try {
    const Indices training = sequence(500);

    const Data trait = simulate_curves({.samples = 501}).data;
    const Model mean = fit_rows(trait, training).model;
    std::cout << "main and interaction effects at t = 0.1: " << mean.curves(std::vector{0.1}) << '\n';

    const Data disease = simulate_curves({.samples = 501, .family = Family::binary}).data;
    const Model risk = fit_rows(disease, training, {}, CrossEntropy{}).model;
    std::cout << "a new sample's probability: " << risk.predict(disease, {.rows = {500}}) << '\n';

    // Scalar genes make the model ScalarGE.
    const Data survival = simulate_genes({.samples = 501, .family = Family::cox, .genes = 50}).data;
    const Model hazard = fit_rows(survival, training, {}, Cox{Ties::breslow}).model;
    std::cout << "its survival to times 0.1 and 1: " << hazard.survival(survival, {0.1, 1}, {.rows = {500}})
              << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
