#pragma once

// What the commands that train make of their arguments.

#include "arguments.hpp"
#include "common/run_directory.hpp"

#include <miracle/formats/checkpoint_directory.hpp>
#include <miracle/weighting/policy.hpp>

namespace tools {

struct Inputs {
    miracle::Knowledge knowledge;
    miracle::Study study;
    std::vector<miracle::Variables>
        columns;    ///< by task: those of its sample sheets that could confound its label
    Names warnings; ///< about the study's design, to head any conclusions
};

/// With a model to score, the cohorts are read as its tasks need them.
Inputs read_inputs(const TrainArguments& arguments, Invocation& invocation,
                   const miracle::Model<float>* scored = nullptr);

/// Adds the cohorts' files to the invocation's inputs.
Invocation& reading_cohorts(Invocation& invocation, const TrainArguments& arguments);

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
    void finish(const Inputs& inputs, const Json& metrics, Report report, Console& console);

private:
    bool resumes_;
    std::shared_ptr<miracle::io::CheckpointDirectory> checkpoints_;
};

} // namespace tools
