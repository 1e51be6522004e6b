#include "console.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <memory>
#include <utility>

namespace tools {

namespace {

class ProgressBar {
public:
    explicit ProgressBar(std::string label) : label_(std::move(label)) {}
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar() { erase(); }

    void show(double done) {
        const double seconds =
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
        if (done > 1 - 1e-9) return erase();
        if (done <= 0 || seconds < shown_at_ + (on_terminal_ ? 0.1 : 30)) return;
        shown_at_ = seconds;
        const auto left = static_cast<long>(seconds * (1 - done) / done) + 1;
        const std::string status = miracle::concat(static_cast<int>(100 * done), "%, ", left / 60, ":",
                                                   left % 60 / 10, left % 10, " left");
        constexpr std::size_t width = 30;
        const auto filled = static_cast<std::size_t>(done * width);
        if (on_terminal_)
            std::cerr << '\r' + label_ + " [" + std::string(filled, '#') + std::string(width - filled, '.') +
                             "] " + status + "\033[K";
        else std::cerr << label_ + ": " + status + '\n';
        is_drawn_ = on_terminal_;
    }

private:
    void erase() {
        if (std::exchange(is_drawn_, false)) std::cerr << "\r\033[K";
    }

    std::string label_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    bool is_drawn_ = false;
    double shown_at_ = 0;
};

} // namespace

std::string printable(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' || c == 127; }, '?');
    return text;
}

std::string fixed(double value, int digits) {
    return miracle::is_finite(value) ? miracle::concat(&std::fixed, std::setprecision(digits), value) : "NA";
}

std::string significant(double value) {
    return miracle::is_finite(value) ? miracle::concat(std::setprecision(3), value) : "NA";
}

void Console::summarise(const std::vector<miracle::Names>& rows) {
    const auto width = [](const std::string& text) { // in UTF-8 characters, as in R²
        return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; });
    };
    std::vector<std::ptrdiff_t> widths(rows.front().size());
    for (const auto& row : rows)
        for (std::size_t c = 0; c < row.size(); ++c) widths[c] = std::max(widths[c], width(row[c]));
    for (const auto& row : rows)
        for (std::size_t c = 0; c < row.size(); ++c)
            summary += printable(row[c]) +
                       (c + 1 < row.size() ? std::string(widths[c] - width(row[c]) + 2, ' ') : "\n");
    if (!listener) std::cout << summary;
}

void Console::note(const std::string& text) { describe(cautions.emplace_back(text)); }

void Console::describe(const std::string& text) {
    noted_.push_back(text);
    if (!quiet && !listener) std::cerr << printable(text) << '\n';
}

miracle::ProgressCallback Console::progress(const std::string& label) const {
    if (quiet || listener) return listener;
    return [bar = std::make_shared<ProgressBar>(label)](double done) { bar->show(done); };
}

} // namespace tools
