#include "application.hpp"

#include <miracle/network/tables.hpp>

namespace tools {

void embed(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    const miracle::Embedding embedding = run.model.embed(run.betas, run.options);
    note_coverage(embedding.tasks, embedding.coverage, invocation.console);
    run.out.write(embedding_table(embedding));
}

} // namespace tools
