#pragma once

#include <funcge/penalty/local_linear.hpp>
#include <funcge/penalty/local_quadratic.hpp>

namespace funcge {

inline constexpr std::array<std::string_view, 2> approximation_names{"linear", "quadratic"};

inline AnyApproximation approximation_named(std::string_view word) {
    const std::array<AnyApproximation, 2> policies{LocalLinear{}, LocalQuadratic{}};
    return policies[miracle::from_name<std::size_t>(approximation_names, word, "approximation")];
}

} // namespace funcge
