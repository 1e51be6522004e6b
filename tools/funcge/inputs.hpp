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

/// Each outcome's data, with the names of all the input's samples. Only a scan has several, and its input is
/// the whole genome.
std::pair<std::vector<funcge::io::NamedData>, Names> read_data(const FitArguments& arguments,
                                                               Invocation& invocation, bool is_scan = false);

/// The matrix that --kinship names, if it names one.
std::shared_ptr<const funcge::Kinship> given_kinship(const std::string& choice, const Names& samples,
                                                     const Invocation& invocation);

/// What --kinship names; nothing for "none", or if the other chromosomes have too few variants.
std::shared_ptr<const funcge::Kinship> read_kinship(const std::string& choice, const FitArguments& arguments,
                                                    const Names& samples, const Invocation& invocation);

/// Says so, on the console and among a report's conclusions, if REML did not converge.
void note_convergence(const funcge::NullSummary& null, Console& console, Names& conclusions);

/// A sentence on how relatives were allowed for.
std::string kinship_sentence(bool has_kinship, const FitArguments& arguments);

} // namespace tools
