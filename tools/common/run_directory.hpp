#pragma once

#include "report.hpp"

#include <miracle/formats/shard_file.hpp>
#include <miracle/formats/table_writer.hpp>

namespace tools {

using miracle::io::Json;

/// The keys that open every metrics.json.
Json provenance(const Invocation& invocation);

/// What no output may replace.
miracle::io::Paths protected_files(const Invocation& invocation);

/// Writes a command's only table, to a file, to standard output or for a caller. Make it before the work, so
/// that it fails early.
class TableOutput {
public:
    TableOutput(const std::string& path, const Invocation& invocation);

    void write(miracle::ResultTable table);

private:
    std::optional<miracle::io::OutputFile> file_;
    Caller* caller_;
};

/// A command's results: files under its --out DIR, and a caller's copy of them.
class RunDirectory {
public:
    /// Null, unless the command runs a shard or merges them.
    std::shared_ptr<miracle::Shard> shard;

    /// Fails at once if one of `names`, which the command will write, is an input.
    RunDirectory(const std::string& path, const Names& names, Invocation& invocation);

    /// A caller may have given no directory.
    bool has_files() const { return files_.has_value(); }
    miracle::io::OutputDirectory& files();

    void add_table(const std::string& name, miracle::ResultTable table);

    /// For a table too large to hold. part(first, count) gives that of some of its `parts`.
    void add_table(const std::string& name, Index parts,
                   const std::function<miracle::ResultTable(Index, Index)>& part);

    /// Saves the work if the command runs one shard, and says whether it did.
    bool finish_shard();

    /// Adds metrics.json, in which a missing number is null, and the report; then commits all the files.
    void finish(Json metrics, const Report& report);

private:
    /// The earlier tables in the directory, with their new names.
    std::vector<std::pair<miracle::io::Path, miracle::io::Path>> leftovers();

    Invocation& invocation_;
    std::optional<miracle::io::OutputDirectory> files_;
    std::uint64_t key_ = 0;
};

} // namespace tools
