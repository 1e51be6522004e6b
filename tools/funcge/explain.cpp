#include "presentation.hpp"

namespace tools {

using namespace funcge;

void explain(const FitArguments& arguments, Invocation& invocation) {
    Fitting run(arguments, fit_outputs(arguments, {"tests.tsv"}), "resampling", invocation);
    const ExplainOptions& settings = arguments.explanation;
    const Explanation result =
        funcge::explain(run.named.data, run.options, settings, run.loss, run.bases, run.approximation);
    auto [metrics, report] =
        present(run, arguments, result.fit,
                {result.lower, result.upper, result.selected, settings.resamples > 0 ? settings.level : 0},
                invocation);
    run.out.add_table("effects.tsv", effects_table(result));
    run.out.add_table("tests.tsv", tests_table(result));

    std::vector<Names> summary{{"term", "p"}};
    Names verdicts;
    for (const auto& [term, p] : result.tests) {
        metrics["tests"][term] = p;
        summary.push_back({term, significant(p)});
        verdicts.push_back(concat(p < 0.05 ? "Evidence of " : "No clear evidence of ",
                                  verdicts.empty() ? "a genetic effect" : "an interaction with " + term,
                                  " (p = ", significant(p), ")."));
    }
    report.conclusions = joined(verdicts, report.conclusions);
    run.out.finish(metrics, report);
    print_table(summary);
}

} // namespace tools
