#pragma once

#include <miracle/data/replicates.hpp>
#include <miracle/data/sample_kinds.hpp>
#include <miracle/data/sources.hpp>

#include <set>

namespace miracle {

/// A labelled sample of one task.
struct Observation {
    Index task;
    Index sample; ///< in the cohort's betas
    double label;
    Index unit; ///< observations of one unit share a sample name or a group, or are near-copies
};

/// Cohorts, checked and lined up. A fold is a list of positions in observations().
class Study {
public:
    /// Cohorts of one name become one task. `unlabelled` betas train only the autoencoder.
    Study(const std::vector<Cohort>& given, const std::vector<Betas>& unlabelled = {})
        : unlabelled_(each_of(unlabelled, [](const Betas& betas) { return betas.encoded(); })) {
        require(!given.empty(), "at least one cohort is needed");
        for (const Cohort& cohort : given) check_lengths(cohort);
        const std::vector<Cohort> cohorts = with_whole_labels(given);
        for (const Cohort& cohort : cohorts)
            if (std::ranges::count(cohorts_, cohort.name, &Cohort::name) == 0) add_task(cohorts, cohort.name);
        for (Index task = 0; task < tasks(); ++task) add_observations(task);
        find_units();
        line_up_probes();
    }

    Index tasks() const { return std::ssize(cohorts_); }
    const std::vector<Cohort>& cohorts() const { return cohorts_; }
    const Cohort& cohort(Index task) const { return cohorts_[task]; }
    Family family(Index task) const { return cohorts_[task].loss.family(); }
    bool is_disease(Index task) const { return family(task).range == Range::flag; }

    const std::vector<Betas>& unlabelled() const { return unlabelled_; }

    /// A task, or all the classes of its label.
    Indices rivals(Index task) const { return rivals_among(cohorts_, task); }

    /// The first of each set of rivals.
    Indices leading_tasks() const {
        Indices found = sequence(tasks());
        std::erase_if(found, [&](Index task) { return rivals(task)[0] != task; });
        return found;
    }

    /// The task's name, or for a class its label's.
    const std::string& label_name(Index task) const {
        return cohort(task).class_of.empty() ? cohort(task).name : cohort(task).class_of;
    }

    /// For rows of one class's task: each sample's class, as a position among rivals().
    Indices classes(const Indices& rows) const {
        const Indices all = rows.empty() ? rows : rivals(observations_[rows[0]].task);
        return each_of(samples(rows), [&](Index sample) -> Index {
            return std::ranges::find_if(all, [&](Index task) { return cohort(task).labels[sample] == 1; }) -
                   all.begin();
        });
    }

    /// The samples of some betas that may train the autoencoder without a label, when `rows` train the rest,
    /// sorted by name. Failed arrays are left out, and so is whoever shares a name or a group with another
    /// row.
    Indices spare_samples(const Betas& betas, const Names& groups, const Indices& rows) const {
        Names held_names;
        Names held_groups;
        std::vector<bool> is_training(observations_.size());
        for (const Index row : rows) is_training[row] = true;
        for (Index row = 0; row < std::ssize(observations_); ++row) {
            if (is_training[row]) continue;
            held_names.push_back(sample_name(row));
            const Names& own = cohort(observations_[row].task).groups;
            if (!own.empty() && !own[observations_[row].sample].empty())
                held_groups.push_back(own[observations_[row].sample]);
        }
        const NameIndex by_name(held_names);
        const NameIndex by_group(held_groups);
        const std::vector<bool> has_failed = mostly_missing(betas);
        Indices found = sorted_order(betas.samples());
        std::erase_if(found, [&](Index sample) {
            return has_failed[sample] || by_name.find(betas.samples()[sample]) >= 0 ||
                   (!groups.empty() && by_group.find(groups[sample]) >= 0);
        });
        return found;
    }

    /// By task, then by sample name, so that the order of a file changes nothing.
    const std::vector<Observation>& observations() const { return observations_; }
    const Observation& operator[](Index row) const { return observations_[row]; }
    Indices all_rows() const { return sequence(std::ssize(observations_)); }
    const std::string& sample_name(Index row) const {
        return cohort((*this)[row].task).betas.samples()[(*this)[row].sample];
    }

    /// Pairs of rows that are near-copies, and that no name or group had joined.
    const std::vector<std::pair<Index, Index>>& replicates() const { return replicates_; }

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
    /// For rows of one class's task, those of the same samples in a rival's. Rivals list them in one order.
    Indices rows_like(Indices rows, Index rival) const {
        const auto first_of = [&](Index task) {
            return std::ranges::lower_bound(observations_, task, {}, &Observation::task);
        };
        for (Index& row : rows) row += first_of(rival) - first_of(observations_[row].task);
        return rows;
    }
    /// The samples of those rows whose label is 0.
    Indices controls(Indices rows) const {
        std::erase_if(rows, [&](Index row) { return observations_[row].label != 0; });
        return samples(rows);
    }
    Indices samples(const Indices& rows) const { return field(rows, &Observation::sample); }
    std::vector<double> labels(const Indices& rows) const { return field(rows, &Observation::label); }
    /// For rows of one task.
    Outcome outcome(const Indices& rows) const {
        const bool has_events = !rows.empty() && !cohort(observations_[rows[0]].task).events.empty();
        return Outcome(labels(rows), has_events
                                         ? take(cohort(observations_[rows[0]].task).events, samples(rows))
                                         : std::vector<double>{});
    }
    Indices units(const Indices& rows) const { return field(rows, &Observation::unit); }

