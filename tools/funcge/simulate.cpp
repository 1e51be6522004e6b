#include "arguments.hpp"
#include "common/run_directory.hpp"

#include <funcge/io/simulation_files.hpp>

namespace tools {

using namespace funcge;

namespace {
Chart truth_chart(const Simulation& simulation) {
    const auto* curves = std::get_if<Curves>(&simulation.data.input);
    const MatrixXd& effects = simulation.effects;
    Chart chart{.title = "True effects",
                .x_label = curves != nullptr ? "Position" : "Gene",
                .y_label = "Effect",
                .is_wide = true};
    const Numbers x = curves != nullptr
                          ? curves->positions
                          : evenly_spaced(1, static_cast<double>(effects.rows()), effects.rows());
    for (int k = 0; k < effects.cols(); ++k) {
        const Mark line = k == 0 ? Mark::line : Mark::dashed;
        chart.series.push_back({k == 0 ? "main" : simulation.data.exposures[k - 1].name,
                                curves != nullptr ? line : Mark::rings,
                                k,
                                x,
                                {effects.col(k).begin(), effects.col(k).end()}});
    }
    return chart;
}
} // namespace

void simulate(const DesignArguments& arguments, Invocation& invocation) {
    SimulationOptions options = arguments.options;
    const Index training = options.samples;
    require(std::min(training - 1, arguments.test_samples) >= 0 &&
                std::max(training, arguments.test_samples) <= 5'000'000,
            "--samples must be 1 to 5,000,000, and --test-samples 0 to as many");
    RunDirectory out(arguments.out, {}, invocation);
    options.samples += arguments.test_samples;
    options.family = family_named(arguments.family);
    options.seed = invocation.seed;
    const Simulation simulation =
        arguments.design == DesignKind::curves ? simulate_curves(options) : simulate_genes(options);
    io::write_simulation(simulation, training, out.files());

    const Report report{"FuncGE: simulated data",
                        {concat(training, " training and ", arguments.test_samples, " test samples, with a ",
                                arguments.family, " outcome.")},
                        {{"True effects", "They are listed in truth.tsv.", {}, {truth_chart(simulation)}}}};
    out.finish(provenance(invocation), report);
    invocation.console.describe("wrote " + report.conclusions[0]);
}

} // namespace tools
