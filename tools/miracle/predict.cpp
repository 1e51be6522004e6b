#include "application.hpp"

#include <miracle/network/tables.hpp>

namespace tools {

void predict(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    const miracle::Predictions predictions = run.model.predict(run.betas, run.options);
    note_coverage(predictions.tasks, predictions.coverage, invocation.console);
    run.out.write(prediction_table(predictions));
}

} // namespace tools
