#pragma once

#include <miracle/evaluation/cross_validation.hpp>
#include <miracle/explanation/set_tests.hpp>
#include <miracle/explanation/shares.hpp>
#include <miracle/explanation/similarity.hpp>

namespace miracle {

/// What differs between cases and controls. No model enters.
struct Differences {
    std::shared_ptr<const Ontology>
        ontology;                           ///< names the findings' nodes; unannotated ones are never tested
    std::vector<TaskFindings> tasks;        ///< each task, then "shared" if there are two diseases or more
    std::vector<Similarity> similarities{}; ///< of each pair of diseases
};

namespace detail {
inline bool share_units(const Study& study, Index a, Index b) {
    Indices first = distinct(study.units(study.rows_of(a, study.all_rows())));
    const Indices second = distinct(study.units(study.rows_of(b, study.all_rows())));
    const std::size_t apart = first.size() + second.size();
    append(first, second);
    return distinct(first).size() < apart;
}
} // namespace detail

/// Ranks each task's pathways, genes and sites. Of the options it reads the ontology's, the seed and the
/// execution.
inline Differences find_differences(const Study& study, const Knowledge& knowledge,
                                    const FitOptions& options = {}) {
    options.validate();
    study.require_contrast(study.all_rows(), "");
    std::vector<SiteStatistics> logits;
    Indices diseases;
    for (Index task = 0; task < study.tasks(); ++task) {
        const Indices rows = study.rows_of(task, study.all_rows());
        logits.push_back(site_statistics(options.execution, study.cohort(task).betas, study.samples(rows),
                                         study.probes(task), study.labels(rows),
                                         Eigen::MatrixXd(rows.size(), 0), {.is_logit = true}));
        if (study.is_disease(task) && study.cohort(task).class_of.empty()) diseases.push_back(task);
    }
    Differences result{std::make_shared<const Ontology>(build_ontology(
                           take(study.sites(), select_sites(logits, 0)), knowledge, options.ontology)),
                       {}};
    const Ontology& nodes = *result.ontology;
    const Indices sites = positions_in(study.sites(), nodes.sites);
    const SiteSets sets(nodes);
    const detail::Loci loci(nodes, sets);

    std::vector<Eigen::MatrixXf> profiles(study.tasks());
    ProgressMeter meter(options.progress, static_cast<double>(study.tasks()));
    for (Index task = 0; task < study.tasks(); ++task) {
        detail::SitePass pass(study, task, take(study.probes(task), sites), logits[task].at(sites), loci,
                              Random(options.seed).fork(~1ULL).fork(task), options.execution);
        const detail::SetTests tests(pass, loci, options.execution);
        result.tasks.push_back(
            {study.cohort(task).name, tests.pathways(), tests.genes(), std::move(pass.sites)});
        if (diseases.size() > 1 && std::ranges::count(diseases, task) > 0)
            profiles[task] = detail::effect_profiles(pass, sets, options.execution);
        meter.advance(1);
    }

    if (diseases.size() > 1) {
        TaskFindings shared{"shared", {}, {}, {}};
        for (const auto level : finding_levels) {
            std::vector<const Findings*> lists;
            for (const Index task : diseases) lists.push_back(&(result.tasks[task].*level));
            shared.*level = shared_findings(lists);
        }
        result.tasks.push_back(std::move(shared));
    }
    for (const Index a : diseases)
        for (const Index b : diseases) {
            if (b <= a) continue;
            Similarity& pair =
                result.similarities.emplace_back(Similarity{study.cohort(a).name, study.cohort(b).name});
            if (!detail::share_units(study, a, b)) detail::correlate(pair, profiles[a], profiles[b]);
        }
    for (TaskFindings& task : result.tasks) {
        for (const auto level : finding_levels) rank_findings(task.*level);
        mark_overlaps(task.pathways, nodes.pathway_gene);
    }
    return result;
}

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
    for (Index task = 0; task < study.tasks(); ++task)
        for (Finding& finding : result.tasks[task].pathways)
            finding.share = wholes[task].share(result.ontology->pathways[finding.node]);
    return result;
}

} // namespace miracle
