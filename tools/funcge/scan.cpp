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

Chart windows_chart(const Scan& found, std::size_t term) {
    Names chromosomes;
    for (const ScannedVariant& one : found.variants)
        if (std::find(chromosomes.rbegin(), chromosomes.rend(), one.chromosome) == chromosomes.rend())
            chromosomes.push_back(one.chromosome);
    const miracle::NameIndex numbers(chromosomes);
    std::vector<GenomePoint> points;
    for (const Index w : ranked_windows(found, term)) {
        const auto& [window, variants, tests] = found.windows[w];
        points.push_back({numbers.find(window.chromosome), tests[term].peak, tests[term].p});
    }
    return manhattan_chart("Windows: " + found.terms[term], chromosomes, points, found.limit());
}

Section curves_section(const Scan& found) {
    Section section{"Curves of the strongest loci",
                    "A FuncGE fit to each one's window. funcge explain on its region adds bands."};
    for (const auto& [k, model] : found.curves) {
        const Locus& locus = found.loci[k];
        const Section all = effects_section(model);
        for (std::size_t term = 0; term < all.charts.size(); ++term)
            if (model.effects.terms[term] == locus.term ||
                model.effects.terms[term].starts_with(locus.term + "="))
                section.charts.push_back(all.charts[term]);
    }
    return section;
}

/// The outcomes' tables one below the other; with several, a last column names each row's.
ResultTable stacked(const std::vector<Scan>& scans, const Names& outcomes,
                    ResultTable (*table_of)(const Scan&)) {
    if (scans.size() == 1) return table_of(scans[0]);
    ResultTable all(joined(table_of({}).header(), {"outcome"}));
    for (std::size_t k = 0; k < scans.size(); ++k) {
        const ResultTable own = table_of(scans[k]);
        for (Index row = 0; row < own.rows(); ++row) all.add_row(ResultTable::Row{own, row}, outcomes[k]);
    }
    return all;
}

void add_summaries(RunDirectory& out, const std::vector<Scan>& scans, const Names& outcomes) {
    Names used;
    for (std::size_t k = 0; k < scans.size(); ++k)
        for (Index c = 0; c < std::ssize(scans[k].columns); ++c) {
            std::string name = (scans.size() > 1 ? outcomes[k].substr(0, 100) + "_" : "") +
                               scans[k].columns[c].substr(0, 100);
            std::ranges::replace_if(
                name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
            const auto earlier = std::ranges::count(used, name);
            used.push_back(name);
            out.add_table(concat("summary.", name, earlier > 0 ? concat(".", earlier + 1) : "", ".tsv"),
                          summary_table(scans[k], c));
        }
}

/// One outcome's metrics and report. Adds its rows to the summary.
std::pair<Json, Report> present(const Scan& found, std::vector<Names>& summary) {
    Json metrics = null_json(found.null);
    metrics.update({{"rows", found.rows.size()},
                    {"variants", found.variants.size()},
                    {"windows", found.windows.size()},
                    {"window", found.window}});
    Report report;
    Section genome{"The genome", "Each point is a window, at its strongest variant."};
    Section calibration{"Calibration", "λ is near 1 if the null model holds, and somewhat above for a trait "
                                       "of many genes; well below 1, the tests are cautious. It is that of "
                                       "the variants; the points are windows."};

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
        genome.charts.push_back(windows_chart(found, t));
        calibration.charts.push_back(
            qq_chart(concat("QQ: ", term, ", λ = ", fixed(found.inflation[t], 2)), p));
    }
    calibration.table = {{"variance component", "share"}};
    for (const auto& [component, share] : found.null.variances)
        calibration.table.push_back({component, fixed(share)});
    report.sections = {genome, calibration};
    if (!found.loci.empty()) report.sections.push_back(loci_section(found.loci));
    if (!found.curves.empty()) report.sections.push_back(curves_section(found));
    return {metrics, report};
}

} // namespace

void scan(const FitArguments& arguments, Invocation& invocation) {
    Console& console = invocation.console;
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
    options.kinship = given_kinship(arguments.kinship, samples, invocation);
    options.progress = console.progress("scanning");
    const std::vector<Scan> scans = scan_outcomes(miracle::each_of(named, &io::NamedData::data), options,
                                                  loss_of(family_named(arguments.family), arguments.ties));
    if (out.finish_shard()) return;
    const Names outcomes = miracle::each_of(named, &io::NamedData::outcome);
    out.add_table("windows.tsv", stacked(scans, outcomes, windows_table));
    out.add_table("variants.tsv", stacked(scans, outcomes, variants_table));
    out.add_table("loci.tsv",
                  stacked(scans, outcomes, [](const Scan& found) { return loci_table(found.loci); }));

    if (arguments.writes_summaries) add_summaries(out, scans, outcomes);

    Json metrics = provenance(invocation);
    metrics.update(
        {{"family", arguments.family}, {"coding", genotype_coding_names[static_cast<int>(options.coding)]}});
    Report report{"FuncGE: a scan of " + arguments.outcome};
    std::vector<Names> summary{{"term", "significant windows", "lambda", "strongest peak", "p"}};
    for (std::size_t k = 0; k < scans.size(); ++k) {
        const Scan& found = scans[k];
        const std::string prefix = scans.size() > 1 ? outcomes[k] + ": " : "";
        const std::size_t earlier = summary.size();
        auto [own, part] = present(found, summary);
        (scans.size() > 1 ? metrics["outcomes"][outcomes[k]] : metrics).update(own);
        for (std::size_t row = earlier; row < summary.size(); ++row) summary[row][0].insert(0, prefix);
        if (found.filtered > 0)
            console.note(concat(prefix, "left out ", found.filtered,
                                " variants for their frequency or their missing calls"));
        for (const auto& sentence : found.untested) console.note(prefix + sentence);
        note_convergence(found.null, console, part.conclusions);
        for (const auto& sentence : part.conclusions) report.conclusions.push_back(prefix + sentence);
        for (Section& section : part.sections)
            report.sections.emplace_back(std::move(section)).heading.insert(0, prefix);
    }
    const bool has_kinship = scans[0].null.has_kinship;
    const std::string& relatives = report.conclusions.emplace_back(kinship_sentence(has_kinship, arguments));
    if (has_kinship) console.describe(relatives);
    else console.note(relatives);
    out.finish(metrics, report);
    console.summarise(summary);
}

} // namespace tools
