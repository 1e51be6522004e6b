// The commands that train nothing.

#include "common/results.hpp"
#include "inputs.hpp"

#include <miracle/io/model_file.hpp>
#include <miracle/io/simulation_files.hpp>

namespace tools {

using namespace miracle;

namespace {

struct Application {
    Model<float> model;
    Betas betas;
    PredictOptions options;
};

Application prepare(const ApplyArguments& arguments, Invocation& invocation) {
    require(arguments.min_coverage >= 0 && arguments.min_coverage <= 1,
            "--min-coverage takes a share from 0 to 1");
    require_not_input(arguments.out, {arguments.model, arguments.betas, arguments.samples});
    Model<float> model = io::load_model(arguments.model);
    std::vector<Coding::Entry> wanted;
    for (const auto& task : arguments.tasks.empty() ? model.task_names() : arguments.tasks)
        std::ranges::copy(model.tasks[model.task_index(task)].covariates.entries, std::back_inserter(wanted));
    NewSamples samples = read_new_samples(arguments, model.members[0].ontology->sites, wanted, invocation);
    return {std::move(model),
            samples.betas,
            {.tasks = arguments.tasks,
             .covariates = std::move(samples.covariates),
             .min_coverage = arguments.min_coverage,
             .execution = invocation.execution}};
}

void note_coverage(const Names& tasks, const Eigen::MatrixXd& coverage, Console& console) {
    for (Index k = 0; k < coverage.cols(); ++k)
        if (coverage.col(k).minCoeff() < 1)
            console.note(concat(tasks[k], ": coverage of the model's sites is ",
                                fixed(100 * coverage.col(k).mean(), 1),
                                "% (lowest sample: ", fixed(100 * coverage.col(k).minCoeff(), 1),
                                "%); the rest were imputed from training"));
}

} // namespace

void predict(const ApplyArguments& arguments, Invocation& invocation) {
    const auto [model, betas, options] = prepare(arguments, invocation);
    const Predictions predictions = model.predict(betas, options);
    note_coverage(predictions.tasks, predictions.coverage, invocation.console);
    io::OutputFile file(arguments.out);
    Names header = predictions.tasks;
    header.insert(header.begin(), "sample");
    io::TableWriter table(file, header);
    for (Index i = 0; i < predictions.values.rows(); ++i)
        table.row(predictions.samples[i], predictions.values.row(i));
    file.commit();
}

void embed(const ApplyArguments& arguments, Invocation& invocation) {
    const auto [model, betas, options] = prepare(arguments, invocation);
    const Embedding embedding = model.embed(betas, options);
    note_coverage(embedding.tasks, embedding.coverage, invocation.console);
    io::OutputFile file(arguments.out);
    Names header = embedding.pathways;
    header.insert(header.begin(), {"sample", "task"});
    io::TableWriter table(file, header);
    for (std::size_t k = 0; k < embedding.tasks.size(); ++k)
        for (std::size_t i = 0; i < embedding.samples.size(); ++i)
            table.row(embedding.samples[i], embedding.tasks[k],
                      std::span(&embedding.values(k, i, 0), embedding.pathways.size()));
    file.commit();
}

void simulate(const SimulateArguments& arguments, Invocation& invocation) {
    require(arguments.annotation.empty() == arguments.pathways.empty(),
            "--annotation and --pathways go together");
    io::OutputDirectory out(arguments.out);
    const bool is_random = arguments.annotation.empty();
    const Knowledge knowledge = is_random ? simulate_knowledge(arguments.shape, invocation.seed)
                                          : read_knowledge(arguments.annotation, arguments.pathways);
    SimulationOptions options = arguments.options;
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    const Simulation simulation = miracle::simulate(knowledge, options);
    if (is_random) io::write_knowledge(knowledge, out.add("annotation.tsv"), out.add("pathways.gmt"));
    io::write_simulation(simulation, out);
    out.commit();
    invocation.console.note(concat("wrote ", options.cohorts, " cohorts of ", options.samples,
                                   " samples and ", knowledge.annotation.size(), " sites to ",
                                   arguments.out));
}

} // namespace tools
