#pragma once

#include <miracle/formats/records.hpp>

#include <map>

// Columns that would read without an error, and mean something else. Each check gives the row at fault, with
// the cause.
namespace miracle::io {

struct Suspicion {
    Index row;
    std::string cause;
};

/// A code for "missing", such as -9 or 999, that lies far from all the other values.
inline std::optional<Suspicion> stray_code(const std::vector<double>& values) {
    const auto is_code = [](double value) {
        return std::ranges::count(std::array{-9, -99, -999, -9999, -99999, 99, 999, 9999, 99999}, value) > 0;
    };
    std::vector<double> others = values;
    std::erase_if(others, [&](double value) { return is_missing(value) || is_code(value); });
    if (others.size() < 10) return {};
    const auto [low, high] = std::ranges::minmax(others);
    for (Index row = 0; row < std::ssize(values); ++row) {
        const double value = values[row];
        const bool is_far =
            value < 0 ? low >= 0 || low - value > high - low : value - high > 2 * (high - low);
        if (is_code(value) && is_far)
            return Suspicion{row, concat(value, " lies far from the other values, ", low, " to ", high,
                                         "; if it marks a gap, say --missing ", value,
                                         ", and if it is real, --missing NA")};
    }
    return {};
}

/// A barcode that a spreadsheet has rounded, as in 2.04376E+11.
inline std::optional<Suspicion> rounded_barcode(const Names& fields) {
    for (Index row = 0; row < std::ssize(fields); ++row)
        if (const std::size_t mark = lower(fields[row]).find("e+"); mark != std::string::npos) {
            const double value = parse_with_either_mark(fields[row]).value_or(0);
            if (value >= 1e9 && static_cast<double>(mark) < std::log10(value))
                return Suspicion{row, "'" + fields[row] +
                                          "' is a barcode that a spreadsheet has rounded, which merges "
                                          "different ones; save that column as text"};
        }
    return {};
}

/// Many different numbers with one unit behind them, as in 2400 g.
inline std::optional<Suspicion> numbers_with_unit(const Names& fields) {
    Names units;
    Index first = -1;
    for (Index row = 0; row < std::ssize(fields); ++row) {
        if (fields[row].empty()) continue;
        const std::size_t end = std::min(fields[row].find_first_not_of("0123456789.,-"), fields[row].size());
        if (!parse_with_either_mark(fields[row].substr(0, end))) return {};
        if (end == fields[row].size()) continue;
        units.emplace_back(trim(fields[row].substr(end)));
        if (first < 0) first = row;
    }
    if (distinct(units).size() != 1 || distinct(fields).size() <= 7) return {};
    return Suspicion{
        first, "'" + fields[first] +
                   "' is a number with a unit; remove the unit, or name the column under --categorical"};
}

namespace detail {
/// One letter added, lost or changed, or two exchanged.
inline bool is_one_slip_from(std::string_view a, std::string_view b) {
    if (std::min(a.size(), b.size()) < 4 || std::max(a.size(), b.size()) < 6 ||
        std::ranges::any_of(a, is_digit))
        return false;
    const auto same = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
    if (same + 2 >= std::max(a.size(), b.size())) return false; // "stage I" and "stage II"
    const auto rest = [&](std::string_view text, std::size_t skip) {
        return text.substr(std::min(text.size(), same + skip));
    };
    return rest(a, 1) == rest(b, 1) || rest(a, 1) == rest(b, 0) || rest(a, 0) == rest(b, 1) ||
           (same + 1 < std::min(a.size(), b.size()) && a[same] == b[same + 1] && a[same + 1] == b[same] &&
            rest(a, 2) == rest(b, 2));
}
} // namespace detail

/// A rare level that is a slip of a common one.
inline std::optional<Suspicion> misspelt_level(const Names& fields) {
    std::map<std::string, Index> counts;
    for (const auto& field : fields) counts[field] += field.empty() ? 0 : 1;
    if (counts.size() > 200) return {};
    for (const auto& [rare, few] : counts)
        for (const auto& [common, many] : counts) {
            const bool is_same = is_same_heading(rare, common) && std::ranges::none_of(rare, is_digit);
            if (few > 0 && many >= 5 * few &&
                (is_same || (few <= 2 && many >= 10 && detail::is_one_slip_from(rare, common))))
                return Suspicion{std::ranges::find(fields, rare) - fields.begin(),
                                 concat("'", rare, "' looks like a slip for '", common,
                                        "'; correct it, or name the column under --categorical")};
        }
    return {};
}

} // namespace miracle::io
