#pragma once

#include <funcge/inference/loci.hpp>
#include <funcge/networks/model.hpp>
#include <funcge/scan/windows.hpp>

namespace funcge {

struct WindowTest {
    double p = missing;
    double p_given_scale = missing;
    double q = missing;    ///< Benjamini and Hochberg's, within the term
    double peak = missing; ///< the position of the strongest variant
};

struct ScannedWindow {
    Window window;
    Index variants;
    std::vector<WindowTest> tests; ///< by term
};

struct ScannedVariant {
    std::string chromosome;
    Variant variant; ///< it counts the minor allele
    double frequency;
    Index samples;                        ///< those with a call
    std::vector<VariantEffect> effects{}; ///< by column
    double p_joint = missing;             ///< of the main effect and all interactions together
};

/// The FuncGE fit to a locus's window.
struct LocusCurves {
    Index locus;
    Model model;
};

struct Scan {
    Names terms;   ///< "main", each exposure and, if there are any, "joint"
    Names columns; ///< "main", and each exposure or each of its levels; then any of the same for "dominance"
    Indices rows;  ///< the complete ones
    double window = 0;  ///< the length in use; 0 for given regions
    Index filtered = 0; ///< variants left out for their frequency or their gaps
    std::vector<ScannedWindow> windows{};
    std::vector<ScannedVariant> variants{};
    std::vector<double> inflation{}; ///< λ of each term's variants
    std::vector<Locus> loci{};       ///< those whose windows pass Bonferroni's limit; the strongest first
    std::vector<LocusCurves> curves{};
    NullSummary null{};
    Names untested{}; ///< a sentence on each chromosome that could not be tested

    double limit() const { return 0.05 / static_cast<double>(windows.size()); }
};

inline ResultTable windows_table(const Scan& found) {
    ResultTable table({"chr", "from", "to", "variants", "term", "p", "q", "peak", "p_given_scale", "name"});
    for (const auto& [window, variants, tests] : found.windows)
        for (std::size_t t = 0; t < tests.size(); ++t)
            table.add_row(window.chromosome, window.from, window.to, variants, found.terms[t], tests[t].p,
                          tests[t].q, tests[t].peak, tests[t].p_given_scale, window.name);
    return table;
}

inline ResultTable variants_table(const Scan& found) {
    ResultTable table({"chr", "position", "id", "allele", "frequency", "term", "effect", "se", "p", "other",
                       "n", "main_effect", "main_se", "covariance", "p_given_scale", "p_joint"});
    for (const auto& [chromosome, variant, frequency, samples, effects, p_joint] : found.variants)
        for (std::size_t c = 0; c < effects.size(); ++c) {
            const VariantEffect& own = effects[c];
            table.add_row(chromosome, variant.position, variant.id, variant.counted, frequency,
                          found.columns[c], own.effect, own.se, own.p, variant.other, samples,
                          own.main_effect, own.main_se, own.covariance, own.p_given_scale, p_joint);
        }
    return table;
}

/// One of `columns`, with a row for each variant that was tested, under the headings of the GWAS Catalog's
/// format. A variant without an id is named by its place and its alleles in sorted order.
inline ResultTable summary_table(const Scan& found, Index column) {
    ResultTable table({"chromosome", "base_pair_location", "effect_allele", "other_allele", "beta",
                       "standard_error", "effect_allele_frequency", "p_value", "rsid", "n", "main_beta",
                       "main_standard_error", "covariance"});
    for (const auto& [chromosome, variant, frequency, samples, effects, p_joint] : found.variants) {
        const VariantEffect& own = effects.at(column);
        if (is_missing(own.effect)) continue;
        const auto [first, second] = std::minmax(variant.counted, variant.other);
        const auto place = static_cast<Index>(variant.position);
        table.add_row(chromosome, place, variant.counted, variant.other, own.effect, own.se, frequency,
                      own.p_given_scale,
                      variant.id.empty() || variant.id == "."
                          ? concat(chromosome, ":", place, ":", first, ":", second)
                          : variant.id,
                      samples, own.main_effect, own.main_se, own.covariance);
    }
    return table;
}

} // namespace funcge
