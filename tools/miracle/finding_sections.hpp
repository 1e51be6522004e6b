#pragma once

#include "common/report.hpp"

#include <miracle/explanation/explain.hpp>

namespace tools {

/// What the diseases share, each task's pathways, and its sites.
std::vector<Section> finding_sections(const miracle::Differences& found);

} // namespace tools
