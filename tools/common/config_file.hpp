#pragma once

#include <miracle/core/support/indices.hpp>

namespace tools {

/// A TOML file's options as command-line words, a list for each statement. An option may be repeated, and a
/// plain word needs no quotes. A section named after a command serves only that one, and there overrides the
/// top.
std::vector<miracle::Names> read_config(const std::string& path, const std::string& command,
                                        const miracle::Names& commands);

} // namespace tools
