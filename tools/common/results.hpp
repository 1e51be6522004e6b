#pragma once

#include "report.hpp"

#include <miracle/core/io/archive.hpp>

namespace tools {

using miracle::io::Json;

/// The keys that open every metrics.json.
inline Json provenance(const Invocation& invocation) {
    return {{"command", invocation.command_line},
            {"version", miracle::version},
            {"seed", invocation.seed},
            {"kernels", name(invocation.execution.instructions)}};
}

/// Adds metrics.json, in which a missing number is null, and the report; then commits all the files.
inline void finish(miracle::io::OutputDirectory& out, Json metrics, const Report& report,
                   const Invocation& invocation) {
    metrics["notes"] = invocation.console.noted();
    out.add("metrics.json").write(metrics.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
    out.add("report.html").write(to_html(report, invocation));
    out.commit();
}

/// Refuses to write a result over one of the files that it comes from.
inline void require_not_input(const std::string& output, const Names& inputs) {
    for (const auto& input : inputs) {
        std::error_code absent;
        miracle::require(!std::filesystem::equivalent(output, input, absent),
                         "--out would overwrite the input ", input);
    }
}

} // namespace tools
