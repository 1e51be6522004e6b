#pragma once

#include <miracle/explanation/regions.hpp>
#include <miracle/explanation/set_tests.hpp>
#include <miracle/explanation/similarity.hpp>
#include <miracle/training/options.hpp>

namespace miracle {

/// What differs between cases and controls. No model enters.
struct Differences {
    std::shared_ptr<const Ontology>
        ontology;                           ///< names the findings' nodes; unannotated ones are never tested
    std::vector<TaskFindings> tasks;        ///< each task, then "shared" if there are two diseases or more
    std::vector<Similarity> similarities{}; ///< of each pair of diseases
    SitePlaces places{};                    ///< of the ontology's sites, if the knowledge has positions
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

/// Ranks each task's pathways, genes and sites, and finds its regions. Of the options it reads the
/// ontology's, the seed and the execution.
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
    if (knowledge.positions) result.places = {*knowledge.positions, nodes.sites};
    const SiteSets sets(nodes);
    const detail::Loci loci(nodes, sets);

    std::vector<Eigen::MatrixXf> profiles(study.tasks());
    ProgressMeter meter(options.progress, static_cast<double>(study.tasks()));
    for (Index task = 0; task < study.tasks(); ++task) {
        const detail::SiteModel model(study, task, take(study.probes(task), sites), options.execution);
        detail::SitePass pass(model, logits[task].at(sites), loci,
                              Random(options.seed).fork(~1ULL).fork(task), options.execution);
        const detail::SetTests tests(pass, loci, options.execution);
        std::vector<Region> regions =
            detail::RegionSearch(model, pass, result.places, options.execution).regions();
        result.tasks.push_back({study.cohort(task).name, tests.pathways(), tests.genes(),
                                std::move(pass.sites), std::move(regions), model.dependence.ratio,
                                model.dependence.correlation, pass.views[0].prior.degrees});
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

} // namespace miracle
