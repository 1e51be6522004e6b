#include "findings.hpp"

namespace tools {

using namespace miracle;

void ewas(const TrainArguments& arguments, Invocation& invocation) {
    Training run(arguments, finding_files, invocation, false);
    const Inputs inputs = read_inputs(arguments, invocation);
    run.options.progress = invocation.console.progress("testing");
    const Differences found = find_differences(inputs.study, *inputs.knowledge, run.options);
    Json metrics = provenance(invocation);
    Report report;
    const std::vector<Names> summary =
        write_findings(run.out, inputs, found, metrics, report, invocation.console);
    run.finish(inputs, metrics, report, invocation.console);
    invocation.console.summarise(summary);
}

} // namespace tools
