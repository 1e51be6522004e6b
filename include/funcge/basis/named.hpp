#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/basis/exponential.hpp>
#include <funcge/basis/fourier.hpp>
#include <funcge/basis/wavelet.hpp>

namespace funcge {

enum class BasisKind { bspline, fourier, wavelet, monomial, power, exponential };

inline constexpr std::array<std::string_view, 6> basis_names{"bspline",  "fourier", "wavelet",
                                                             "monomial", "power",   "exponential"};

/// Any built-in family of bases, for a choice made at run time.
struct NamedBases {
    BasisKind kind = BasisKind::bspline;
    BSplines splines{};
    std::vector<double> knots{}; ///< interior ones of B-splines, instead of even ones
    Wavelets wavelets{};
    std::vector<double> exponents{}; ///< powers or exponential rates, of the position scaled to [0, 1]

    void validate() const {
        require(knots.empty() || kind == BasisKind::bspline, "knots go with the basis 'bspline'");
        require(exponents.empty() ? kind != BasisKind::power : kind >= BasisKind::power,
                "exponents go with the basis 'exponential', or with 'power', which needs them");
    }

    AnyBasis operator()(Interval domain, Index size) const {
        validate();
        switch (kind) {
        case BasisKind::fourier: return FourierSeries{}(domain, size);
        case BasisKind::wavelet: return wavelets(domain, size);
        case BasisKind::monomial: return Monomials{}(domain, size);
        case BasisKind::power: return Power(domain, exponents, Axis::over(domain));
        case BasisKind::exponential:
            return exponents.empty() ? Exponentials{}(domain, size)
                                     : Exponential(domain, exponents, Axis::over(domain));
        case BasisKind::bspline: break;
        }
        if (knots.empty()) return splines(domain, size);
        std::vector<double> breaks = knots;
        for (const double knot : breaks)
            require(knot > domain.from && knot < domain.to, "the knot ", knot,
                    " is not inside the data's range, ", domain.from, " to ", domain.to);
        append(breaks, {domain.from, domain.to});
        std::sort(breaks.begin(), breaks.end());
        return BSpline(breaks, splines.degree.value_or(3));
    }
};

inline NamedBases bases_named(std::string_view word) {
    return {miracle::from_name<BasisKind>(basis_names, word, "basis")};
}

static_assert(BasisFamily<NamedBases>);

} // namespace funcge
