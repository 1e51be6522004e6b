#include "presentation.hpp"

namespace tools {

using namespace funcge;

void explain(const FitArguments& arguments, Invocation& invocation) {
    Fitting run(arguments, fit_outputs(arguments, {"tests.tsv", "loci.tsv"}), "resampling", invocation,
                "genome");
    ExplainOptions settings = arguments.explanation;
    settings.kinship = run.kinship;
    const Explanation result =
        funcge::explain(run.named.data, run.options, settings, run.loss, run.bases, run.approximation);
    deliver(result.fit, invocation);
    auto [metrics, report] =
        present(run, arguments, result.fit,
                {result.lower, result.upper, result.selected, settings.resamples > 0 ? settings.level : 0,
                 result.scalar_errors, result.loci},
                invocation);
    run.out.add_table("effects.tsv", effects_table(result));
    run.out.add_table("tests.tsv", tests_table(result));

    run.out.add_table("scalars.tsv", scalars_table(result));
    if (!arguments.input.genotypes.empty()) run.out.add_table("loci.tsv", loci_table(result.loci));
    metrics.update(null_json(result.null));

    std::vector<Names> summary{{"term", "p"}};
    Names verdicts;
    const Model& model = result.fit.model;
    for (const auto& [term, p, given] : result.tests) {
        metrics["tests"][term] = p;
        summary.push_back({term, significant(p)});
        verdicts.push_back(concat(p < 0.05 ? "Evidence of " : "No clear evidence of ",
                                  term == "main" ? "a genetic effect" : "an interaction with " + term,
                                  " (p = ", significant(p), ").",
                                  p >= 0.05 && given < 0.05
                                      ? concat(" It shows on the outcome's given scale (p = ",
                                               significant(given), "), but a rescaling removes it.")
                                      : ""));
        if (const auto locus = std::ranges::find(result.loci, term, &Locus::term); locus != result.loci.end())
            verdicts.back() += " " + describe_locus(*locus);
        for (Index k = 0; p < 0.05 && result.loci.empty() && k < std::ssize(model.effects.terms); ++k)
            if (model.effects.terms[k] == term || model.effects.terms[k].starts_with(term + "="))
                verdicts.back() += " " + describe_term(model, k);
    }
    verdicts.push_back(kinship_sentence(result.null.has_kinship, arguments));
    if (!result.null.has_kinship && !arguments.input.genotypes.empty())
        invocation.console.note(verdicts.back());
    note_convergence(result.null, invocation.console, verdicts);
    if (!result.loci.empty()) report.sections.insert(report.sections.begin() + 1, loci_section(result.loci));
    report.conclusions = joined(verdicts, report.conclusions);
    run.out.finish(metrics, report);
    invocation.console.summarise(summary);
}

} // namespace tools
