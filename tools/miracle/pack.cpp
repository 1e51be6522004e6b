#include "inputs.hpp"

#include <miracle/io/cohort_files.hpp>

namespace tools {

using namespace miracle;

void pack(const ApplyArguments& arguments, Invocation& invocation) {
    io::OutputFile file(arguments.out, protected_files(reading_betas(invocation, arguments.betas)));
    const io::BetaFile content = io::read_beta_file(
        arguments.betas, {.m_values = arguments.m_values,
                          .scratch_directory = std::filesystem::absolute(arguments.out).parent_path(),
                          .execution = invocation.execution,
                          .notes = invocation.console.notes(),
                          .keeps_genotypes = true});
    io::save_packed(content, file);
    file.commit();
    invocation.console.describe(concat("packed ", content.betas.sample_count(), " samples and ",
                                       content.betas.probe_count(), " probes"));
}

} // namespace tools
