#include "chart.hpp"

#include <kainjow/mustache.hpp>

#include <array>
#include <cmath>
#include <iomanip>
#include <tuple>
#include <utility>

namespace tools {

using miracle::concat;
using miracle::is_finite;

namespace {

/// Okabe and Ito's colours, without their yellow, which is faint on white.
const char* colour_of(int colour) {
    constexpr std::array palette{"#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"};
    return colour < 0 ? "#8a8a8a" : palette[colour % palette.size()];
}

double pixels(double value) { return std::round(10 * value) / 10; }

/// Cut at a whole character.
std::string shortened(const std::string& text, std::size_t most) {
    if (text.size() <= most) return text;
    while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xC0U) == 0x80U) --most;
    return text.substr(0, most) + "…";
}

class Canvas {
public:
    /// Only for markup and numbers; words go through text().
    template <class... Parts>
    void add(const Parts&... parts) {
        body_ += concat(parts...);
    }

    void text(double x, double y, const std::string& words, const char* anchor = "start",
              const std::string& style = "") {
        add("<text x='", pixels(x), "' y='", pixels(y), "' text-anchor='", anchor, "' ", style, ">",
            kainjow::mustache::html_escape(words), "</text>");
    }
    void turned_text(double x, double y, const std::string& words, const char* anchor, int degrees) {
        text(x, y, words, anchor,
             concat("transform='rotate(", degrees, " ", pixels(x), " ", pixels(y), ")'"));
    }
    void line(double x1, double y1, double x2, double y2, const char* colour, const char* style = "") {
        add("<path d='M", pixels(x1), " ", pixels(y1), "L", pixels(x2), " ", pixels(y2), "' stroke='", colour,
            "' ", style, "/>");
    }
    void box(double x, double y, double width, double height, const std::string& colour,
             const char* style = "") {
        add("<rect x='", pixels(x), "' y='", pixels(y), "' width='", pixels(width), "' height='",
            pixels(height), "' fill='", colour, "' ", style, "/>");
    }
    void dot(double x, double y, const char* colour, bool is_hollow) {
        add("<circle cx='", pixels(x), "' cy='", pixels(y), "' r='2.6' stroke='", colour, "' fill='",
            is_hollow ? "none" : colour, "' opacity='.8'/>");
    }

    std::string finish(const std::string& title, double width, double height) const {
        return concat("<svg xmlns='http://www.w3.org/2000/svg' role='img' viewBox='0 0 ", width, " ", height,
                      "' width='", width, "' height='", height,
                      "' font-family='Helvetica,Arial,sans-serif' font-size='12' fill='#222'><title>",
                      kainjow::mustache::html_escape(title),
                      "</title><rect width='100%' height='100%' fill='#fff'/>", body_, "</svg>");
    }

private:
    std::string body_;
};

/// Maps data to pixels.
struct Scale {
    double low = 1e300;
    double high = -1e300;
    double from = 0;
    double to = 1;

    void include(const Numbers& values) {
        for (const double value : values)
            if (is_finite(value))
                std::tie(low, high) = std::pair(std::min(low, value), std::max(high, value));
    }

    void pad(double share) {
        if (low > high) low = high = 0;
        const double margin =
            high - low > 1e-9 * std::abs(high) ? share * (high - low) : (high == 0 ? 1 : std::abs(high) / 2);
        low -= margin;
        high += margin;
    }

    double operator()(double value) const { return from + (to - from) * (value - low) / (high - low); }

    Numbers ticks(int most) const {
        const double rough = (high - low) / most;
        double step = std::pow(10, std::floor(std::log10(rough)));
        step *= rough <= step ? 1 : rough <= 2 * step ? 2 : rough <= 5 * step ? 5 : 10;
        Numbers found;
        for (int k = 0; k <= most && (std::ceil(low / step) + k) * step <= high + 1e-9 * step; ++k)
            found.push_back((std::ceil(low / step) + k) * step + 0.0);
        return found;
    }
};

