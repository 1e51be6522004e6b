#pragma once

#include "common/report.hpp"

#include <funcge/inference/explain.hpp>

// The parts of FuncGE's reports.

namespace tools {

/// A row of Model::reported_effects(), in words.
std::string place_of(const funcge::Model& model, Index row);

/// A sentence on what a fit selected for a term.
std::string describe_term(const funcge::Model& model, Index term);

/// A sentence on where the data support a term's effect; empty if nowhere.
std::string describe_support(const funcge::Explanation& found, Index term);

Section effects_section(const funcge::Model& model);
Section effects_section(const funcge::Explanation& found, double level);

/// Each variant's own test, with the loci's intervals.
Section variants_section(const funcge::Explanation& found);

Section scalars_section(const funcge::Model& model, const Eigen::VectorXd& errors);

/// A sentence on where its peak is.
std::string describe_locus(const funcge::Locus& locus);
Section loci_section(const std::vector<funcge::Locus>& loci);

Section tuning_section(const std::vector<funcge::Trial>& trials, const funcge::Choice& choice);
Section prediction_section(std::string heading, std::string text, const miracle::Family& family,
                           const Numbers& predictions, const funcge::Outcome& outcome);

} // namespace tools
