#include "run_directory.hpp"

namespace tools {

namespace {
using miracle::concat;
using miracle::io::Path;

/// By its first columns, since a file of the user's may have the same name.
bool is_result(const Path& table) {
    if (!std::filesystem::is_regular_file(table)) return false;
    const std::string start = miracle::io::BinaryFile(table).read(0, 32);
    return std::ranges::any_of(std::array{"stage\tepoch\t", "task\t", "term\t", "chr\tfrom\t",
                                          "chr\tposition\tid\tallele", "form\tbasis_size",
                                          "time\tcumulative_hazard", "sample\tfold\tprediction"},
                               [&](const char* header) { return start.starts_with(header); });
}

Path unused_name(const Path& directory, const std::string& table) {
    Path name = directory / (table + ".earlier.tsv");
    for (int number = 2; std::filesystem::exists(std::filesystem::symlink_status(name)); ++number)
        name = directory / concat(table, ".earlier", number, ".tsv");
    return name;
}
} // namespace

Json provenance(const Invocation& invocation) {
    return {{"command", invocation.command_line},
            {"version", miracle::version},
            {"seed", invocation.seed},
            {"kernels", name(invocation.execution.instructions)}};
}

RunDirectory::RunDirectory(const std::string& path, const Names& names, Invocation& invocation)
    : OutputDirectory(path, {invocation.inputs.begin(), invocation.inputs.end()}), invocation_(invocation) {
    expect(miracle::joined(names, {"metrics.json", "report.html"}));
}

void RunDirectory::finish(Json metrics, const Report& report) {
    // An earlier run's files would pass for this one's. Its tables are set aside, never deleted; its model
    // stays, since scripts may name it.
    const auto is_left_over = [&](const std::string& name) {
        return !has(name) && std::filesystem::exists(path() / name) &&
               !miracle::io::is_among(path() / name, inputs());
    };
    std::vector<std::pair<Path, Path>> renamings;
    for (const auto& table :
         miracle::io::split_list("cell_fractions similarity history fitted predictions pathways "
                                 "genes sites effects scalars tuning baseline tests loci windows variants",
                                 " "))
        if (is_left_over(table + ".tsv") && is_result(path() / (table + ".tsv"))) {
            const Path& to =
                renamings.emplace_back(path() / (table + ".tsv"), unused_name(path(), table)).second;
            invocation_.console.note(
                concat("renamed an earlier run's ", table, ".tsv to ", to.filename().string()));
        }
    for (const char* model : {"model.miracle", "model.funcge"})
        if (is_left_over(model))
            invocation_.console.note(concat(model, " in ", path().string(),
                                            " is from an earlier run; this report does not describe it"));

    metrics["notes"] = invocation_.console.noted();
    add("metrics.json").write(metrics.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
    add("report.html").write(to_html(report, invocation_));
    commit();
    for (const auto& [from, to] : renamings) std::filesystem::rename(from, to);
}

} // namespace tools
