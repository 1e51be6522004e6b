#include "presentation.hpp"

namespace tools {

using namespace funcge;

void cross_validate(const FitArguments& arguments, Invocation& invocation) {
    Fitting run(arguments, {"predictions.tsv"}, "cross-validating", invocation);
    const Data& data = run.named.data;
    CvOptions cv = arguments.cv;
    cv.kinship = run.kinship;
    const CrossValidation result =
        funcge::cross_validate(data, run.options, cv, run.loss, run.bases, run.approximation);
    run.out.add_table("predictions.tsv", held_out_table(result, data, run.named.ids, run.named.table_rows));

    const Family family = run.loss.family();
    const std::string key(family.metric.key);
    const Outcome outcome = data.outcome.rows(result.rows);
    Json metrics = data_json(run, result.rows, invocation);
    metrics.update(
        {{key, result.score}, {key + "_lower", result.interval.from}, {key + "_upper", result.interval.to}});
    if (family.has_dispersion())
        metrics["rmse"] = std::sqrt(miracle::mean_squared_error(result.predictions, outcome.values()));
    for (const Choice& choice : result.choices) metrics["choices"].push_back(choice_json(choice));

    Report report{"FuncGE: cross-validation of " + arguments.outcome,
                  {concat("Held-out ", family.metric.label, " ", fixed(result.score), " (",
                          fixed(result.interval.from), " to ", fixed(result.interval.to), ") on ",
                          result.rows.size(), " rows in ", arguments.cv.folds, " folds.")},
                  {prediction_section("Held-out predictions",
                                      "Everything, tuning included, was fitted again without each fold.",
                                      family, result.predictions, outcome)}};
    for (const auto& [baseline, predictions, score, lead] : result.baselines) {
        metrics["baselines"][baseline] = {
            {key, score}, {"lead", result.score - score}, {"lead_lower", lead.from}, {"lead_upper", lead.to}};
        report.conclusions.push_back(concat(
            baseline == "no_genes" ? "Without the genetic input: " : "Without interactions: ", fixed(score),
            "; the full model leads by ", fixed(lead.from), " to ", fixed(lead.to), "."));
        invocation.console.describe(report.conclusions.back());
    }
    run.out.finish(metrics, report);
    invocation.console.summarise(
        {{"rows", "folds", key},
         {concat(result.rows.size()), concat(arguments.cv.folds), fixed(result.score)}});
}

} // namespace tools