    /// A fold for each of `rows`, stratified by task and class, with units kept whole.
    Indices folds(const Indices& rows, Index count, Random random) const {
        Indices strata;
        for (const Index row : rows) {
            const auto [task, sample, label, unit] = observations_[row];
            const bool is_case = cohort(task).events.empty() ? is_disease(task) && label == 1
                                                             : cohort(task).events[sample] == 1;
            strata.push_back(2 * task + (is_case ? 1 : 0));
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

    static void check_lengths(const Cohort& cohort) {
        const Index count = cohort.betas.sample_count();
        const auto require_length = [&](Index length, std::string_view what) {
            require(length == count, "cohort '", cohort.name, "' has ", length, " ", what, " for ", count,
                    " samples");
        };
        require(!cohort.name.empty(), "a cohort needs a name");
        require((cohort.loss.family().range == Range::time) != cohort.events.empty(), "cohort '", cohort.name,
                "': events go with the Cox loss, which needs them");
        if (!cohort.events.empty()) require_length(std::ssize(cohort.events), "events");
        require_length(std::ssize(cohort.labels), "labels");
        if (!cohort.groups.empty()) require_length(std::ssize(cohort.groups), "groups");
        for (const Variable& covariate : cohort.covariates)
            require_length(covariate.size(), "values of " + covariate.name);
        if (cohort.betas.probes().empty()) fail("cohort '", cohort.name, "' has no probes");
    }

    void add_task(std::vector<Cohort> parts, const std::string& name) {
        std::erase_if(parts, [&](const Cohort& part) { return part.name != name; });
        const auto rival = std::ranges::find_if(cohorts_, [&](const Cohort& other) {
            return !other.class_of.empty() && other.class_of == parts[0].class_of;
        });
        if (rival != cohorts_.end()) { // classes differ in their labels alone
            Cohort own = *rival;
            own.name = name;
            own.labels.clear();
            for (const Cohort& part : parts) append(own.labels, part.labels);
            return cohorts_.push_back(std::move(own));
        }
        Cohort& cohort = cohorts_.emplace_back(parts.size() == 1 ? parts[0] : merged_sources(parts));
        // Tasks on one view share its codes.
        cohort.betas = std::ranges::find_if(cohorts_, [&](const Cohort& other) {
                           return other.betas.is_copy_of(cohort.betas);
                       })->betas.encoded();
        if (!cohort.cells) return;
        for (Variable& fraction : cell_covariates(cohort.betas, *cohort.cells))
            if (std::ranges::count(cohort.covariates, fraction.name, &Variable::name) ==
                0) // as in a study's own cohort
                cohort.covariates.push_back(std::move(fraction));
    }

    void add_observations(Index task) {
        const Cohort& cohort = cohorts_[task];

        for (const Index sample : sorted_order(cohort.betas.samples())) {
            const double label = cohort.labels[sample];
            if (is_missing(label) || has_gap(cohort.covariates, sample) ||
                (!cohort.events.empty() && is_missing(cohort.events[sample])))
                continue;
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
        const Indices marked = units.numbers();
        std::set<std::pair<Index, Index>> seen; // a sample of several tasks is one unit, and counts once
        for (const Index task : leading_tasks()) {
            const Indices rows = rows_of(task, all_rows());
            for (const auto& [a, b] : near_copies(cohort(task).betas, samples(rows))) {
                units.link(rows[a], rows[b]);
                if (marked[rows[a]] != marked[rows[b]] &&
                    seen.insert(std::minmax(marked[rows[a]], marked[rows[b]])).second)
                    replicates_.emplace_back(rows[a], rows[b]);
            }
        }
        const Indices numbers = units.numbers();
        for (std::size_t row = 0; row < numbers.size(); ++row) observations_[row].unit = numbers[row];
    }

    void line_up_probes() {
        const Names& first = cohorts_[0].betas.probes();
        if (std::ranges::all_of(cohorts_, [&](const Cohort& cohort) {
                return cohort.betas.is_copy_of(cohorts_[0].betas) || cohort.betas.probes() == first;
            })) {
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
    std::vector<Betas> unlabelled_;
    std::vector<Observation> observations_;
    std::vector<std::pair<Index, Index>> replicates_;
    Names sites_; ///< empty if all cohorts have the same probes
    std::vector<std::vector<int>> probes_;
};

} // namespace miracle
