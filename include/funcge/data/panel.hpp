#pragma once

#include <funcge/data/orientation.hpp>
#include <funcge/data/strands.hpp>

#include <map>
#include <tuple>

namespace funcge {

/// How a file's variants or genes compare with a model's.
struct PanelMatch {
    Indices columns;           ///< of each of the model's, in the file; -1 if it is to be imputed
    std::vector<bool> flipped; ///< the file counts the other allele
    Names absent;
    Names other_alleles; ///< present, but with alleles that fit neither way, or on a strand that is in doubt
    Names other_strand{};
};

/// The variants or the genes that a model was trained on, with the means that fill their gaps.
struct Panel {
    std::string chromosome;
    std::vector<Variant> variants; ///< each names the allele that it counts
    Names genes;
    std::vector<double> means;
    std::vector<StrandAnchor> anchors{}; ///< of each variant; empty if unknown

    bool empty() const { return means.empty(); }

    static Panel fit(const Genes& input, const Indices& samples) {
        miracle::require_unique(input.names, "gene");
        Panel panel{{}, {}, input.names, {}};
        for (Index j = 0; j < input.values.cols(); ++j)
            panel.means.push_back(observed_mean(input.values, samples, j));
        return panel;
    }

    /// At a frequency of one half, the allele that sorts first is the minor one.
    static Panel fit(const Genotypes& input, const Indices& samples, Counted counted = Counted::linked) {
        Panel panel{input.chromosome, {}, {}, {}};
        for (Index j = 0; j < input.dosages.cols(); ++j) {
            if (std::ranges::all_of(samples, [&](Index i) { return is_missing(input.dosages(i, j)); }))
                continue;
            Variant& variant = panel.variants.emplace_back(input.variants[j]);
            const double mean = observed_mean(input.dosages, samples, j);
            const bool flip = counted != Counted::alt &&
                              (std::abs(mean - 1) < 1e-9 ? variant.other < variant.counted : mean > 1);
            if (flip) std::swap(variant.counted, variant.other);
            panel.means.push_back(observed_mean(input.dosages, samples, j, flip));
        }
        if (counted == Counted::linked && !panel.empty()) {
            const std::vector<bool> turns =
                detail::turns_by_linkage(panel.values(input, samples), panel.positions());
            for (std::size_t j = 0; j < turns.size(); ++j) {
                if (!turns[j]) continue;
                std::swap(panel.variants[j].counted, panel.variants[j].other);
                panel.means[j] = 2 - panel.means[j];
            }
        }
        if (std::ranges::any_of(panel.variants, detail::is_palindromic))
            panel.anchors = detail::strand_anchors(panel.variants, panel.values(input, samples));
        return panel;
    }

    std::vector<double> positions() const {
        std::vector<double> all;
        all.reserve(variants.size());
        for (const Variant& variant : variants) all.push_back(variant.position);
        return all;
    }

    /// Genes match by name, and variants by position and alleles.
    PanelMatch match(const Input& input) const {
        PanelMatch found{{}, std::vector<bool>(means.size()), {}, {}};
        if (const auto* given = std::get_if<Genes>(&input); given != nullptr && !genes.empty()) {
            found.columns = miracle::NameIndex(given->names).find_all(genes);
            for (std::size_t j = 0; j < genes.size(); ++j)
                if (found.columns[j] < 0) found.absent.push_back(genes[j]);
        } else if (const auto* calls = std::get_if<Genotypes>(&input);
                   calls != nullptr && !variants.empty()) {
            match_variants(*calls, found);
        } else {
            fail("the model was trained on ", genes.empty() ? "genotypes" : "genes",
                 ", and needs the same kind of input");
        }
        const std::size_t lost = found.absent.size() + found.other_alleles.size();
        if (2 * lost > means.size())
            fail("the input lacks ", lost, " of the model's ", means.size(),
                 genes.empty() ? " variants" : " genes", ", such as ",
                 examples(found.absent.empty() ? found.other_alleles : found.absent),
                 found.absent.empty() ? ", whose alleles differ" : "");
        return found;
    }

