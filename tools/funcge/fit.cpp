#include "presentation.hpp"

namespace tools {

using namespace funcge;

namespace {
std::vector<Names> effects_summary(const Model& model) {
    const MatrixXd estimates = model.reported_effects();
    std::vector<Names> rows{{"term", "not zero", "largest effect", "at"}};
    for (Index k = 0; k < estimates.cols(); ++k) {
        Index at = 0;
        const bool is_null = estimates.col(k).cwiseAbs().maxCoeff(&at) == 0;
        const std::string place =
            model.projection.basis ? concat(model.positions[at]) : model.projection.panel.genes[at];
        rows.push_back({model.effects.terms[k],
                        concat((estimates.col(k).array() != 0).count(), " of ", estimates.rows()),
                        significant(estimates(at, k)), is_null ? "" : place});
    }
    return rows;
}
} // namespace

void fit(const FitArguments& arguments, Invocation& invocation) {
    Fitting run(arguments, fit_outputs(arguments), "fitting", invocation);
    const Data& data = run.named.data;
    const auto fit_to = [&](const Data& source) {
        return funcge::fit(source, run.options, run.loss, run.bases, run.approximation);
    };
    const Fit fitted =
        run.kinship
            ? fit_to(allowing_for(run.kinship, data, sequence(data.rows()), run.loss, invocation.execution))
            : fit_to(data);
    run.out.add_table("effects.tsv", effects_table(fitted.model));
    run.out.add_table("scalars.tsv", scalars_table(fitted.model));
    if (deliver(fitted, invocation)) return;
    auto [metrics, report] = present(run, arguments, fitted, {}, invocation);
    for (Index term = 0; term < std::ssize(fitted.model.effects.terms); ++term)
        report.conclusions.push_back(describe_term(fitted.model, term));
    if (!arguments.input.genotypes.empty())
        report.conclusions.push_back(kinship_sentence(run.kinship != nullptr, arguments));
    report.conclusions.emplace_back("Selection is no test: funcge explain adds p-values and bands.");
    run.out.finish(metrics, report);
    invocation.console.summarise(effects_summary(fitted.model));
}

} // namespace tools
