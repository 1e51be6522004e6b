#pragma once

#include "inputs.hpp"

#include <miracle/explanation/differences.hpp>

// What `ewas` and `explain` share.

namespace tools {

inline const Names finding_files{"pathways.tsv", "genes.tsv", "sites.tsv", "regions.tsv", "similarity.tsv"};

/// Writes the tables, and puts the findings into the metrics and at the head of the report. Returns the
/// summary.
std::vector<Names> write_findings(RunDirectory& out, const Inputs& inputs, const miracle::Differences& found,
                                  Json& metrics, Report& report, Console& console);

} // namespace tools