    /// samples × the model's columns, without gaps.
    MatrixXd values(const Input& input, const Indices& samples) const {
        const PanelMatch found = match(input);
        const MatrixXd& given =
            genes.empty() ? std::get<Genotypes>(input).dosages : std::get<Genes>(input).values;
        MatrixXd filled(std::ssize(samples), std::ssize(means));
        for (Index j = 0; j < filled.cols(); ++j)
            for (Index i = 0; i < filled.rows(); ++i) {
                const double value = found.columns[j] < 0 ? missing : given(samples[i], found.columns[j]);
                if (is_missing(value)) filled(i, j) = means[j];
                else if (genes.empty() && (value < 0 || value > 2))
                    fail("variant ", label(variants[j]), " has the dosage ", value,
                         "; dosages lie from 0 to 2");
                else filled(i, j) = found.flipped[j] ? 2 - value : value;
            }
        return filled;
    }

private:
    static double observed_mean(const MatrixXd& values, const Indices& samples, Index column,
                                bool flip = false) {
        double sum = 0;
        double count = 0;
        for (const Index i : samples)
            if (!is_missing(values(i, column))) {
                sum += flip ? 2 - values(i, column) : values(i, column);
                ++count;
            }
        return count > 0 ? sum / count : 0;
    }

    std::string label(const Variant& variant) const {
        return concat(chromosome, ":", variant.position, " ", variant.counted, "/", variant.other);
    }

    /// PLINK writes 0 for the second allele of a variant that has only one in its samples.
    static int agreement(const Variant& model, const std::string& counted, const std::string& other) {
        const auto fits = [](const std::string& a, const std::string& b) {
            return a == b ? 2 : static_cast<int>(a == "0" || b == "0");
        };
        return fits(model.counted, counted) * fits(model.other, other);
    }

    void match_variants(const Genotypes& input, PanelMatch& found) const {
        if (!is_same_chromosome(input.chromosome, chromosome))
            fail("the model was trained on chromosome ", chromosome, ", not ", input.chromosome);
        std::multimap<double, Index> unused;
        for (Index c = 0; c < std::ssize(input.variants); ++c) unused.emplace(input.variants[c].position, c);
        for (const Variant& variant : variants) {
            const auto [first, last] = unused.equal_range(variant.position);
            auto best = last;
            int best_score = 0;
            for (auto candidate = first; candidate != last; ++candidate) {
                const Variant& given = input.variants[candidate->second];
                const int straight = agreement(variant, given.counted, given.other);
                const int crossed = agreement(variant, given.other, given.counted);
                const int score =
                    std::max(straight, crossed) < (given.id == variant.id ? 1 : 2)
                        ? 0
                        : 2 * std::max(straight, crossed) + static_cast<int>(given.id == variant.id);
                if (score <= best_score) continue;
                std::tie(best, best_score) = std::pair(candidate, score);
                found.flipped[found.columns.size()] = crossed > straight;
            }
            found.columns.push_back(best == last ? -1 : best->second);
            if (best == last) (first == last ? found.absent : found.other_alleles).push_back(label(variant));
            else unused.erase(best);
        }
        if (!anchors.empty()) settle_strands(input, found);
    }

    /// Turns the palindromic variants that are clearly on the other strand. Once any is, those in doubt are
    /// left out.
    void settle_strands(const Genotypes& input, PanelMatch& found) const {
        constexpr double clear = 5;
        const Indices all = sequence(input.dosages.rows());
        if (all.size() < 10) return;
        Indices in_doubt;
        for (Index j = 0; j < std::ssize(variants); ++j) {
            const Index own = found.columns[j];
            if (own < 0 || !detail::is_palindromic(variants[j])) continue;
            const auto seen =
                static_cast<double>(std::ranges::count_if(column(input.dosages, own), is_finite));
            const auto [neighbour, trained] = anchors[j];
            const double correlation =
                neighbour < 0 || found.columns[neighbour] < 0
                    ? 0
                    : (found.flipped[j] == found.flipped[neighbour] ? 1 : -1) *
                          detail::dosage_correlation(column(input.dosages, own),
                                                     column(input.dosages, found.columns[neighbour]));
            const double evidence =
                seen < 10 ? 0
                          : detail::strand_evidence(means[j],
                                                    observed_mean(input.dosages, all, own, found.flipped[j]),
                                                    trained, correlation, seen);
            if (std::abs(evidence) < clear) in_doubt.push_back(j);
            if (evidence > -clear) continue;
            found.flipped[j].flip();
            found.other_strand.push_back(label(variants[j]));
        }
        for (const Index j : found.other_strand.empty() ? Indices{} : in_doubt) {
            found.columns[j] = -1;
            found.other_alleles.push_back(label(variants[j]));
        }
    }
};

} // namespace funcge
