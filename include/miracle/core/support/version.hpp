#pragma once

#include <string_view>

namespace miracle {

inline constexpr std::string_view version = "0.1.0"; // CMakeLists.txt reads this line

} // namespace miracle
