#include "cv.hpp"
#include "findings.hpp"

namespace tools {

using namespace miracle;

void explain(const TrainArguments& arguments, Invocation& invocation) {
    Training training(arguments, joined({"predictions.tsv", "confusion.tsv"}, finding_files), invocation);
    ExplainOptions settings{cv_options(arguments)};
    const Inputs inputs = read_inputs(arguments, invocation);
    settings.cv.columns = inputs.columns;
    settings.cv.shard = training.out.shard;
    training.options.progress = invocation.console.progress("explaining");
    const Explanation<float> result =
        miracle::explain(inputs.study, *inputs.knowledge, training.options, settings, training.weighting);
    if (training.finish_shard()) return;
    CvOutput output = write_validation(training.out, arguments, inputs.study, result.validation, invocation);
    const std::vector<Names> summary =
        write_findings(training.out, inputs, result, output.metrics, output.report, invocation.console);
    training.finish(inputs, output.metrics, output.report, invocation.console);
    invocation.console.summarise(summary);
}

} // namespace tools
