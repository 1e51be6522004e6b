#pragma once

#include <miracle/data/cohort.hpp>

namespace miracle {

/// A labelled sample of one task.
struct Observation {
    Index task;
    Index sample; ///< in the cohort's betas
    double label;
    Index unit; ///< observations of one unit share a sample name or a group
};

/// Cohorts, checked and lined up. A fold is a list of positions in observations().
class Study {
public:
    Study(std::vector<Cohort> cohorts) : cohorts_(std::move(cohorts)) {
        require(!cohorts_.empty(), "at least one cohort is needed");
        Names names;
        for (const Cohort& cohort : cohorts_) names.push_back(cohort.name);
        require(distinct(names).size() == names.size(), "two cohorts have one name, among ",
                examples(names, 10));
        for (Index task = 0; task < tasks(); ++task) add_observations(task);
        find_units();
        line_up_probes();
    }

    Index tasks() const { return std::ssize(cohorts_); }
    const std::vector<Cohort>& cohorts() const { return cohorts_; }
    const Cohort& cohort(Index task) const { return cohorts_[task]; }
    Family family(Index task) const { return cohorts_[task].loss.family(); }
    bool is_disease(Index task) const { return family(task).range == Range::flag; }

    /// By task, then by sample name, so that the order of a file changes nothing.
    const std::vector<Observation>& observations() const { return observations_; }
    const Observation& operator[](Index row) const { return observations_[row]; }
    Indices all_rows() const { return sequence(std::ssize(observations_)); }
    const std::string& sample_name(Index row) const {
        return cohort((*this)[row].task).betas.samples()[(*this)[row].sample];
    }

    /// Every cohort's probes, in order of first appearance.
    const Names& sites() const { return sites_.empty() ? cohorts_[0].betas.probes() : sites_; }

    /// Each of sites() in a cohort's betas, or -1.
    const std::vector<int>& probes(Index task) const { return probes_[task]; }

    Indices rows_of(Index task, const Indices& rows) const {
        Indices own;
        std::ranges::copy_if(rows, std::back_inserter(own),
                             [&](Index row) { return observations_[row].task == task; });
        return own;
    }
    Indices samples(const Indices& rows) const { return field(rows, &Observation::sample); }
    std::vector<double> labels(const Indices& rows) const { return field(rows, &Observation::label); }
    Outcome outcome(const Indices& rows) const { return Outcome(labels(rows)); }
    Indices units(const Indices& rows) const { return field(rows, &Observation::unit); }

    /// A fold for each of `rows`, stratified by task and class, with units kept whole.
    Indices folds(const Indices& rows, Index count, Random random) const {
        Indices strata;
        for (const Index row : rows) {
            const Observation& observation = observations_[row];
            strata.push_back(2 * observation.task +
                             (is_disease(observation.task) && observation.label == 1 ? 1 : 0));
        }
        return assign_folds(units(rows), strata, count, random);
    }

    /// Sets aside about this share of the observations, as one of those folds.
    Split hold_out(double share, Random random) const {
        require(share == 0 || (share >= 0.01 && share <= 0.5), "the held-out share must be 0.01 to 0.5, not ",
                share);
        if (share == 0) return {all_rows(), {}};
        return split_at(folds(all_rows(), std::lround(1 / share), random), 0);
    }

    /// Fails unless `rows` give every task something to learn.
    void require_contrast(const Indices& rows, std::string_view where) const {
        for (Index task = 0; task < tasks(); ++task) {
            const std::vector<double> values = labels(rows_of(task, rows));
            const auto cases = std::ranges::count(values, 1.0);
            if (is_disease(task) && (cases == 0 || cases == std::ssize(values)))
                fail("cohort '", cohort(task).name, "' has ", cases, " cases and ",
                     std::ssize(values) - cases, " controls", where, "; both are needed");
            if (distinct(values).size() < 2)
                fail("the trait of cohort '", cohort(task).name, "' does not vary", where);
        }
    }

private:
    template <class T>
    std::vector<T> field(const Indices& rows, T Observation::*member) const {
        std::vector<T> values;
        values.reserve(rows.size());
        for (const Index row : rows) values.push_back(observations_[row].*member);
        return values;
    }

    void add_observations(Index task) {
        const Cohort& cohort = cohorts_[task];
        const Index count = cohort.betas.sample_count();
        const auto require_length = [&](Index length, std::string_view what) {
            require(length == count, "cohort '", cohort.name, "' has ", length, " ", what, " for ", count,
                    " samples");
        };
        require(!cohort.name.empty(), "a cohort needs a name");
        require(family(task).range != Range::time, "cohort '", cohort.name,
                "': MIRACLE has no survival tasks");
        require_length(std::ssize(cohort.labels), "labels");
        if (!cohort.groups.empty()) require_length(std::ssize(cohort.groups), "groups");
        for (const Variable& covariate : cohort.covariates)
            require_length(covariate.size(), "values of " + covariate.name);
        if (cohort.betas.probes().empty()) fail("cohort '", cohort.name, "' has no probes");

        for (const Index sample : sorted_order(cohort.betas.samples())) {
            const double label = cohort.labels[sample];
            if (is_missing(label) || has_gap(cohort.covariates, sample)) continue;
            if (!is_finite(label) || (is_disease(task) && label != 0 && label != 1))
                fail("cohort '", cohort.name, "': sample '", cohort.betas.samples()[sample],
                     "' has the label ", label, "; a case is 1 and a control 0");
            observations_.push_back({task, sample, label, 0});
        }
    }

    void find_units() {
        Names names;
        Names groups;
        for (const Observation& observation : observations_) {
            const Cohort& cohort = cohorts_[observation.task];
            names.push_back(cohort.betas.samples()[observation.sample]);
            groups.push_back(cohort.groups.empty() ? "" : cohort.groups[observation.sample]);
        }
        Units units(std::ssize(observations_));
        units.link(names);
        units.link(groups);
        const Indices numbers = units.numbers();
        for (std::size_t row = 0; row < numbers.size(); ++row) observations_[row].unit = numbers[row];
    }

    void line_up_probes() {
        const Names& first = cohorts_[0].betas.probes();
        if (std::ranges::all_of(cohorts_,
                                [&](const Cohort& cohort) { return cohort.betas.probes() == first; })) {
            for (Index task = 0; task < tasks(); ++task) {
                std::vector<int>& probes = probes_.emplace_back(first.size(), -1);
                std::iota(probes.begin(), probes.end(), 0);
            }
            return;
        }
        std::unordered_map<std::string_view, Index> site_of;
        for (const Cohort& cohort : cohorts_) {
            std::vector<int>& probes = probes_.emplace_back(sites_.size(), -1);
            for (int probe = 0; probe < cohort.betas.probe_count(); ++probe) {
                const auto [site, is_new] = site_of.emplace(cohort.betas.probes()[probe], std::ssize(sites_));
                if (is_new) sites_.emplace_back(site->first);
                if (is_new) probes.push_back(probe);
                else probes[site->second] = probe;
            }
        }
        for (auto& probes : probes_) probes.resize(sites_.size(), -1);
    }

    std::vector<Cohort> cohorts_;
    std::vector<Observation> observations_;
    Names sites_; ///< empty if all cohorts have the same probes
    std::vector<std::vector<int>> probes_;
};

} // namespace miracle
