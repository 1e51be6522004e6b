#pragma once

#include <funcge/io/phenotypes.hpp>
#include <funcge/networks/model.hpp>

namespace funcge::io {

/// Rows to predict, with the ids of all that the output lists; `named.table_rows` are positions among those.
struct NewRows {
    NamedData named;
    Names ids;
};

/// Gives the data, whose rows are the table's, the variables that a model needs, read as they were in
/// training.
inline void add_variables_for(const Model& model, const Table& table, Data& data) {
    for (const auto& entry : model.standardisation.exposures.entries)
        data.exposures.push_back(table.variable_like(entry));
    for (const auto& entry : model.standardisation.covariates.entries)
        data.covariates.push_back(table.variable_like(entry));
}

/// Joins an input to those. Without a table, the
/// rows are the input's samples.
inline NewRows join_table_for(const Model& model, NamedInput input, const std::optional<Table>& phenotypes,
                              const Notes& notes = {}) {

    NewRows rows;
    if (!phenotypes) {
        rows = {{{.input = std::move(input.input), .measure = input.measure},
                 input.samples,
                 sequence(std::ssize(input.samples))},
                input.samples};
    } else {
        const Table& whole = *phenotypes;
        NamedData& named = rows.named = match_rows(std::move(input), whole, notes);
        add_variables_for(model, whole.take_rows(named.table_rows), named.data);
        for (Index row = 0; row < whole.rows(); ++row) rows.ids.push_back(whole.id(row));
        for (std::size_t i = 0; i < named.ids.size(); ++i) rows.ids[named.table_rows[i]] = named.ids[i];
    }
    if (const Panel& panel = model.projection.panel; !panel.empty()) {
        const PanelMatch found = panel.match(rows.named.data.input);
        for (const auto& [names, what] : {std::pair{&found.absent, "are absent"},
                                          {&found.other_alleles, "have alleles that cannot be matched"}})
            if (!names->empty())
                note(notes, names->size(), " of the model's ", panel.means.size(), " inputs ", what,
                     ", and are filled with their training means: ", examples(*names, 10));
    }
    if (const Panel& panel = model.projection.panel; !panel.variants.empty())
        if (const Names turned = panel.match(rows.named.data.input).other_strand; !turned.empty())
            note(notes, turned.size(),
                 " variants are on the other strand, and were turned: ", examples(turned, 10));
    if (const GenomeScores& genome = model.projection.genome; !genome.empty())
        if (const Names lost = genome.unmatched(rows.named.data.input); !lost.empty())
            note(notes, lost.size(), " of the model's ", genome.weights.rows(),
                 " variants are absent or have other alleles, and are filled with their training means: ",
                 examples(lost, 10));
    note_gaps(rows.named, false, notes);
    return rows;
}

/// `phenotypes` may be empty if the model needs none.
inline NewRows join_for(const Model& model, NamedInput input, const Path& phenotypes = {},
                        const Notes& notes = {}) {
    return join_table_for(model, std::move(input),
                          phenotypes.empty() ? std::nullopt : std::optional(read_phenotypes(phenotypes)),
                          notes);
}

} // namespace funcge::io
