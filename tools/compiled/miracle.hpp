#pragma once

// MIRACLE's training is compiled once, for the programs, the bindings, the tests and the examples.

#include <miracle/training/fit.hpp>

namespace miracle::detail {
extern template Fit<float> train<float>(const Study&, const Indices&, const Knowledge&, const FitOptions&,
                                        const AnyWeighting&);
extern template Fit<float> train_more_tasks<float>(const Model<float>&, const Study&, const Indices&,
                                                   const FitOptions&);
} // namespace miracle::detail
