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

} // namespace miracle
