#include "inputs.hpp"

#include <miracle/io/cohort_files.hpp>

namespace tools {

using namespace miracle;

void pack(const ApplyArguments& arguments, Invocation& invocation) {
    const Names& inputs = reading_betas(invocation, arguments.betas).inputs;
    io::OutputFile file(arguments.out, {inputs.begin(), inputs.end()});
    const io::BetaFile content = io::read_beta_file(
        arguments.betas, {.m_values = arguments.m_values,
                          .scratch_directory = std::filesystem::absolute(arguments.out).parent_path(),
                          .execution = invocation.execution,
                          .notes = invocation.console.notes()});
    io::save_packed(content, file);
    file.commit();
    invocation.console.note(concat("packed ", content.betas.sample_count(), " samples and ",
                                   content.betas.probe_count(), " probes"));
}

} // namespace tools
