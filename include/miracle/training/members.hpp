#pragma once

#include <miracle/training/prior_start.hpp>
#include <miracle/training/step.hpp>

#include <map>
#include <mutex>

namespace miracle::detail {

/// Whether training holds a second copy of its betas, in the site layers' order. Otherwise each batch is
/// arranged when it is drawn, so a large study can stay in its packs.
inline bool keeps_arranged_betas(Index samples, Index sites) {
    constexpr Index most_bytes = Index{512} << 20U;
    return samples * sites * Index{sizeof(BetaCode)} <= most_bytes;
}

/// A network at its first weights, with what it is to learn from.
template <class T>
struct Prepared {
    Member<T> member;
    std::vector<TaskData<T>> data{};
    std::shared_ptr<const PriorStart> start{}; ///< null without the prior
};

/// Prepares networks on a study's `rows`. Its functions may run concurrently.
template <class T>
class MemberBuilder {
public:
    /// The study and the options must outlive it.
    MemberBuilder(const Study& study, Indices rows, const FitOptions& options)
        : study_(study), rows_(std::move(rows)), options_(options) {
        options.validate();
        study.require_contrast(rows_, "");
        for (Index task = 0; task < study.tasks(); ++task)
            settings_.push_back(task_setting(study, task, rows_, options.has_prior()));
    }

    const Indices& rows() const { return rows_; }
    const TaskSetting& setting(Index task) const { return settings_[task]; }

    /// A member's training and validation rows.
    Split split(Index member) const {
        const Index folds = feasible_folds(study_.units(rows_), options_.validation_folds);
        const Split positions =
            split_at(study_.folds(rows_, folds, Random(options_.seed).fork(member / folds)), member % folds);
        return {take(rows_, positions.kept), take(rows_, positions.held_out)};
    }

    Prepared<T> prepare(const Knowledge& knowledge, const Split& rows, Random& random) {
        std::vector<std::vector<int>> probes;
        for (Index task = 0; task < study_.tasks(); ++task) probes.push_back(study_.probes(task));
        std::vector<SiteStatistics> statistics = measure(probes, rows);
        const Indices selected = select_sites(statistics, options_.top_sites);
        if (selected.empty())
            fail("no site varies among a network's ", rows.kept.size(),
                 " training samples; the cohorts are too small or their betas constant");
        const auto [ontology, sites] = ontology_of(selected, knowledge);
        for (Index task = 0; task < study_.tasks(); ++task) {
            statistics[task] = statistics[task].at(sites);
            probes[task] = take(probes[task], sites);
        }
        Prepared<T> prepared{{ontology, {}, Network<T>(*ontology, options_.architecture)}};
        add_tasks(prepared, probes, statistics, rows, random);
        const Start start =
            options_.start == Start::prior && !options_.has_prior() ? Start::informed : options_.start;
        initialise_autoencoder(prepared.member.network, prepared.member.scalings, start, random);
        return prepared;
    }

    /// A copy of a trained network, with classifiers for the study's tasks.
    Prepared<T> extend(const Member<T>& member, const Split& rows, Random& random) {
        Prepared<T> prepared{member};
        prepared.member.network.architecture.hidden = options_.architecture.hidden;
        std::vector<std::vector<int>> probes;
        for (const Cohort& cohort : study_.cohorts()) {
            const Indices found = positions_in(cohort.betas.probes(), member.ontology->sites);
            const Index present = std::ssize(found) - std::ranges::count(found, -1);
            if (2 * present < std::ssize(found))
                fail("cohort '", cohort.name, "' has only ", present, " of the model's ", found.size(),
                     " sites; half are needed");
            probes.emplace_back(found.begin(), found.end());
        }
        add_tasks(prepared, probes, measure(probes, rows), rows, random);
        return prepared;
    }

private:
    /// The site filter reads labels, so it leaves out the member's validation rows. The prior cross-fits by
    /// itself.
    std::vector<SiteStatistics> measure(const std::vector<std::vector<int>>& probes,
                                        const Split& rows) const {
        std::vector<SiteStatistics> statistics;
        for (Index task = 0; task < study_.tasks(); ++task) {
            const Indices own = study_.rows_of(task, options_.has_prior() ? rows_ : rows.kept);
            const Indices samples = study_.samples(own);
            statistics.push_back(site_statistics(
                options_.execution, study_.cohort(task).betas, samples, probes[task], study_.labels(own),
                settings_[task].design(samples, every), {.is_logit = options_.has_prior()}));
        }
        return statistics;
    }

