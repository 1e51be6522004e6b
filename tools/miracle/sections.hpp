#pragma once

#include "common/report.hpp"

#include <miracle/data/study.hpp>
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

Section data_section(const miracle::Study& study, const miracle::Ontology& ontology);
Section training_section(const miracle::Study& study, const std::vector<miracle::EpochRecord>& history);
Section embedding_section(const miracle::Study& study, const miracle::Model<float>& model,
                          const miracle::Execution& execution);

} // namespace tools
