#pragma once

#include <miracle/evaluation/cross_validation.hpp>
#include <miracle/explanation/differences.hpp>
#include <miracle/explanation/shares.hpp>

namespace miracle {

struct ExplainOptions {
    CvOptions cv{.repeats = 2};
};

template <class T>
struct Explanation : Differences {
    CrossValidation<T> validation; ///< of the networks that the pathways' shares come from
};

/// The differences, with each pathway's share in the predictions of networks that did not train on the
/// samples.
template <class T = float, TaskWeighting Weighting = Uniform>
Explanation<T> explain(const Study& study, const Knowledge& knowledge, const FitOptions& options = {},
                       const ExplainOptions& settings = {}, Weighting weighting = {}) {
    ProgressMeter meter(options.progress, 1);
    FitOptions part = options;
    const auto observe = [&](const Indices& held_out, const Model<T>& model) {
        StateStream parts;
        for (Index task = 0; task < study.tasks(); ++task)
            parts(detail::PathwayParts::of(model, study, task, study.rows_of(task, held_out),
                                           options.execution));
        return parts.bytes();
    };
    detail::CrossValidator<T> validator(study, knowledge, part, settings.cv, std::move(weighting), observe);
    part.progress = meter.part(0.9);
    CrossValidation<T> validation = validator.run();
    if (settings.cv.shard && !settings.cv.shard->is_merged()) return {};
    part.progress = meter.part(0.1);
    Explanation<T> result{find_differences(study, knowledge, part), std::move(validation)};

    std::vector<detail::PathwayParts> wholes(study.tasks());
    for (const std::string& bytes : validator.observed) {
        StateStream fold(bytes);
        for (detail::PathwayParts& whole : wholes) {
            detail::PathwayParts own;
            fold(own);
            whole.add(own);
        }
    }
    for (Index task = 0; task < study.tasks(); ++task) {
        const Eigen::VectorXd shares = wholes[task].shares(*result.ontology);
        for (Finding& finding : result.tasks[task].pathways) finding.share = shares[finding.node];
    }
    return result;
}

} // namespace miracle
