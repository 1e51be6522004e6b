#include "application.hpp"

#include <miracle/network/tables.hpp>

namespace tools {

void reconstruct(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    run.checked_predictions("unreliable values", invocation.console);
    run.out.write(reconstruction_table(
        miracle::reconstruct(*run.model, run.betas, arguments.level, run.options, arguments.keeps_measured)));
}

} // namespace tools
