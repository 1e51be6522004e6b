#pragma once

#include "arguments.hpp"

#include <funcge/io/phenotypes.hpp>
#include <funcge/panel.hpp>

namespace tools {

/// `trained` supplies the region of a model's genotypes where none is given.
funcge::io::NamedInput read_input(const InputArguments& arguments, const funcge::Panel& trained,
                                  Console& console);

funcge::io::NamedData read_data(const FitArguments& arguments, Console& console);

} // namespace tools
