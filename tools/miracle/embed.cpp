#include "application.hpp"

#include <miracle/network/tables.hpp>

namespace tools {

void embed(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    const miracle::Embedding embedding = run.model->embed(run.betas, run.options);
    run.checked_predictions("unreliable values", invocation.console);
    if (run.model->groups(run.options.tasks).size() > 1)
        invocation.console.describe(
            "compare rows, also of different cohorts, only within one task: each task "
            "centres and scales on its own training cohort");
    run.out.write(embedding_table(embedding));
}

} // namespace tools
