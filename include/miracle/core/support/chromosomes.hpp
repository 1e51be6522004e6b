#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace miracle {

/// One spelling for each chromosome: 6 for chr6, Chr06 and 6, X for chrx, and MT for chrM.
inline std::string chromosome_key(std::string_view name) {
    std::string key(name);
    for (char& letter : key) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
    if (key.size() > 3 && key.starts_with("CHR")) key.erase(0, 3);
    if (key.size() > 1 && key[0] == '0' && key.find_first_not_of("0123456789") == std::string::npos)
        key.erase(0, 1);
    return key == "M" ? "MT" : key;
}

} // namespace miracle
