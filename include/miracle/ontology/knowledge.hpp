#pragma once

#include <miracle/ontology/positions.hpp>

#include <cctype>
#include <memory>
#include <utility>

namespace miracle {

/// An edge to a gene. Its strength lies in [0, 1]; 0 is no edge.
struct GeneLink {
    std::string gene;
    float strength = 1;

    GeneLink(std::string symbol, float edge_strength = 1)
        : gene(std::move(symbol)), strength(edge_strength) {}
    GeneLink(const char* symbol) : gene(symbol) {}
    bool operator==(const GeneLink&) const = default;
};

/// Each site's genes.
using Annotation = std::unordered_map<std::string, std::vector<GeneLink>>;

struct Pathway {
    std::string name;
    std::vector<GeneLink> genes;
};

/// What is known before any data are seen. Gene symbols match whatever their letter case.
struct Knowledge {
    Annotation annotation;
    std::vector<Pathway> pathways;
    std::shared_ptr<const Positions> positions{}; ///< a model keeps them, to read sequencing
};

inline std::string gene_key(std::string symbol) {
    for (char& letter : symbol) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    return symbol;
}

} // namespace miracle
