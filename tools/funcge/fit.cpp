// The commands that fit.

#include "common/results.hpp"
#include "inputs.hpp"
#include "sections.hpp"

#include <funcge/funcge.hpp>
#include <funcge/io/model_file.hpp>

namespace tools {

using namespace funcge;

namespace {

/// The arguments as the library's options and policies.
struct Method {
    funcge::FitOptions options;
    AnyLoss loss;
    AnyApproximation approximation;
};

void check_basis(const FitArguments& a) {
    require(a.degree.size() <= 1, "--degree takes one number");
    require(a.knots.empty() || a.basis == BasisKind::bspline, "--knots goes with --basis bspline");
    require(a.exponents.empty() ? a.basis != BasisKind::power : a.basis >= BasisKind::power,
            "--exponents goes with --basis exponential, or with power, which needs it");
    for (const Index size : a.options.basis_sizes)
        require(a.basis != BasisKind::bspline || size > (a.degree.empty() ? 3 : a.degree[0]), "--basis-size ",
                size, " needs a smaller --degree");
}

AnyBasisFamily basis_family(const FitArguments& a, const Input& input) {
    BSplines splines;
    if (!a.degree.empty())
        splines.degree = static_cast<int>(std::clamp<Index>(a.degree[0], -1, max_basis_size));
    if (a.basis == BasisKind::bspline && a.knots.empty()) return as_family(splines, input);
    return [&a, splines](Interval domain, Index size) -> AnyBasis {
        switch (a.basis) {
        case BasisKind::fourier: return FourierSeries{}(domain, size);
        case BasisKind::wavelet: return Wavelets{a.moments}(domain, size);
        case BasisKind::monomial: return Monomials{}(domain, size);
        case BasisKind::power: return Power(domain, a.exponents, Axis::over(domain));
        case BasisKind::exponential:
            return a.exponents.empty() ? Exponentials{}(domain, size)
                                       : Exponential(domain, a.exponents, Axis::over(domain));
        case BasisKind::bspline: break;
        }

        std::vector<double> breaks = a.knots;
        for (const double knot : breaks)
            require(knot > domain.from && knot < domain.to, "the knot ", knot,
                    " is not inside the data's range, ", domain.from, " to ", domain.to);
        breaks.insert(breaks.end(), {domain.from, domain.to});
        std::ranges::sort(breaks);
        return BSpline(breaks, splines.degree.value_or(3));
    };
}

Method method_of(const FitArguments& arguments, const Invocation& invocation) {
    check_basis(arguments);
    Method method{arguments.options, SquaredError{}, LocalLinear{}};
    if (arguments.family == Family::binary) method.loss = CrossEntropy{};
    if (arguments.family == Family::cox) method.loss = Cox{arguments.ties};
    if (arguments.approximation == ApproximationKind::quadratic) method.approximation = LocalQuadratic{};

    for (const auto& form : arguments.forms) {
        const auto found = std::ranges::find(form_names, form);
        require(found != form_names.end(), "--form takes ", examples(form_names, 4), ", not '", form, "'");
        method.options.forms.push_back(static_cast<Form>(found - form_names.begin()));
    }
    method.options.seed = invocation.seed;
    method.options.execution = invocation.execution;
    method.options.validate();
    return method;
}

const char* score_key(Family family) {
    return std::array{"r2", "auroc", "c_index"}[static_cast<std::size_t>(family)];
}

const char* score_label(Family family) {
    return std::array{"R²", "AUROC", "C-index"}[static_cast<std::size_t>(family)];
}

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

Json data_json(const FitArguments& arguments, const io::NamedData& named, const Indices& used,
               const Invocation& invocation) {
    Json metrics = provenance(invocation);
    metrics["family"] = name(arguments.family);
    metrics["rows"] = used.size();
    metrics["left_out"] = Json::array();
    for (Index row = 0; row < named.data.rows(); ++row)
        if (!std::ranges::binary_search(used, row))
            metrics["left_out"].push_back(
                {{"sample", named.ids[row]}, {"reason", named.data.gap(row, true)}});
    return metrics;
}

void write_effects(io::OutputDirectory& out, const Model& model, const Bands& bands) {
    const bool is_curve = model.projection.basis.has_value();
    const MatrixXd estimates = model.reported_effects();
    Names header{"term", is_curve ? "position" : "gene", "estimate"};
    if (bands.lower.size() > 0) header.insert(header.end(), {"lower", "upper", "selected"});
    io::TableWriter table(out.add("effects.tsv"), header);
    for (Index k = 0; k < estimates.cols(); ++k)
        for (Index i = 0; i < estimates.rows(); ++i) {
            std::vector<double> values{estimates(i, k)};
            if (bands.lower.size() > 0)
                values.insert(values.end(), {bands.lower(i, k), bands.upper(i, k), bands.selected(i, k)});
            if (is_curve) table.row(model.effects.terms[k], model.positions[i], values);
            else table.row(model.effects.terms[k], model.projection.panel.genes[i], values);
        }
}

void write_fit(io::OutputDirectory& out, const Fit& fitted) {
    const Model& model = fitted.model;
    io::save_model(model, out.add("model.funcge"));
    io::TableWriter scalars(out.add("scalars.tsv"), {"term", "estimate"});
    for (Index k = model.family == Family::cox ? 1 : 0; k < model.effects.scalars.size(); ++k)
        scalars.row(model.effects.scalar_names[k], model.effects.scalars[k]);
    io::TableWriter tuning(out.add("tuning.tsv"),
                           {"form", "basis_size", "ridge", "smoothness", "interaction_shrinkage", "lambda",
                            "lambda_ratio", "concavity", "frobenius", "steps", "selected", "loss",
                            "under_link"});
    for (const auto& [c, loss, selected] : fitted.trials)
        tuning.row(name(c.form), c.basis_size, c.shrinkage.ridge, c.shrinkage.smoothness,
                   c.shrinkage.interactions, c.lambda, c.lambda_ratio, c.concavity, c.frobenius, c.steps,
                   selected, loss, c.under_link ? 1 : 0);
    if (model.family != Family::cox) return;
    io::TableWriter baseline(out.add("baseline.tsv"), {"time", "cumulative_hazard"});
    for (std::size_t k = 0; k < model.baseline.times.size(); ++k)
        baseline.row(model.baseline.times[k], model.baseline.cumulative[k]);
}

/// Writes a fit's tables, and returns its metrics and its report for the command to finish.
std::pair<Json, Report> present(io::OutputDirectory& out, const FitArguments& arguments,
                                const io::NamedData& named, const Fit& fitted, const Bands& bands,
                                Invocation& invocation) {
    const Model& model = fitted.model;
    invocation.console.note(concat(
        "chose the ", name(fitted.choice.form), " form",
        fitted.choice.basis_size > 0 ? concat(" on ", fitted.choice.basis_size, " basis functions") : "",
        fitted.choice.lambda > 0 ? "" : ", without selection"));
    if (!fitted.converged)
        invocation.console.note("the fit stopped at its limit of steps before it converged");
    write_fit(out, fitted);
    write_effects(out, model, bands);

    Json metrics = data_json(arguments, named, fitted.rows, invocation);
    metrics["choice"] = choice_json(fitted.choice);
    metrics["converged"] = fitted.converged;
    const VectorXd predictions =
        model.predict(named.data, {.rows = fitted.rows, .execution = invocation.execution});
    const Outcome outcome = named.data.outcome.rows(fitted.rows);
    const double score = performance(arguments.family, as_values(predictions), outcome);
    metrics["training"][score_key(arguments.family)] = score;
    for (Index k = arguments.family == Family::cox ? 1 : 0; k < model.effects.scalars.size(); ++k)
        metrics["scalar_effects"][model.effects.scalar_names[k]] = model.effects.scalars[k];

    Report report{concat(model.projection.basis ? "FuncGE: " : "ScalarGE: ", arguments.outcome)};
    for (Index term = 0; term < std::ssize(model.effects.terms); ++term)
        report.conclusions.push_back(describe_term(model, term));
    report.sections = {
        effects_section(model, bands), scalars_section(model),
        prediction_section(
            "Fit",
            concat(score_label(arguments.family), " ", fixed(score), " on the ", fitted.rows.size(),
                   " training rows, which flatters the model; funcge cv gives a held-out figure."),
            arguments.family, {predictions.begin(), predictions.end()}, outcome),
        tuning_section(fitted.trials, fitted.choice)};
    return {std::move(metrics), std::move(report)};
}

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
    Method method = method_of(arguments, invocation);
    io::OutputDirectory out(arguments.out);
    const io::NamedData named = read_data(arguments, invocation.console);
    method.options.progress = invocation.console.progress("fitting");
    const Fit fitted = funcge::fit(named.data, method.options, method.loss,
                                   basis_family(arguments, named.data.input), method.approximation);
    auto [metrics, report] = present(out, arguments, named, fitted, {}, invocation);
    report.conclusions.emplace_back("Selection is no test: funcge explain adds p-values and bands.");
    finish(out, metrics, report, invocation);
    print_effects(fitted.model);
}

void explain(const FitArguments& arguments, Invocation& invocation) {
    Method method = method_of(arguments, invocation);
    io::OutputDirectory out(arguments.out);
    const io::NamedData named = read_data(arguments, invocation.console);
    method.options.progress = invocation.console.progress("resampling");
    const Explanation result =
        funcge::explain(named.data, method.options, {arguments.resamples, arguments.level}, method.loss,
                        basis_family(arguments, named.data.input), method.approximation);
    auto [metrics, report] =
        present(out, arguments, named, result.fit,
                {result.lower, result.upper, result.selected, arguments.resamples > 0 ? arguments.level : 0},
                invocation);

    io::TableWriter table(out.add("tests.tsv"), {"term", "p", "statistic"});
    std::vector<Names> summary{{"term", "p"}};
    Names verdicts;
    for (const auto& [term, p] : result.tests) {
        table.row(term, p, -std::log10(p));
        metrics["tests"][term] = p;
        summary.push_back({term, significant(p)});
        verdicts.push_back(concat(p < 0.05 ? "Evidence of " : "No clear evidence of ",
                                  verdicts.empty() ? "a genetic effect" : "an interaction with " + term,
                                  " (p = ", significant(p), ")."));
    }
    report.conclusions.insert(report.conclusions.begin(), verdicts.begin(), verdicts.end());
    finish(out, metrics, report, invocation);
    print_table(summary);
}

void cross_validate(const FitArguments& arguments, Invocation& invocation) {
    Method method = method_of(arguments, invocation);
    io::OutputDirectory out(arguments.out);
    const io::NamedData named = read_data(arguments, invocation.console);
    method.options.progress = invocation.console.progress("cross-validating");
    const CrossValidation result =
        funcge::cross_validate(named.data, method.options, {arguments.folds}, method.loss,
                               basis_family(arguments, named.data.input), method.approximation);

    Json metrics = data_json(arguments, named, result.rows, invocation);
    metrics[score_key(arguments.family)] = result.score;
    if (arguments.family == Family::gaussian)
        metrics["rmse"] = std::sqrt(
            miracle::mean_squared_error(result.predictions, take(named.data.outcome.values(), result.rows)));
    for (const Choice& choice : result.choices) metrics["choices"].push_back(choice_json(choice));
    io::TableWriter table(out.add("predictions.tsv"), {"sample", "fold", "prediction", "outcome", "row"});
    for (const Index i : miracle::sorted_order(take(named.table_rows, result.rows))) {
        const Index row = result.rows[i];
        table.row(named.ids[row], result.folds[i] + 1, result.predictions[i],
                  named.data.outcome.values()[row], named.table_rows[row] + 1);
    }
    const Report report{
        "FuncGE: cross-validation of " + arguments.outcome,
        {concat("Held-out ", score_label(arguments.family), " ", fixed(result.score), " on ",
                result.rows.size(), " rows in ", arguments.folds, " folds.")},
        {prediction_section("Held-out predictions",
                            "Everything, tuning included, was fitted again without each fold.",
                            arguments.family, result.predictions, named.data.outcome.rows(result.rows))}};
    finish(out, metrics, report, invocation);
    print_table({{"rows", "folds", score_key(arguments.family)},
                 {concat(result.rows.size()), concat(arguments.folds), fixed(result.score)}});
}

} // namespace tools
