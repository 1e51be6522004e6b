#pragma once

// What the commands that train make of their arguments.

#include "arguments.hpp"
#include "common/results.hpp"

#include <miracle/core/io/checkpoint_directory.hpp>
#include <miracle/core/io/table.hpp>
#include <miracle/weighting/policy.hpp>

namespace tools {

struct Inputs {
    miracle::Knowledge knowledge;
    miracle::Study study;
    std::vector<miracle::io::Table> sheets; ///< by task
};

Inputs read_inputs(const TrainArguments& arguments, Invocation& invocation);

/// For each task, the sample sheet's columns that could confound its label.
std::vector<miracle::Variables> other_columns(const TrainArguments& arguments, const Inputs& inputs);

miracle::AnyWeighting weighting(const TrainArguments& arguments);

/// The library's options, with checkpoints in the output directory.
class Training {
public:
    miracle::FitOptions options;

    Training(const TrainArguments& arguments, const Invocation& invocation);

    /// Commits the results, and only then removes the checkpoints.
    void finish(miracle::io::OutputDirectory& out, const Json& metrics, const Report& report,
                Invocation& invocation) const;

private:
    bool resumes_;
    std::shared_ptr<miracle::io::CheckpointDirectory> checkpoints_;
};

} // namespace tools
