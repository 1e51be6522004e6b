#pragma once

#include "arguments.hpp"

#include <funcge/data/panel.hpp>
#include <funcge/io/phenotypes.hpp>

namespace tools {

/// Adds the files that go with the genotypes to the invocation's inputs.
Invocation& reading(Invocation& invocation, const InputArguments& arguments);
Invocation& reading(Invocation& invocation, const FitArguments& arguments);

/// `trained` supplies the region of a model's genotypes where none is given.
funcge::io::NamedInput read_input(const InputArguments& arguments, const funcge::Panel& trained,
                                  Invocation& invocation);

/// The data with the names of all the input's samples. A scan's input is the whole genome.
std::pair<funcge::io::NamedData, Names> read_data(const FitArguments& arguments, Invocation& invocation,
                                                  bool is_scan = false);

/// What --kinship names; nothing for "none", or if the other chromosomes have too few variants.
std::shared_ptr<const funcge::Kinship> read_kinship(const std::string& choice, const FitArguments& arguments,
                                                    const Names& samples, const Invocation& invocation);

/// A sentence on how relatives were allowed for.
std::string kinship_sentence(bool has_kinship, const FitArguments& arguments);

} // namespace tools
