#pragma once

#include <miracle/core/support/buffer.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

// g++ 12 warns inside its own AVX-512 headers. Eigen may have included them first, so this covers their
// callers too.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#ifdef __x86_64__
#include <immintrin.h>
#define MIRACLE_AVX2 __attribute__((target("avx2,fma")))
#define MIRACLE_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,avx2,fma")))
#endif

// A kernel gets its instruction set from the function that it is inlined into, so everything
// between dispatch() and a Pack, lambdas included, must carry this attribute.
#define MIRACLE_KERNEL __attribute__((always_inline))

// Tests set 64 to run the AVX-512 code's lane logic on any processor.
#ifndef MIRACLE_PORTABLE_BYTES
#define MIRACLE_PORTABLE_BYTES 16
#endif

namespace miracle::kernels {

struct Portable {
    static constexpr int bytes = MIRACLE_PORTABLE_BYTES;
};
struct Avx2 {
    static constexpr int bytes = 32;
};
struct Avx512 {
    static constexpr int bytes = 64;
};

/// One vector register of T.
template <class T, class Target>
struct Pack {
    using Scalar = T;
    using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    // NOLINTBEGIN(modernize-use-using): g++ drops the attribute from a dependent alias
    typedef T Vector __attribute__((vector_size(Target::bytes)));
    typedef T Unaligned __attribute__((vector_size(Target::bytes), aligned(sizeof(T))));
    typedef Integer Bits __attribute__((vector_size(Target::bytes)));
    // NOLINTEND(modernize-use-using)
    static constexpr int size = Target::bytes / sizeof(T);

    Vector v;

    MIRACLE_KERNEL static Pack load(const T* from) { return {*reinterpret_cast<const Unaligned*>(from)}; }
    MIRACLE_KERNEL void store(T* to) const { *reinterpret_cast<Unaligned*>(to) = v; }
    MIRACLE_KERNEL void add_to(T* to) const { (load(to) + *this).store(to); }
    MIRACLE_KERNEL static Pack all(T x) {
        Pack result;
        broadcast(result, x);
        return result;
    }

    MIRACLE_KERNEL Pack operator+(const Pack& b) const { return {v + b.v}; }
    MIRACLE_KERNEL Pack operator-(const Pack& b) const { return {v - b.v}; }
    MIRACLE_KERNEL Pack operator*(const Pack& b) const { return {v * b.v}; }
    MIRACLE_KERNEL Pack operator/(const Pack& b) const { return {v / b.v}; }
    MIRACLE_KERNEL Pack operator+(T b) const { return *this + all(b); }
    MIRACLE_KERNEL Pack operator-(T b) const { return *this - all(b); }
    MIRACLE_KERNEL Pack operator*(T b) const { return *this * all(b); }
    MIRACLE_KERNEL Pack operator-() const { return {-v}; }
    MIRACLE_KERNEL void operator+=(const Pack& b) { v += b.v; }

