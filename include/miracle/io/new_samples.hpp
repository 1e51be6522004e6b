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
void refuse_zeros_for_gaps(const Model<T>& model, const Names& tasks, const Betas& betas, const Path& path) {
    constexpr double far = 6;          // standard deviations
    constexpr Index most_sites = 2000; // of those that the betas have
    const Indices all = positions_in(betas.probes(), model.ontology().sites);
    Indices sites = sequence(std::ssize(all));
    std::erase_if(sites, [&](Index site) { return all[site] < 0; });
    std::vector<std::pair<Index, bool>> probes; // and whether 0 is far there
    for (Index k = 0; k < std::ssize(sites); k += divide_up(std::ssize(sites), most_sites))
        probes.emplace_back(all[sites[k]], std::ranges::all_of(model.predictors, [&](const auto& predictor) {
                                return predictor->distance_from_zero(sites[k]) > far;
                            }));
    for (Index i = 0; i < betas.sample_count(); ++i) {
        Index zeros = 0;
        Index values = 0;
        for (const auto& [probe, is_far] : probes) {
            zeros += is_far && betas(i, probe) == 0 ? 1 : 0;
            values += is_missing(betas(i, probe)) ? 0 : 1;
        }
        if (zeros < std::max<Index>(2, values / 50)) continue;
        if (!is_sequenced(betas, i))
            fail(path.string(), ": sample '", betas.samples()[i],
                 "' has betas of exactly 0 at sites that were far from it in training; write failed probes "
                 "as NA, "
                 "give deep sequencing as coverage files, and give betas, not detection p-values");
        if (std::ranges::any_of(model.groups(tasks),
                                [](const auto& group) { return !group.predictor->reads_sequencing(); }))
            fail(path.string(), ": sample '", betas.samples()[i],
                 "' comes from shallow sequencing, which this model cannot read; train it again with the "
                 "defaults");
    }
}
} // namespace detail

/// How to read betas for a model, which must outlive the options.
template <class T>
BetaOptions reading_for(const Model<T>& model, BetaOptions options = {}) {
    options.is_probe = [&sites = model.ontology().sites,
                        index = std::shared_ptr<NameIndex>()](const std::string& id) mutable {
        if (!index) index = std::make_shared<NameIndex>(sites);
        return index->find(id) >= 0;
    };
    if (!options.positions) options.positions = model.positions;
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

    detail::refuse_zeros_for_gaps(model, tasks, file.betas, betas);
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