    /// The ontology of some of the study's sites, and those of them that it kept. Members that select the
    /// same sites share it.
    std::pair<std::shared_ptr<const Ontology>, Indices> ontology_of(const Indices& selected,
                                                                    const Knowledge& knowledge) {
        const std::scoped_lock lock(mutex_);
        auto& [ontology, kept] = ontologies_[selected];
        if (!ontology) {
            ontology = std::make_shared<const Ontology>(
                build_ontology(take(study_.sites(), selected), knowledge, options_.ontology));
            for (const Index site : selected)
                if (kept.size() < ontology->sites.size() &&
                    ontology->sites[kept.size()] == study_.sites()[site])
                    kept.push_back(site);
        }
        return {ontology, kept};
    }

    void add_tasks(Prepared<T>& prepared, const std::vector<std::vector<int>>& probes,
                   const std::vector<SiteStatistics>& statistics, const Split& rows, Random& random) {
        Member<T>& member = prepared.member;
        if (options_.has_prior()) {
            const std::scoped_lock lock(mutex_);
            auto& start = starts_[member.ontology.get()];
            if (!start)
                start = std::make_shared<const PriorStart>(study_, rows_, settings_, *member.ontology, probes,
                                                           statistics, options_);
            prepared.start = start;
            member.network.add_evidence_layers();
        }
        for (Index task = 0; task < study_.tasks(); ++task) { // all before any feed points at one
            if (prepared.start)
                member.scalings.emplace_back(prepared.start->sites[task].statistics,
                                             options_.variance_shrinkage,
                                             prepared.start->sites[task].reading);
            else member.scalings.emplace_back(statistics[task], options_.variance_shrinkage);
        }
        member.controls.resize(member.scalings.size());
        member.variation.resize(member.scalings.size());
        for (Index task = 0; task < study_.tasks(); ++task)
            attach(prepared, task, probes[task], rows, random);
    }

    /// Gives a task its data and a classifier, which starts at the prior's rule or else at the share of
    /// cases.
    void attach(Prepared<T>& prepared, Index task, std::vector<int> probes, const Split& rows,
                Random& random) const {
        const TaskSetting& setting = settings_[task];
        Network<T>& network = prepared.member.network;
        const Indices training = study_.rows_of(task, rows.kept);
        const Indices validation = study_.rows_of(task, rows.held_out);
        const Betas betas = study_.cohort(task).betas.narrowed(probes);
        const Index place = std::ssize(network.classifiers);
        Scaling<T>& scaling = prepared.member.scalings[place];
        // The tape compares samples across strata, and would learn what was to be adjusted for.
        TaskData<T>& data = prepared.data.emplace_back(TaskData<T>{
            place,
            {Feed<T>(betas, std::move(probes), scaling, setting.design, setting.samples, options_.execution),
             network.to_genes.slices()},
            setting.scale.loss,
            study_.samples(training),
            setting.scale.scaled(study_.outcome(training)),
            study_.samples(validation),
            setting.scale.scaled(study_.outcome(validation)),
            !setting.has_strata});
        if (keeps_arranged_betas(std::ssize(rows_), data.feed.places()))
            data.feed.keep(setting.samples, options_.execution);
        T& bias = network.add_classifier(random).layers.back().bias.values()[0];
        if (!prepared.start) {
            const double cases = sum(data.training_targets.values());
            if (study_.is_disease(task))
                bias = static_cast<T>(logit((cases + 0.5) / static_cast<double>(training.size() + 1)));
            return;
        }
        const prior::StartingRule& rule = prepared.start->rules[task];
        bias = static_cast<T>(rule.intercept);
        network.heads[place].emplace(rule.squares);
        const Eigen::VectorXd reach = network.evidence->reach();
        const auto gate_of = [&](const Eigen::VectorXf& weights) {
            Buffer<T> gate(scaling.mean.size());
            for (Index site = 0; site < reach.size(); ++site)
                gate[site] = std::abs(reach[site]) > 1e-6 ? static_cast<T>(weights[site] / reach[site]) : 0;
            return gate;
        };
        scaling.gate = gate_of(rule.weights.rowwise().mean());
        std::vector<Buffer<T>> gates;
        for (Index f = 0; f < rule.weights.cols(); ++f) gates.push_back(gate_of(rule.weights.col(f)));
        data.feed.cross_fit(gates, prepared.start->fold_of[task]);
    }

    const Study& study_;
    Indices rows_;
    const FitOptions& options_;
    std::vector<TaskSetting> settings_;
    std::mutex mutex_;
    std::map<Indices, std::pair<std::shared_ptr<const Ontology>, Indices>> ontologies_;
    std::map<const Ontology*, std::shared_ptr<const PriorStart>> starts_;
};

} // namespace miracle::detail