void draw_series(Canvas& canvas, const Series& series, const Scale& x, const Scale& y) {
    const char* colour = colour_of(series.colour);
    std::string path;

    bool is_drawing = false;
    for (std::size_t i = 0; i < series.x.size(); ++i) {
        const bool was_drawing = std::exchange(is_drawing, is_finite(series.x[i]) && is_finite(series.y[i]));
        if (!is_drawing) continue;
        const double across = pixels(x(series.x[i]));
        const double down = pixels(y(series.y[i]));
        if (series.mark == Mark::dots || series.mark == Mark::rings)
            canvas.dot(across, down, colour, series.mark == Mark::rings);
        else if (series.mark == Mark::whiskers) canvas.line(across, down, across, y(series.upper[i]), colour);
        else if (series.mark == Mark::steps && was_drawing) path += concat("H", across, "V", down);
        else path += concat(was_drawing ? "L" : "M", across, " ", down);
    }
    if (path.empty()) return;
    if (series.mark != Mark::band)
        return canvas.add("<path d='", path,
                          "' fill='none' stroke-linejoin='round' stroke-width='1.7' stroke='", colour,
                          series.mark == Mark::dashed ? "' stroke-dasharray='5 3'/>" : "'/>");
    for (std::size_t i = series.x.size(); i > 0; --i)
        path += concat("L", pixels(x(series.x[i - 1])), " ", pixels(y(series.upper[i - 1])));
    canvas.add("<path d='", path, "Z' opacity='.22' fill='", colour, "'/>");
}

void draw_labels(Canvas& canvas, const std::vector<Label>& labels, const Scale& x, const Scale& y) {
    std::vector<std::array<double, 3>> taken; // left, right, and the base line
    for (const Label& label : labels) {
        const std::string shown = shortened(label.text, 14);
        const double width = 6.5 * static_cast<double>(shown.size());
        const double left = x(label.x) > (x.from + x.to) / 2 ? x(label.x) - 6 - width : x(label.x) + 6;
        const double base = y(label.y) + 3;
        if (std::ranges::any_of(taken, [&](const auto& other) {
                return left < other[1] && other[0] < left + width && std::abs(base - other[2]) < 10;
            }))
            continue;
        taken.push_back({left, left + width, base});
        const bool is_before = left < x(label.x);
        canvas.text(is_before ? left + width : left, base, shown, is_before ? "end" : "start",
                    "font-size='10'");
    }
}

/// Returns the y below its last row.
double draw_legend(Canvas& canvas, const Chart& chart, double left, double right, double y) {
    double x = left;
    const auto place = [&](const std::string& label) {
        const std::string shown = shortened(label, 36);
        const double width = 36 + 6.3 * static_cast<double>(shown.size());
        if (x + width > right && x > left) std::tie(x, y) = std::pair(left, y + 17);
        canvas.text(x + 22, y + 4, shown);
        return std::exchange(x, x + width);
    };
    for (const Series& series : chart.series) {
        if (series.label.empty()) continue;
        const double at = place(series.label);
        const char* colour = colour_of(series.colour);
        if (series.mark == Mark::dots || series.mark == Mark::rings)
            canvas.dot(at + 12, y, colour, series.mark == Mark::rings);
        else if (series.mark == Mark::band) canvas.box(at, y - 5, 17, 10, colour, "opacity='.22'");
        else
            canvas.line(at, y, at + 17, y, colour,
                        series.mark == Mark::dashed ? "stroke-width='2' stroke-dasharray='5 3'"
                                                    : "stroke-width='2'");
    }
    if (!chart.shaded.empty()) {
        const double at = place(chart.shade_label);
        canvas.box(at, y - 5, 17, 10, "#e9e9e9");
    }
    return x > left ? y + 14 : y - 4;
}

/// From blue through white to vermilion, for a value from -1 to 1.
std::string diverging(double value) {
    const std::array end = value < 0 ? std::array{0, 114, 178} : std::array{213, 94, 0};
    const auto mixed = [&](int channel) {
        return std::lround(255 + std::min(1.0, std::abs(value)) * (channel - 255));
    };
    return concat("rgb(", mixed(end[0]), ",", mixed(end[1]), ",", mixed(end[2]), ")");
}

} // namespace

