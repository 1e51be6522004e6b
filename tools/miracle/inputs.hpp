#pragma once

// What the commands that train make of their arguments.

#include "arguments.hpp"
#include "common/run_directory.hpp"

#include <miracle/formats/checkpoint_directory.hpp>
#include <miracle/io/beta_builder.hpp>
#include <miracle/io/packed_betas.hpp>
#include <miracle/weighting/policy.hpp>

namespace tools {

struct Inputs {
    std::shared_ptr<const miracle::Knowledge> knowledge; ///< null with a saved model
    miracle::Study study;
    std::vector<miracle::Variables>
        columns;    ///< by task: those of its sample sheets that could confound its label
    Names warnings; ///< about the study's design, to head any conclusions
};

// Each of these reads a file, or takes what a caller gave in its place.
miracle::io::BetaFile betas_in(const std::string& name, const miracle::io::BetaOptions& options,
                               const Invocation& invocation);
miracle::io::Table sheet_in(const std::string& name, const Invocation& invocation);
std::shared_ptr<const miracle::Model<float>> model_in(const std::string& name, const Invocation& invocation);
Names controls_in(const std::string& name, const Names& samples, const Invocation& invocation);

/// With a model to score, the cohorts are read as its tasks need them.
Inputs read_inputs(const TrainArguments& arguments, Invocation& invocation,
                   const miracle::Model<float>* scored = nullptr);

bool is_adjusted_for(const miracle::Cohort& cohort, const std::string& column);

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
    Training(const TrainArguments& arguments, const Names& outputs, Invocation& invocation,
             bool has_checkpoints = true);

    /// Commits the results, and only then removes the checkpoints.
    void finish(const Inputs& inputs, const Json& metrics, Report report, Console& console);

    /// The same if the command runs one shard; says whether it does.
    bool finish_shard();

private:
    bool resumes_;
    std::shared_ptr<miracle::io::CheckpointDirectory> checkpoints_;
};

} // namespace tools
