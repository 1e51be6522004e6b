#pragma once

#include <funcge/basis/named.hpp>
#include <funcge/tuning/fitter.hpp>

namespace funcge {

/// The bases that fitting tries on this input. A cubic through a few points overshoots between them, so
/// B-splines of no given degree are linear on a short series.
template <BasisChoice B>
AnyBasisFamily as_family(B bases, const Input& input) {
    if constexpr (std::same_as<B, BSplines>)
        if (!bases.degree && resolution(input) <= short_series) bases.degree = 1;
    if constexpr (std::same_as<B, NamedBases>)
        if (!bases.splines.degree && bases.knots.empty() && resolution(input) <= short_series)
            bases.splines.degree = 1;
    if constexpr (std::invocable<B, Interval, Index>) return bases;
    else return [fixed = AnyBasis(std::move(bases))](Interval, Index) { return fixed; };
}

namespace detail {
/// Nearly all the time to compile lies behind this, so a project may instantiate it in one file alone.
template <class T>
Fit run_fitter(const Data& data, const Indices& rows, const FitOptions& options, const AnyLoss& loss,
               const AnyBasisFamily& bases, const AnyApproximation& approximation) {
    return Fitter<T>(data, rows, options, loss, bases, approximation).run();
}
} // namespace detail

/// Fits some of the data's rows; incomplete ones are left out. The linear stages run in double, and
/// networks train in T.
template <class T = float, Loss L = SquaredError, BasisChoice B = BSplines,
          PenaltyApproximation A = LocalLinear>
Fit fit_rows(const Data& data, const Indices& rows, const FitOptions& options = {}, L loss = {}, B bases = {},
             A approximation = {}) {
    return detail::run_fitter<T>(data, rows, options, std::move(loss),
                                 as_family(std::move(bases), data.input), std::move(approximation));
}

template <class T = float, Loss L = SquaredError, BasisChoice B = BSplines,
          PenaltyApproximation A = LocalLinear>
Fit fit(const Data& data, const FitOptions& options = {}, L loss = {}, B bases = {}, A approximation = {}) {
    return fit_rows<T>(data, sequence(data.rows()), options, std::move(loss), std::move(bases),
                       std::move(approximation));
}

} // namespace funcge
