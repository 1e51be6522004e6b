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
};

void note_coverage(const Names& tasks, const Eigen::MatrixXd& coverage, Console& console);

} // namespace tools
