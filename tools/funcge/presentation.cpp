#include "presentation.hpp"

#include <funcge/io/model_file.hpp>

namespace tools {

using namespace funcge;

constexpr const char* unconverged =
    "The fit did not converge, so its effects may be far from their best values.";

Json choice_json(const Choice& choice) {
    return {{"form", name(choice.form)},
            {"basis_size", choice.basis_size},
            {"ridge", choice.shrinkage.ridge},
            {"smoothness", choice.shrinkage.smoothness},
            {"interaction_shrinkage", choice.shrinkage.interactions},
            {"lambda", choice.lambda},
            {"lambda_ratio", choice.lambda_ratio},
            {"concavity", choice.concavity},
            {"frobenius", choice.frobenius},
            {"steps", choice.steps},
            {"under_link", choice.under_link}};
}

Json data_json(const Fitting& run, const Indices& used, const Invocation& invocation) {
    const io::NamedData& named = run.named;
    Json metrics = provenance(invocation);
    metrics["family"] = run.loss.family().name;
    metrics["rows"] = used.size();
    metrics["left_out"] = Json::array();
    for (Index row = 0; row < named.data.rows(); ++row)
        if (!std::ranges::binary_search(used, row))
            metrics["left_out"].push_back(
                {{"sample", named.ids[row]}, {"reason", named.data.gap(row, true)}});
    return metrics;
}

Json null_json(const NullSummary& null) {
    Json json{{"kinship", null.has_kinship ? "random effect" : "none"},
              {"reml_converged", null.converged},
              {"rescaled", null.is_rescaled}};
    for (const auto& [component, share] : null.variances) json["variance_components"][component] = share;
    return json;
}

Names fit_outputs(const FitArguments& arguments, const Names& more) {
    Names names{"model.funcge", "effects.tsv", "scalars.tsv", "tuning.tsv"};
    if (family_named(arguments.family).range == Range::time) names.emplace_back("baseline.tsv");
    return joined(names, more);
}

bool deliver(const Fit& fitted, Invocation& invocation) {
    if (!fitted.converged) invocation.console.note(unconverged);
    return invocation.deliver(std::make_shared<const Model>(fitted.model));
}

std::pair<Json, Report> present(Fitting& run, const FitArguments& arguments, const Fit& fitted,
                                const Explanation* explained, Invocation& invocation) {
    const Model& model = fitted.model;
    const io::NamedData& named = run.named;
    if (!run.has_whole_genome())
        invocation.console.describe(concat(
            "chose the ", name(fitted.choice.form), " form",
            fitted.choice.basis_size > 0 ? concat(" on ", fitted.choice.basis_size, " basis functions") : "",
            fitted.choice.lambda > 0 ? "" : ", without selection"));
    if (run.out.has_files()) io::save_model(model, run.out.files().add("model.funcge"));

    run.out.add_table("tuning.tsv", tuning_table(fitted));
    if (model.family.range == Range::time) run.out.add_table("baseline.tsv", baseline_table(model));

    Json metrics = data_json(run, fitted.rows, invocation);
    metrics["choice"] = choice_json(fitted.choice);
    metrics["converged"] = fitted.converged;
    const VectorXd predictions =
        model.predict(named.data, {.rows = fitted.rows, .execution = invocation.execution});
    const Outcome outcome = named.data.outcome.rows(fitted.rows);
    const double score = model.family.metric.of(as_values(predictions), outcome);
    metrics["training"][std::string(model.family.metric.key)] = score;
    for (Index k = model.first_scalar(); k < model.effects.scalars.size(); ++k)
        metrics["scalar_effects"][model.effects.scalar_names[k]] = model.effects.scalars[k];

    Report report{
        concat(model.projection.panel.genes.empty() ? "FuncGE: " : "ScalarGE: ", arguments.outcome)};
    if (!fitted.converged) report.conclusions.emplace_back(unconverged);

    report.sections = {
        explained != nullptr ? effects_section(*explained, arguments.explanation.level)
                             : effects_section(model),
        scalars_section(model, explained != nullptr ? explained->scalar_errors : VectorXd()),
        prediction_section(
            "Fit",
            concat("The ", model.family.metric.label, " is ", fixed(score), " on the ", fitted.rows.size(),
                   " training rows, which flatters the model; funcge cv gives a held-out figure."),
            model.family, {predictions.begin(), predictions.end()}, outcome)};
    if (!run.has_whole_genome()) report.sections.push_back(tuning_section(fitted.trials, fitted.choice));
    return {std::move(metrics), std::move(report)};
}

} // namespace tools
