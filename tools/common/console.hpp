#pragma once

#include <miracle/core/support/indices.hpp>
#include <miracle/core/support/progress.hpp>

namespace tools {

/// Text from a user's file, with control characters replaced so that it cannot steer a terminal.
std::string printable(std::string text);

/// A number with `digits` decimals, or "NA".
std::string fixed(double value, int digits = 3);

/// A number to three significant digits.
std::string significant(double value);

/// Notes and progress, on standard error.
class Console {
public:
    bool quiet = false;
    /// If set, progress goes here, and nothing is printed.
    miracle::ProgressCallback listener;
    miracle::Names cautions; ///< the notes that are not routine
    std::string summary;

    /// Prints a remark and keeps it for the run's files.
    void note(const std::string& text);
    /// Likewise, for what a run says when nothing is amiss.
    void describe(const std::string& text);

    /// Aligned columns on standard output; the first row is the header.
    void summarise(const std::vector<miracle::Names>& rows);
    std::function<void(const std::string&)> notes() {
        return [this](const std::string& text) { note(text); };
    }
    const miracle::Names& noted() const { return noted_; }

    /// A bar with the time remaining on a terminal, and a line every half minute elsewhere.
    miracle::ProgressCallback progress(const std::string& label) const;

private:
    miracle::Names noted_;
};

} // namespace tools
