#include "common/run_directory.hpp"
#include "inputs.hpp"

#include <funcge/io.hpp>

namespace tools {

using namespace funcge;

void predict(const PredictArguments& arguments, Invocation& invocation) {
    TableOutput out(arguments.out, reading(invocation, arguments.input));
    const auto held = invocation.share<Model>(arguments.model,
                                              [](const std::string& path) { return io::load_model(path); });
    const Model& model = *held;
    const Standardisation& scaling = model.standardisation;
    require(!arguments.input.pheno.empty() ||
                scaling.exposures.entries.size() + scaling.covariates.entries.size() == 0,
            "the model has exposures or covariates; give their values with --pheno");
    std::optional<io::Table> phenotypes;
    if (!arguments.input.pheno.empty())
        phenotypes = invocation.load<io::Table>(arguments.input.pheno, io::read_phenotypes);
    const auto [named, ids] =
        io::join_table_for(model, read_input(arguments.input, model.projection.panel, invocation), phenotypes,
                           invocation.console.notes());
    out.write(
        prediction_table(model, named.data, ids, named.table_rows, arguments.times, invocation.execution));
}

} // namespace tools
