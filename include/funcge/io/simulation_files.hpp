#pragma once

#include <funcge/io/tables.hpp>
#include <funcge/simulation/designs.hpp>
#include <miracle/formats/table_writer.hpp>

namespace funcge::io {

namespace detail {
inline void write_phenotypes(OutputFile& file, const Simulation& simulation, Index first, Index last) {
    const Data& data = simulation.data;
    const bool is_cox = !data.outcome.events().empty();
    Names header = is_cox ? Names{"id", "time", "event"} : Names{"id", "y"};
    for (const Variable& exposure : data.exposures) header.push_back(exposure.name);
    TableWriter table(file, joined(header, {"true_score"}));
    for (Index row = first; row < last; ++row) {
        std::vector<double> values{data.outcome.values()[row]};
        if (is_cox) values.push_back(data.outcome.events()[row]);
        for (const Variable& exposure : data.exposures) values.push_back(exposure.numbers[row]);
        table.row(concat("S", row + 1), values, simulation.scores[row]);
    }
}
} // namespace detail

/// curves.tsv or genes.tsv, truth.tsv, pheno.tsv with the first `training` rows, and test.tsv with any
/// others.
inline void write_simulation(const Simulation& simulation, Index training, OutputDirectory& out) {
    const auto* curves = std::get_if<Curves>(&simulation.data.input);
    Names columns = curves != nullptr ? Names{} : std::get<Genes>(simulation.data.input).names;
    for (std::size_t k = 0; curves != nullptr && k < curves->positions.size(); ++k)
        columns.push_back(concat(curves->positions[k]));

    TableWriter truth(out.add("truth.tsv"), {"term", curves != nullptr ? "position" : "gene", "effect"});
    for (Index k = 0; k < simulation.effects.cols(); ++k)
        for (Index i = 0; i < simulation.effects.rows(); ++i)
            truth.row(k == 0 ? "main" : simulation.data.exposures[k - 1].name, columns[i],
                      simulation.effects(i, k));

    const MatrixXd& values = *funcge::detail::table_of(simulation.data.input).first;
    TableWriter inputs(out.add(curves != nullptr ? "curves.tsv" : "genes.tsv"), joined({"id"}, columns));
    for (Index i = 0; i < values.rows(); ++i) inputs.row(concat("S", i + 1), values.row(i));
    detail::write_phenotypes(out.add("pheno.tsv"), simulation, 0, training);
    if (training < values.rows())
        detail::write_phenotypes(out.add("test.tsv"), simulation, training, values.rows());
}

} // namespace funcge::io
