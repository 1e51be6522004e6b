#pragma once

#include <miracle/core/kernels/pack.hpp>

#include <bit>
#include <limits>
#include <numbers>

namespace miracle::kernels {

/// A NaN stays a NaN.
template <class P>
MIRACLE_KERNEL inline P clamp(const P& x, typename P::Scalar low, typename P::Scalar high) {
    P result = x;
    raise_to(result, P::all(low));
    lower_to(result, P::all(high));
    return result;
}

template <class P>
MIRACLE_KERNEL inline P sqrt(const P& x) {
    P result = x;
    take_root(result);
    return result;
}

/// a, or 0 in the lanes in which x exceeds the limit.
template <class P>
MIRACLE_KERNEL inline P unless_above(const P& a, const P& x, typename P::Scalar limit) {
    P result = a;
    clear_above(result, x, P::all(limit));
    return result;
}

/// a + b c
template <class P>
MIRACLE_KERNEL inline P multiply_add(const P& b, const P& c, const P& a) {
    P result = a;
    add_product(result, b, c);
    return result;
}

namespace detail {
/// (ln 2)^k / k!, the series of 2^r.
template <class T, int Degree>
constexpr std::array<T, Degree + 1> power_series() {
    std::array<T, Degree + 1> terms{};
    long double term = 1;
    for (int k = 0; k <= Degree; ++k) {
        terms[k] = static_cast<T>(term);
        term *= std::numbers::ln2_v<long double> / (k + 1);
    }
    return terms;
}

/// 2^t as 2^n 2^r with |r| ≤ ½, for t clamped to ±120. One pack's chain of operations is too long
/// for the processor to overlap with the next, so several go through each stage together.
template <class P, std::size_t Count>
MIRACLE_KERNEL inline void exp2_in_place(std::array<P, Count>& t) {
    using T = typename P::Scalar;
    constexpr int degree = sizeof(T) == 4 ? 6 : 12;
    constexpr auto terms = power_series<T, degree>();

    std::array<P, Count> rest;
    std::array<P, Count> power;
    unrolled<Count>([&](int i) MIRACLE_KERNEL {
        rest[i] = clamp(t[i], -120, 120);
        split_power(rest[i], power[i]);
        t[i] = P::all(terms[degree]);
    });
    unrolled<degree>([&](int k) MIRACLE_KERNEL {
        unrolled<Count>(
            [&](int i) MIRACLE_KERNEL { t[i] = multiply_add(t[i], rest[i], P::all(terms[degree - 1 - k])); });
    });
    unrolled<Count>([&](int i) MIRACLE_KERNEL { apply_power(t[i], power[i]); });
}

template <class P>
MIRACLE_KERNEL inline P exp2(const P& t) {
    std::array<P, 1> one{t};
    exp2_in_place(one);
    return one[0];
}
} // namespace detail

/// Relative error below (4 + |x|) epsilon for |x| ≤ 83; constant beyond.
template <class P>
MIRACLE_KERNEL inline P exp(const P& x) {
    return detail::exp2(x * std::numbers::log2e_v<typename P::Scalar>);
}

template <class P>
MIRACLE_KERNEL inline P sigmoid(const P& x) {
    return P::all(1) / (detail::exp2(x * -std::numbers::log2e_v<typename P::Scalar>) + 1);
}

/// log(a / b) for positive, normal numbers with a = 2ⁿ m and m near b: n ln 2 + 2 atanh((m − b)/(m + b)).
/// Absolute error below 3 · 10⁻⁷ (1 + |log(a / b)|).
template <class P>
MIRACLE_KERNEL inline P log_ratio(const P& a, const P& b) {
    using T = typename P::Scalar;
    using Bits = typename P::Bits;
    constexpr int mantissa = std::numeric_limits<T>::digits - 1;
    const Bits n = (Bits(a.v) - Bits(b.v) + (typename P::Integer{1} << (mantissa - 1))) >> mantissa;
    const P m{typename P::Vector(Bits(a.v) - (n << mantissa))};
    const P s = (m - b) / (m + b);
    const P square = s * s;
    P series = P::all(T(2) / 7);
    for (const T term : {T(2) / 5, T(2) / 3, T(2)}) series = multiply_add(series, square, P::all(term));
    return multiply_add(series, s,
                        P{__builtin_convertvector(n, typename P::Vector)} * std::numbers::ln2_v<T>);
}

/// Absolute error below 4 epsilon.
template <class P>
MIRACLE_KERNEL inline P tanh(const P& x) {
    const P e = detail::exp2(x * (2 * std::numbers::log2e_v<typename P::Scalar>));
    return (e - 1) / (e + 1);
}

} // namespace miracle::kernels
