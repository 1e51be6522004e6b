// The commands that fit nothing.

#include "common/results.hpp"
#include "inputs.hpp"

#include <funcge/io/model_file.hpp>
#include <funcge/simulation.hpp>

namespace tools {

using namespace funcge;

namespace {

void note_panel(const Panel& panel, const Input& input, Console& console) {
    if (panel.empty()) return;
    const PanelMatch found = panel.match(input);
    const auto report = [&](const Names& names, const char* what) {
        if (!names.empty())
            console.note(concat(names.size(), " of the model's ", panel.means.size(), " inputs ", what,
                                ", and are filled with their training means: ", examples(names, 10)));
    };
    report(found.absent, "are absent");
    report(found.other_alleles, "have alleles that cannot be matched");
}

/// The rows to predict, and the ids of all that the output lists.
std::pair<io::NamedData, Names> rows_to_predict(const PredictArguments& arguments, const Model& model,
                                                Console& console) {
    const Standardisation& scaling = model.standardisation;
    require(!arguments.input.pheno.empty() ||
                scaling.exposures.entries.size() + scaling.covariates.entries.size() == 0,
            "the model has exposures or covariates; give their values with --pheno");
    io::NamedInput input = read_input(arguments.input, model.projection.panel, console);
    if (arguments.input.pheno.empty())
        return {{{std::move(input.input)}, input.samples, sequence(std::ssize(input.samples))},
                input.samples};

    const io::Table phenotypes = io::read_phenotypes(arguments.input.pheno);
    io::NamedData named = io::match_rows(std::move(input), phenotypes, console.notes());
    const io::Table table = phenotypes.take_rows(named.table_rows);
    for (const auto& entry : scaling.exposures.entries)
        named.data.exposures.push_back(table.variable_like(entry));
    for (const auto& entry : scaling.covariates.entries)
        named.data.covariates.push_back(table.variable_like(entry));
    Names ids;
    for (Index row = 0; row < phenotypes.rows(); ++row) ids.push_back(phenotypes.id(row));
    for (std::size_t i = 0; i < named.ids.size(); ++i) ids[named.table_rows[i]] = named.ids[i];
    return {std::move(named), std::move(ids)};
}

void write_phenotypes(io::OutputFile& file, const Simulation& simulation, Index first, Index last) {
    const Data& data = simulation.data;
    const bool is_cox = !data.outcome.events().empty();
    Names header = is_cox ? Names{"id", "time", "event"} : Names{"id", "y"};
    for (const Variable& exposure : data.exposures) header.push_back(exposure.name);
    header.emplace_back("true_score");
    io::TableWriter table(file, header);
    for (Index row = first; row < last; ++row) {
        std::vector<double> values{data.outcome.values()[row]};
        if (is_cox) values.push_back(data.outcome.events()[row]);
        for (const Variable& exposure : data.exposures) values.push_back(exposure.numbers[row]);
        table.row(concat("S", row + 1), values, simulation.scores[row]);
    }
}

} // namespace

void predict(const PredictArguments& arguments, Invocation& invocation) {
    const InputArguments& files = arguments.input;
    require_not_input(arguments.out,
                      {arguments.model, files.curves, files.genotypes, files.genes, files.pheno});
    const Model model = io::load_model(arguments.model);
    const auto [named, ids] = rows_to_predict(arguments, model, invocation.console);
    note_panel(model.projection.panel, named.data.input, invocation.console);
    io::note_gaps(named, false, invocation.console.notes());

    const PredictOptions options{.execution = invocation.execution};
    MatrixXd values(named.data.rows(), 1 + std::ssize(arguments.times));
    values.col(0) = model.predict(named.data, options);
    if (!arguments.times.empty())
        values.rightCols(values.cols() - 1) = model.survival(named.data, arguments.times, options);
    MatrixXd listed = MatrixXd::Constant(std::ssize(ids), values.cols(), missing);
    for (Index i = 0; i < values.rows(); ++i) listed.row(named.table_rows[i]) = values.row(i);

    Names header{"sample", "prediction"};
    for (const double time : arguments.times) header.push_back(concat("survival_", time));
    io::OutputFile file(arguments.out);
    io::TableWriter table(file, header);
    for (Index row = 0; row < listed.rows(); ++row) table.row(ids[row], listed.row(row));
    file.commit();
}

void simulate(const SimulateArguments& arguments, Invocation& invocation) {
    require(std::min(arguments.samples - 1, arguments.test_samples) >= 0 &&
                std::max(arguments.samples, arguments.test_samples) <= 5'000'000,
            "--samples must be 1 to 5,000,000, and --test-samples 0 to as many");
    io::OutputDirectory out(arguments.out);
    const SimulationOptions options{arguments.samples + arguments.test_samples,
                                    arguments.family,
                                    arguments.softplus,
                                    arguments.noise,
                                    arguments.interactions,
                                    arguments.genes,
                                    invocation.seed};
    const Simulation simulation =
        arguments.design == DesignKind::curves ? simulate_curves(options) : simulate_genes(options);
    const auto* curves = std::get_if<Curves>(&simulation.data.input);
    const auto* genes = std::get_if<Genes>(&simulation.data.input);
    Names columns = genes != nullptr ? genes->names : Names{};
    for (std::size_t k = 0; curves != nullptr && k < curves->positions.size(); ++k)
        columns.push_back(concat(curves->positions[k]));

    io::TableWriter truth(out.add("truth.tsv"), {"term", genes != nullptr ? "gene" : "position", "effect"});
    for (Index k = 0; k < simulation.effects.cols(); ++k)
        for (Index i = 0; i < simulation.effects.rows(); ++i)
            truth.row(k == 0 ? "main" : simulation.data.exposures[k - 1].name, columns[i],
                      simulation.effects(i, k));
    columns.insert(columns.begin(), "id");
    io::TableWriter inputs(out.add(genes != nullptr ? "genes.tsv" : "curves.tsv"), columns);
    for (Index i = 0; i < options.samples; ++i)
        inputs.row(concat("S", i + 1), (genes != nullptr ? genes->values : curves->values).row(i));
    write_phenotypes(out.add("pheno.tsv"), simulation, 0, arguments.samples);
    if (arguments.test_samples > 0)
        write_phenotypes(out.add("test.tsv"), simulation, arguments.samples, options.samples);
    Report report{"FuncGE: simulated data",
                  {concat(arguments.samples, " training and ", arguments.test_samples,
                          " test samples, with a ", name(arguments.family), " outcome.")},
                  {{"True effects", "They are listed in truth.tsv."}}};
    Chart& chart =
        report.sections[0].charts.emplace_back(Chart{.title = "True effects",
                                                     .x_label = curves != nullptr ? "Position" : "Gene",
                                                     .y_label = "Effect",
                                                     .is_wide = true});
    const Numbers x = curves != nullptr
                          ? curves->positions
                          : evenly_spaced(1, static_cast<double>(arguments.genes), arguments.genes);
    for (int k = 0; k < simulation.effects.cols(); ++k)
        chart.series.push_back({k == 0 ? "main" : simulation.data.exposures[k - 1].name,
                                curves == nullptr ? Mark::rings
                                : k == 0          ? Mark::line
                                                  : Mark::dashed,
                                k,
                                x,
                                {simulation.effects.col(k).begin(), simulation.effects.col(k).end()}});
    finish(out, provenance(invocation), report, invocation);
    invocation.console.note("wrote " + report.conclusions[0]);
}

} // namespace tools
