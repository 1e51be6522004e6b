#include "application.hpp"
#include "inputs.hpp"

#include <miracle/io/knowledge_files.hpp>
#include <miracle/io/new_samples.hpp>

namespace tools {

using namespace miracle;

Application::Application(const ApplyArguments& arguments, Invocation& invocation)
    : out(arguments.out, reading_betas(invocation, arguments.betas)),
      model(model_in(arguments.model, invocation)), options(arguments.options) {
    if (arguments.min_coverage != "auto")
        options.min_coverage = io::parse_number(arguments.min_coverage).value_or(-1);
    require(arguments.min_coverage == "auto" || (options.min_coverage >= 0 && options.min_coverage <= 1),
            "--min-coverage takes a share from 0 to 1");
    const io::BetaOptions reading{
        .m_values = arguments.m_values,
        .execution = invocation.execution,
        .notes = invocation.console.notes(),
        .positions = arguments.positions.empty() ? nullptr : io::read_positions(arguments.positions)};
    io::BetaFile file = betas_in(arguments.betas, io::reading_for(*model, reading), invocation);
    if (!arguments.samples.empty()) file.sheet = sheet_in(arguments.samples, invocation);
    io::NewSamples samples = io::new_samples(*model, file, arguments.betas, options.tasks, reading.notes);
    betas = samples.betas;
    options.covariates = std::move(samples.covariates);
    options.execution = invocation.execution;
    if (!arguments.controls.empty())
        options.controls =
            NameIndex(betas.samples()).find_all(controls_in(arguments.controls, betas.samples(), invocation));
}

Predictions Application::checked_predictions(const std::string& consequence, Console& console) const {
    Predictions found = model->predict(betas, options);
    for (const auto& group : model->groups(options.tasks)) {
        const Index k = group.columns[0];
        const Task& task = group.predictor->tasks[group.tasks[0]];
        const std::string& name = task.class_of.empty() ? task.name : task.class_of;
        const char* remedy = options.controls.empty() && task.can_be_anchored()
                                 ? "; if they are from another study, anchor the model with --controls"
                                 : "";
        if (found.coverage.col(k).minCoeff() < 1)
            console.note(concat(name, ": coverage of the model's sites is ",
                                fixed(100 * found.coverage.col(k).mean(), 1),
                                "% (lowest sample: ", fixed(100 * found.coverage.col(k).minCoeff(), 1),
                                "%); the rest were imputed"));
        Names unjudged;
        for (Index i = 0; i < found.values.rows(); ++i)
            if (is_missing(found.values(i, k))) unjudged.push_back(found.samples[i]);
        if (!unjudged.empty())
            console.note(concat(name, ": ", consequence, " for ", unjudged.size(),
                                " samples that lie too far from the training samples to be judged: ",
                                examples(unjudged), remedy));
        else if (2 * (found.distance.col(k).array() > 1.3).count() > found.distance.rows())
            console.note(concat(name, ": most samples lie further out than the training samples did, so ",
                                task.family.range == Range::flag ? "their probabilities are less extreme"
                                                                 : "their values may be off",
                                remedy));
    }
    return found;
}

} // namespace tools
