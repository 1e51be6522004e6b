#pragma once

#include <miracle/core/support/indices.hpp>

#include <fast_float/fast_float.h>

#include <array>
#include <functional>
#include <optional>

namespace miracle::io {

/// Receives a remark for the user, such as which samples were left out.
using Notes = std::function<void(const std::string&)>;

template <class... Parts>
void note(const Notes& notes, const Parts&... parts) {
    if (notes) notes(concat(parts...));
}

/// Without surrounding spaces, tabs and no-break spaces.
inline std::string_view trim(std::string_view text) {
    constexpr std::string_view no_break = "\xC2\xA0";
    for (std::size_t size = 0; size != text.size();) {
        size = text.size();
        while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
        while (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
        if (text.starts_with(no_break)) text.remove_prefix(2);
        if (text.ends_with(no_break)) text.remove_suffix(2);
    }
    return text;
}

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Any ASCII character but a letter or a digit.
inline bool is_punctuation(char c) {
    return static_cast<unsigned char>(c) < 128 && !is_letter(c) && !is_digit(c);
}

inline std::string lower(std::string_view text) {
    std::string result(text);
    for (char& c : result)
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
    return result;
}

/// A heading without case, spaces and punctuation: "Sample_Name" and "sample name" are one.
inline std::string heading_key(std::string_view text) {
    std::string key = lower(text);
    std::erase_if(key, [](char c) { return is_punctuation(c); });
    return key;
}

/// Whether two headings or levels are one but for case and separators. CD4+ and CD4- are not.
inline bool is_same_heading(std::string_view a, std::string_view b) {
    const auto signs = [](std::string_view text) {
        std::string found(text.ends_with('-') ? "-" : "");
        std::ranges::copy_if(text, std::back_inserter(found),
                             [](char c) { return c == '+' || c == '<' || c == '>' || c == '%'; });
        return found;
    };
    return heading_key(a) == heading_key(b) && signs(a) == signs(b);
}

inline bool is_one_of(std::string_view text, std::initializer_list<std::string_view> options) {
    return std::ranges::find(options, text) != options.end();
}

/// The non-empty parts of `text` between any of `separators`, trimmed.
inline Names split_list(std::string_view text, std::string_view separators) {
    Names parts;
    while (!text.empty()) {
        const std::size_t end = std::min(text.find_first_of(separators), text.size());
        if (const auto part = trim(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

inline bool spells_missing(std::string_view field) {
    return field.size() <= 8 &&
           is_one_of(lower(field), {"", "na", "nan", "-nan", "n/a", "#n/a", "#na", "<na>", "n.a.", "null",
                                    "missing", ".", "-", "--", "?"});
}

/// A finite number with the given decimal mark, filling the whole field.
inline std::optional<double> parse_number(std::string_view field, char decimal_mark = '.') {
    constexpr std::string_view minus_sign = "\xE2\x88\x92";
    const bool negated = field.starts_with(minus_sign);
    if (negated) field.remove_prefix(minus_sign.size());
    else if (field.starts_with('+')) field.remove_prefix(1);
    double value = 0;
    const char* end = field.data() + field.size();
    const auto parsed = fast_float::from_chars_advanced(
        field.data(), end, value, fast_float::parse_options(fast_float::general, decimal_mark));
    if (parsed.ec != std::errc() || parsed.ptr != end || !is_finite(value)) return {};
    return negated ? -value : value;
}

/// With both marks, as in 2,400.5 or 2.400,5, the first must set off thousands.
inline std::optional<double> parse_with_either_mark(std::string_view field) {
    const std::size_t first = field.find_first_of(".,");
    if (const std::size_t last = field.find_last_of(".,");
        first != std::string_view::npos && field[first] != field[last]) {
        std::string plain(field);
        for (std::size_t at = last; at > first; at -= 4) {
            if (at < first + 4 || field[at - 4] != field[first]) return {};
            plain.erase(at - 4, 1);
        }
        return parse_number(plain, field[last]);
    }
    return parse_number(field, field.find(',') == std::string_view::npos ? '.' : ',');
}

/// A spreadsheet would run it as a formula, or it is such a name behind our escaping apostrophes.
inline bool needs_apostrophe(std::string_view name) {
    const std::size_t first = name.find_first_not_of('\'');
    return first != std::string_view::npos &&
           std::string_view("=+-@\t\r").find(name[first]) != std::string_view::npos;
}

} // namespace miracle::io
