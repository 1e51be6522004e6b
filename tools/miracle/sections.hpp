#pragma once

#include "common/report.hpp"

#include <miracle/evaluation/classes.hpp>
#include <miracle/network/model.hpp>
#include <miracle/training/options.hpp>

// The parts of MIRACLE's reports.

namespace tools {

/// One method's predictions of one task, with the label for its legend.
struct Predicted {
    std::string label;
    Numbers predictions;
    miracle::Outcome truth;

    /// Of one task's `rows`, without those that have no prediction.
    static Predicted of(std::string label, const miracle::Study& study, const miracle::Indices& rows,
                        const Numbers& predictions);
};

/// ROC and calibration curves, or a trait's scatter; `by_task` holds MIRACLE and then the baselines.
Section accuracy_section(const miracle::Study& study, const std::vector<std::vector<Predicted>>& by_task,
                         std::vector<Names> table, std::string text);

/// The confusion matrix of each label with several classes.
Section classes_section(const std::vector<miracle::LabelEvaluation>& labels);

/// What the model is made of, with each part's share in each of the study's tasks.
Section model_section(const miracle::Study& study, const miracle::Model<float>& model);

/// The same shares for metrics.json, and as a sentence. Both are empty for the paper's network.
Json shares_json(const miracle::Task& task);
std::string shares_sentence(const miracle::Task& task);

Section data_section(const miracle::Study& study, const miracle::Ontology& ontology);
Section training_section(const miracle::Study& study, const std::vector<miracle::EpochRecord>& history);
Section embedding_section(const miracle::Study& study, const miracle::Model<float>& model,
                          const miracle::Execution& execution);

} // namespace tools
