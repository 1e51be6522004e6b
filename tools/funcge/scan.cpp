#include "common/prediction_charts.hpp"
#include "presentation.hpp"

#include <funcge/io/windows_file.hpp>

namespace tools {

using namespace funcge;

namespace {

/// The tested windows of one term, the strongest first.
Indices ranked_windows(const Scan& found, std::size_t term) {
    Numbers p;
    for (const ScannedWindow& window : found.windows)
        p.push_back(is_missing(window.tests[term].p) ? 2 : window.tests[term].p);
    Indices order = miracle::sorted_order(p);
    std::erase_if(order, [&](Index w) { return p[w] > 1; });
    return order;
}

Chart manhattan_chart(const Scan& found, std::size_t term) {
    Names chromosomes;
    std::map<std::string, double> lengths;
    for (const ScannedVariant& one : found.variants) {
        if (!lengths.contains(one.chromosome)) chromosomes.push_back(one.chromosome);
        lengths[one.chromosome] = std::max(lengths[one.chromosome], one.variant.position);
    }
    Chart chart{.title = "Windows: " + found.terms[term],
                .x_label = "Chromosome",
                .y_label = "−log10 p",
                .series = {{"", Mark::dots, 0, {}, {}}, {"", Mark::dots, -1, {}, {}}},
                .is_wide = true};
    std::map<std::string, std::pair<double, std::size_t>> starts;
    double end = 0;
    for (const auto& chromosome : chromosomes) {
        starts.emplace(chromosome, std::pair(end, starts.size() % 2));
        if (chromosomes.size() <= 40) chart.x_ticks.emplace_back(end + lengths[chromosome] / 2, chromosome);
        end += lengths[chromosome];
    }
    const Indices order = ranked_windows(found, term);
    for (std::size_t rank = 0; rank < order.size(); rank += 1 + rank / 2000) {
        const ScannedWindow& window = found.windows[order[rank]];
        const auto [start, shade] = starts[window.window.chromosome];
        chart.series[shade].x.push_back(start + window.tests[term].peak);
        chart.series[shade].y.push_back(-std::log10(window.tests[term].p));
    }
    chart.series.push_back(
        {"Bonferroni's limit", Mark::dashed, 1, {0, end}, Numbers(2, -std::log10(found.limit()))});
    return chart;
}

Section curves_section(const Scan& found) {
    Section section{"Curves of the strongest loci",
                    "A FuncGE fit to each one's window. funcge explain on its region adds bands."};
    for (const auto& [k, model] : found.curves) {
        const Locus& locus = found.loci[k];
        const Section all = effects_section(model, {.loci = {locus}});
        for (std::size_t term = 0; term < all.charts.size(); ++term)
            if (model.effects.terms[term] == locus.term ||
                model.effects.terms[term].starts_with(locus.term + "="))
                section.charts.push_back(all.charts[term]);
    }
    return section;
}

} // namespace

void scan(const FitArguments& arguments, Invocation& invocation) {
    RunDirectory out(arguments.out, {"windows.tsv", "variants.tsv", "loci.tsv"},
                     reading(invocation, arguments));
    ScanOptions options = arguments.scan;
    if (!arguments.regions.empty()) options.regions = io::read_windows(arguments.regions);
    options.seed = invocation.seed;
    options.execution = invocation.execution;
    options.shard = out.shard;
    options.validate();
    const auto [named, samples] = read_data(arguments, invocation, true);
    options.estimates_kinship = arguments.kinship != "none";
    if (arguments.kinship != "genome")
        options.kinship = read_kinship(arguments.kinship, arguments, samples, invocation);
    options.progress = invocation.console.progress("scanning");
    const Scan found =
        funcge::scan(named.data, options, loss_of(family_named(arguments.family), arguments.ties));
    if (out.finish_shard()) return;
    out.add_table("windows.tsv", windows_table(found));
    out.add_table("variants.tsv", variants_table(found));
    out.add_table("loci.tsv", loci_table(found.loci));
    if (found.filtered > 0)
        invocation.console.note(
            concat("left out ", found.filtered, " variants for their frequency or their missing calls"));

    Json metrics = provenance(invocation);
    metrics.update(null_json(found.null));
    metrics.update({{"family", arguments.family},
                    {"rows", found.rows.size()},
                    {"variants", found.variants.size()},
                    {"windows", found.windows.size()},
                    {"window", found.window}});
    Report report{"FuncGE: a scan of " + arguments.outcome};
    Section genome{"The genome", "Each point is a window, at its strongest variant."};
    Section calibration{"Calibration", "λ is near 1 if the null model holds, and somewhat above for a trait "
                                       "of many genes; well below 1, the tests are cautious. It is that of "
                                       "the variants; the points are windows."};
    std::vector<Names> summary{{"term", "significant windows", "lambda", "strongest peak", "p"}};
    for (std::size_t t = 0; t < found.terms.size(); ++t) {
        const std::string& term = found.terms[t];
        metrics["inflation"][term] = found.inflation[t];
        const Indices order = ranked_windows(found, t);
        if (order.empty()) continue;
        Numbers p;
        for (const Index w : order) p.push_back(found.windows[w].tests[t].p);
        const auto significant_windows = std::ranges::lower_bound(p, found.limit()) - p.begin();
        const ScannedWindow& best = found.windows[order[0]];
        summary.push_back({term, concat(significant_windows), fixed(found.inflation[t], 2),
                           concat(best.window.chromosome, ":", best.tests[t].peak), significant(p[0])});
        const auto locus = std::ranges::find(found.loci, term, &Locus::term);
        report.conclusions.push_back(concat(
            t == 0            ? "Main effects"
            : term == "joint" ? "Both together"
                              : "Interactions with " + term,
            ": ", significant_windows, " of ", found.windows.size(), " windows pass Bonferroni's limit.",
            locus == found.loci.end()
                ? ""
                : concat(" The strongest has p = ", significant(locus->p), ". ", describe_locus(*locus))));
        genome.charts.push_back(manhattan_chart(found, t));
        calibration.charts.push_back(
            qq_chart(concat("QQ: ", term, ", λ = ", fixed(found.inflation[t], 2)), p));
    }
    const std::string& relatives =
        report.conclusions.emplace_back(kinship_sentence(found.null.has_kinship, arguments));
    if (found.null.has_kinship) invocation.console.describe(relatives);
    else invocation.console.note(relatives);
    calibration.table = {{"variance component", "share"}};
    for (const auto& [component, share] : found.null.variances)
        calibration.table.push_back({component, fixed(share)});
    report.sections = {genome, calibration};
    if (!found.loci.empty()) report.sections.push_back(loci_section(found.loci));
    if (!found.curves.empty()) report.sections.push_back(curves_section(found));
    out.finish(metrics, report);
    invocation.console.summarise(summary);
}

} // namespace tools
