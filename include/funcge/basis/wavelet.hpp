#pragma once

#include <funcge/basis/basis.hpp>

namespace funcge {

/// Daubechies wavelets, periodic on the domain: the constant, then level by level from the coarsest.
/// They are step functions on 1,024 cells, made by the inverse transform, and exactly orthonormal.
class Wavelet {
public:
    /// One vanishing moment is Haar's wavelet.
    Wavelet(Interval domain, Index size, int moments = 1) : domain_(domain), moments_(moments) {
        validate_basis(domain, size);
        const std::vector<double> low = filter(moments);
        const Index taps = std::ssize(low);
        steps_.resize(size, cells);
        for (Index j = 0; j < size; ++j) {
            std::vector<double> coefficients(cells);
            coefficients[j] = std::sqrt(cells / domain.length());
            for (Index half = 1; half < cells; half *= 2) {
                std::vector<double> finer(2 * half);
                for (Index k = 0; k < half; ++k)
                    for (Index tap = 0; tap < taps; ++tap)
                        finer[(2 * k + tap) % (2 * half)] +=
                            low[tap] * coefficients[k] +
                            (tap % 2 == 0 ? 1 : -1) * low[taps - 1 - tap] * coefficients[half + k];
                std::ranges::copy(finer, coefficients.begin());
            }
            steps_.row(j) = as_vector(coefficients);
        }
    }

    Index size() const { return steps_.rows(); }
    Interval domain() const { return domain_; }
    static int degree() { return 0; }
    std::vector<double> breaks() const { return evenly_spaced(domain_.from, domain_.to, cells + 1); }
    BasisRecipe recipe() const {
        return {"wavelet",
                {domain_.from, domain_.to, static_cast<double>(size()), static_cast<double>(moments_)}};
    }

    void evaluate(double t, int order, std::span<double> out) const {
        const Index cell = std::clamp<Index>(
            static_cast<Index>((t - domain_.from) / domain_.length() * cells), 0, cells - 1);
        for (Index j = 0; j < size(); ++j) out[j] = order == 0 ? steps_(j, cell) : 0;
    }

private:
    static constexpr Index cells = max_basis_size;

    /// The low-pass filters that have closed forms.
    static std::vector<double> filter(int moments) {
        require(moments >= 1 && moments <= 3, "wavelets have 1, 2 or 3 vanishing moments, not ", moments);
        const double a = std::sqrt(3.0);
        const double b = std::sqrt(10.0);
        const double c = std::sqrt(5 + 2 * b);
        std::vector<double> taps{1, 1};
        if (moments == 2) taps = {1 + a, 3 + a, 3 - a, 1 - a};
        if (moments == 3)
            taps = {1 + b + c,          5 + b + 3 * c, 10 - 2 * b + 2 * c,
                    10 - 2 * b - 2 * c, 5 + b - 3 * c, 1 + b - c};
        const double norm = as_vector(taps).norm();
        for (double& tap : taps) tap /= norm;
        return taps;
    }

    Interval domain_;
    int moments_;
    MatrixXd steps_; ///< functions × cells
};

struct Wavelets {
    int moments = 1;
    Wavelet operator()(Interval domain, Index size) const { return {domain, size, moments}; }
};

static_assert(Basis<Wavelet> && BasisFamily<Wavelets>);

} // namespace funcge
