// The commands that train nothing.

#include "arguments.hpp"
#include "common/results.hpp"

#include <miracle/core/io/names.hpp>
#include <miracle/explanation/attribution.hpp>
#include <miracle/io/cohort_files.hpp>
#include <miracle/io/knowledge_files.hpp>
#include <miracle/io/model_file.hpp>
#include <miracle/io/simulation_files.hpp>

namespace tools {

using namespace miracle;

namespace {

/// Betas to predict, with the covariates that a model needs.
struct NewSamples {
    Betas betas;
    Variables covariates;
};

NewSamples read_new_samples(const ApplyArguments& arguments, const Names& known_sites,
                            const std::vector<Coding::Entry>& wanted, Invocation& invocation) {
    const NameIndex sites(known_sites);
    io::BetaFile file = io::read_beta_file(
        arguments.betas, {.m_values = arguments.m_values,
                          .is_probe = [&](const std::string& id) { return sites.find(id) >= 0; },
                          .execution = invocation.execution,
                          .notes = invocation.console.notes()});
    NewSamples samples{file.betas, {}};
    if (wanted.empty()) return samples;
    if (!arguments.samples.empty()) file.sheet = io::Table::read(arguments.samples);
    if (!file.sheet)
        throw std::invalid_argument(
            concat("the model adjusts for '", wanted[0].name, "'; give a sample sheet with --samples"));
    const io::Table sheet =
        io::align_sheet(*file.sheet, file.betas, arguments.betas, invocation.console.notes());
    for (const Coding::Entry& entry : wanted) {
        if (std::ranges::count(samples.covariates, entry.name, &Variable::name) > 0) continue;
        const Variable& covariate = samples.covariates.emplace_back(sheet.variable_like(entry));
        Names unseen = distinct(covariate.categories);
        std::erase_if(unseen, [&](const std::string& level) {
            return level.empty() || std::ranges::binary_search(entry.levels, level);
        });
        if (!unseen.empty())
            invocation.console.note(concat("training never saw '", entry.name, "' at ", examples(unseen),
                                           "; those samples get its average adjustment"));
    }
    return samples;
}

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

void attribute(const ApplyArguments& arguments, Invocation& invocation) {
    auto [model, betas, options] = prepare(arguments, invocation);
    options.samples = io::match_ids(arguments.wanted_samples, betas.samples());
    for (std::size_t i = 0; i < options.samples.size(); ++i)
        if (options.samples[i] < 0)
            fail(arguments.betas, ": there is no sample '", arguments.wanted_samples[i], "', only ",
                 examples(betas.samples()));
    io::OutputFile file(arguments.out);
    io::TableWriter table(file, {"sample", "task", "level", "name", "attribution"});
    for (const Attribution& found : miracle::attribute(model, betas, options)) {
        table.row(found.sample, found.task, "total", "logit", found.logit);
        table.row(found.sample, found.task, "total", "baseline", found.baseline);
        for (const auto& [level, shares] :
             {std::pair{"pathway", &found.pathways}, {"gene", &found.genes}, {"site", &found.sites}}) {
            std::vector<std::pair<std::string, double>> ranked(shares->begin(), shares->end());
            std::ranges::stable_sort(ranked, std::greater{},
                                     [](const auto& share) { return std::abs(share.second); });
            for (const auto& [name, share] : ranked) table.row(found.sample, found.task, level, name, share);
        }
    }
    file.commit();
}

void pack(const ApplyArguments& arguments, Invocation& invocation) {
    require_not_input(arguments.out, {arguments.betas});
    io::OutputFile file(arguments.out);
    const io::BetaFile content = io::read_beta_file(
        arguments.betas, {.m_values = arguments.m_values,
                          .scratch_directory = std::filesystem::absolute(arguments.out).parent_path(),
                          .execution = invocation.execution,
                          .notes = invocation.console.notes()});
    io::save_packed(content, file);
    file.commit();
    invocation.console.note(concat("packed ", content.betas.sample_count(), " samples and ",
                                   content.betas.probe_count(), " probes"));
}

void simulate(const SimulateArguments& arguments, Invocation& invocation) {
    require(arguments.annotation.empty() == arguments.pathways.empty(),
            "--annotation and --pathways go together");
    io::OutputDirectory out(arguments.out);
    const bool is_random = arguments.annotation.empty();
    const Knowledge knowledge = is_random ? simulate_knowledge(arguments.shape, invocation.seed)
                                          : io::read_knowledge(arguments.annotation, arguments.pathways);
    SimulationOptions options = arguments.options;
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    const Simulation simulation = miracle::simulate(knowledge, options);
    if (is_random) io::write_knowledge(knowledge, out.add("annotation.tsv"), out.add("pathways.gmt"));
    io::write_simulation(simulation, out);
    Report report{
        "MIRACLE: simulated cohorts",
        {concat(options.cohorts, " cohorts of ", options.samples, " samples and ",
                knowledge.annotation.size(), " sites, with an effect of ", options.effect,
                " standard deviations.")},
        {{"Planted pathways", "Cases are more methylated at every site of these.", {{"task", "pathway"}}}}};
    for (const auto& pathway : simulation.shared_pathways)
        report.sections[0].table.push_back({"shared", pathway});
    for (std::size_t c = 0; c < simulation.cohorts.size(); ++c)
        for (const auto& pathway : simulation.own_pathways[c])
            report.sections[0].table.push_back({simulation.cohorts[c].name, pathway});
    finish(out, provenance(invocation), report, invocation);
    invocation.console.note("wrote " + report.conclusions[0]);
}

} // namespace tools
