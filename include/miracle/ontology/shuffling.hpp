#pragma once

#include <miracle/core/support/random.hpp>
#include <miracle/ontology/knowledge.hpp>

#include <map>

namespace miracle {

/// The same graph without its biology: `sites` with equally many genes trade their annotations, so
/// every site, gene and pathway keeps its degree.
inline Knowledge shuffled_knowledge(const Knowledge& knowledge, const Names& sites, Random random) {
    std::map<std::size_t, Names> sites_by_degree;
    for (const auto& site : sites)
        if (const auto found = knowledge.annotation.find(site); found != knowledge.annotation.end())
            sites_by_degree[found->second.size()].push_back(site);
    Knowledge shuffled{{}, knowledge.pathways};
    for (const auto& [degree, alike] : sites_by_degree) {
        Names donors = alike;
        random.shuffle(donors);
        for (std::size_t k = 0; k < alike.size(); ++k)
            shuffled.annotation[alike[k]] = knowledge.annotation.at(donors[k]);
    }
    return shuffled;
}

} // namespace miracle
