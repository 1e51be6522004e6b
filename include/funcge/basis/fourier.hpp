#pragma once

#include <funcge/basis/basis.hpp>

namespace funcge {

/// 1, sin ωt, cos ωt, sin 2ωt, ..., with the domain as period and orthonormal on it.
class Fourier {
public:
    Fourier(Interval domain, Index size) : domain_(domain), size_(size) { validate_basis(domain, size); }

    Index size() const { return size_; }
    Interval domain() const { return domain_; }
    BasisRecipe recipe() const { return {"fourier", {domain_.from, domain_.to, static_cast<double>(size_)}}; }

    void evaluate(double t, int order, std::span<double> out) const {
        constexpr double pi = std::numbers::pi;
        out[0] = order == 0 ? 1 / std::sqrt(domain_.length()) : 0;
        for (Index j = 1; j < size_; ++j) {
            const double frequency =
                2 * pi * static_cast<double>(miracle::divide_up(j, 2)) / domain_.length();
            const double phase = (order + (j % 2 == 0 ? 1 : 0)) * pi / 2;
            out[j] = std::sqrt(2 / domain_.length()) * std::pow(frequency, order) *
                     std::sin(frequency * (t - domain_.from) + phase);
        }
    }

private:
    Interval domain_;
    Index size_;
};

struct FourierSeries {
    Fourier operator()(Interval domain, Index size) const { return {domain, size}; }
};

static_assert(Basis<Fourier> && BasisFamily<FourierSeries>);

} // namespace funcge
