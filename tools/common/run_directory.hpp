#pragma once

#include "report.hpp"

#include <miracle/formats/archive.hpp>
#include <miracle/formats/table_writer.hpp>

namespace tools {

using miracle::io::Json;

/// The keys that open every metrics.json.
Json provenance(const Invocation& invocation);

/// Writes a command's only table, to a file or to standard output. Make it before the work, so that it fails
/// early.
class TableOutput {
public:
    TableOutput(const std::string& path, const Invocation& invocation)
        : file_(path, {invocation.inputs.begin(), invocation.inputs.end()}) {}

    void write(const miracle::ResultTable& table) {
        miracle::io::write_table(table, file_);
        file_.commit();
    }

private:
    miracle::io::OutputFile file_;
};

/// The files under a command's --out DIR.
class RunDirectory : public miracle::io::OutputDirectory {
public:
    /// Fails at once if one of `names`, which the command will write, is an input.
    RunDirectory(const std::string& path, const Names& names, Invocation& invocation);

    void add_table(const std::string& name, const miracle::ResultTable& table) {
        miracle::io::write_table(table, add(name));
    }

    /// Adds metrics.json, in which a missing number is null, and the report; then commits all the files.
    void finish(Json metrics, const Report& report);

private:
    Invocation& invocation_;
};

} // namespace tools
