#pragma once

#include <miracle/core/autodiff/tape.hpp>
#include <miracle/core/kernels/math.hpp>
#include <miracle/core/support/random.hpp>

#include <memory>
#include <span>

namespace miracle {

enum class Activation { identity, relu, tanh, sigmoid, silu };

inline constexpr std::array<std::string_view, 5> activation_names{"identity", "relu", "tanh", "sigmoid",
                                                                  "silu"};
constexpr std::string_view name(Activation activation) {
    return activation_names[static_cast<std::size_t>(activation)];
}

namespace detail {
/// y = value(x); slope(y) is the derivative, written in terms of the output.
template <class T, class Value, class Slope>
Var<T> map(Tape<T>& tape, Var<T> x, Value value, Slope slope) {
    const Var<T> y = tape.result(x.rows(), x.cols(), x.needs_gradient());
    const T* in = x.block().data;
    T* out = y.block().data;
    kernels::for_packs<T>(tape.execution(), x.block().size(),
                          [=]<class P>(Index i) MIRACLE_KERNEL { value(P::load(in + i)).store(out + i); });
    tape.on_backward(y, [&tape, x, out, slope](Block<T> dy) {
        const auto claim = tape.claim_adjoint(x);
        kernels::for_packs<T>(tape.execution(), dy.size(),
                              [=, dx = claim.first.data, is_new = claim.second]<class P>(Index i)
                                  MIRACLE_KERNEL {
                                      const P change = P::load(dy.data + i) * slope(P::load(out + i));
                                      is_new ? change.store(dx + i) : change.add_to(dx + i);
                                  });
    });
    return y;
}

/// x sigmoid(x), whose slope its output does not tell.
template <class T>
Var<T> silu(Tape<T>& tape, Var<T> x) {
    const Var<T> y = tape.result(x.rows(), x.cols(), x.needs_gradient());
    const T* in = x.block().data;
    T* slopes = tape.scratch(x.block().size());
    kernels::for_packs<T>(tape.execution(), x.block().size(),
                          [in, slopes, out = y.block().data]<class P>(Index i) MIRACLE_KERNEL {
                              const P gate = kernels::sigmoid(P::load(in + i));
                              const P value = P::load(in + i) * gate;
                              value.store(out + i);
                              (gate + value - value * gate).store(slopes + i);
                          });
    tape.on_backward(y, [&tape, x, slopes](Block<T> dy) {
        kernels::for_packs<T>(tape.execution(), dy.size(),
                              [dy, slopes, dx = tape.adjoint(x).data]<class P>(Index i) MIRACLE_KERNEL {
                                  (P::load(dy.data + i) * P::load(slopes + i)).add_to(dx + i);
                              });
    });
    return y;
}

/// to += factor from, or = if it `is_new`, over padded arrays.
template <class T>
void add_scaled(const Execution& execution, T factor, const T* from, Index size, T* to, bool is_new = false) {
    kernels::for_packs<T>(execution, size, [=]<class P>(Index i) MIRACLE_KERNEL {
        const P change = P::load(from + i) * factor;
        is_new ? change.store(to + i) : change.add_to(to + i);
    });
}
} // namespace detail

template <class T>
Var<T> activate(Tape<T>& tape, Activation activation, Var<T> x) {
    switch (activation) {
    case Activation::relu:
        return detail::map(
            tape, x, []<class P>(const P& in) MIRACLE_KERNEL { return in.unless_negative(in); },
            []<class P>(const P& out) MIRACLE_KERNEL {
                // One less than the bits of zero is the only pattern here with the sign set.
                return P::all(1).unless_negative({typename P::Vector(typename P::Bits(out.v) - 1)});
            });
    case Activation::tanh:
        return detail::map(
            tape, x, []<class P>(const P& in) MIRACLE_KERNEL { return kernels::tanh(in); },
            []<class P>(const P& out) MIRACLE_KERNEL { return P::all(1) - out * out; });
    case Activation::sigmoid:
        return detail::map(
            tape, x, []<class P>(const P& in) MIRACLE_KERNEL { return kernels::sigmoid(in); },
            []<class P>(const P& out) MIRACLE_KERNEL { return out - out * out; });
    case Activation::silu: return detail::silu(tape, x);
    case Activation::identity: break;
    }
    return x;
}

/// a ∘ b
template <class T>
Var<T> multiply(Tape<T>& tape, Var<T> a, Var<T> b) {
    require_same_shape("multiply", a, b);
    const Var<T> y = tape.result(a.rows(), a.cols(), a.needs_gradient() || b.needs_gradient());
    y.matrix() = a.matrix().cwiseProduct(b.matrix());
    tape.on_backward(y, [&tape, a, b](Block<T> dy) {
        if (a.needs_gradient()) as_matrix(tape.adjoint(a)) += as_matrix(dy).cwiseProduct(b.matrix());
        if (b.needs_gradient()) as_matrix(tape.adjoint(b)) += as_matrix(dy).cwiseProduct(a.matrix());
    });
    return y;
}

/// Zeroes each entry with probability `rate` and divides the rest by 1 - rate.
template <class T>
Var<T> dropout(Tape<T>& tape, Var<T> x, double rate, Random& random) {
    require(rate >= 0 && rate < 1, "dropout: the rate must lie in [0, 1), not ", rate);
    if (rate == 0) return x;
    const Var<T> kept = tape.result(x.rows(), x.cols(), false);
    const auto factor = static_cast<T>(1 / (1 - rate));
    for (Index r = 0; r < x.rows(); ++r)
        for (T& entry : std::span(kept.block().row(r), x.cols()))
            entry = factor * static_cast<T>(random.uniform() >= rate);
    return multiply(tape, x, kept);
}

template <class T>
struct Term {
    Var<T> value;
    double weight = 1;
};

/// Σ weight · value over terms of one shape.
template <class T>
Var<T> weighted_sum(Tape<T>& tape, std::span<const Term<std::type_identity_t<T>>> terms) {
    require(!terms.empty(), "weighted_sum: no terms");
    const std::span kept(tape.template scratch<Term<T>>(std::ssize(terms)), terms.size());
    std::uninitialized_copy(terms.begin(), terms.end(), kept.begin());
    const Var<T> first = terms[0].value;
    const bool needs_gradient =
        std::ranges::any_of(terms, [](const auto& term) { return term.value.needs_gradient(); });
    const Var<T> y = tape.result(first.rows(), first.cols(), needs_gradient);
    const Index size = y.block().size();
    std::fill_n(y.block().data, size, T{0});
    for (const auto& [value, weight] : terms) {
        require_same_shape("weighted_sum", first, value);
        detail::add_scaled(tape.execution(), static_cast<T>(weight), value.block().data, size,
                           y.block().data);
    }
    tape.on_backward(y, [&tape, kept](Block<T> dy) {
        for (const auto& [value, weight] : kept)
            if (value.needs_gradient())
                detail::add_scaled(tape.execution(), static_cast<T>(weight), dy.data, dy.size(),
                                   tape.adjoint(value).data);
    });
    return y;
}

template <class T>
Var<T> add(Tape<T>& tape, Var<T> a, Var<T> b) {
    return weighted_sum(tape, std::array{Term<T>{a}, Term<T>{b}});
}

} // namespace miracle
