#pragma once

#include <funcge/support/vocabulary.hpp>
#include <miracle/core/support/chromosomes.hpp>

// Every comparison of two chromosomes' names goes through this file.
namespace funcge {

namespace detail {
/// The letters for which PLINK's numbers stand in humans, or else the name's one spelling.
inline std::string lettered(std::string_view chromosome) {
    std::string key = miracle::chromosome_key(chromosome);
    for (const auto& [number, letters] : {std::pair{"23", "X"}, {"24", "Y"}, {"25", "XY"}, {"26", "MT"}})
        if (key == number) return letters;
    return key;
}

/// Whether 23 to 26 can be PLINK's numbers in a file of these chromosomes. In other species they are
/// autosomes.
inline bool has_human_numbers(const Names& chromosomes) {
    const Names keys = distinct(miracle::each_of(chromosomes, miracle::chromosome_key));
    return std::ranges::count(keys, "27") == 0 &&
           std::ranges::count(keys, "X") + std::ranges::count(keys, "23") < 2;
}

enum class Inheritance { autosomal, x_linked, pseudoautosomal, y_linked, maternal };

/// Of one of a file's chromosomes; `is_human` says whether the file has human numbers.
inline Inheritance inheritance_of(const std::string& chromosome, bool is_human) {
    const std::string key = is_human ? lettered(chromosome) : miracle::chromosome_key(chromosome);
    if (key == "X") return Inheritance::x_linked;
    if (key == "XY" || key == "PAR1" || key == "PAR2") return Inheritance::pseudoautosomal;
    if (key == "Y") return Inheritance::y_linked;
    return key == "MT" ? Inheritance::maternal : Inheritance::autosomal;
}

/// A file's name for the wanted chromosome, or nothing.
inline std::string find_chromosome(const Names& chromosomes, const std::string& wanted) {
    for (const auto& name : chromosomes)
        if (miracle::chromosome_key(name) == miracle::chromosome_key(wanted)) return name;
    for (const auto& name : chromosomes)
        if (lettered(name) == lettered(wanted) && has_human_numbers(chromosomes)) return name;
    return "";
}
} // namespace detail

/// chr6 is 6, chrM is MT, and PLINK calls the human X 23.
inline bool is_same_chromosome(const std::string& a, const std::string& b) {
    return a == b || detail::lettered(a) == detail::lettered(b);
}

} // namespace funcge
