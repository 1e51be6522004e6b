#pragma once

// What the commands that apply a saved model make of their arguments.

#include "arguments.hpp"
#include "common/run_directory.hpp"

#include <miracle/network/model.hpp>

namespace tools {

class Application {
public:
    TableOutput out;
    std::shared_ptr<const miracle::Model<float>> model;
    miracle::Betas betas;
    miracle::PredictOptions options;

    Application(const ApplyArguments& arguments, Invocation& invocation);

    /// Notes imputed sites, and the `consequence` for samples that the model cannot judge.
    miracle::Predictions checked_predictions(const std::string& consequence, Console& console) const;
};

} // namespace tools
