#pragma once

#include <miracle/evaluation/cross_validation.hpp>
#include <miracle/explanation/node_significance.hpp>

namespace miracle {

struct ExplainOptions {
    CvOptions cv{.repeats = 2};
    Index resamples = 100; ///< for stability
};

template <class T>
struct Explanation {
    std::shared_ptr<const Ontology>
        ontology;                    ///< names the findings' nodes; unannotated ones are never tested
    std::vector<TaskFindings> tasks; ///< each task, then "shared" if there are two diseases or more
    CrossValidation<T> validation;   ///< of the networks that the findings come from
};

/// Ranks pathways, genes and sites. Every sample is scored only by networks that did not train on it.
template <class T = float, TaskWeighting Weighting = Uniform>
Explanation<T> explain(const Study& study, const Knowledge& knowledge, const FitOptions& options = {},
                       const ExplainOptions& settings = {}, Weighting weighting = {}) {
    require(settings.resamples >= settings.cv.repeats && settings.resamples <= 10'000,
            "resamples must lie between the repeats and 10000, not ", settings.resamples);
    FitOptions unfiltered = options;
    unfiltered.top_sites = 0;
    unfiltered.start = Start::informed;
    Random random = Random(options.seed).fork(~1ULL);
    const auto untrained = detail::MemberBuilder<T>(study, study.all_rows(), unfiltered)
                               .prepare(knowledge, {study.all_rows(), {}}, random);
    const Ontology& nodes = *untrained.member.ontology;

    std::vector<Indices> rows;
    std::vector<std::vector<NodeScores>> held_out; // by task and repeat
    for (Index task = 0; task < study.tasks(); ++task) {
        rows.push_back(study.rows_of(task, study.all_rows()));
        held_out.emplace_back(std::clamp<Index>(settings.cv.repeats, 0, 1000),
                              NodeScores(std::ssize(rows[task]), nodes));
    }
    // Folds write to different rows, so they need no lock.
    const auto score_fold = [&](Index repeat, const Indices& fold, const Model<T>& model) {
        for (Index task = 0; task < study.tasks(); ++task) {
            Indices at = study.rows_of(task, fold);
            if (at.empty()) continue;
            const Cohort& cohort = study.cohort(task);
            const Request<T> request = model.request(
                cohort.betas, {{cohort.name}, study.samples(at), cohort.covariates, 0, options.execution});
            for (Index& row : at) row -= rows[task].front();
            request.for_each([&](Tape<T>&, const Member<T>& member, const Feed<T>& feed, Index) {
                held_out[task][repeat].add(member, feed, request.samples, at, nodes, options.execution);
            });
        }
    };
    Explanation<T> result{untrained.member.ontology,
                          {},
                          detail::CrossValidator<T, Weighting>(study, knowledge, options, settings.cv,
                                                               std::move(weighting), score_fold)
                              .run()};

    for (Index task = 0; task < study.tasks(); ++task) {
        NodeScores before(std::ssize(rows[task]), nodes);
        before.add(untrained.member, untrained.data[task].feed, study.samples(rows[task]),
                   sequence(std::ssize(rows[task])), nodes, options.execution);
        std::vector<const NodeScores*> repeats;
        for (const NodeScores& scores : held_out[task]) repeats.push_back(&scores);
        result.tasks.push_back(detail::NodeSignificance(study, task, nodes, repeats, before,
                                                        settings.cv.folds, settings.resamples,
                                                        random.fork(task), options.execution)
                                   .run());
    }
    TaskFindings shared{"shared", {}, {}, {}};
    for (const auto level : finding_levels) {
        std::vector<const Findings*> diseases;
        for (Index task = 0; task < study.tasks(); ++task)
            if (study.is_disease(task)) diseases.push_back(&(result.tasks[task].*level));
        shared.*level = shared_findings(diseases);
    }
    if (!shared.sites.empty() || !shared.genes.empty()) result.tasks.push_back(std::move(shared));
    rank_findings(result.tasks);
    for (TaskFindings& task : result.tasks) mark_overlaps(task.pathways, nodes.pathway_gene);
    return result;
}

} // namespace miracle
