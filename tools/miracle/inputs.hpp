#pragma once

// What the commands that train make of their arguments.

#include "arguments.hpp"
#include "common/run_directory.hpp"

#include <miracle/formats/checkpoint_directory.hpp>
#include <miracle/formats/table.hpp>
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

/// Adds a file of betas, with any that go with it, to the invocation's inputs.
Invocation& reading_betas(Invocation& invocation, const std::string& path);

/// The library's options and policy, with the output directory, which holds the checkpoints too.
class Training {
public:
    miracle::FitOptions options;
    miracle::AnyWeighting weighting;
    RunDirectory out;

    /// `outputs` are the names that the command writes.
    Training(const TrainArguments& arguments, const Names& outputs, Invocation& invocation);

    /// Commits the results, and only then removes the checkpoints.
    void finish(const Json& metrics, const Report& report, Console& console);

private:
    bool resumes_;
    std::shared_ptr<miracle::io::CheckpointDirectory> checkpoints_;
};

} // namespace tools
