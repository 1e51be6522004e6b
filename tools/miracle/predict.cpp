#include "application.hpp"

#include <miracle/network/tables.hpp>

namespace tools {

using namespace miracle;

namespace {
void note_distances(const Predictions& predictions, bool is_anchored, Console& console) {
    for (Index k = 0; k < predictions.values.cols(); ++k) {
        Names unjudged;
        for (Index i = 0; i < predictions.values.rows(); ++i)
            if (is_missing(predictions.values(i, k))) unjudged.push_back(predictions.samples[i]);
        const bool are_most_far =
            2 * (predictions.distance.col(k).array() > 1.3).count() > predictions.distance.rows();
        const char* remedy =
            is_anchored ? "" : "; if they are from another study, anchor the model with --controls";
        if (!unjudged.empty())
            console.note(concat(predictions.tasks[k], ": NA for ", unjudged.size(),
                                " samples that lie too far from the training samples to be judged: ",
                                examples(unjudged), remedy));
        else if (are_most_far)
            console.note(concat(predictions.tasks[k],
                                ": most samples lie further out than the training samples did, so their "
                                "probabilities are less extreme",
                                remedy));
    }
}
} // namespace

void predict(const ApplyArguments& arguments, Invocation& invocation) {
    Application run(arguments, invocation);
    const Predictions predictions = run.model->predict(run.betas, run.options);
    note_coverage(predictions.tasks, predictions.coverage, invocation.console);
    note_distances(predictions, !arguments.controls.empty(), invocation.console);
    run.out.write(prediction_table(predictions));
}

} // namespace tools
