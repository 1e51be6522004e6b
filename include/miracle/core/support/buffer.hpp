#pragma once

#include <miracle/core/support/error.hpp>

#include <memory>
#include <new>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace miracle {

/// Bytes in a cache line, and in the widest vector register.
inline constexpr Index line_bytes = 64;

constexpr Index divide_up(Index n, Index step) { return (n + step - 1) / step; }
constexpr Index round_up(Index n, Index step) { return divide_up(n, step) * step; }

/// `count` elements rounded up to whole cache lines, so that kernels need no remainder loop.
template <class T>
constexpr Index padded(Index count) {
    return round_up(count, line_bytes / Index{sizeof(T)});
}

inline constexpr std::size_t huge_page = std::size_t{2} << 20U;

/// For memory that has not been touched yet. Huge pages spare it most faults, and random reads a TLB miss.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
    if (std::align(huge_page, huge_page, memory, bytes) != nullptr) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
}

/// Aligns to cache lines, and large arrays to huge pages.
template <class T>
struct AlignedAllocator {
    using value_type = T;

    AlignedAllocator() = default;
    template <class U>
    explicit AlignedAllocator(const AlignedAllocator<U>& /*other*/) {}

    T* allocate(std::size_t count) {
        void* memory = ::operator new(count * sizeof(T), alignment(count));
        prefer_huge_pages(memory, count * sizeof(T));
        return static_cast<T*>(memory);
    }
    void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }
    bool operator==(const AlignedAllocator&) const = default;

private:
    static std::align_val_t alignment(std::size_t count) {
        return std::align_val_t{count * sizeof(T) >= huge_page ? huge_page : line_bytes};
    }
};

template <class T>
using Buffer = std::vector<T, AlignedAllocator<T>>;

/// A view of features × samples. A row's samples are adjacent and padded to whole cache lines.
template <class T>
struct Block {
    T* data = nullptr;
    Index rows = 0;
    Index cols = 0;

    Index stride() const { return padded<T>(cols); }
    Index size() const { return rows * stride(); }
    T* row(Index r) const { return data + r * stride(); }
    T& operator()(Index r, Index c) const { return row(r)[c]; }
    Block slice(Index begin, Index end) const { return {row(begin), end - begin, cols}; }
};

} // namespace miracle
