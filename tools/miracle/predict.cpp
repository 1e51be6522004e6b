#include "application.hpp"

#include <miracle/network/tables.hpp>

namespace tools {

using namespace miracle;

void predict(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    run.out.write(prediction_table(run.checked_predictions("NA", invocation.console)));
}

} // namespace tools
