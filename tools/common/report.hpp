#pragma once

#include "chart.hpp"
#include "command_line.hpp"

namespace tools {

struct Section {
    std::string heading;
    std::string text{};
    std::vector<Names> table{}; ///< the first row is the header
    std::vector<Chart> charts{};
    std::vector<HeatMap> heat_maps{};
    std::vector<Names> folded{}; ///< if given, for each row below the header: what it opens to
    std::string findings{};      ///< JSON for the searchable table
};

/// One self-contained page. Every string in it is plain text.
struct Report {
    std::string title;
    Names conclusions{};
    std::vector<Section> sections{};
};

/// Adds the run's notes, command, version and seed.
std::string to_html(const Report& report, const Invocation& invocation);

} // namespace tools
