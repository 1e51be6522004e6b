#pragma once

// FuncGE's fitting is compiled once, for the programs, the bindings, the tests and the examples.

#include <funcge/tuning/fit.hpp>

namespace funcge::detail {
extern template Fit run_fitter<float>(const Data&, const Indices&, const FitOptions&, const AnyLoss&,
                                      const AnyBasisFamily&, const AnyApproximation&);
} // namespace funcge::detail
