#include "arguments.hpp"
#include "common/run_directory.hpp"

#include <miracle/io/knowledge_files.hpp>
#include <miracle/io/simulation_files.hpp>

namespace tools {

using namespace miracle;

void simulate(const SimulateArguments& arguments, Invocation& invocation) {
    require(arguments.annotation.empty() == arguments.pathways.empty(),
            "--annotation and --pathways go together");
    RunDirectory out(arguments.out, {"truth.tsv"}, invocation);
    const bool is_random = arguments.annotation.empty();
    const Knowledge knowledge = is_random ? simulate_knowledge(arguments.shape, invocation.seed)
                                          : io::read_knowledge(arguments.annotation, arguments.pathways);
    SimulationOptions options = arguments.options;
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    const Simulation simulation = miracle::simulate(knowledge, options);
    if (is_random)
        io::write_knowledge(knowledge, out.files().add("annotation.tsv"), out.files().add("pathways.gmt"));
    io::write_simulation(simulation, out.files());

    Report report{"MIRACLE: simulated cohorts",
                  {concat(options.cohorts, " cohorts of ", options.samples, " samples and ",
                          knowledge.annotation.size(), " sites, with a ",
                          signal_names[static_cast<std::size_t>(options.signal)], " signal of ",
                          options.effect_size(), " standard deviations.")},
                  {{"Planted pathways",
                    "The signal lies at the sites of these; a sparse or a dense one follows none.",
                    {{"task", "pathway"}}}}};
    for (const auto& pathway : simulation.shared_pathways)
        report.sections[0].table.push_back({"shared", pathway});
    for (std::size_t c = 0; c < simulation.cohorts.size(); ++c)
        for (const auto& pathway : simulation.own_pathways[c])
            report.sections[0].table.push_back({simulation.cohorts[c].name, pathway});
    out.finish(provenance(invocation), report);
    invocation.console.describe("wrote " + report.conclusions[0]);
}

} // namespace tools
