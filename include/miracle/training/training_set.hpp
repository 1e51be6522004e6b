#pragma once

#include <miracle/autoencoder/profile.hpp>
#include <miracle/rules/label.hpp>
#include <miracle/training/options.hpp>
#include <miracle/training/task_setting.hpp>

#include <deque>

namespace miracle::detail {

/// The samples of one cohort that the default model trains on, scaled. No label enters the scaling.
struct TrainingCohort {
    Betas betas;
    Indices samples; ///< those with a label first
    Indices fold_of; ///< by those
    Eigen::MatrixXd design;
    std::vector<int> probes;
    Indices tasks{}; ///< of the study: one, or a label's classes; none for unlabelled betas
    std::optional<TaskSetting> setting{}; ///< of the first of those
    SiteStatistics statistics{};          ///< until the scaling is made
    Scaling<float> scaling{};
    std::optional<Feed<float>> feed{};
    Indices pooled_rows{}; ///< each sample's row among the autoencoder's

    Indices labelled() const { return setting ? setting->samples : Indices{}; }
    Index varying_sites() const {
        return std::ssize(scaling.factor) - std::ranges::count(scaling.factor, 0.0F);
    }
};

/// A study's training rows and its samples without a label, on the sites of one ontology.
class TrainingSet {
public:
    std::shared_ptr<const Ontology> ontology;
    std::deque<TrainingCohort> cohorts; ///< the labelled ones first
    Index folds;

    /// The ontology is made from `knowledge`, unless `given`.
    TrainingSet(const Study& study, const Indices& rows, const FitOptions& options,
                const Knowledge* knowledge, std::shared_ptr<const Ontology> given)
        : ontology(std::move(given)), folds(feasible_folds(study.units(rows), options.validation_folds)) {
        study.require_contrast(rows, "");
        Indices fold_of(study.observations().size());
        const Indices assigned = study.folds(rows, folds, Random(options.seed).fork(~2ULL));
        for (std::size_t i = 0; i < rows.size(); ++i) fold_of[rows[i]] = assigned[i];
        for (const Index task : study.leading_tasks()) add_labelled(study, task, rows, fold_of, options);
        if (!ontology) build(study, *knowledge, options);
        for (const Betas& betas : study.unlabelled())
            add_unlabelled(betas, study.spare_samples(betas, {}, rows), options);
        for (TrainingCohort& cohort : cohorts) {
            cohort.scaling =
                Scaling<float>(std::exchange(cohort.statistics, {}), options.variance_shrinkage, true);
            const Betas source = cohort.betas.narrowed(cohort.probes);
            cohort.feed.emplace(source, cohort.probes, cohort.scaling, cohort.design);
            while (cohort.fold_of.size() < cohort.samples.size())
                cohort.fold_of.push_back(std::ssize(cohort.fold_of) % folds);
        }
    }
    TrainingSet(const TrainingSet&) = delete;
    TrainingSet& operator=(const TrainingSet&) = delete;
    ~TrainingSet() = default;

    /// All the cohorts' samples, with those of several tasks once. It sets their pooled_rows.
    SiteMatrix pooled(const Execution& execution) {
        std::optional<SiteMatrix> all;
        std::map<std::pair<std::string, double>, Index> row_of;
        for (TrainingCohort& cohort : cohorts) {
            Indices added;
            for (const Index sample : cohort.samples) {
                const auto [at, is_new] = row_of.emplace(identity(cohort.betas, sample), std::ssize(row_of));
                cohort.pooled_rows.push_back(at->second);
                if (is_new) added.push_back(sample);
            }
            if (!all) all.emplace(*cohort.feed, added, execution);
            else if (!added.empty()) all->append(*cohort.feed, added);
        }
        return std::move(*all);
    }

private:
    /// A name alone does not tell one array from the same person's next.
    static std::pair<std::string, double> identity(const Betas& betas, Index sample) {
        double sum = 0;
        for (Index probe = 0; probe < std::min<Index>(64, betas.probe_count()); ++probe)
            if (const double beta = betas(sample, probe); !is_missing(beta))
                sum += beta * std::sqrt(probe + 2);
        return {betas.samples()[sample], sum};
    }

    static void measure(TrainingCohort& cohort, const FitOptions& options) {
        cohort.statistics = site_statistics(options.execution, cohort.betas, cohort.samples, cohort.probes,
                                            std::vector<double>(cohort.samples.size()),
                                            cohort.design(cohort.samples, every), {.is_logit = true});
    }

    /// Refuses betas with less than this share of the ontology's sites.
    std::vector<int> probes_in(const Betas& betas, const std::string& what, double least) const {
        const Indices found = positions_in(betas.probes(), ontology->sites);
        const Index present = std::ssize(found) - std::ranges::count(found, -1);
        if (static_cast<double>(present) < least * static_cast<double>(found.size()))
            fail(what, " only ", present, " of the model's ", found.size(), " sites; ", 100 * least,
                 "% are needed");
        return {found.begin(), found.end()};
    }

    void add_labelled(const Study& study, Index task, const Indices& rows, const Indices& fold_of,
                      const FitOptions& options) {
        const Cohort& given = study.cohort(task);
        for (const Index rival : study.rivals(task))
            if (rival != task && !given.covariates.empty())
                task_setting(study, rival, rows); // refuses a design
        TaskSetting setting = task_setting(study, task, rows, true);
        TrainingCohort& cohort = cohorts.emplace_back(TrainingCohort{
            given.betas, setting.samples, take(fold_of, setting.rows), setting.design,
            ontology ? probes_in(given.betas, "cohort '" + given.name + "' has", 0.5) : study.probes(task),
            study.rivals(task), setting});
        Indices spare = std::ranges::any_of(given.labels, is_missing)
                            ? study.spare_samples(given.betas, given.groups, rows)
                            : Indices{};
        std::erase_if(spare, [&](Index sample) {
            return !is_missing(given.labels[sample]) || has_gap(given.covariates, sample);
        });
        cohort.design(spare, every) = setting.task.covariates.encode(
            take_rows(given.covariates, spare), std::ssize(spare), Coding::Unseen::average);
        append(cohort.samples, spare);
        measure(cohort, options);
    }

    /// Each file is centred and scaled by itself, as another study's must be.
    void add_unlabelled(const Betas& betas, Indices samples, const FitOptions& options) {
        constexpr std::size_t least_samples = 3;
        constexpr double least_share = 0.1;
        if (betas.sample_count() < Index{least_samples})
            fail("a set of unlabelled betas is centred by itself, so it needs at least ", least_samples,
                 " samples");
        std::vector<int> probes =
            probes_in(betas, "the unlabelled betas of '" + betas.samples()[0] + "' have", least_share);
        if (samples.size() < least_samples) return;
        measure(
            cohorts.emplace_back(TrainingCohort{
                betas, std::move(samples), {}, Eigen::MatrixXd(betas.sample_count(), 0), std::move(probes)}),
            options);
    }

    void build(const Study& study, const Knowledge& knowledge, const FitOptions& options) {
        const Indices varying = select_sites(each_of(cohorts, &TrainingCohort::statistics), 0);
        if (varying.empty())
            fail("no site varies among the training samples; the cohorts are too small or their betas "
                 "constant");
        ontology = std::make_shared<const Ontology>(
            build_ontology(take(study.sites(), varying), knowledge, options.ontology));
        const Indices kept = kept_sites(*ontology, study.sites(), varying);
        for (TrainingCohort& cohort : cohorts) {
            cohort.statistics = cohort.statistics.at(kept);
            cohort.probes = take(cohort.probes, kept);
        }
    }
};

} // namespace miracle::detail
