#pragma once

#include <miracle/core/support/indices.hpp>
#include <miracle/formats/text_file.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <list>
#include <utility>

namespace miracle::io {

using Paths = std::vector<Path>;

/// Whether `path` is one of `files`, under any name. A terminal or a pipe holds nothing to lose, and is none.
inline bool is_among(const Path& path, const Paths& files) {
    std::error_code absent;
    return std::filesystem::is_regular_file(path, absent) &&
           std::ranges::any_of(
               files, [&](const Path& file) { return std::filesystem::equivalent(path, file, absent); });
}

namespace detail {
inline void require_not_input(const Path& output, const Paths& inputs) {
    require(!is_among(output, inputs), "the output would overwrite the input ", output.string(),
            "; write the results elsewhere");
}

/// The open descriptor that a name such as "-", /dev/stdout or /dev/fd/3 stands for, or -1.
inline int named_descriptor(Path path) {
    if (path == "-") return STDOUT_FILENO;
    std::error_code error;
    for (int links = 0; links < 8 && std::filesystem::is_symlink(path, error); ++links) {
        if (std::filesystem::equivalent(path.parent_path(), "/proc/self/fd", error))
            return std::stoi(path.filename().string());
        path = path.parent_path() / std::filesystem::read_symlink(path, error);
    }
    return -1;
}

/// Removes what killed runs left of files whose names start with `start`. A live run holds a lock on its own.
inline void remove_abandoned(const Path& directory, const std::string& start) {
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(directory, ignored)) {
        const Path name = entry.path().filename();
        const std::string process = name.stem().extension().string();
        if (!name.string().starts_with("." + start) || name.extension() != ".partial" || process.size() < 2 ||
            process.find_first_not_of("0123456789", 1) != std::string::npos)
            continue;
        const int descriptor = open(entry.path().c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK);
        if (descriptor < 0) continue;
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) unlink(entry.path().c_str());
        close(descriptor);
    }
}
} // namespace detail

/// A file that appears whole or not at all: it is written under another name, and commit() renames it, with
/// the mode of the file that it replaces. Devices and open descriptors, such as "-" for standard output, are
/// written directly.
class OutputFile {
public:
    /// Refuses to be one of `inputs`.
    explicit OutputFile(const Path& path, const Paths& inputs = {})
        : name_(path == "-" ? "standard output" : path.string()) {
        detail::require_not_input(path == "-" ? "/dev/stdout" : path, inputs);
        std::error_code ignored;
        if (const int descriptor = detail::named_descriptor(path); descriptor >= 0)
            file_.reset(fdopen(dup(descriptor), "wb")); // keeps its offset, and its flag to append
        else if (std::filesystem::is_directory(path, ignored))
            fail("cannot write ", name_, ": it is a directory");
        else if (std::filesystem::is_other(path, ignored)) file_.reset(std::fopen(path.c_str(), "wb"));
        else open_partial(path);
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
        check(std::fflush(file_.get()) == 0 && (partial_.empty() || fsync(fileno(file_.get())) == 0));
    }

    void commit() {
        if (!file_) return;
        finish();
        if (!partial_.empty()) check(std::rename(partial_.c_str(), target_.c_str()) == 0);
        partial_.clear();
        check(std::fclose(file_.release()) == 0);
    }

private:
    void open_partial(const Path& path) {
        target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
        detail::remove_abandoned(target_.parent_path(), target_.filename().string() + ".");
        partial_ =
            target_.parent_path() / concat(".", target_.filename().string(), ".", getpid(), ".partial");
        file_.reset(std::fopen(partial_.c_str(), "wb"));
        if (!file_) return;
        const int descriptor = fileno(file_.get());
        flock(descriptor, LOCK_EX | LOCK_NB);
        struct stat old {};
        if (stat(target_.c_str(), &old) != 0) return;
        // Only the owner's own groups can be given, and some file systems have no modes.
        std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
        fchmod(descriptor, old.st_mode & 0777U);
    }

    void check(bool succeeded) const {
        if (!succeeded) fail("cannot write ", name_, ": ", system_message());
    }

    std::string name_;
    Path target_;
    Path partial_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

/// The files of one run. None replaces an earlier one until all are safely written, and none an input.
class OutputDirectory {
public:
    /// Fails at once, before any long work, if the directory cannot be written.
    explicit OutputDirectory(Path path, Paths inputs = {})
        : path_(std::move(path)), inputs_(std::move(inputs)) {
        std::error_code error;
        created_ = std::filesystem::create_directories(path_, error);
        if (error) fail("cannot make the directory ", path_.string(), ": ", error.message());
        if (access(path_.c_str(), W_OK | X_OK) != 0)
            fail("cannot write to ", path_.string(), ": ", system_message());
        detail::remove_abandoned(path_, "");
    }
    OutputDirectory(const OutputDirectory&) = delete;
    OutputDirectory& operator=(const OutputDirectory&) = delete;

    ~OutputDirectory() {
        files_.clear();
        if (created_) rmdir(path_.c_str()); // succeeds only if nothing was committed
    }

    const Path& path() const { return path_; }

    const Paths& inputs() const { return inputs_; }

    /// Fails now, and not after the work, if a file of one of these names is an input.
    void expect(const Names& names) const {
        for (const auto& name : names) detail::require_not_input(path_ / name, inputs_);
    }

    OutputFile& add(const std::string& name) {
        return files_.emplace_back(path_ / names_.emplace_back(name), inputs_);
    }
    bool has(const std::string& name) const { return std::ranges::count(names_, name) > 0; }

    void commit() {
        for (OutputFile& file : files_) file.finish();
        for (OutputFile& file : files_) file.commit();
    }

private:
    Path path_;
    Paths inputs_;
    bool created_ = false;
    Names names_;
    std::list<OutputFile> files_;
};

} // namespace miracle::io
