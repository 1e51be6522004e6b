#pragma once

#include <funcge/data/sexes.hpp>

#include <map>

namespace funcge::detail {

/// What a first pass learns of a genome.
class Census {
public:
    Names chromosomes; ///< in the file's order
    double variants = 0;
    SexCalls sexes;

    /// Variants on X and Y are read if `is_tested` says so of their chromosome.
    Census(Index samples, std::function<bool(const std::string&)> is_tested)
        : sexes(samples), is_tested_(std::move(is_tested)), dosages_(samples) {}

    void add(const std::string& chromosome, const Variant& variant, const Genome::Reader& read) {
        const double position = variant.position;
        const auto [place, is_new] = spans_.try_emplace(chromosome, Interval{position, position});
        if (is_new) chromosomes.push_back(chromosome);
        place->second = {std::min(place->second.from, position), std::max(place->second.to, position)};
        ++variants;
        if (chromosome != current_) {
            // PLINK gives both ends of X one name.
            inheritance_ = inheritance_of(current_ = chromosome, true);
            if (!is_new && inheritance_ != Inheritance::pseudoautosomal)
                fail("chromosome ", chromosome,
                     " comes in several pieces; sort the file, as plink --make-bed or bcftools sort does");
            tells_sex_ = (inheritance_ == Inheritance::x_linked || inheritance_ == Inheritance::y_linked) &&
                         is_tested_(chromosome);
        }
        if (!tells_sex_) return;
        read(dosages_);
        sexes.add(inheritance_, dosages_);
    }

    /// The round length, 1, 2 or 5 times a power of ten, that holds nearest to 50 variants.
    double window() const {
        double length = 0;
        for (const auto& [chromosome, span] : spans_) length += span.length();
        const double ideal = std::max(1.0, 50 * length / std::max(1.0, variants));
        const double power = std::pow(10, std::floor(std::log10(ideal)));
        return power * (ideal < 1.42 * power ? 1 : ideal < 3.17 * power ? 2 : ideal < 7.08 * power ? 5 : 10);
    }

private:
    std::function<bool(const std::string&)> is_tested_;
    std::vector<double> dosages_;
    std::map<std::string, Interval> spans_;
    std::string current_;
    Inheritance inheritance_ = Inheritance::autosomal;
    bool tells_sex_ = false;
};

} // namespace funcge::detail
