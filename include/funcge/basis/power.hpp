#pragma once

#include <funcge/basis/basis.hpp>

namespace funcge {

/// u = (t − origin) / unit. Powers of a raw genomic position would overflow any precision.
struct Axis {
    double origin = 0;
    double unit = 1;

    static Axis over(Interval domain) { return {domain.from, domain.length()}; }
    double operator()(double t) const { return (t - origin) / unit; }
};

/// u^e for each exponent e.
class Power {
public:
    Power(Interval domain, std::vector<double> exponents, Axis axis = {})
        : domain_(domain), exponents_(std::move(exponents)), axis_(axis) {
        validate_basis(domain, size());
        require(axis.unit > 0 && distinct(exponents_).size() == exponents_.size(),
                "powers need a positive unit and distinct exponents");
        for (const double e : exponents_) {
            require(std::abs(e) <= 100, "the exponent ", e, " is past the limit of 100");
            require(is_whole(e) || axis(domain.from) > 0 || (axis(domain.from) == 0 && e > 0), "the power ",
                    e, " is not defined at ", axis(domain.from));
        }
    }

    /// 1, u, u², ...
    static Power monomials(Interval domain, Index size, Axis axis = {}) {
        validate_basis(domain, size);
        const Indices exponents = sequence(size);
        return {domain, {exponents.begin(), exponents.end()}, axis};
    }

    Index size() const { return std::ssize(exponents_); }
    Interval domain() const { return domain_; }
    int degree() const {
        return std::ranges::all_of(exponents_, is_whole) ? static_cast<int>(std::ranges::max(exponents_))
                                                         : -1;
    }

    /// Pieces halve toward the lower end, where a fractional power is not smooth.
    std::vector<double> breaks() const {
        std::vector<double> points{domain_.from, domain_.to};
        for (int k = 1; k <= 40 && degree() < 0; ++k)
            points.push_back(domain_.from + std::ldexp(domain_.length(), -k));
        return distinct(points);
    }

    BasisRecipe recipe() const {
        BasisRecipe recipe{"power", {domain_.from, domain_.to, axis_.origin, axis_.unit}};
        recipe.numbers.insert(recipe.numbers.end(), exponents_.begin(), exponents_.end());
        return recipe;
    }

    void evaluate(double t, int order, std::span<double> out) const {
        for (Index j = 0; j < size(); ++j) {
            double factor = 1;
            for (int k = 0; k < order; ++k) factor *= (exponents_[j] - k) / axis_.unit;
            out[j] = factor == 0 ? 0 : factor * std::pow(axis_(t), exponents_[j] - order);
        }
    }

private:
    static bool is_whole(double exponent) { return exponent >= 0 && exponent == std::floor(exponent); }

    Interval domain_;
    std::vector<double> exponents_;
    Axis axis_;
};

/// Beyond this many, powers and exponentials are collinear in double precision.
inline constexpr Index max_global_functions = 8;

struct Monomials {
    Power operator()(Interval domain, Index size) const {
        return Power::monomials(domain, std::min(size, max_global_functions), Axis::over(domain));
    }
};

static_assert(Basis<Power> && BasisFamily<Monomials>);

} // namespace funcge
