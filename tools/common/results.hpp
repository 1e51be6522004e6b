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

/// By its first columns, since a user's input may have the same name.
inline bool is_result(const miracle::io::Path& table) {
    if (!std::filesystem::is_regular_file(table)) return false;
    const std::string start = miracle::io::BinaryFile(table).read(0, 32);
    return std::ranges::any_of(std::array{"stage\tepoch\t", "task\t", "term\t", "form\tbasis_size",
                                          "time\tcumulative_hazard", "sample\tfold\tprediction"},
                               [&](const char* header) { return start.starts_with(header); });
}

/// Adds metrics.json, in which a missing number is null, and the report; then commits all the files.
inline void finish(miracle::io::OutputDirectory& out, Json metrics, const Report& report,
                   Invocation& invocation) {
    metrics["notes"] = invocation.console.noted();
    out.add("metrics.json").write(metrics.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
    out.add("report.html").write(to_html(report, invocation));
    out.commit();
    // An earlier run's tables would pass for this one's. They are set aside, never deleted.
    for (const auto& name : miracle::io::split_list(
             "history fitted predictions pathways genes sites effects scalars tuning baseline tests", " "))
        if (const auto old = out.path() / (name + ".tsv"); !out.has(name + ".tsv") && is_result(old)) {
            std::filesystem::rename(old, out.path() / (name + ".earlier.tsv"));
            invocation.console.note(
                miracle::concat("renamed an earlier run's ", name, ".tsv to ", name, ".earlier.tsv"));
        }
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
