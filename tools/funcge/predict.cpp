#include "common/run_directory.hpp"
#include "inputs.hpp"

#include <funcge/io.hpp>

namespace tools {

using namespace funcge;

void predict(const PredictArguments& arguments, Invocation& invocation) {
    TableOutput out(arguments.out, reading(invocation, arguments.input));
    const Model model = io::load_model(arguments.model);
    const Standardisation& scaling = model.standardisation;
    require(!arguments.input.pheno.empty() ||
                scaling.exposures.entries.size() + scaling.covariates.entries.size() == 0,
            "the model has exposures or covariates; give their values with --pheno");
    const auto [named, ids] =
        io::join_for(model, read_input(arguments.input, model.projection.panel, invocation.console),
                     arguments.input.pheno, invocation.console.notes());
    out.write(
        prediction_table(model, named.data, ids, named.table_rows, arguments.times, invocation.execution));
}

} // namespace tools
