#pragma once

#include <funcge/basis/power.hpp>

namespace funcge {

/// exp(r u) for each rate r.
class Exponential {
public:
    Exponential(Interval domain, std::vector<double> rates, Axis axis = {})
        : domain_(domain), rates_(std::move(rates)), axis_(axis) {
        validate_basis(domain, size());
        require(axis.unit > 0 && distinct(rates_).size() == rates_.size(),
                "exponentials need a positive unit and distinct rates");
        for (const double rate : rates_)
            require(std::max(std::abs(rate * axis(domain.from)), std::abs(rate * axis(domain.to))) <= 100,
                    "the rate ", rate, " overflows on this domain");
    }

    Index size() const { return std::ssize(rates_); }
    Interval domain() const { return domain_; }
    std::vector<double> breaks() const { return evenly_spaced(domain_.from, domain_.to, 65); }

    BasisRecipe recipe() const {
        BasisRecipe recipe{"exponential", {domain_.from, domain_.to, axis_.origin, axis_.unit}};
        recipe.numbers.insert(recipe.numbers.end(), rates_.begin(), rates_.end());
        return recipe;
    }

    void evaluate(double t, int order, std::span<double> out) const {
        for (Index j = 0; j < size(); ++j)
            out[j] = std::pow(rates_[j] / axis_.unit, order) * std::exp(rates_[j] * axis_(t));
    }

private:
    Interval domain_;
    std::vector<double> rates_;
    Axis axis_;
};

/// Rates 0, 2, −2, 4, −4, ... across the domain.
struct Exponentials {
    Exponential operator()(Interval domain, Index size) const {
        std::vector<double> rates;
        for (Index j = 0; j < std::min(size, max_global_functions); ++j)
            rates.push_back(static_cast<double>(j % 2 == 1 ? j + 1 : -j));
        return {domain, rates, Axis::over(domain)};
    }
};

static_assert(Basis<Exponential> && BasisFamily<Exponentials>);

} // namespace funcge
