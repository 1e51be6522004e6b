#pragma once

#include <miracle/core/support/indices.hpp>

#include <cstdint>

namespace miracle {

/// Where probes lie: the cytosine of each one's CpG on the forward strand, counted from 1.
struct Positions {
    Names chromosomes;
    Names probes;
    std::vector<std::int32_t> chromosome_of; ///< by probe, as is the next
    std::vector<std::uint32_t> bases;

    void add(std::string probe, const std::string& chromosome, std::uint32_t base) {
        const auto known = std::find(chromosomes.begin(), chromosomes.end(), chromosome);
        chromosome_of.push_back(static_cast<std::int32_t>(known - chromosomes.begin()));
        if (known == chromosomes.end()) chromosomes.push_back(chromosome);
        probes.push_back(std::move(probe));
        bases.push_back(base);
    }

    /// Those of some sites that have one, in their order.
    Positions of(const Names& sites) const {
        Indices rows = NameIndex(probes).find_all(sites);
        std::erase(rows, -1);
        return {chromosomes, take(probes, rows), take(chromosome_of, rows), take(bases, rows)};
    }
};

/// Where a list of sites lie. Numbered chromosomes come first, in their order.
struct SitePlaces {
    Names chromosomes;
    Indices chromosome_of; ///< by site; −1 for one without a position
    std::vector<std::uint32_t> bases;

    SitePlaces() = default;
    SitePlaces(const Positions& positions, const Names& sites)
        : chromosomes(distinct(positions.chromosomes)) {
        std::ranges::stable_sort(chromosomes, {}, [](const std::string& name) {
            return name.find_first_not_of("0123456789") == std::string::npos ? name.size()
                                                                             : std::string::npos;
        });
        const Indices numbers = NameIndex(chromosomes).find_all(positions.chromosomes);
        for (const Index row : NameIndex(positions.probes).find_all(sites)) {
            chromosome_of.push_back(row < 0 ? -1 : numbers[positions.chromosome_of[row]]);
            bases.push_back(row < 0 ? 0 : positions.bases[row]);
        }
    }

    bool has(Index site) const { return !bases.empty() && chromosome_of[site] >= 0; }
};

} // namespace miracle
