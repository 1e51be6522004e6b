#include "funcge.hpp"

namespace funcge::detail {
template Fit run_fitter<float>(const Data&, const Indices&, const FitOptions&, const AnyLoss&,
                               const AnyBasisFamily&, const AnyApproximation&);
} // namespace funcge::detail
