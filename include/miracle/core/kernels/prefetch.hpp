#pragma once

#include <miracle/core/kernels/pack.hpp>

// A step reads too many arrays at once for the processor to see any of them coming.

namespace miracle::kernels {

/// Asks for two cache lines, into the given level of cache.
template <int Level = 1>
MIRACLE_KERNEL inline void prefetch_strip(const void* start) {
    __builtin_prefetch(start, 0, 4 - Level);
    __builtin_prefetch(static_cast<const char*>(start) + line_bytes, 0, 4 - Level);
}

/// Asks for values [begin, end), into the second level. `values` may be null.
template <class T>
MIRACLE_KERNEL inline void prefetch_range(const T* values, Index begin, Index end) {
    if (values == nullptr) return;
    for (Index i = begin; i < end; i += padded<T>(1)) __builtin_prefetch(values + i, 0, 2);
}

} // namespace miracle::kernels
