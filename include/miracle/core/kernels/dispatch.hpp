#pragma once

#include <miracle/core/kernels/pack.hpp>
#include <miracle/core/support/execution.hpp>

#include <ranges>

namespace miracle::kernels {

namespace detail {
#ifdef __x86_64__
template <class T, class Kernel>
MIRACLE_AVX512 __attribute__((flatten, noinline)) void run_avx512(const Kernel& kernel) {
    kernel.template operator()<Pack<T, Avx512>>();
}

template <class T, class Kernel>
MIRACLE_AVX2 __attribute__((flatten, noinline)) void run_avx2(const Kernel& kernel) {
    kernel.template operator()<Pack<T, Avx2>>();
}

/// Decaying weights and moments reach the denormal range, where arithmetic is many times slower.
class FlushDenormals {
public:
    FlushDenormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | 0x8040U); }
    ~FlushDenormals() { _mm_setcsr(saved_); }
    FlushDenormals(const FlushDenormals&) = delete;
    FlushDenormals& operator=(const FlushDenormals&) = delete;

private:
    unsigned saved_;
};
#endif

template <class T, class Kernel>
__attribute__((noinline)) void run_portable(const Kernel& kernel) {
    kernel.template operator()<Pack<T, Portable>>();
}
} // namespace detail

/// Runs `[&]<class P>() MIRACLE_KERNEL {...}` with P the Pack of T for the instruction set.
/// Call it inside a parallel loop, never around one: OpenMP's outlining would lose the target.
template <class T, class Kernel>
void dispatch([[maybe_unused]] InstructionSet instructions, const Kernel& kernel) {
#ifdef __x86_64__
    const detail::FlushDenormals flush;
    if (instructions == InstructionSet::avx512) return detail::run_avx512<T>(kernel);
    if (instructions == InstructionSet::avx2) return detail::run_avx2<T>(kernel);
#endif
    detail::run_portable<T>(kernel);
}

/// Runs kernel<P>(begin, end) over even shares of [0, count). The shares depend on the thread
/// count, so each item's result must not depend on them.
template <class T, class Kernel>
void for_ranges(const Execution& execution, Index count, Index work, const Kernel& kernel) {
    const int workers = execution.workers(work);
    parallel_for(workers, workers, [&](Index share, int) {
        const Index begin = count * share / workers;
        const Index end = count * (share + 1) / workers;
        dispatch<T>(execution.instructions,
                    [&]<class P>() MIRACLE_KERNEL { kernel.template operator()<P>(begin, end); });
    });
}

/// Where part `part` of `parts` begins, among items whose costs add up to cost_before(item).
template <class Cost>
Index part_begin(Index count, const Cost& cost_before, Index part, Index parts) {
    if (part == parts) return count;
    return *std::ranges::lower_bound(std::views::iota(Index{0}, count + 1), cost_before(count) * part / parts,
                                     {}, cost_before);
}

/// As for_ranges, in shares of about equal cost. Each unit of cost is `work` multiply-adds.
template <class T, class Cost, class Kernel>
void for_balanced(const Execution& execution, Index count, const Cost& cost_before, Index work,
                  const Kernel& kernel) {
    const int workers = execution.workers(cost_before(count) * work);
    parallel_for(workers, workers, [&](Index share, int) {
        const Index begin = part_begin(count, cost_before, share, workers);
        const Index end = part_begin(count, cost_before, share + 1, workers);
        dispatch<T>(execution.instructions,
                    [&]<class P>() MIRACLE_KERNEL { kernel.template operator()<P>(begin, end); });
    });
}

/// Runs kernel<P>(offset) for each pack of an array of `size` elements, padded to cache lines.
template <class T, class Kernel>
void for_packs(const Execution& execution, Index size, const Kernel& kernel) {
    constexpr Index line = padded<T>(1);
    for_ranges<T>(execution, divide_up(size, line), 8 * size,
                  [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
                      const Kernel local = kernel; // stores cannot alias a copy's captures
                      for (Index i = begin * line; i < end * line; i += P::size)
                          local.template operator()<P>(i);
                  });
}

template <class T>
void fill_zero(const Execution& execution, T* values, Index size) {
    const int workers = execution.workers(4 * size);
    parallel_for(workers, workers, [&](Index share, int) {
        std::fill(values + size * share / workers, values + size * (share + 1) / workers, T{0});
    });
}

} // namespace miracle::kernels
