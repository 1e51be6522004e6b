#include "sections.hpp"
#include "common/prediction_charts.hpp"

#include <map>

namespace tools {

using namespace funcge;

namespace {

Numbers numbers(const VectorXd& values) { return {values.begin(), values.end()}; }

bool is_genomic(const Model& model) { return !model.projection.panel.variants.empty(); }

std::string place(const Model& model, Index at) {
    if (!model.projection.basis) return model.projection.panel.genes[at];
    return is_genomic(model) ? fixed(model.positions[at] / 1e6, 2) + " Mb" : significant(model.positions[at]);
}

std::string title_of(const Model& model, Index term) {
    return term == 0 ? "Main effect" : "Interaction with " + model.effects.terms[term];
}

/// The curve is drawn on a fine grid, since it also runs between the measured positions.
Chart curve_chart(const Model& model, const Bands& bands, Index term) {
    const double unit = is_genomic(model) ? 1e6 : 1;
    const Numbers grid = evenly_spaced(model.positions.front(), model.positions.back(), 1200);
    const VectorXd curve = model.curves(grid).col(term) * unit;
    const Numbers x = numbers(as_vector(grid) / unit);
    Chart chart{.title = title_of(model, term),
                .x_label = is_genomic(model) ? "Chromosome " + model.projection.panel.chromosome + " (Mb)"
                                             : "Position",
                .y_label = is_genomic(model) ? "Effect per minor allele and Mb" : "Effect",
                .shade_label = "95% interval of the peak",
                .is_wide = true};
    const std::string& name = model.effects.terms[term];
    for (const Locus& locus : bands.loci)
        if (name == locus.term || name.starts_with(locus.term + "="))
            chart.shaded.emplace_back(std::max(x.front(), locus.range.from / unit),
                                      std::min(x.back(), locus.range.to / unit));
    if (bands.level > 0)
        chart.series.push_back(
            thinned({concat(100 * bands.level, "% pointwise band"), Mark::band, term == 0 ? 0 : 1,
                     numbers(as_vector(model.positions) / unit), numbers(bands.lower.col(term) * unit),
                     numbers(bands.upper.col(term) * unit)},
                    4000));
    chart.series.push_back({"estimate", Mark::line, term == 0 ? 0 : 1, x, numbers(curve)});
    return chart;
}

/// The term's genes that are not zero, the largest standardised effect first.
Indices selected_genes(const Model& model, Index term) {
    const VectorXd weakness = -model.effects.coefficients.row(term).transpose().cwiseAbs().cwiseProduct(
        model.standardisation.input_scales);
    Indices genes = miracle::sorted_order(weakness);
    std::erase_if(genes, [&](Index j) { return weakness[j] == 0; });
    genes.resize(std::min<std::size_t>(genes.size(), 50));
    return genes;
}

Chart gene_chart(const Model& model, const Bands& bands, Index term) {
    const Indices genes = selected_genes(model, term);
    const Indices order = sequence(std::ssize(genes));
    const Numbers x(order.begin(), order.end());
    const int colour = term == 0 ? 0 : 1;
    Chart chart{.title = title_of(model, term),
                .x_label = "Selected genes, at most 50",
                .y_label = "Effect",
                .x_names = take(model.projection.panel.genes, genes),
                .is_wide = true};
    chart.series.push_back({"", Mark::line, -1, {0}, {0}});
    if (bands.level > 0)
        chart.series.push_back({concat(100 * bands.level, "% interval"), Mark::whiskers, colour, x,
                                take(numbers(bands.lower.col(term)), genes),
                                take(numbers(bands.upper.col(term)), genes)});
    chart.series.push_back(
        {"estimate", Mark::dots, colour, x, take(numbers(model.effects.coefficients.row(term)), genes)});
    return chart;
}

} // namespace

std::string describe_term(const Model& model, Index term) {
    const VectorXd estimates = model.reported_effects().col(term);
    Index at = 0;
    if (estimates.cwiseAbs().maxCoeff(&at) == 0) return title_of(model, term) + ": nothing was selected.";
    return concat(title_of(model, term), ": not zero at ", (estimates.array() != 0).count(), " of ",
                  estimates.size(), model.projection.basis ? " positions" : " genes", ", and largest at ",
                  place(model, at), ".");
}

Section effects_section(const Model& model, const Bands& bands) {
    Section section{
        "Effects",
        "In the data's units. The main effect holds where every exposure is zero or at its first level. "
        "Correlated neighbours share an effect, so a peak marks a region and not a cause. An estimate of "
        "zero means that nothing was selected there, not that there is no effect; only a narrow band says "
        "that."};
    if (model.predictor.form > Form::index)
        section.text += " The model is a free network, and these are its mean derivatives.";
    for (Index term = 0; term < std::ssize(model.effects.terms); ++term) {
        if (model.projection.basis) section.charts.push_back(curve_chart(model, bands, term));
        else if (!selected_genes(model, term).empty())
            section.charts.push_back(gene_chart(model, bands, term));
    }
    if (bands.level == 0 || !model.projection.basis) return section;
    Chart& chart = section.charts.emplace_back(Chart{.title = "How often each position is selected",
                                                     .x_label = section.charts[0].x_label,
                                                     .y_label = "Share of resamples",
                                                     .is_wide = true});
    chart.series.push_back({"", Mark::line, -1, {model.positions[0] / (is_genomic(model) ? 1e6 : 1)}, {0}});
    for (int term = 0; term < bands.selected.cols(); ++term)
        chart.series.push_back(
            thinned({model.effects.terms[term], term == 0 ? Mark::line : Mark::dashed, term,
                     numbers(as_vector(model.positions) / (is_genomic(model) ? 1e6 : 1)),
                     numbers(bands.selected.col(term))}));
    return section;
}

std::string describe_locus(const Locus& locus) {
    const auto megabases = [](double position) { return fixed(position / 1e6, 3); };
    return concat("Its peak is at ", locus.chromosome, ":", megabases(locus.lead.position),
                  " Mb (95% interval ", megabases(locus.range.from), " to ", megabases(locus.range.to), ").");
}

Section loci_section(const std::vector<Locus>& loci) {
    Section section{"Loci",
                    "Each lead variant's effect per minor allele, with a 95% interval: in the outcome's "
                    "units, or as a log odds, rate or hazard ratio. A lead is chosen for its size, so a "
                    "barely significant effect runs high.",
                    {{"term", "lead variant", "explained", "environment", "effect"}}};
    for (const Locus& locus : loci)
        for (const AlleleEffect& found : locus.effects) {
            Names& row = section.table.emplace_back(
                Names{locus.term, concat(locus.chromosome, ":", locus.lead.position, " ", locus.lead.counted),
                      fixed(100 * locus.explained, 1) + "%", found.environment,
                      concat(significant(found.effect), " (", significant(found.lower), " to ",
                             significant(found.upper), ")")});
            if (&found != locus.effects.data()) std::fill_n(row.begin(), 3, "");
        }
    return section;
}

Section scalars_section(const Model& model, const VectorXd& errors) {
    Section section{"Exposures and covariates",
                    "Their own effects, where the genetic input is zero.",
                    {{"term", "estimate"}}};
    for (Index k = model.first_scalar(); k < std::min<Index>(model.effects.scalars.size(), 100); ++k)
        section.table.push_back(
            {model.effects.scalar_names[k], significant(model.effects.scalars[k]) +
                                                (errors.size() == 0 || is_missing(errors[k])
                                                     ? ""
                                                     : " (standard error " + significant(errors[k]) + ")")});
    return section;
}

Section tuning_section(const std::vector<Trial>& trials, const Choice& choice) {
    Section section{"Tuning",
                    "Chosen by cross-validation inside the training data. A sparser or simpler model wins "
                    "when it predicts nearly as well.",
                    {{"form", "basis size", "ridge", "smoothness", "lambda", "s"},
                     {std::string(name(choice.form)), choice.basis_size > 0 ? concat(choice.basis_size) : "",
                      significant(choice.shrinkage.ridge), significant(choice.shrinkage.smoothness),
                      significant(choice.lambda), significant(choice.concavity)}}};
    std::map<Index, double> by_size;
    std::map<std::pair<double, double>, std::vector<const Trial*>> paths;
    for (const Trial& trial : trials) {
        const bool is_linear = trial.choice.form == Form::linear;
        if (trial.choice.lambda > 0 && (choice.under_link ? trial.choice.under_link : is_linear))
            paths[{trial.choice.concavity, trial.choice.lambda_ratio}].push_back(&trial);
        if (trial.choice.lambda == 0 && is_linear)
            by_size[trial.choice.basis_size] =
                std::min(trial.loss, by_size.try_emplace(trial.choice.basis_size, trial.loss).first->second);
    }
    if (by_size.size() > 1) {
        Series line{"", Mark::line, 0, {}, {}};
        for (const auto& [size, loss] : by_size) {
            line.x.push_back(static_cast<double>(size));
            line.y.push_back(loss);
        }
        section.charts.push_back({"Basis size",
                                  "Basis functions",
                                  "Cross-validated loss",
                                  {line, {"", Mark::dots, 0, line.x, line.y}}});
    }
    Chart losses{"Selection path", "log10 lambda", "Cross-validated loss"};
    Chart counts{"Selected coefficients", "log10 lambda", "Mean over the folds"};
    Series chosen{"chosen", Mark::dots, 6, {}, {}};
    for (const auto& [setting, path] : paths) {
        const Series style{concat("s = ", setting.first, ", ratio ", significant(setting.second)),
                           losses.series.empty() ? Mark::line : Mark::dashed,
                           static_cast<int>(losses.series.size()),
                           {},
                           {}};
        Series& loss = losses.series.emplace_back(style);
        Series& count = counts.series.emplace_back(style);
        for (const Trial* trial : path) {
            count.x.push_back(loss.x.emplace_back(std::log10(trial->choice.lambda)));
            loss.y.push_back(trial->loss);
            count.y.push_back(trial->selected);
            if (trial->choice.lambda == choice.lambda &&
                setting == std::pair(choice.concavity, choice.lambda_ratio))
                std::tie(chosen.x, chosen.y) = std::pair(Numbers{loss.x.back()}, Numbers{trial->loss});
        }
    }
    if (!chosen.x.empty()) losses.series.push_back(chosen);
    if (!paths.empty()) section.charts.insert(section.charts.end(), {losses, counts});
    return section;
}

Section prediction_section(std::string heading, std::string text, const Family& family,
                           const Numbers& predictions, const Outcome& outcome) {
    Section section{std::move(heading), std::move(text)};
    if (family.range == Range::number || family.range == Range::non_negative)
        section.charts.push_back(observed_chart("Observed against predicted", predictions, outcome.values()));
    if (family.range == Range::flag) {
        const Series style{"", Mark::line, 0, {}, {}};
        section.charts = {roc_chart("ROC"), calibration_chart("Calibration")};
        section.charts[0].series = {drawn(style, roc_curve(predictions, outcome.values()))};
        section.charts[1].series = {
            drawn(style, miracle::calibration_curve(predictions, outcome.values(),
                                                    calibration_bins(predictions.size())))};
    }
    if (family.range == Range::time)
        section.charts.push_back(survival_chart("Survival by predicted risk", predictions, outcome));
    return section;
}

} // namespace tools
