// A task-weighting policy of your own, cross-validated beside ridge regression.

#include <miracle/miracle.hpp>

#include <iostream>

/// Evens out the tasks' pull on the pathway layer.
struct InverseGradientNorm {
    static miracle::TaskGradients gradients() { return miracle::TaskGradients::last_shared_layer; }

    static void weigh(const miracle::TaskStep& step, Eigen::VectorXd& gamma, miracle::Random& /*random*/) {
        for (Eigen::Index task = 0; task < gamma.size(); ++task)
            gamma[task] = step.present[task] / (step.gradients.col(task).norm() + 1e-3);
        gamma /= gamma.sum();
    }
};

int main() try {
    const auto knowledge = miracle::simulate_knowledge({.sites = 1000, .genes = 500});
    const auto cohorts =
        miracle::simulate(knowledge, {.cohorts = 2, .samples = 80, .shared_pathways = 2}).cohorts;
    const auto result =
        miracle::cross_validate(cohorts, knowledge, {.ensemble = 2}, {.repeats = 1}, InverseGradientNorm{});
    for (const auto& task : result.tasks)
        std::cout << "AUROC " << task.methods[0].auroc << ", ridge " << task.methods[1].auroc << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