    /// Zero in the lanes where the sign bit of `test` is set.
    MIRACLE_KERNEL Pack unless_negative(const Pack& test) const {
        return {Vector(Bits(v) & ~(Bits(test.v) >> (8 * sizeof(T) - 1)))};
    }
};

// What vector extensions cannot say, or say badly. Results go through references because a
// function with its own target may not pass vectors by value to one without.

template <class P>
MIRACLE_KERNEL inline void broadcast(P& a, typename P::Scalar x) {
    a.v = x - typename P::Vector{};
}
template <class P>
MIRACLE_KERNEL inline void raise_to(P& a, const P& floor) {
    a.v = floor.v > a.v ? floor.v : a.v;
}
template <class P>
MIRACLE_KERNEL inline void lower_to(P& a, const P& ceiling) {
    a.v = ceiling.v < a.v ? ceiling.v : a.v;
}
template <class P>
MIRACLE_KERNEL inline void take_root(P& a) {
    for (int i = 0; i < P::size; ++i) a.v[i] = std::sqrt(a.v[i]);
}
template <class P>
MIRACLE_KERNEL inline void widen(P& a, const std::uint16_t* codes) {
    for (int i = 0; i < P::size; ++i) a.v[i] = codes[i];
}
/// a += b c. Spelled out, so that rounding does not depend on what the optimiser contracts.
template <class P>
MIRACLE_KERNEL inline void add_product(P& a, const P& b, const P& c) {
    a.v += b.v * c.v;
}
/// Zeroes the lanes of a in which x exceeds the limit.
template <class P>
MIRACLE_KERNEL inline void clear_above(P& a, const P& x, const P& limit) {
    a = a.unless_negative(limit - x);
}
/// Splits t, within ±120, into the nearest integer n and t − n. `power` is what apply_power needs of n.
template <class P>
MIRACLE_KERNEL inline void split_power(P& t, P& power) {
    using Limits = std::numeric_limits<typename P::Scalar>;
    constexpr int bias = Limits::max_exponent - 1;
    // Truncating a positive number rounds down; -ffast-math would undo an add-and-subtract.
    const auto exponent = __builtin_convertvector((t + (bias + 0.5F)).v, typename P::Bits);
    t = t - P{__builtin_convertvector(exponent - bias, typename P::Vector)};
    power = {typename P::Vector(exponent << (Limits::digits - 1))};
}
/// a ← a 2ⁿ
template <class P>
MIRACLE_KERNEL inline void apply_power(P& a, const P& power) {
    a = a * power;
}

#ifdef __x86_64__
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MIRACLE_INTRINSICS(TARGET, P, prefix, suffix)                                                        \
    TARGET inline void broadcast(P& a, P::Scalar x) { a.v = prefix##_set1_##suffix(x); }                     \
    TARGET inline void raise_to(P& a, const P& b) { a.v = prefix##_max_##suffix(b.v, a.v); }                 \
    TARGET inline void lower_to(P& a, const P& b) { a.v = prefix##_min_##suffix(b.v, a.v); }                 \
    TARGET inline void take_root(P& a) { a.v = prefix##_sqrt_##suffix(a.v); }                                \
    TARGET inline void add_product(P& a, const P& b, const P& c) {                                           \
        a.v = prefix##_fmadd_##suffix(b.v, c.v, a.v);                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)
using Float8 = Pack<float, Avx2>;
using Double4 = Pack<double, Avx2>;
using Float16 = Pack<float, Avx512>;
using Double8 = Pack<double, Avx512>;
MIRACLE_INTRINSICS(MIRACLE_AVX2, Float8, _mm256, ps)
MIRACLE_INTRINSICS(MIRACLE_AVX2, Double4, _mm256, pd)
MIRACLE_INTRINSICS(MIRACLE_AVX512, Float16, _mm512, ps)
MIRACLE_INTRINSICS(MIRACLE_AVX512, Double8, _mm512, pd)
#undef MIRACLE_INTRINSICS

MIRACLE_AVX2 inline void clear_above(Float8& a, const Float8& x, const Float8& limit) {
    a.v = _mm256_and_ps(_mm256_cmp_ps(x.v, limit.v, _CMP_LE_OQ), a.v);
}
MIRACLE_AVX512 inline void clear_above(Float16& a, const Float16& x, const Float16& limit) {
    a.v = _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(x.v, limit.v, _CMP_LE_OQ), a.v);
}
MIRACLE_AVX512 inline void split_power(Float16& t, Float16& power) {
    power.v = _mm512_roundscale_ps(t.v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    t.v -= power.v;
}
MIRACLE_AVX512 inline void apply_power(Float16& a, const Float16& power) {
    a.v = _mm512_scalef_ps(a.v, power.v);
}

MIRACLE_AVX2 inline void widen(Float8& a, const std::uint16_t* codes) {
    const __m128i narrow = _mm_loadu_si128(reinterpret_cast<const __m128i*>(codes));
    a.v = _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(narrow));
}
MIRACLE_AVX2 inline void widen(Double4& a, const std::uint16_t* codes) {
    a.v = _mm256_cvtepi32_pd(_mm_cvtepu16_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(codes))));
}
MIRACLE_AVX512 inline void widen(Double8& a, const std::uint16_t* codes) {
    a.v = _mm512_cvtepi32_pd(_mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(codes))));
}
MIRACLE_AVX512 inline void widen(Float16& a, const std::uint16_t* codes) {
    const __m256i narrow = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(codes));
    a.v = _mm512_cvtepi32_ps(_mm512_cvtepu16_epi32(narrow));
}
#endif

template <class Body, int... Step>
MIRACLE_KERNEL inline void unrolled(const Body& body, std::integer_sequence<int, Step...> /*steps*/) {
    (body(Step), ...);
}

/// body(0), ..., body(Count - 1) without a loop, so that an array of packs stays in registers.
template <int Count, class Body>
MIRACLE_KERNEL inline void unrolled(const Body& body) {
    unrolled(body, std::make_integer_sequence<int, Count>{});
}

