#include <miracle/miracle.hpp>

#include <iostream>

int main() {
    const auto knowledge = miracle::simulate_knowledge({.sites = 2000, .genes = 800});
    auto cohorts = miracle::simulate(knowledge, {.cohorts = 2, .samples = 200}).cohorts;
    cohorts[0].labels[1] = miracle::missing; // a case, whose label training does not see

    const auto model = miracle::fit(cohorts, knowledge).model;
    std::cout << "its probability: " << model.predict(cohorts[0].betas).values(1, 0) << '\n';
}
