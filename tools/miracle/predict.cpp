#include "application.hpp"

#include <miracle/network/tables.hpp>

namespace tools {

using namespace miracle;

void predict(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    require(
        !arguments.top_class ||
            std::ranges::any_of(run.model->tasks, [](const Task& task) { return !task.class_of.empty(); }),
        "--top-class needs a model with a label of several classes");
    run.out.write(prediction_table(run.checked_predictions("NA", invocation.console), arguments.top_class));
}

} // namespace tools
