#pragma once

// What the commands that fit make of their arguments.

#include "common/run_directory.hpp"
#include "inputs.hpp"

namespace tools {

/// The library's options, policies and data, with the output directory.
class Fitting {
public:
    funcge::FitOptions options;
    funcge::AnyLoss loss;
    funcge::NamedBases bases;
    funcge::AnyApproximation approximation;
    RunDirectory out;
    funcge::io::NamedData named;
    std::shared_ptr<const funcge::Kinship> kinship;

    /// `outputs` are the names that the command writes, and `activity` labels its progress.
    Fitting(const FitArguments& arguments, const Names& outputs, const std::string& activity,
            Invocation& invocation);

    bool has_whole_genome() const { return std::holds_alternative<funcge::Genome>(named.data.input); }
};

} // namespace tools
