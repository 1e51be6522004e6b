// The commands that fit.

#include "common/results.hpp"
#include "inputs.hpp"

#include <funcge/funcge.hpp>
#include <funcge/io/model_file.hpp>

namespace tools {

using namespace funcge;

namespace {

/// The arguments as the library's options and policies.
struct Method {
    funcge::Options options;
    AnyLoss loss;
    AnyBasisFamily bases;
    AnyApproximation approximation;
};

AnyBasisFamily basis_family(const FitArguments& a) {
    require(a.knots.empty() || a.basis == BasisKind::bspline, "--knots goes with --basis bspline");
    require(a.exponents.empty() ? a.basis != BasisKind::power : a.basis >= BasisKind::power,
            "--exponents goes with --basis exponential, or with power, which needs it");
    return [&a](Interval domain, Index size) -> AnyBasis {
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
        if (a.knots.empty()) return BSplines{a.degree}(domain, size);
        std::vector<double> breaks = a.knots;
        for (const double knot : breaks)
            require(knot > domain.from && knot < domain.to, "the knot ", knot,
                    " is not inside the data's range, ", domain.from, " to ", domain.to);
        breaks.insert(breaks.end(), {domain.from, domain.to});
        std::ranges::sort(breaks);
        return BSpline(breaks, a.degree);
    };
}

Method method_of(const FitArguments& arguments, const Invocation& invocation) {
    Method method{arguments.options, SquaredError{}, basis_family(arguments), LocalLinear{}};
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
            {"steps", choice.steps}};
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

void write_effects(io::OutputDirectory& out, const Model& model) {
    const bool is_curve = model.projection.basis.has_value();
    const MatrixXd estimates = model.reported_effects();
    io::TableWriter table(out.add("effects.tsv"), {"term", is_curve ? "position" : "gene", "estimate"});
    for (Index k = 0; k < estimates.cols(); ++k)
        for (Index i = 0; i < estimates.rows(); ++i) {
            if (is_curve) table.row(model.effects.terms[k], model.positions[i], estimates(i, k));
            else table.row(model.effects.terms[k], model.projection.panel.genes[i], estimates(i, k));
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
                            "lambda_ratio", "concavity", "frobenius", "steps", "selected", "loss"});
    for (const auto& [c, loss, selected] : fitted.trials)
        tuning.row(name(c.form), c.basis_size, c.shrinkage.ridge, c.shrinkage.smoothness,
                   c.shrinkage.interactions, c.lambda, c.lambda_ratio, c.concavity, c.frobenius, c.steps,
                   selected, loss);
    if (model.family != Family::cox) return;
    io::TableWriter baseline(out.add("baseline.tsv"), {"time", "cumulative_hazard"});
    for (std::size_t k = 0; k < model.baseline.times.size(); ++k)
        baseline.row(model.baseline.times[k], model.baseline.cumulative[k]);
}

Json fit_json(const FitArguments& arguments, const io::NamedData& named, const Fit& fitted,
              Invocation& invocation) {
    Json metrics = data_json(arguments, named, fitted.rows, invocation);
    metrics["choice"] = choice_json(fitted.choice);
    metrics["converged"] = fitted.converged;
    if (!fitted.converged)
        invocation.console.note("the fit stopped at its limit of steps before it converged");
    const VectorXd predictions =
        fitted.model.predict(named.data, {.rows = fitted.rows, .execution = invocation.execution});
    metrics["training"][score_key(arguments.family)] =
        performance(arguments.family, as_values(predictions), named.data.outcome.rows(fitted.rows));
    const Effects& effects = fitted.model.effects;
    for (Index k = arguments.family == Family::cox ? 1 : 0; k < effects.scalars.size(); ++k)
        metrics["scalar_effects"][effects.scalar_names[k]] = effects.scalars[k];
    return metrics;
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
    const Fit fitted =
        funcge::fit(named.data, method.options, method.loss, method.bases, method.approximation);
    invocation.console.note(concat(
        "chose the ", name(fitted.choice.form), " form",
        fitted.choice.basis_size > 0 ? concat(" on ", fitted.choice.basis_size, " basis functions") : "",
        fitted.choice.lambda > 0 ? "" : ", without selection"));
    write_fit(out, fitted);
    write_effects(out, fitted.model);
    write_metrics(out, fit_json(arguments, named, fitted, invocation), invocation);
    out.commit();
    print_effects(fitted.model);
}

void cross_validate(const FitArguments& arguments, Invocation& invocation) {
    Method method = method_of(arguments, invocation);
    io::OutputDirectory out(arguments.out);
    const io::NamedData named = read_data(arguments, invocation.console);
    method.options.progress = invocation.console.progress("cross-validating");
    const CrossValidation result = funcge::cross_validate(named.data, method.options, {arguments.folds},
                                                          method.loss, method.bases, method.approximation);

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
    write_metrics(out, metrics, invocation);
    out.commit();
    print_table({{"rows", "folds", score_key(arguments.family)},
                 {concat(result.rows.size()), concat(arguments.folds), fixed(result.score)}});
}

} // namespace tools
