#pragma once

#include "arguments.hpp"
#include "common/results.hpp"

#include <miracle/weighting/policy.hpp>

namespace tools {

/// A training command's files, read and checked.
struct Inputs {
    miracle::Knowledge knowledge;
    miracle::Study study;
    std::vector<miracle::Variables> other_columns; ///< of each task's sample sheet
};

miracle::TrainOptions train_options(const TrainArguments& arguments, const Invocation& invocation);
miracle::AnyWeighting weighting(const TrainArguments& arguments);
Inputs read_inputs(const TrainArguments& arguments, Invocation& invocation);

/// Commits the results, and only then removes the checkpoints that train_options() set up.
void finish_training(miracle::io::OutputDirectory& out, const Json& metrics, const Report& report,
                     const TrainArguments& arguments, const miracle::TrainOptions& options,
                     Invocation& invocation);

/// Betas to predict, with the covariates that `wanted` describes.
struct NewSamples {
    miracle::Betas betas;
    miracle::Variables covariates;
};

NewSamples read_new_samples(const ApplyArguments& arguments, const Names& known_sites,
                            const std::vector<miracle::Coding::Entry>& wanted, Invocation& invocation);

miracle::Knowledge read_knowledge(const std::string& annotation, const std::string& pathways);

} // namespace tools
