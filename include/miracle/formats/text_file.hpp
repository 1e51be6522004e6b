#pragma once

#include <miracle/core/support/error.hpp>

#include <iconv.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>

namespace miracle::io {

using Path = std::filesystem::path;

inline std::string system_message() { return std::generic_category().message(errno); }

inline Path without_gz(Path path) {
    return path.extension() == ".gz" || path.extension() == ".bgz" ? path.replace_extension() : path;
}

/// A file, plain or gzip, as UTF-8 without a byte-order mark.
class TextFile {
public:
    explicit TextFile(const Path& path) : name_(path.string()), file_(gzopen(path.c_str(), "rb"), gzclose) {
        if (!file_) fail(name_, ": ", system_message());
        gzbuffer(file_.get(), 1U << 18U);
        read_bytes(pending_, 3);
        if (pending_ == "\xEF\xBB\xBF") pending_.clear();
        if (pending_.starts_with("\xFF\xFE") || pending_.starts_with("\xFE\xFF"))
            utf16_.reset(iconv_open("UTF-8", "UTF-16"));
    }

    /// Appends about `count` bytes. False at the end of the file.
    bool read(std::string& text, std::size_t count) {
        if (!utf16_) {
            const bool had_pending = !pending_.empty();
            text += pending_;
            pending_.clear();
            return read_bytes(text, count) || had_pending;
        }
        if (!read_bytes(pending_, count) && pending_.empty()) return false;
        const std::size_t size = text.size();
        std::size_t in_left = pending_.size();
        std::size_t out_left = 2 * in_left;
        text.resize(size + out_left);
        char* in = pending_.data();
        char* out = text.data() + size;
        const bool stopped =
            iconv(utf16_.get(), &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1);
        if (stopped && (errno != EINVAL || in_left == pending_.size()))
            fail(name_, ": the UTF-16 text is damaged or cut short");
        text.resize(text.size() - out_left);
        pending_.erase(0, pending_.size() - in_left);
        return true;
    }

private:
    bool read_bytes(std::string& bytes, std::size_t count) {
        const std::size_t size = bytes.size();
        bytes.resize(size + count);
        const int got = gzread(file_.get(), bytes.data() + size, static_cast<unsigned>(count));
        int status = Z_OK;
        gzerror(file_.get(), &status); // gzread alone takes a truncated file for a whole one
        if (status == Z_ERRNO) fail(name_, ": ", system_message());
        if (status != Z_OK)
            fail(name_, ": the gzip data are ", status == Z_BUF_ERROR ? "truncated" : "damaged");
        bytes.resize(size + got);
        return got > 0;
    }

    std::string name_;
    std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
    std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> utf16_{nullptr, iconv_close};
    std::string pending_;
};

} // namespace miracle::io
