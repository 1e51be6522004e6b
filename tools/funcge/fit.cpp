#include "presentation.hpp"

namespace tools {

using namespace funcge;

namespace {
void print_effects(const Model& model) {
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
    print_table(rows);
}
} // namespace

void fit(const FitArguments& arguments, Invocation& invocation) {
    Fitting run(arguments, fit_outputs(arguments), "fitting", invocation);
    const Fit fitted = funcge::fit(allowing_for(run.kinship, run.named.data, sequence(run.named.data.rows()),
                                                run.loss, invocation.execution),
                                   run.options, run.loss, run.bases, run.approximation);
    auto [metrics, report] = present(run, arguments, fitted, {}, invocation);
    run.out.add_table("effects.tsv", effects_table(fitted.model));
    run.out.add_table("scalars.tsv", scalars_table(fitted.model));
    for (Index term = 0; term < std::ssize(fitted.model.effects.terms); ++term)
        report.conclusions.push_back(describe_term(fitted.model, term));
    if (!arguments.input.genotypes.empty())
        report.conclusions.push_back(kinship_sentence(run.kinship != nullptr, arguments));
    report.conclusions.emplace_back("Selection is no test: funcge explain adds p-values and bands.");
    run.out.finish(metrics, report);
    print_effects(fitted.model);
}

} // namespace tools
