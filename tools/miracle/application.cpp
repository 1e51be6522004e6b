#include "application.hpp"
#include "inputs.hpp"

#include <miracle/io/new_samples.hpp>

namespace tools {

using namespace miracle;

Application::Application(const ApplyArguments& arguments, Invocation& invocation)
    : out(arguments.out, reading_betas(invocation, arguments.betas)),
      model(model_in(arguments.model, invocation)), options(arguments.options) {
    require(options.min_coverage >= 0 && options.min_coverage <= 1,
            "--min-coverage takes a share from 0 to 1");
    const io::BetaOptions reading{.m_values = arguments.m_values,
                                  .execution = invocation.execution,
                                  .notes = invocation.console.notes()};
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
    const char* remedy =
        options.controls.empty() ? "; if they are from another study, anchor the model with --controls" : "";
    for (Index k = 0; k < found.values.cols(); ++k) {
        if (found.coverage.col(k).minCoeff() < 1)
            console.note(concat(found.tasks[k], ": coverage of the model's sites is ",
                                fixed(100 * found.coverage.col(k).mean(), 1),
                                "% (lowest sample: ", fixed(100 * found.coverage.col(k).minCoeff(), 1),
                                "%); the rest were imputed from training"));
        Names unjudged;
        for (Index i = 0; i < found.values.rows(); ++i)
            if (is_missing(found.values(i, k))) unjudged.push_back(found.samples[i]);
        if (!unjudged.empty())
            console.note(concat(found.tasks[k], ": ", consequence, " for ", unjudged.size(),
                                " samples that lie too far from the training samples to be judged: ",
                                examples(unjudged), remedy));
        else if (2 * (found.distance.col(k).array() > 1.3).count() > found.distance.rows())
            console.note(concat(found.tasks[k],
                                ": most samples lie further out than the training samples did, so their "
                                "probabilities are less extreme",
                                remedy));
    }
    return found;
}

} // namespace tools
