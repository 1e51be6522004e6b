#pragma once

#include <miracle/io/cohort_files.hpp>
#include <miracle/network/model.hpp>

namespace miracle::io {

/// Those of a task's covariates that come from a sample sheet.
inline std::vector<Coding::Entry> sheet_covariates(const Task& task) {
    std::vector<Coding::Entry> entries = task.covariates.entries;
    std::erase_if(entries, [](const Coding::Entry& entry) { return Task::is_derived(entry.name); });
    return entries;
}

/// The ids listed in `path`, spelled as in `samples`. A heading is skipped, and any other stranger refused.
inline Names match_controls(const Names& listed, const Path& path, const Names& samples) {
    const Names ids = distinct(listed);
    const Indices positions = match_ids(ids, samples);
    Names found;
    Names strangers;
    for (std::size_t i = 0; i < ids.size(); ++i) {
        if (positions[i] >= 0) found.push_back(samples[positions[i]]);
        else if (!is_one_of(heading_key(ids[i]), {"sample", "id", "sampleid", "control", "controls", "x"}))
            strangers.push_back(ids[i]);
    }
    if (!strangers.empty() || found.empty())
        fail(path.string(), ": the betas have no sample ", examples(strangers.empty() ? ids : strangers),
             "; they have ", examples(samples));
    return found;
}

/// The file has an id to a line.
inline Names read_controls(const Path& path, const Names& samples) {
    return match_controls(read_id_list(path), path, samples);
}

/// Betas to predict, with the covariates that a model needs.
struct NewSamples {
    Betas betas;
    Variables covariates;
};

namespace detail {
/// Some pipelines write a failed probe as 0. That shows as zeros at sites that were never near 0 in training.
template <class T>
void refuse_zeros_for_gaps(const Member<T>& member, const Betas& betas, const Path& path) {
    constexpr double far = 6; // standard deviations
    const Names& sites = member.ontology->sites;
    Indices some;
    for (Index site = 0; site < std::ssize(sites); site += divide_up(std::ssize(sites), 2000))
        some.push_back(site);
    const Indices probes = positions_in(betas.probes(), take(sites, some));
    const auto is_far = [&](Index site) {
        return std::ranges::all_of(member.scalings,
                                   [&](const Scaling<T>& scaling) {
                                       const double zero =
                                           scaling.is_logit
                                               ? std::log(logit_margin / (1 + logit_margin)) / logit_unit
                                               : 0;
                                       return scaling.factor[site] == 0 ||
                                              (scaling.mean[site] - zero) * scaling.factor[site] > far;
                                   }) &&
               std::ranges::any_of(member.scalings,
                                   [&](const Scaling<T>& scaling) { return scaling.factor[site] != 0; });
    };
    for (Index i = 0; i < betas.sample_count(); ++i) {
        std::size_t zeros = 0;
        for (std::size_t k = 0; k < some.size(); ++k)
            zeros += probes[k] >= 0 && betas(i, probes[k]) == 0 && is_far(some[k]) ? 1 : 0;
        if (zeros >= std::max<std::size_t>(2, some.size() / 50))
            fail(path.string(), ": sample '", betas.samples()[i],
                 "' has betas of exactly 0 at sites that were far from it in training; write failed probes "
                 "as NA, and give betas, not detection p-values");
    }
}
} // namespace detail

/// How to read betas for a model, which must outlive the options.
template <class T>
BetaOptions reading_for(const Model<T>& model, BetaOptions options = {}) {
    options.is_probe = [&sites = model.members[0].ontology->sites,
                        index = std::shared_ptr<NameIndex>()](const std::string& id) mutable {
        if (!index) index = std::make_shared<NameIndex>(sites);
        return index->find(id) >= 0;
    };
    options.keeps_genotypes = true; // the model says which probes count
    return options;
}

/// Takes what `tasks` of a model, or all, need from a file that has been read from `betas`, and from its
/// sheet.
template <class T>
NewSamples new_samples(const Model<T>& model, const BetaFile& file, const Path& betas,
                       const Names& tasks = {}, const Notes& notes = {}) {
    std::vector<Coding::Entry> wanted;
    for (const auto& task : tasks.empty() ? model.task_names() : tasks)
        append(wanted, sheet_covariates(model.tasks[model.task_index(task)]));

    detail::refuse_zeros_for_gaps(model.members[0], file.betas, betas);
    NewSamples samples{file.betas, {}};
    if (wanted.empty()) return samples;

    if (!file.sheet)
        throw std::invalid_argument(
            concat("the model adjusts for '", wanted[0].name, "'; give a sample sheet with --samples"));
    const Table aligned = align_sheet(*file.sheet, file.betas, betas, notes);
    for (const Coding::Entry& entry : wanted) {
        if (std::ranges::count(samples.covariates, entry.name, &Variable::name) > 0) continue;
        Names unseen = distinct(samples.covariates.emplace_back(aligned.variable_like(entry)).categories);
        std::erase_if(unseen, [&](const std::string& level) {
            return level.empty() || std::ranges::binary_search(entry.levels, level);
        });
        if (!unseen.empty())
            note(notes, "training never saw '", entry.name, "' at ", examples(unseen),
                 "; those samples get its average adjustment");
    }
    return samples;
}

/// `sheet` may be empty if the tasks adjust for nothing, or if the betas carry their own.
template <class T>
NewSamples read_new_samples(const Model<T>& model, const Path& betas, const Path& sheet = {},
                            const Names& tasks = {}, const BetaOptions& options = {}) {
    BetaFile file = read_beta_file(betas, reading_for(model, options));
    if (!sheet.empty()) file.sheet = read_sheet(sheet);
    return new_samples(model, file, betas, tasks, options.notes);
}

} // namespace miracle::io
