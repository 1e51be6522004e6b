#pragma once

#include "inputs.hpp"

#include <miracle/evaluation/cross_validation.hpp>

// What `explain` shares with `cv`.

namespace tools {

miracle::CvOptions cv_options(const TrainArguments& arguments);

/// The keys that a family's scores have.
Json scores_json(const miracle::Family& family, const miracle::Scores& scores);

/// The family's metric, with the interval that an AUROC has.
std::string with_interval(const miracle::Scores& scores);

Json scores_json(const miracle::ClassScores& scores);

/// What a report concludes of a label's classes, and of a trait's errors.
std::string class_conclusion(const miracle::LabelEvaluation& label, const Names& methods = {});
std::string with_errors(const miracle::Scores& scores);

struct CvOutput {
    Json metrics;
    Report report;
    std::vector<Names> summary;
};

/// Writes predictions.tsv, and returns the rest for the command to finish.
CvOutput write_validation(RunDirectory& out, const TrainArguments& arguments, const miracle::Study& study,
                          const miracle::CrossValidation<float>& result, Invocation& invocation);

} // namespace tools
