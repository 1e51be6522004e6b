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

void note_coverage(const Names& tasks, const Eigen::MatrixXd& coverage, Console& console) {
    for (Index k = 0; k < coverage.cols(); ++k)
        if (coverage.col(k).minCoeff() < 1)
            console.note(concat(tasks[k], ": coverage of the model's sites is ",
                                fixed(100 * coverage.col(k).mean(), 1),
                                "% (lowest sample: ", fixed(100 * coverage.col(k).minCoeff(), 1),
                                "%); the rest were imputed from training"));
}

} // namespace tools
