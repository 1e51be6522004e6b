#include "fixtures.hpp"

namespace {
TaskStep step_with(const Eigen::VectorXd& losses, const Eigen::MatrixXd& gradients = {}) {
    return {losses, (losses.array() > 0).cast<double>(), Eigen::VectorXd::Zero(losses.size()), gradients};
}

template <class Policy>
Eigen::VectorXd after(Policy policy, const std::vector<TaskStep>& steps) {
    Random random(1);
    Eigen::VectorXd gamma = Eigen::VectorXd::Constant(steps[0].losses.size(), 1.0 / steps[0].losses.size());
    for (const TaskStep& step : steps) policy.weigh(step, gamma, random);
    return gamma;
}
} // namespace

TEST_CASE("RW is a softmax of fresh standard normals", "[weighting]") {
    Random random(1);
    Eigen::VectorXd gamma(2);
    double squares = 0;
    for (int step = 0; step < 20'000; ++step) {
        RandomWeights::weigh({}, gamma, random);
        squares += std::pow(std::log(gamma[0] / gamma[1]), 2) / 20'000;
    }
    CHECK(gamma.sum() == Approx(1));
    CHECK(squares == Approx(2).margin(0.06)); // the variance of a difference of two
}

TEST_CASE("GroupDRO exponentiates the summed losses", "[weighting]") {
    const Eigen::VectorXd gamma = after(
        GroupDro(std::log(2.0)), {step_with(Eigen::Vector3d(1, 2, 0)), step_with(Eigen::Vector3d(0, 1, 2))});
    CHECK(gamma.isApprox(Eigen::Vector3d(2, 8, 4) / 14));
    CHECK(after(GroupDro(1), {step_with(Eigen::Vector2d(5000, 1)), step_with(Eigen::Vector2d(1, 5000))})[1] ==
          Approx(0.5));
}

TEST_CASE("GradNorm descends toward its targets", "[weighting]") {
    // Norms 3 and 1. Step 1: G = (3, 1) against (2, 2), so γ = (0.7, 1.1) · 2/1.8.
    // Step 2: r = (1.6, 0.4) and mean G = 16/9 give targets (3.60, 0.45) for G = (2.33, 1.22).
    const Eigen::MatrixXd gradients = Eigen::Vector2d(3, 1).asDiagonal();
    const TaskStep first = step_with(Eigen::Vector2d(2, 4), gradients);
    CHECK(after(GradNorm(1.5, 0.1), {first}).isApprox(Eigen::Vector2d(7, 11) / 9));
    CHECK(after(GradNorm(1.5, 0.1), {first, step_with(Eigen::Vector2d(2, 1), gradients)})
              .isApprox(Eigen::Vector2d(7.0 / 9 + 0.3, 11.0 / 9 - 0.1) / 1.1));
}

TEST_CASE("MGDA finds the shortest point of the gradients' hull", "[weighting]") {
    const Eigen::Vector3d all(1, 1, 1);
    // Orthogonal gradients get weights in inverse proportion to their squared norms.
    const Eigen::MatrixXd orthogonal = Eigen::Vector3d(1, 2, 4).asDiagonal();
    CHECK(after(Mgda{}, {step_with(all, orthogonal)}).isApprox(Eigen::Vector3d(16, 4, 1) / 21, 1e-7));
    CHECK(after(Mgda{}, {step_with(Eigen::Vector3d(0, 1, 1), orthogonal)})
              .isApprox(Eigen::Vector3d(0, 0.8, 0.2), 1e-7));
    const Eigen::MatrixXd one_dominated = (Eigen::MatrixXd(2, 3) << 1, 1, 5, 1, -3, 0).finished();
    CHECK(after(Mgda{}, {step_with(all, one_dominated)}).isApprox(Eigen::Vector3d(0.75, 0.25, 0), 1e-7));
}

TEST_CASE_METHOD(Planted, "a policy gets each task's own gradient, and asking changes nothing",
                 "[weighting]") {
    struct Watcher {
        std::vector<TaskStep>* seen;
        static TaskGradients gradients() { return TaskGradients::last_shared_layer; }
        void weigh(const TaskStep& step, Eigen::VectorXd& /*gamma*/, Random& /*random*/) const {
            seen->push_back(step);
        }
    };
    std::vector<TaskStep> seen;
    quick = published();
    quick.ensemble = 1;
    quick.batch = 1;
    const Model<float> watched = fit_any(cohorts, knowledge, quick, Watcher{&seen}).model;
    CHECK((watched.predict(cohorts[0].betas).values ==
           fit_any(cohorts, knowledge, quick).model.predict(cohorts[0].betas).values));
    CHECK(seen.back().gradients.rows() == members_of(watched)[0].network.to_mean.weights.size());
    for (Index task = 0; task < 2; ++task)
        CHECK((seen.back().gradients.col(task).norm() > 0) == (seen.back().present[task] == 1));
}

TEST_CASE_METHOD(Planted, "every weighting stays finite with cohorts of 200 and 4, and with one task",
                 "[weighting]") {
    std::vector<Cohort> uneven =
        simulate(knowledge, {.cohorts = 2, .samples = 200, .effect = 1, .shared_pathways = 1}).cohorts;
    std::fill(uneven[1].labels.begin() + 4, uneven[1].labels.end(), missing); // so most batches lack the task
    if (GENERATE(false, true)) uneven.pop_back();
    quick.site_rules = false;
    for (const AnyWeighting& policy :
         std::vector<AnyWeighting>{Uniform{}, PwInVal{}, RandomWeights{}, GroupDro{}, GradNorm{}, Mgda{}}) {
        const Fit<float> fitted = fit_any(uneven, knowledge, quick, policy);
        for (const EpochRecord& record : fitted.history)
            REQUIRE(is_finite(record.loss + record.task_weights.sum()));
        const Eigen::MatrixXd predicted = fitted.model.predict(uneven[0].betas, {.abstains = false}).values;
        CHECK(is_finite(predicted.sum()));
        CHECK(auroc(as_values(predicted.col(0)), uneven[0].labels) > 0.9);
    }
}
