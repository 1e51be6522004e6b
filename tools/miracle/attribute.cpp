#include "application.hpp"

#include <miracle/explanation/tables.hpp>
#include <miracle/formats/id_matching.hpp>

namespace tools {

using namespace miracle;

void attribute(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    const Indices& samples = run.options.samples =
        io::match_ids(arguments.wanted_samples, run.betas.samples());
    for (std::size_t i = 0; i < samples.size(); ++i)
        if (samples[i] < 0)
            fail(arguments.betas, ": there is no sample '", arguments.wanted_samples[i], "', only ",
                 examples(run.betas.samples()));
    run.checked_predictions("NA", invocation.console);
    run.out.write(attribution_table(miracle::attribute(*run.model, run.betas, run.options)));
}

} // namespace tools
