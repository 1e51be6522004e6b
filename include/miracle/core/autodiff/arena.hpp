#pragma once

#include <miracle/core/support/buffer.hpp>

#include <algorithm>
#include <type_traits>

namespace miracle {

/// Memory that is handed out in order and taken back all at once. Nothing in it is destroyed.
class Arena {
public:
    /// Uninitialised, aligned to a cache line, and readable to the end of its last line.
    template <class T>
    T* allocate(Index count) {
        static_assert(std::is_trivially_destructible_v<T>);
        const Index bytes = round_up(count * Index{sizeof(T)}, line_bytes);
        while (current_ < chunks_.size() && used_ + bytes > std::ssize(chunks_[current_])) {
            ++current_;
            used_ = 0;
        }
        if (current_ == chunks_.size()) chunks_.emplace_back(std::max(bytes, smallest_chunk));
        std::byte* memory = chunks_[current_].data() + used_;
        used_ += bytes;
        return reinterpret_cast<T*>(memory);
    }

    /// Keeps the chunks, so that the same requests again allocate nothing.
    void rewind() {
        current_ = 0;
        used_ = 0;
    }

private:
    static constexpr Index smallest_chunk = Index{1} << 19U;
    std::vector<Buffer<std::byte>> chunks_;
    std::size_t current_ = 0;
    Index used_ = 0;
};

} // namespace miracle
