#pragma once

#include <miracle/core/support/result_table.hpp>
#include <miracle/network/reconstruction.hpp>

namespace miracle {

/// With `top_classes`, each label of several classes gets a column with the most probable one.
inline ResultTable prediction_table(const Predictions& predictions, bool top_classes = false) {
    const auto labels = top_classes ? predictions.top_classes : decltype(predictions.top_classes){};
    ResultTable table(joined(joined({"sample"}, predictions.tasks), each_of(labels, &TopClasses::label)));
    for (Index i = 0; i < predictions.values.rows(); ++i)
        table.add_row(predictions.samples[i], predictions.values.row(i),
                      each_of(labels, [&](const TopClasses& own) {
                          return own.classes[i].empty() ? std::string("NA") : own.classes[i];
                      }));
    return table;
}

/// A row for each site or gene, as in a table of betas.
inline ResultTable reconstruction_table(const Reconstruction& restored) {
    ResultTable table(joined({restored.level == Resolution::sites ? "probe" : "gene"}, restored.samples));
    std::vector<double> row(restored.samples.size());
    for (Index r = 0; r < restored.values.rows(); ++r) {
        for (std::size_t i = 0; i < row.size(); ++i)
            row[i] = std::round(1e6 * restored.values(r, static_cast<Index>(i))) / 1e6;
        table.add_row(restored.names[r], row);
    }
    return table;
}

inline ResultTable embedding_table(const Embedding& embedding) {
    ResultTable table(joined({"sample", "task"}, embedding.pathways));
    for (std::size_t k = 0; k < embedding.tasks.size(); ++k)
        for (std::size_t i = 0; i < embedding.samples.size(); ++i)
            table.add_row(embedding.samples[i], embedding.tasks[k],
                          std::span(&embedding.values(k, i, 0), embedding.pathways.size()));
    return table;
}

} // namespace miracle
