#pragma once

#include <funcge/data/genome_scores.hpp>
#include <funcge/data/smoothing.hpp>

#include <optional>

namespace funcge {

/// Turns any input into U: Uⱼ = ∫ X(t) ψⱼ(t) dt for a function, and the genes themselves otherwise.
struct Projection {
    Panel panel{};                   ///< for genotypes and genes
    std::optional<AnyBasis> basis{}; ///< ψ; none for genes
    GenomeScores genome{};           ///< instead of both, for a whole genome

    /// samples × width().
    MatrixXd operator()(const Input& input, const Indices& samples, const Execution& execution = {}) const {
        if (!genome.empty()) return genome(input, samples);
        MatrixXd u = basis ? integrate(*basis, input, samples, execution) : panel.values(input, samples);
        if (!is_finite(u.sum())) fail("the input holds a value that is infinite or far too large");
        return u;
    }

    Index width() const { return basis ? basis->size() : std::ssize(panel.genes) + genome.weights.cols(); }

private:
    MatrixXd integrate(const AnyBasis& psi, const Input& input, const Indices& samples,
                       const Execution& execution) const {
        if (const auto* functions = std::get_if<Expansions>(&input); functions != nullptr && panel.empty()) {
            require_domain(psi, functions->basis.domain());
            return product(functions->coefficients(samples, every), inner_products(functions->basis, psi),
                           execution);
        }
        if (const auto* callables = std::get_if<Callables>(&input); callables != nullptr && panel.empty())
            return integrate(psi, *callables, samples);
        const Smoother smoother(psi);
        return product(smooth(smoother, input, samples, execution), smoother.gram(), execution);
    }

    static MatrixXd integrate(const AnyBasis& psi, const Callables& input, const Indices& samples) {
        require_domain(psi, input.domain);
        std::vector<double> breaks = evenly_spaced(input.domain.from, input.domain.to, 33);
        append(breaks, psi.breaks());
        const Quadrature rule = gauss_legendre(distinct(breaks), 8);
        MatrixXd weighted(std::ssize(samples), std::ssize(rule.nodes));
        for (Index i = 0; i < weighted.rows(); ++i)
            for (Index k = 0; k < weighted.cols(); ++k)
                weighted(i, k) = rule.weights[k] * input.functions[samples[i]](rule.nodes[k]);
        return product(weighted, basis_values(psi, rule.nodes));
    }

    static void require_domain(const AnyBasis& psi, Interval domain) {
        if (domain != psi.domain())
            fail("the functions run from ", domain.from, " to ", domain.to, ", but the model's range is ",
                 psi.domain().from, " to ", psi.domain().to);
    }

    MatrixXd smooth(const Smoother& smoother, const Input& input, const Indices& samples,
                    const Execution& execution) const {
        if (!panel.empty()) return smoother.coefficients(panel.positions(), panel.values(input, samples));
        if (const auto* sequences = std::get_if<Sequences>(&input))
            return smoother.coefficients(take(*sequences, samples), execution);
        const auto* curves = std::get_if<Curves>(&input);
        if (curves == nullptr) fail("the model was trained on curves, and needs the same kind of input");
        const auto [first, last] = std::ranges::minmax(curves->positions);
        const Interval range = smoother.domain();
        if (last - first < range.length() / 2)
            fail("the curves run only from ", first, " to ", last, ", less than half of the model's range, ",
                 range.from, " to ", range.to, ", which is the domain of its basis");
        const MatrixXd values = curves->values(samples, every);
        if (!is_missing(values.sum())) return smoother.coefficients(curves->positions, values);
        Sequences gapped(samples.size(), {curves->positions, curves->positions});
        for (Index i = 0; i < values.rows(); ++i)
            for (Index c = 0; c < values.cols(); ++c) gapped[i].values[c] = values(i, c);
        return smoother.coefficients(gapped, execution);
    }
};

/// Where a functional input was measured, ascending; for a function, the ends of its domain.
inline std::vector<double> measured_positions(const Input& input) {
    std::vector<double> positions;
    if (const auto* x = std::get_if<Curves>(&input)) positions = x->positions;
    if (const auto* x = std::get_if<Expansions>(&input))
        positions = {x->basis.domain().from, x->basis.domain().to};
    if (const auto* x = std::get_if<Callables>(&input)) positions = {x->domain.from, x->domain.to};
    if (const auto* x = std::get_if<Genotypes>(&input))
        for (const Variant& variant : x->variants) positions.push_back(variant.position);
    if (const auto* x = std::get_if<Sequences>(&input))
        for (const Sequence& one : *x) append(positions, one.positions);
    if (!std::ranges::all_of(positions, is_finite)) fail("a position is not a finite number");
    return distinct(std::move(positions));
}

/// Up to this resolution, an input counts as a short series.
inline constexpr Index short_series = 16;

/// The most basis functions that a functional input can tell apart.
inline Index resolution(const Input& input) {
    if (const auto* functions = std::get_if<Expansions>(&input))
        return std::max<Index>(32, functions->basis.size());
    if (std::holds_alternative<Callables>(input)) return 128;
    const Index positions = std::ssize(measured_positions(input));
    const auto* sequences = std::get_if<Sequences>(&input);
    if (sequences == nullptr) return positions;
    Index longest = 0;
    for (const Sequence& one : *sequences) longest = std::max(longest, std::ssize(one.positions));
    return std::min(positions, std::max(short_series, 2 * longest));
}

} // namespace funcge
