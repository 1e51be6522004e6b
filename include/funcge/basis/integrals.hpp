#pragma once

#include <funcge/basis/basis.hpp>

namespace funcge {

/// ∫ f ≈ Σ weight f(node).
struct Quadrature {
    std::vector<double> nodes;
    std::vector<double> weights;
};

/// Gauss–Legendre with `points` nodes between each two breaks; exact to degree 2 points − 1.
inline Quadrature gauss_legendre(const std::vector<double>& breaks, int points) {
    Quadrature unit;
    for (int k = 0; k < points; ++k) {
        double x = -std::cos(std::numbers::pi * (k + 0.75) / (points + 0.5));
        double slope = 1;
        for (int iteration = 0; iteration < 8; ++iteration) { // Newton on the Legendre polynomial
            double value = 1;
            double previous = 0;
            for (int n = 1; n <= points; ++n)
                previous = std::exchange(value, ((2 * n - 1) * x * value - (n - 1) * previous) / n);
            slope = points * (x * value - previous) / (x * x - 1);
            x -= value / slope;
        }
        unit.nodes.push_back((1 + x) / 2);
        unit.weights.push_back(1 / ((1 - x * x) * slope * slope));
    }
    Quadrature rule;
    for (std::size_t piece = 0; piece + 1 < breaks.size(); ++piece)
        for (int k = 0; k < points; ++k) {
            const double width = breaks[piece + 1] - breaks[piece];
            rule.nodes.push_back(breaks[piece] + width * unit.nodes[k]);
            rule.weights.push_back(width * unit.weights[k]);
        }
    return rule;
}

/// A rule for products of the two bases' functions, on the overlap of their domains.
inline Quadrature product_rule(const AnyBasis& a, const AnyBasis& b) {
    const Interval overlap{std::max(a.domain().from, b.domain().from),
                           std::min(a.domain().to, b.domain().to)};
    require(overlap.length() > 0, "the two bases' domains do not overlap");
    std::vector<double> breaks{overlap.from, overlap.to};
    for (const auto* basis : {&a, &b})
        std::ranges::copy_if(basis->breaks(), std::back_inserter(breaks),
                             [&](double t) { return overlap.contains(t); });
    return gauss_legendre(distinct(breaks),
                          a.degree() >= 0 && b.degree() >= 0 ? (a.degree() + b.degree()) / 2 + 1 : 12);
}

/// Entry (i, j) is ∫ aᵢ bⱼ, after taking derivatives of the given orders. Exact for piecewise polynomials.
inline MatrixXd inner_products(const AnyBasis& a, const AnyBasis& b, int a_order = 0, int b_order = 0) {
    const Quadrature rule = product_rule(a, b);
    return cross_product(as_vector(rule.weights).asDiagonal() * basis_values(a, rule.nodes, a_order),
                         basis_values(b, rule.nodes, b_order));
}

/// θᵀ R θ = ∫ (β⁽ᵒʳᵈᵉʳ⁾)², with the order lowered to the degree. Step functions have no derivative,
/// so their roughness is the sum of the squared jumps.
inline MatrixXd roughness(const AnyBasis& basis, int order) {
    if (basis.degree() != 0) {
        if (basis.degree() > 0) order = std::min(order, basis.degree());
        return inner_products(basis, basis, order, order);
    }
    const MatrixXd steps = basis_values(basis, product_rule(basis, basis).nodes);
    const MatrixXd jumps = steps.bottomRows(steps.rows() - 1) - steps.topRows(steps.rows() - 1);
    return cross_product(jumps, jumps);
}

/// Scales a penalty matrix so that its median diagonal entry is 1, which frees its weight from the
/// positions' unit.
inline MatrixXd normalised(const MatrixXd& penalty) {
    std::vector<double> sizes(penalty.diagonal().begin(), penalty.diagonal().end());
    std::erase(sizes, 0.0);
    if (sizes.empty()) return penalty;
    std::sort(sizes.begin(), sizes.end());
    return penalty / sizes[sizes.size() / 2];
}

} // namespace funcge
