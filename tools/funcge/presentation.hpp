#pragma once

// What the commands that fit have in common in their results.

#include "fitting.hpp"
#include "sections.hpp"

namespace tools {

Json choice_json(const funcge::Choice& choice);

/// The provenance, the family, and which rows were left out.
Json data_json(const Fitting& run, const funcge::Indices& used, const Invocation& invocation);

Json null_json(const funcge::NullSummary& null);

/// The files of `fit`, and then `more`.
Names fit_outputs(const FitArguments& arguments, const Names& more = {});

/// Hands a caller the model. True if it wants nothing else.
bool deliver(const funcge::Fit& fitted, Invocation& invocation);

/// Writes a fit's files but for effects.tsv and scalars.tsv, and returns its metrics and its report for the
/// command to finish.
std::pair<Json, Report> present(Fitting& run, const FitArguments& arguments, const funcge::Fit& fitted,
                                const funcge::Explanation* explained, Invocation& invocation);

} // namespace tools
