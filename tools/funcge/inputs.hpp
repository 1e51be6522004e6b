#pragma once

#include "arguments.hpp"

#include <funcge/data/panel.hpp>
#include <funcge/io/phenotypes.hpp>

namespace tools {

/// Adds the files that go with the genotypes to the invocation's inputs.
Invocation& reading(Invocation& invocation, const InputArguments& arguments);

/// `trained` supplies the region of a model's genotypes where none is given.
funcge::io::NamedInput read_input(const InputArguments& arguments, const funcge::Panel& trained,
                                  Console& console);

funcge::io::NamedData read_data(const FitArguments& arguments, Console& console);

} // namespace tools
