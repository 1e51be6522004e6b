#pragma once

// A command that is called from another language: objects stand in for its files, and its results stay in
// memory.

#include "console.hpp"

#include <miracle/core/support/result_table.hpp>

#include <any>
#include <atomic>
#include <map>

namespace tools {

/// The caller's own matrix, with its names.
struct GivenMatrix {
    const void* values;
    bool is_double; ///< or else float
    miracle::Index row_step;
    miracle::Index column_step;
    miracle::Names rows;
    miracle::Names columns;

    double operator()(miracle::Index row, miracle::Index column) const {
        const miracle::Index at = row * row_step + column * column_step;
        return is_double ? static_cast<const double*>(values)[at] : static_cast<const float*>(values)[at];
    }
};

struct Caller {
    std::map<std::string, std::any> objects; ///< by the names that the options give for them
    bool wants_only_model = false;           ///< a command that fits then makes no report
    std::atomic<double> progress = 0;
    std::atomic<bool> stop = false;

    Console console;
    std::map<std::string, miracle::ResultTable> tables; ///< by file name
    std::string metrics = "{}";
    std::function<std::string()> report;
    std::any model; ///< a shared pointer to it
};

} // namespace tools
