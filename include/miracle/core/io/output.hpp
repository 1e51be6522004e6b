#pragma once

#include <miracle/core/io/text.hpp>
#include <miracle/core/io/text_file.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <cstdio>
#include <list>
#include <utility>

namespace miracle::io {

/// A file that appears whole or not at all: it is written under another name, and commit() renames
/// it. Standard output ("-") and devices are written directly.
class OutputFile {
public:
    explicit OutputFile(const Path& path) : name_(path == "-" ? "standard output" : path.string()) {
        std::error_code ignored;
        if (std::filesystem::is_directory(path, ignored)) fail("cannot write ", name_, ": it is a directory");
        if (path == "-") {
            file_.reset(fdopen(dup(STDOUT_FILENO), "wb"));
        } else if (std::filesystem::is_other(path, ignored)) {
            file_.reset(std::fopen(path.c_str(), "wb"));
        } else {
            target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
            partial_ =
                target_.parent_path() / concat(".", target_.filename().string(), ".", getpid(), ".partial");
            file_.reset(std::fopen(partial_.c_str(), "wb"));
        }
        check(file_ != nullptr);
    }
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;

    ~OutputFile() {
        std::error_code ignored;
        if (!partial_.empty()) std::filesystem::remove(partial_, ignored);
    }

    void write(std::string_view bytes) {
        check(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
    }

    /// Gets everything onto the disk, which is where a full one shows.
    void finish() {
        if (!file_) return;
        check(std::fflush(file_.get()) == 0 && (partial_.empty() || fsync(fileno(file_.get())) == 0));
        check(std::fclose(file_.release()) == 0);
    }

    void commit() {
        finish();
        if (!partial_.empty()) check(std::rename(partial_.c_str(), target_.c_str()) == 0);
        partial_.clear();
    }

private:
    void check(bool succeeded) const {
        if (!succeeded) fail("cannot write ", name_, ": ", system_message());
    }

    std::string name_;
    Path target_;
    Path partial_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

/// The files of one run. None replaces an earlier one until all are safely written.
class OutputDirectory {
public:
    /// Fails at once, before any long work, if the directory cannot be written.
    explicit OutputDirectory(Path path) : path_(std::move(path)) {
        std::error_code error;
        created_ = std::filesystem::create_directories(path_, error);
        if (error) fail("cannot make the directory ", path_.string(), ": ", error.message());
        if (access(path_.c_str(), W_OK | X_OK) != 0)
            fail("cannot write to ", path_.string(), ": ", system_message());
    }
    OutputDirectory(const OutputDirectory&) = delete;
    OutputDirectory& operator=(const OutputDirectory&) = delete;

    ~OutputDirectory() {
        files_.clear();
        if (created_) rmdir(path_.c_str()); // succeeds only if nothing was committed
    }

    const Path& path() const { return path_; }

    OutputFile& add(const std::string& name) {
        return files_.emplace_back(path_ / names_.emplace_back(name));
    }
    bool has(const std::string& name) const { return std::ranges::count(names_, name) > 0; }

    void commit() {
        for (OutputFile& file : files_) file.finish();
        for (OutputFile& file : files_) file.commit();
    }

private:
    Path path_;
    bool created_ = false;
    Names names_;
    std::list<OutputFile> files_;
};

/// Writes tab-separated rows in which a name stays text, for a spreadsheet and for our reader.
class TableWriter {
public:
    /// The file must outlive the writer.
    TableWriter(OutputFile& file, const Names& header) : file_(file) {
        if (!header.empty()) row(header);
    }

    /// Each cell is a name, a number, or a range of them.
    template <class... Cells>
    void row(const Cells&... cells) {
        line_.clear();
        (add(cells), ...);
        line_.back() = '\n';
        file_.write(line_);
    }

private:
    template <class Cell>
    void add(const Cell& cell) {
        if constexpr (std::is_convertible_v<Cell, std::string_view>) add_name(cell);
        else if constexpr (std::is_integral_v<Cell>) line_ += std::to_string(cell) + '\t';
        else if constexpr (std::is_floating_point_v<Cell>) add_number(cell);
        else
            for (const auto& each : cell) add(each);
    }

    void add_number(double value) {
        std::array<char, 32> digits{};
        if (!is_finite(value)) line_ += "NA";
        else
            line_.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value == 0 ? 0 : value,
                                                      std::chars_format::general, 10)
                                            .ptr);
        line_ += '\t';
    }

    void add_name(std::string_view name) {
        const bool quoted = name.find_first_of("\t\r\n\"") != std::string_view::npos ||
                            name.starts_with('#') || name.starts_with('!');
        if (quoted) line_ += '"';
        if (needs_apostrophe(name)) line_ += '\'';
        for (const char c : name) line_.append(c == '"' ? 2 : 1, c);
        line_ += quoted ? "\"\t" : "\t";
    }

    OutputFile& file_;
    std::string line_;
};

} // namespace miracle::io
