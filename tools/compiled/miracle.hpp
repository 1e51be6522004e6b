#pragma once

// MIRACLE's training is compiled once, for the programs, the bindings, the tests and the examples.

#include <miracle/training/fit.hpp>

namespace miracle::detail {
extern template Fit<float> train<float>(Model<float>, const Study&, const Indices&, const Knowledge*,
                                        const FitOptions&, const AnyWeighting&);
} // namespace miracle::detail
