#pragma once

#include <funcge/networks/model.hpp>
#include <funcge/tuning/options.hpp>

namespace funcge {

/// A fitted model with the record of its tuning.
struct Fit {
    Model model;
    Choice choice;
    std::vector<Trial> trials;
    Indices rows; ///< those that were complete, and used
    /// The solver met its tolerance. The index and network forms stop where validation says, so
    /// for them this concerns the linear solution that they start from.
    bool converged = false;
};

} // namespace funcge
