#include "presentation.hpp"

namespace tools {

using namespace funcge;

namespace {
/// Also counts the term's supported stretches or genes.
std::string verdict_on(const Explanation& found, const TermTest& test, Index& count) {
    const auto& [term, p, given] = test;
    const Model& model = found.fit.model;
    std::string places;
    bool is_estimated = false;
    for (Index k = 0; k < std::ssize(model.effects.terms); ++k) {
        const std::string& own = model.effects.terms[k];
        if (own != term && !own.starts_with(term + "=")) continue;
        count += model.projection.basis ? std::ranges::count(found.stretches, own, &Stretch::term)
                                        : std::lround(found.supported.col(k).sum());
        is_estimated = is_estimated || !model.effects.coefficients.row(k).isZero(0);
        if (const std::string sentence = describe_support(found, k); !sentence.empty())
            places += " " + sentence;
    }
    for (const Locus& locus : found.loci)
        if (locus.term == term) places += " " + describe_locus(locus);
    const std::string what = concat(term == "main" ? "a genetic effect" : "an interaction with " + term,
                                    " (p = ", significant(p), ")");
    if (p >= 0.05)
        return concat("No clear evidence of ", what, " in the input as a whole.",
                      given < 0.05
                          ? concat(" It shows on the outcome's given scale (p = ", significant(given),
                                   "), but a rescaling removes it.")
                          : "",
                      places);
    if (count == 0 || !is_estimated)
        return concat("Undecided: the test points to ", what, ", but ",
                      count == 0 ? "the data do not say where it lies."
                                 : "the fit gained nothing from it and left it at zero.",
                      places);
    return concat("Evidence of ", what, ".", places);
}
} // namespace

void explain(const FitArguments& arguments, Invocation& invocation) {
    require(arguments.input.genotypes.empty() || !arguments.input.region.empty(),
            "--genotypes needs a --region; funcge scan tests a whole genome");
    Fitting run(arguments, fit_outputs(arguments, {"tests.tsv", "loci.tsv", "stretches.tsv"}), "explaining",
                invocation);
    ExplainOptions settings = arguments.explanation;
    settings.kinship = run.kinship;
    const Explanation result =
        funcge::explain(run.named.data, run.options, settings, run.loss, run.bases, run.approximation);
    deliver(result.fit, invocation);
    auto [metrics, report] = present(run, arguments, result.fit, &result, invocation);
    run.out.add_table("effects.tsv", effects_table(result));
    run.out.add_table("tests.tsv", tests_table(result));

    if (result.fit.model.projection.basis) run.out.add_table("stretches.tsv", stretches_table(result));
    run.out.add_table("scalars.tsv", scalars_table(result));
    if (!arguments.input.genotypes.empty()) run.out.add_table("loci.tsv", loci_table(result.loci));
    metrics.update(null_json(result.null));

    std::vector<Names> summary{
        {"term", "p", result.fit.model.projection.basis ? "supported stretches" : "supported genes"}};
    Names verdicts;
    for (const TermTest& test : result.tests) {
        metrics["tests"][test.term] = test.p;
        Index count = 0;
        verdicts.push_back(verdict_on(result, test, count));
        summary.push_back({test.term, significant(test.p), concat(count)});
    }
    verdicts.push_back(kinship_sentence(result.null.has_kinship, arguments));
    if (!result.null.has_kinship && !arguments.input.genotypes.empty())
        invocation.console.note(verdicts.back());
    note_convergence(result.null, invocation.console, verdicts);
    if (!result.variant_p.empty())
        report.sections.insert(report.sections.begin() + 1, variants_section(result));
    if (!result.loci.empty()) report.sections.insert(report.sections.begin() + 1, loci_section(result.loci));
    report.conclusions = joined(verdicts, report.conclusions);
    run.out.finish(metrics, report);
    invocation.console.summarise(summary);
}

} // namespace tools
