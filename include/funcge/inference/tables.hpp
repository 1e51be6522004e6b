#pragma once

#include <funcge/inference/cross_validation.hpp>
#include <funcge/inference/explain.hpp>

// Results as the tables that the program writes.
namespace funcge {

namespace detail {
/// The counted allele at each of a region's positions; those of several variants there, between commas.
inline Names counted_alleles(const Model& model) {
    Names alleles(model.positions.size());
    for (const Variant& variant : model.projection.panel.variants) {
        const auto place = std::ranges::lower_bound(model.positions, variant.position);
        if (place == model.positions.end() || *place != variant.position) continue;
        std::string& own = alleles[place - model.positions.begin()];
        own += (own.empty() ? "" : ",") + variant.counted;
    }
    return alleles;
}

/// A row for each term and position or gene, with that entry of each matrix.
inline ResultTable effects_table(const Model& model, const Names& headings,
                                 const std::vector<MatrixXd>& matrices) {
    const bool is_curve = model.projection.basis.has_value();
    const Index has_alleles = model.projection.panel.variants.empty() ? 0 : 1;
    const Names alleles = counted_alleles(model);
    ResultTable table(
        joined(joined({"term", is_curve ? "position" : "gene"}, headings), Names(has_alleles, "allele")));
    std::vector<double> values(matrices.size());
    for (Index k = 0; k < matrices[0].cols(); ++k)
        for (Index i = 0; i < matrices[0].rows(); ++i) {
            for (std::size_t m = 0; m < values.size(); ++m) values[m] = matrices[m](i, k);
            if (is_curve)
                table.add_row(model.effects.terms[k], model.positions[i], values,
                              std::span(&alleles[i], has_alleles));
            else table.add_row(model.effects.terms[k], model.projection.panel.genes[i], values);
        }
    return table;
}

inline ResultTable marker_table(const Model& model) {
    ResultTable table({"term", "position", "estimate", "allele", "chr", "id"});
    const MatrixXd effects = model.reported_effects();
    for (Index k = 0; k < effects.cols(); ++k)
        for (Index j = 0; const Panel& panel : model.projection.genome.chromosomes)
            for (const Variant& variant : panel.variants)
                table.add_row(model.effects.terms[k], variant.position, effects(j++, k), variant.counted,
                              panel.chromosome, variant.id);
    return table;
}
} // namespace detail

inline ResultTable effects_table(const Model& model) {
    return model.projection.genome.empty()
               ? detail::effects_table(model, {"estimate"}, {model.reported_effects()})
               : detail::marker_table(model);
}

inline ResultTable effects_table(const Explanation& found) {
    Names headings{"estimate", "lower", "upper", "supported"};
    std::vector matrices{found.fit.model.reported_effects(), found.lower, found.upper, found.supported};
    if (found.p.size() > 0) {
        append(headings, {"p", "q"});
        append(matrices, {found.p, found.q});
    }
    return detail::effects_table(found.fit.model, headings, matrices);
}

inline ResultTable stretches_table(const Explanation& found) {
    ResultTable table({"term", "from", "to", "area", "probability"});
    for (const auto& [term, range, area, probability] : found.stretches)
        table.add_row(term, range.from, range.to, area, probability);
    return table;
}

/// The exposures, the covariates and their products.
inline ResultTable scalars_table(const Model& model) {
    ResultTable table({"term", "estimate"});
    for (Index k = model.first_scalar(); k < model.effects.scalars.size(); ++k)
        table.add_row(model.effects.scalar_names[k], model.effects.scalars[k]);
    return table;
}

/// With standard errors.
inline ResultTable scalars_table(const Explanation& found) {
    const Model& model = found.fit.model;
    ResultTable table({"term", "estimate", "se"});
    for (Index k = model.first_scalar(); k < model.effects.scalars.size(); ++k)
        table.add_row(model.effects.scalar_names[k], model.effects.scalars[k], found.scalar_errors[k]);
    return table;
}

inline ResultTable tuning_table(const Fit& fitted) {
    ResultTable table({"form", "basis_size", "ridge", "smoothness", "interaction_shrinkage", "lambda",
                       "lambda_ratio", "concavity", "frobenius", "steps", "selected", "loss", "under_link"});
    for (const auto& [c, loss, selected] : fitted.trials)
        table.add_row(name(c.form), c.basis_size, c.shrinkage.ridge, c.shrinkage.smoothness,
                      c.shrinkage.interactions, c.lambda, c.lambda_ratio, c.concavity, c.frobenius, c.steps,
                      selected, loss, c.under_link);
    return table;
}

inline ResultTable baseline_table(const Model& model) {
    ResultTable table({"time", "cumulative_hazard"});
    for (std::size_t k = 0; k < model.baseline.times.size(); ++k)
        table.add_row(model.baseline.times[k], model.baseline.cumulative[k]);
    return table;
}

inline ResultTable tests_table(const Explanation& found) {
    ResultTable table({"term", "p", "statistic", "p_given_scale"});
    for (const auto& [term, p, given] : found.tests) table.add_row(term, p, -std::log10(p), given);
    return table;
}

/// `ids` name the data's rows, and `places` give their order and their numbers, from 0, in the user's table.
inline ResultTable held_out_table(const CrossValidation& result, const Data& data, const Names& ids,
                                  const Indices& places) {
    ResultTable table({"sample", "fold", "prediction", "outcome", "row"});
    for (const Index i : miracle::sorted_order(take(places, result.rows))) {
        const Index row = result.rows[i];
        table.add_row(ids[row], result.folds[i] + 1, result.predictions[i], data.outcome.values()[row],
                      places[row] + 1);
    }
    return table;
}

/// A row for each of `ids`, with the chance of surviving to each of `times`. The data's row i is
/// ids[places[i]], and an id without a row gets `missing`.
inline ResultTable prediction_table(const Model& model, const Data& data, const Names& ids,
                                    const Indices& places, const std::vector<double>& times = {},
                                    const Execution& execution = {}) {
    MatrixXd values(data.rows(), 1 + std::ssize(times));
    values.col(0) = model.predict(data, {.execution = execution});
    if (!times.empty())
        values.rightCols(values.cols() - 1) = model.survival(data, times, {.execution = execution});
    MatrixXd listed = MatrixXd::Constant(std::ssize(ids), values.cols(), missing);
    listed(places, every) = values;
    Names header{"sample", "prediction"};
    for (const double time : times) header.push_back(concat("survival_", time));
    ResultTable table(header);
    for (Index row = 0; row < listed.rows(); ++row) table.add_row(ids[row], listed.row(row));
    return table;
}

} // namespace funcge
