// The step of `funcge fit --form published`, at the PyTorch peer's shapes, and whole default fits.

#include "speed.hpp"

#include <funcge/funcge.hpp>

namespace bench {

namespace {

struct GeShape {
    Index samples;
    Index genes;
    Index exposures;
    std::vector<Index> hidden;
    Index active_genes;
};

void time_ge_step(benchmark::State& state, const Execution& execution, const GeShape& shape) {
    funcge::Data data = funcge::simulate_genes({.samples = shape.samples, .genes = shape.genes}).data;
    data.exposures.resize(shape.exposures);
    const funcge::LinearProblem problem =
        funcge::TrainingSample(data, sequence(shape.samples), SquaredError{}).on({}, execution).problem;
    const funcge::FitOptions options{.network = {.hidden = shape.hidden,
                                                 .activation = Activation::relu,
                                                 .dense_rate = 1e-3,
                                                 .tolerance = 0},
                                     .execution = execution};
    Eigen::VectorXd start = Eigen::VectorXd::Zero(problem.design.size());
    const bool drops = shape.active_genes < shape.genes;
    std::fill(start.data() + problem.design.position(0),
              start.data() + problem.design.position(shape.active_genes), drops ? 10 : 0.5);
    funcge::PublishedTrainer<float> trainer(
        problem, start, drops ? funcge::Mcp{3, 3, 3} : funcge::Mcp{0.02, 0.01, 3},
        drops ? funcge::AnyApproximation(funcge::LocalLinear{}) : funcge::LocalQuadratic{}, options.network,
        execution, 5e-4, Random(1));
    repeat(state, [&] { trainer.advance_to(trainer.steps() + 1); });
}

void time_fit(benchmark::State& state, const Execution& execution, bool is_scalar) {
    const funcge::Data data = is_scalar
                                  ? funcge::simulate_genes({.samples = 1050, .family = Family::cox}).data
                                  : funcge::simulate_curves().data;
    const AnyLoss loss = is_scalar ? AnyLoss(funcge::Cox{}) : AnyLoss(SquaredError{});
    repeat(state,
           [&] { benchmark::DoNotOptimize(funcge::fit(data, {.execution = execution}, loss).converged); });
}

} // namespace

void add_funcge_steps() {
    const auto add_step = [](const std::string& label, const GeShape& shape) {
        add(label, [=](benchmark::State& state, const Execution& execution) {
            time_ge_step(state, execution, shape);
        });
    };
    add_step("ge_narrow", {1000, 15, 2, {100, 10}, 15});
    add_step("ge_wide", {1050, 500, 5, {1000, 100}, 500});
    add_step("ge_thinned", {1050, 500, 5, {1000, 100}, 50});
    add("fit_curves",
        [](benchmark::State& state, const Execution& execution) { time_fit(state, execution, false); });
    add("fit_genes",
        [](benchmark::State& state, const Execution& execution) { time_fit(state, execution, true); });
}

} // namespace bench
