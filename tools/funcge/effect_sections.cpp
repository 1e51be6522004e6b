#include "common/prediction_charts.hpp"
#include "sections.hpp"

namespace tools {

using namespace funcge;

namespace {

constexpr std::size_t most_genes = 50;

Numbers numbers(const VectorXd& values) { return {values.begin(), values.end()}; }

/// Genotypes are drawn along megabases.
double unit_of(const Model& model) { return model.projection.panel.variants.empty() ? 1 : 1e6; }

std::string position_of(const Model& model, double position) {
    return unit_of(model) > 1 ? fixed(position / 1e6, 2) + " Mb" : significant(position);
}

std::string axis_of(const Model& model) {
    return unit_of(model) > 1 ? "Chromosome " + model.projection.panel.chromosome + " (Mb)" : "Position";
}

std::string title_of(const Model& model, Index term) {
    return term == 0 ? "Main effect" : "Interaction with " + model.effects.terms[term];
}

/// The curve is drawn on a fine grid, since it also runs between the measured positions.
Chart curve_chart(const Model& model, Index term) {
    const double unit = unit_of(model);
    const Numbers grid = evenly_spaced(model.positions.front(), model.positions.back(), 1200);
    return {.title = title_of(model, term),
            .x_label = axis_of(model),
            .y_label = unit > 1 ? "Effect per counted allele and Mb" : "Effect",
            .series = {{"estimate", Mark::line, term == 0 ? 0 : 1, numbers(as_vector(grid) / unit),
                        numbers(model.curves(grid).col(term) * unit)}},
            .is_wide = true};
}

/// The estimate keeps its colour within the stretches, and is grey elsewhere.
Chart supported_chart(const Explanation& found, Index term, double level) {
    const Model& model = found.fit.model;
    const double unit = unit_of(model);
    Chart chart = curve_chart(model, term);
    Series supported = chart.series[0];
    chart.shade_label = "supported stretch";
    for (const Stretch& stretch : found.stretches)
        if (stretch.term == model.effects.terms[term])
            chart.shaded.emplace_back(stretch.range.from / unit, stretch.range.to / unit);
    for (std::size_t i = 0; i < supported.x.size(); ++i)
        if (std::ranges::none_of(chart.shaded, [&](const auto& range) {
                return range.first <= supported.x[i] && supported.x[i] <= range.second;
            }))
            supported.y[i] = missing;
    chart.series = {thinned({concat(100 * level, "% pointwise band"), Mark::band, supported.colour,
                             numbers(as_vector(model.positions) / unit),
                             numbers(found.lower.col(term) * unit), numbers(found.upper.col(term) * unit)},
                            4000),
                    {"estimate, undecided", Mark::dashed, -1, supported.x, chart.series[0].y}};
    if (!chart.shaded.empty()) chart.series.push_back(supported);
    return chart;
}

/// The first genes by a key, of those for which it is below a limit.
Indices genes_by(const VectorXd& key, double limit) {
    Indices genes = miracle::sorted_order(
        VectorXd(key.unaryExpr([&](double one) { return is_missing(one) ? limit : one; })));
    std::erase_if(genes, [&](Index j) { return is_missing(key[j]) || key[j] >= limit; });
    genes.resize(std::min(genes.size(), most_genes));
    return genes;
}

Indices supported_genes(const Explanation& found, Index term) {
    return genes_by(found.p.col(term) - found.supported.col(term), 0);
}

Chart gene_chart(const Model& model, Index term, const Indices& genes, const std::string& kind) {
    const Indices order = sequence(std::ssize(genes));
    return {.title = title_of(model, term),
            .x_label = concat(kind, " genes, at most ", most_genes),
            .y_label = "Effect",
            .series = {{"", Mark::line, -1, {0}, {0}},
                       {"estimate",
                        Mark::dots,
                        term == 0 ? 0 : 1,
                        {order.begin(), order.end()},
                        take(numbers(model.effects.coefficients.row(term)), genes)}},
            .x_names = take(model.projection.panel.genes, genes),
            .is_wide = true};
}

Chart genome_chart(const Model& model, Index term, const VectorXd& effects) {
    Chart chart{.title = title_of(model, term),
                .x_label = "Chromosome",
                .y_label = "Effect per counted allele",
                .series = {{"", Mark::dots, term == 0 ? 0 : 1, {}, {}}},
                .is_wide = true};
    double first = 0;
    for (const Panel& panel : model.projection.genome.chromosomes) {
        const auto count = static_cast<double>(panel.variants.size());
        if (model.projection.genome.chromosomes.size() <= 40)
            chart.x_ticks.emplace_back(first + count / 2, panel.chromosome);
        first += count;
    }
    const Indices order = miracle::sorted_order(VectorXd(-effects.cwiseAbs()));
    for (const std::size_t rank : plotted_ranks(order.size())) {
        chart.series[0].x.push_back(static_cast<double>(order[rank]));
        chart.series[0].y.push_back(effects[order[rank]]);
    }
    return chart;
}

Section empty_section(const Model& model) {
    return {
        "Effects",
        concat(
            "In the data's units. The main effect holds where every exposure is zero or at its first level.",
            model.predictor.form > Form::index
                ? " The model is a free network, and these are its mean derivatives."
                : "")};
}

} // namespace

std::string place_of(const Model& model, Index row) {
    for (const Panel& panel : model.projection.genome.chromosomes) {
        if (row < std::ssize(panel.variants))
            return concat(panel.chromosome, ":", panel.variants[row].position);
        row -= std::ssize(panel.variants);
    }
    return model.projection.basis ? concat(model.positions[row]) : model.projection.panel.genes[row];
}

std::string describe_term(const Model& model, Index term) {
    const VectorXd estimates = model.reported_effects().col(term);
    Index at = 0;
    if (estimates.cwiseAbs().maxCoeff(&at) == 0) return title_of(model, term) + ": nothing was selected.";
    return concat(title_of(model, term), ": the estimate is largest at ",
                  model.projection.basis ? position_of(model, model.positions[at]) : place_of(model, at),
                  ".");
}

std::string describe_support(const Explanation& found, Index term) {
    const Model& model = found.fit.model;
    const std::string subject =
        term == 0 ? "The main effect" : "The interaction with " + model.effects.terms[term];
    if (!model.projection.basis) {
        const auto count = std::lround(found.supported.col(term).sum());
        return count == 0
                   ? ""
                   : concat(subject, " is supported for ", count, " of ", found.supported.rows(), " genes: ",
                            examples(take(model.projection.panel.genes, supported_genes(found, term)), 5),
                            ".");
    }
    std::string places;
    for (const auto& [name, range, area, probability] : found.stretches)
        if (name == model.effects.terms[term])
            places += concat(places.empty() ? "" : ", and ", area > 0 ? "positive" : "negative", " from ",
                             position_of(model, range.from), " to ", position_of(model, range.to));
    return places.empty() ? "" : concat(subject, " is supported as ", places, ".");
}

Section effects_section(const Model& model) {
    Section section = empty_section(model);
    section.text +=
        " The estimates serve prediction: one that is not zero is no finding, and a zero rules nothing out.";
    const MatrixXd effects = model.reported_effects();
    for (Index term = 0; term < effects.cols(); ++term) {
        if (model.projection.basis) section.charts.push_back(curve_chart(model, term));
        else if (!model.projection.genome.empty())
            section.charts.push_back(genome_chart(model, term, effects.col(term)));
        else if (const Indices genes = genes_by(
                     -effects.col(term).cwiseAbs().cwiseProduct(model.standardisation.input_scales), 0);
                 !genes.empty())
            section.charts.push_back(gene_chart(model, term, genes, "Selected"));
    }
    return section;
}

Section effects_section(const Explanation& found, double level) {
    const Model& model = found.fit.model;
    Section section = empty_section(model);
    section.text +=
        model.projection.basis
            ? concat(" In a shaded stretch the curve's area has one sign, with a probability of ",
                     100 * funcge::detail::stretch_probability(level),
                     "% or more. Elsewhere the data leave "
                     "the effect undecided, whatever the estimate. A band is wide wherever correlated "
                     "neighbours could trade an effect among themselves.")
            : concat(" Each gene is tested given the clear effects of the others, and is supported at q < ",
                     significant(1 - level),
                     ". Its interval comes from that "
                     "test, and its estimate from the penalised fit, which may have left it at zero.");
    if (!found.stretches.empty()) section.table = {{"term", "from", "to", "area", "probability of its sign"}};
    for (const auto& [term, range, area, probability] : found.stretches)
        section.table.push_back({term, position_of(model, range.from), position_of(model, range.to),
                                 significant(area), probability > 0.999 ? "over 0.999" : fixed(probability)});
    for (Index term = 0; term < found.lower.cols(); ++term) {
        if (model.projection.basis) {
            section.charts.push_back(supported_chart(found, term, level));
        } else if (const Indices genes = supported_genes(found, term); !genes.empty()) {
            std::vector<Series>& series =
                section.charts.emplace_back(gene_chart(model, term, genes, "Supported")).series;
            series.push_back({concat(100 * level, "% interval"), Mark::whiskers, series[1].colour,
                              series[1].x, take(numbers(found.lower.col(term)), genes),
                              take(numbers(found.upper.col(term)), genes)});
        }
    }
    return section;
}

Section variants_section(const Explanation& found) {
    Section section{"Single variants", "Each variant's own test. Linked variants share one signal, so a peak "
                                       "marks a region and not a cause."};
    const Numbers x = numbers(as_vector(found.variant_positions) / 1e6);
    for (std::size_t t = 0; t < found.variant_p.size(); ++t) {
        const std::string& term = found.tests[t].term;
        Chart& chart = section.charts.emplace_back(
            Chart{.title = t == 0 ? "Variants: main effect" : "Variants: interaction with " + term,
                  .x_label = axis_of(found.fit.model),
                  .y_label = "−log10 p",
                  .series = {{"", Mark::dots, t == 0 ? 0 : 1, {}, {}}},
                  .shade_label = "95% interval of a locus",
                  .is_wide = true});
        const Numbers p =
            miracle::each_of(found.variant_p[t], [](double one) { return is_missing(one) ? 1 : one; });
        const Indices order = miracle::sorted_order(p);
        for (const std::size_t rank : plotted_ranks(order.size())) {
            chart.series[0].x.push_back(x[order[rank]]);
            chart.series[0].y.push_back(-std::log10(p[order[rank]]));
        }
        for (const Locus& locus : found.loci)
            if (locus.term == term) chart.shaded.emplace_back(locus.range.from / 1e6, locus.range.to / 1e6);
    }
    return section;
}

} // namespace tools
