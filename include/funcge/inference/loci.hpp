#pragma once

#include <funcge/inference/tester.hpp>

namespace funcge {

/// An effect per allele, with a 95% interval.
struct AlleleEffect {
    std::string environment;
    double effect;
    double lower;
    double upper;
    double p; ///< of this effect alone
};

/// A variant that acts given the term's other loci on its chromosome. It was chosen for its size, so its
/// effect runs high where power is low.
struct Locus {
    std::string term;
    std::string chromosome;
    Variant lead;     ///< effects are per copy of `counted`, the minor allele
    Interval range;   ///< holds the causal variant with 95% probability, if there is one
    double p;         ///< of the lead, given the others
    double explained; ///< the term's share of the outcome's variance; under a link, of the residuals'
    /// First the term itself: the main effect alone, or the clearest difference that the exposure makes. Then
    /// each environment's.
    std::vector<AlleleEffect> effects;
    double p_window = missing; ///< of the window or the region, given the others
};

namespace detail {
/// The span of the fewest variants that hold 97% of the posterior, out to their neighbours. The cause may be
/// untyped, so any variant with two thirds of the best z² counts too.
inline Interval peak_range(const std::vector<double>& positions, const std::vector<double>& p,
                           const std::vector<double>& neighbours) {
    const Indices order = miracle::sorted_order(p);
    std::vector<double> weights;
    for (const Index j : order)
        weights.push_back(std::exp(
            (std::pow(miracle::two_sided_z(p[j]), 2) - std::pow(miracle::two_sided_z(p[order[0]]), 2)) / 2));
    Interval range{positions[order[0]], positions[order[0]]};
    double left = 0.97 * miracle::sum(weights);
    const double nearly_best = std::sqrt(2.0 / 3) * miracle::two_sided_z(p[order[0]]);
    for (std::size_t k = 0;
         k < order.size() && (left > 0 || miracle::two_sided_z(p[order[k]]) >= nearly_best);
         left -= weights[k++])
        range = {std::min(range.from, positions[order[k]]), std::max(range.to, positions[order[k]])};
    const std::vector<double> all = distinct(neighbours);
    const auto first = std::ranges::lower_bound(all, range.from);
    const auto after = std::ranges::upper_bound(all, range.to);
    return {first == all.begin() ? range.from : first[-1], after == all.end() ? range.to : *after};
}

/// Sets the effects of a set's one variant, fitted with all its interactions. Other loci leave this share of
/// the `noise`.
inline void quote_effects(Locus& locus, const Tester& tester, const InputSet& set, Index term, double noise) {
    const NullModel& null = tester.scores().null;
    const Study& study = null.study;
    const SetTest tests = tester.on_given_scale(set);
    const VariantTest test = tests.single(0);
    VectorXd b(study.z.cols());
    for (Index k = 0; k < b.size(); ++k) b[k] = test.all->effects[k * set.codes];
    const auto quote = [&](const std::string& environment, const VectorXd& contrast) {
        const VectorXd whole = on_code(contrast, 0, set.codes, test.all->effects.size());
        const double variance = test.all->variance_of(whole) * test.terms[term].widening * noise;
        const double effect = is_missing(variance) ? missing : study.scaling.slope * contrast.dot(b);
        const double half = 1.96 * study.scaling.slope * std::sqrt(variance);
        return AlleleEffect{environment, effect, effect - half, effect + half,
                            is_missing(effect) ? missing : miracle::two_sided_p(1.96 * effect / half)};
    };
    const VectorXd moves =
        rows_of(set.input(0), study.layout.sample_of).col(0).cwiseProduct(null.fitted.roots);

    const VectorXd average = VectorXd::Unit(b.size(), 0);
    locus.effects.resize(1);
    Index first = 1;
    for (Index k = 1; k <= std::ssize(study.exposures); first += study.exposures[k++ - 1].width()) {
        const Exposure& exposure = study.exposures[k - 1];
        if (term != 0 && term != k) continue;
        for (Index s = 0; s < std::ssize(exposure.settings); ++s) {
            VectorXd contrast = average;
            contrast.segment(first, exposure.width()) = exposure.at_settings.row(s);
            locus.effects.push_back(quote(exposure.settings[s], contrast));
        }
        if (term == 0) continue;
        std::vector<AlleleEffect> differences;
        if (exposure.column_names[0] == exposure.name)
            differences = {quote("per unit of " + exposure.name, VectorXd::Unit(b.size(), first))};
        else
            for (Index s = 1; s < std::ssize(exposure.settings); ++s)
                for (Index other = 0; other < s; ++other) {
                    VectorXd contrast = VectorXd::Zero(b.size());
                    contrast.segment(first, exposure.width()) =
                        exposure.at_settings.row(s) - exposure.at_settings.row(other);
                    differences.push_back(
                        quote(exposure.settings[s] + " against " + exposure.settings[other], contrast));
                }
        locus.effects[0] = *std::ranges::max_element(differences, {}, [](const AlleleEffect& one) {
            return is_missing(one.effect) ? 0 : std::abs(one.effect) / (one.upper - one.lower + 1e-100);
        });
        locus.explained =
            product(study.z.middleCols(first, exposure.width()), b.segment(first, exposure.width()))
                .cwiseProduct(moves)
                .squaredNorm();
    }
    if (const VariantEffect& alone = test.effects[0]; term == 0) { // as its test fits it
        const double half = 1.96 * alone.se * std::sqrt(noise);
        locus.effects[0] = {"all", alone.effect, alone.effect - half, alone.effect + half, missing};
    }
    locus.effects[0].p = locus.p;
    if (term == 0) locus.explained = (b[0] * moves).squaredNorm();
    locus.explained /= study.is_linear() ? null.fitted.roots.squaredNorm()
                                         : locus.explained + null.fitted.residuals.squaredNorm();
}
} // namespace detail

inline ResultTable loci_table(const std::vector<Locus>& loci) {
    ResultTable table({"term", "peak", "from", "to", "id", "allele", "effect", "lower", "upper", "explained",
                       "environment", "chr", "p", "p_window"});
    for (const Locus& locus : loci)
        for (const AlleleEffect& one : locus.effects)
            table.add_row(locus.term, locus.lead.position, locus.range.from, locus.range.to, locus.lead.id,
                          locus.lead.counted, one.effect, one.lower, one.upper, locus.explained,
                          one.environment, locus.chromosome, one.p,
                          &one == locus.effects.data() ? locus.p_window : missing);
    return table;
}

} // namespace funcge
