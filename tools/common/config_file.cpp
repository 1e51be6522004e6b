#include "config_file.hpp"

#include <miracle/formats/records.hpp>

#include <toml++/toml.h>

#include <charconv>

namespace tools {

namespace {
using miracle::Names;

/// toml++ 3.3 has undefined behaviour on letters such as ö outside quotes, so it gets ASCII: other bytes, and
/// %, as %N;
std::string escaped(const std::string& text) {
    std::string plain;
    for (const unsigned char c : text)
        plain += c < 128 && c != '%' ? std::string(1, char(c)) : miracle::concat("%", int{c}, ";");
    return plain;
}

std::string unescaped(const std::string& plain) {
    std::string text;
    for (const char *next = plain.data(), *end = next + plain.size(); next < end; ++next) {
        unsigned char c = *next;
        if (c == '%') next = std::from_chars(next + 1, end, c).ptr;
        text += char(c);
    }
    return text;
}

void add_words(const toml::node& node, Names& words) {
    if (const toml::array* list = node.as_array())
        for (const toml::node& item : *list) add_words(item, words);
    else if (node.is_string()) words.push_back(unescaped(node.value_or(std::string())));
    else words.push_back(miracle::concat(toml::node_view(node)));
}

std::optional<toml::table> parsed(const std::string& text) {
    try {
        return toml::parse(text);
    } catch (const toml::parse_error&) {
        return {};
    }
}

/// `name = a b` or `name = [a, b]`, without TOML's quotes.
std::optional<toml::table> parsed_plain(const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos || text.find_first_of("\"'\n") != std::string::npos) return {};
    const std::string value(miracle::io::trim(text.substr(equals + 1, text.find(" #", equals) - equals - 1)));
    if (value.starts_with('[') != value.ends_with(']')) return {};
    toml::array words;
    for (const auto& word : miracle::io::split_list(value, value.starts_with('[') ? "[]," : " "))
        words.push_back(word);
    return toml::table{{std::string(miracle::io::trim(text.substr(0, equals))), words}};
}

void add_options(const toml::table& statement, std::vector<Names>& options) {
    for (const auto& [key, value] : statement) {
        std::string name = "--" + std::string(key.str());
        std::ranges::replace(name, '_', '-');
        if (value.is_boolean() && !value.value_or(false)) continue;
        const toml::array* list = value.as_array();
        if (list != nullptr && list->is_homogeneous(toml::node_type::array)) // as for several cohorts
            for (const toml::node& item : *list) add_words(item, options.emplace_back(Names{name}));
        else if (value.is_boolean()) options.push_back({name});
        else add_words(value, options.emplace_back(Names{name}));
    }
}
} // namespace

std::vector<Names> read_config(const std::string& path, const std::string& command, const Names& commands) {
    std::vector<Names> common;
    std::vector<Names> own;
    std::string section;
    std::string text; // of a statement, which is parsed alone, since TOML allows no key twice
    miracle::Index line = 0;
    miracle::io::RecordReader reader(path, false);
    for (miracle::io::Record record; reader.next(record) && text.size() < 100'000;) {
        if (text.empty()) line = record.line;
        text += (text.empty() ? "" : "\n") + escaped(record.text);
        auto statement = parsed(text);
        if (!statement) statement = parsed_plain(text);
        if (!statement) continue;
        if (miracle::io::trim(std::exchange(text, "")).starts_with('['))
            section = statement->begin()->first.str();
        else if (section == command) add_options(*statement, own);
        else if (std::ranges::count(commands, section) == 0) add_options(*statement, common);
    }
    miracle::require(text.empty(), path, ", line ", line,
                     ": this is not `option = value`, with a name from --help");
    std::erase_if(common, [&](const Names& words) {
        return std::ranges::any_of(own, [&](const Names& other) { return other[0] == words[0]; });
    });
    miracle::append(common, own);
    return common;
}

} // namespace tools
