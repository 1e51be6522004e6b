#pragma once

#include <miracle/formats/text_file.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

namespace miracle::io {

/// An open file, for mapping and for reading at an offset.
class BinaryFile {
public:
    explicit BinaryFile(const Path& path) : BinaryFile(path, open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

    /// A nameless file in `directory` that vanishes with its last mapping.
    static std::shared_ptr<BinaryFile> scratch(const Path& directory) {
        std::string name = (directory / ".miracle-XXXXXX").string();
        std::shared_ptr<BinaryFile> file(new BinaryFile(directory, mkstemp(name.data())));
        unlink(name.c_str());
        return file;
    }

    BinaryFile(const BinaryFile&) = delete;
    BinaryFile& operator=(const BinaryFile&) = delete;
    ~BinaryFile() { close(descriptor_); }

    Index size() const { return lseek(descriptor_, 0, SEEK_END); }

    /// Fewer than `count` bytes only at the end of the file.
    std::string read(Index offset, Index count) const {
        std::string bytes(count, '\0');
        Index filled = 0;
        while (filled < count) {
            const Index got = pread(descriptor_, bytes.data() + filled, count - filled, offset + filled);
            if (got < 0)
                fail(name_, ": ",
                     errno == ESPIPE
                         ? "it is read by position, so it cannot come through a pipe; save it as a file"
                         : system_message());
            if (got == 0) break;
            filled += got;
        }
        bytes.resize(filled);
        return bytes;
    }

    /// The whole file, read-only. The mapping outlives this object.
    std::shared_ptr<char> map() const { return map(0, size(), PROT_READ); }

    /// Grows a scratch file and maps the new part for writing. The space is reserved first, since
    /// a full disk would otherwise kill the process at a later store.
    std::shared_ptr<char> grow(Index bytes) {
        const Index page = sysconf(_SC_PAGESIZE);
        const Index offset = (size() + page - 1) / page * page;
        errno = posix_fallocate(descriptor_, offset, bytes);
        if (errno != 0) fail("cannot write scratch data to ", name_, ": ", system_message());
        return map(offset, bytes, PROT_READ | PROT_WRITE);
    }

private:
    BinaryFile(const Path& path, int descriptor) : name_(path.string()), descriptor_(descriptor) {
        if (descriptor < 0) fail(name_, ": ", system_message());
    }

    std::shared_ptr<char> map(Index offset, Index bytes, int protection) const {
        void* memory = mmap(nullptr, bytes, protection, MAP_SHARED, descriptor_, offset);
        if (memory == MAP_FAILED)
            fail("cannot map ", name_, ": ", system_message()); // NOLINT(performance-no-int-to-ptr)
        return {static_cast<char*>(memory), [bytes](char* start) { munmap(start, bytes); }};
    }

    std::string name_;
    int descriptor_;
};

} // namespace miracle::io
