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
        const std::string place = place_of(model, at);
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
    const bool is_plain = !run.kinship && arguments.input.genotypes.empty();
    const auto fit_to = [&](const Data& source) {
        return funcge::fit(source, run.options, run.loss, run.bases, run.approximation);
    };
    const Fit fitted =
        run.has_whole_genome() ? fit_genome(data, run.loss, invocation.execution, run.kinship)
        : is_plain
            ? fit_to(data)
            : fit_to(allowing_for(run.kinship, data, sequence(data.rows()), run.loss, invocation.execution));
    run.out.add_table("effects.tsv", effects_table(fitted.model));
    run.out.add_table("scalars.tsv", scalars_table(fitted.model));
    if (deliver(fitted, invocation)) return;
    auto [metrics, report] = present(run, arguments, fitted, nullptr, invocation);
    if (run.has_whole_genome()) {
        report.conclusions.push_back(concat("The model predicts from ",
                                            fitted.model.projection.genome.weights.rows(),
                                            " variants: clear loci have effects of their own, and all share "
                                            "a polygenic part. funcge scan tests the loci."));
    } else {
        for (Index term = 0; term < std::ssize(fitted.model.effects.terms); ++term)
            report.conclusions.push_back(describe_term(fitted.model, term));
        if (!arguments.input.genotypes.empty())
            report.conclusions.push_back(kinship_sentence(run.kinship != nullptr, arguments));
        report.conclusions.emplace_back("Selection serves prediction and is no finding: funcge explain says "
                                        "which effects the data support.");
    }
    run.out.finish(metrics, report);
    invocation.console.summarise(effects_summary(fitted.model));
}

} // namespace tools