std::string to_svg(const Chart& chart) {
    const double width = chart.is_wide ? 1000 : 324;
    Scale x{.from = 64, .to = width - 14};
    Scale y{.from = 250, .to = 32};
    for (const Series& series : chart.series) {
        x.include(series.x);
        y.include(series.y);
        y.include(series.upper);
    }
    if (!chart.x_names.empty()) x.include({-0.7, static_cast<double>(chart.x_names.size()) - 0.3});
    for (Scale* scale : {&x, &y})
        if (chart.is_unit_square) scale->include({0, 1});
    x.pad(chart.is_wide ? 0.003 : 0.03);
    y.pad(0.04);

    for (const double tick : y.ticks(6)) // room for the longest label beside the axis's title
        x.from = std::max(x.from, 30 + 7 * static_cast<double>(concat(std::setprecision(5), tick).size()));

    Canvas canvas;
    canvas.text(10, 18, shortened(chart.title, chart.is_wide ? 120 : 44), "start",
                "font-weight='bold' font-size='13'");
    for (const auto& [from, to] : chart.shaded)
        canvas.box(x(from), y.to, x(to) - x(from), y.from - y.to, "#e9e9e9");
    for (const double tick : y.ticks(6)) {
        canvas.line(x.from, y(tick), x.to, y(tick), tick == 0 && !chart.is_unit_square ? "#999" : "#e2e2e2",
                    "stroke-width='.7'");
        canvas.text(x.from - 6, y(tick) + 4, concat(std::setprecision(5), tick), "end", "font-size='11'");
    }
    for (const double tick :
         chart.x_names.empty() && chart.x_ticks.empty() ? x.ticks(chart.is_wide ? 12 : 6) : Numbers{}) {
        canvas.line(x(tick), y.from, x(tick), y.from + 4, "#444");
        canvas.text(x(tick), y.from + 17, concat(std::setprecision(7), tick), "middle", "font-size='11'");
    }
    for (const auto& [at, label] : chart.x_ticks)
        canvas.text(x(at), y.from + 17, shortened(label, 6), "middle", "font-size='11'");
    for (std::size_t k = 0; k < chart.x_names.size(); ++k)
        canvas.turned_text(x(static_cast<double>(k)) + 3, y.from + 11, shortened(chart.x_names[k], 12), "end",
                           -55);
    canvas.add("<path d='M", x.from, " ", y.to, "V", y.from, "H", x.to, "' fill='none' stroke='#444'/>");
    if (chart.is_unit_square) canvas.line(x(0), y(0), x(1), y(1), "#aaa", "stroke-dasharray='2 3'");
    for (const Series& series : chart.series) draw_series(canvas, series, x, y);
    draw_labels(canvas, chart.labels, x, y);

    const double below = y.from + (chart.x_names.empty() ? 34 : 76);
    canvas.text((x.from + x.to) / 2, below, chart.x_label, "middle");
    canvas.turned_text(14, (y.from + y.to) / 2, shortened(chart.y_label, 40), "middle", -90);
    const double height = draw_legend(canvas, chart, chart.is_wide ? x.from : 14, width, below + 18);
    return canvas.finish(chart.title, width, height);
}

std::string to_svg(const HeatMap& map) {
    constexpr double left = 470;
    constexpr double top = 96;
    constexpr double cell_width = 44;
    constexpr double cell_height = 18;
    double largest = 1;
    for (const Numbers& row : map.values)
        for (const double value : row)
            if (is_finite(value)) largest = std::max(largest, std::ceil(std::abs(value)));

    Canvas canvas;
    canvas.text(10, 18, map.title, "start", "font-weight='bold' font-size='13'");
    for (std::size_t c = 0; c < map.columns.size(); ++c)
        canvas.turned_text(left + (static_cast<double>(c) + 0.45) * cell_width, top - 6,
                           shortened(map.columns[c], 14), "start", -45);
    for (std::size_t r = 0; r < map.rows.size(); ++r) {
        const double y = top + static_cast<double>(r) * cell_height;
        canvas.text(left - 8, y + 13, shortened(map.rows[r], 68), "end");
        for (std::size_t c = 0; c < map.columns.size(); ++c) {
            const double x = left + static_cast<double>(c) * cell_width;
            const double value = map.values[r][c] / largest;
            if (is_finite(value))
                canvas.box(x, y, cell_width, cell_height, diverging(value),
                           "stroke='#ddd' stroke-width='.5'");
            if (map.starred[r][c])
                canvas.text(x + cell_width / 2, y + 13, "●", "middle",
                            std::abs(value) > 0.7 ? "fill='#fff' font-size='10'" : "font-size='10'");
        }
    }
    const double key = left + static_cast<double>(map.columns.size()) * cell_width + 28;
    for (int step = 0; step <= 40; ++step)
        canvas.box(key, top + 3 * step, 14, 3.3, diverging(1 - step / 20.0));
    for (const int sign : {1, 0, -1}) canvas.text(key + 19, top + 66 - 60 * sign, concat(sign * largest));
    canvas.turned_text(key + 60, top + 62, map.scale_label, "middle", -90);
    canvas.text(key, top - 14, "● q < 0.05");
    return canvas.finish(map.title, key + 80,
                         top + std::max(160.0, static_cast<double>(map.rows.size()) * cell_height + 10));
}

} // namespace tools
