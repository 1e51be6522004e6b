#pragma once

#include "common/report.hpp"

#include <miracle/explanation/differences.hpp>

namespace tools {

/// What the diseases share, each task's pathways, and its sites.
std::vector<Section> finding_sections(const miracle::Study& study, const miracle::Differences& found);

/// One task's sites and regions.
std::vector<Section> site_sections(const miracle::Study& study, const miracle::Differences& found,
                                   Index number);

} // namespace tools