namespace detail {
/// Lane j of the result is lane pick(j) of a followed by b.
template <auto pick, class P, int... Lane>
MIRACLE_KERNEL inline P shuffle(const P& a, const P& b, std::integer_sequence<int, Lane...> /*lanes*/) {
#ifdef __clang__
    return {__builtin_shufflevector(a.v, b.v, pick(Lane)...)};
#else
    return {__builtin_shuffle(a.v, b.v, typename P::Bits{pick(Lane)...})};
#endif
}

template <int Size, int Step>
constexpr int even_run(int lane) {
    return (lane & Step) != 0 ? Size + lane - Step : lane;
}
template <int Size, int Step>
constexpr int odd_run(int lane) {
    return even_run<Size, Step>(lane) + Step;
}

/// Transposes the 2 × 2 blocks that runs of Step lanes form in a and b.
template <int Step, class P>
MIRACLE_KERNEL inline void exchange(P& a, P& b) {
    constexpr auto lanes = std::make_integer_sequence<int, P::size>{};
    const P even = shuffle<even_run<P::size, Step>>(a, b, lanes);
    b = shuffle<odd_run<P::size, Step>>(a, b, lanes);
    a = even;
}

template <int Step, class P>
MIRACLE_KERNEL inline void transpose(std::array<P, P::size>& rows) {
    unrolled<P::size>([&](int i) MIRACLE_KERNEL {
        if ((i & Step) == 0) exchange<Step>(rows[i], rows[i | Step]);
    });
    if constexpr (Step > 1) transpose<Step / 2>(rows);
}

/// Leaves in lane i of rows[0] the sum of the lanes of rows[i].
template <int Step, class P>
MIRACLE_KERNEL inline void fold_rows(std::array<P, P::size>& rows) {
    unrolled<Step>([&](int i) MIRACLE_KERNEL {
        exchange<Step>(rows[i], rows[i + Step]);
        rows[i] += rows[i + Step];
    });
    if constexpr (Step > 1) fold_rows<Step / 2>(rows);
}
} // namespace detail

/// Copies a square of P::size × P::size values, transposed.
template <class P, class T>
MIRACLE_KERNEL inline void transpose_square(const T* from, Index from_stride, T* to, Index to_stride) {
    std::array<P, P::size> rows;
    unrolled<P::size>([&](int i) MIRACLE_KERNEL { rows[i] = P::load(from + i * from_stride); });
    detail::transpose<P::size / 2>(rows);
    unrolled<P::size>([&](int i) MIRACLE_KERNEL { rows[i].store(to + i * to_stride); });
}

/// out[i] += the sum of the lanes of item(i), which is called in order for i in [begin, end).
/// Where a range starts changes no bit. Unrolling keeps the items in registers, but is slow to compile.
template <class P, bool Unroll = false, class T, class Item>
MIRACLE_KERNEL inline void add_lane_sums(Index begin, Index end, T* out, const Item& item) {
    for (Index first = begin; first < end; first += P::size) {
        const Index count = end - first;
        __builtin_prefetch(out + std::min(first + padded<T>(1) * 8, end));
        std::array<P, P::size> rows;
        const auto fetch = [&](int i) MIRACLE_KERNEL {
            rows[i] = __builtin_expect(i < count, 1) ? item(first + i) : P::all(0);
        };
        if constexpr (Unroll) unrolled<P::size>(fetch);
        else
            for (int i = 0; i < P::size; ++i) fetch(i);
        detail::fold_rows<P::size / 2>(rows);
        const P sums = rows[0];
        if (count >= P::size) sums.add_to(out + first);
        else
            for (Index i = 0; i < count; ++i) out[first + i] += sums.v[i];
    }
}

/// Σ_k a[k] b[k], lane by lane, over Packs adjacent packs.
template <class P, int Packs, class T>
MIRACLE_KERNEL inline P strip_product(const std::array<P, Packs>& a, const T* b) {
    P sum = a[0] * P::load(b);
    unrolled<Packs - 1>([&](int k)
                            MIRACLE_KERNEL { add_product(sum, a[k + 1], P::load(b + (k + 1) * P::size)); });
    return sum;
}

template <class P, int Packs, class T>
MIRACLE_KERNEL inline std::array<P, Packs> load_strip(const T* from) {
    std::array<P, Packs> strip;
    unrolled<Packs>([&](int k) MIRACLE_KERNEL { strip[k] = P::load(from + k * P::size); });
    return strip;
}

template <class P>
MIRACLE_KERNEL inline typename P::Scalar lane_sum(const P& a) {
    typename P::Scalar sum = 0;
    unrolled<P::size>([&](int i) MIRACLE_KERNEL { sum += a.v[i]; });
    return sum;
}

} // namespace miracle::kernels

#pragma GCC diagnostic pop
