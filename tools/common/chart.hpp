#pragma once

#include <miracle/core/support/indices.hpp>

#include <optional>

// Figures as self-contained SVG.

namespace tools {

using Numbers = std::vector<double>;

enum class Mark { line, dashed, steps, dots, rings, band, whiskers };

struct Series {
    std::string label; ///< empty keeps it out of the legend
    Mark mark;
    int colour; ///< of a palette for the colour-blind, from 0; -1 is grey
    Numbers x;
    Numbers y;
    Numbers upper{}; ///< of a band or whiskers, whose lower end is y
};

struct Label {
    double x;
    double y;
    std::string text;
};

struct Chart {
    std::string title;
    std::string x_label;
    std::string y_label;
    std::vector<Series> series{};
    std::vector<std::pair<double, double>> shaded{}; ///< stretches of x
    std::string shade_label{};
    miracle::Names x_names{};    ///< if given, labels for x = 0, 1, ...
    bool is_unit_square = false; ///< both axes run from 0 to 1, with the diagonal
    bool is_wide = false;
    std::vector<std::pair<double, std::string>> x_ticks{}; ///< if given, instead of numbers
    std::vector<Label> labels{}; ///< of points; one that would cover an earlier one is left out
};

struct HeatMap {
    std::string title;
    std::string scale_label;
    miracle::Names rows;
    miracle::Names columns;
    std::vector<Numbers> values{}; ///< signed; `missing` leaves a cell empty
    std::vector<std::vector<bool>> starred{};
};

std::string to_svg(const Chart& chart);
std::string to_svg(const HeatMap& map);

} // namespace tools
