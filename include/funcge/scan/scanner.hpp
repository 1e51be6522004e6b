#pragma once

#include <funcge/inference/stepwise.hpp>
#include <funcge/mixed/polygenes.hpp>
#include <funcge/scan/options.hpp>
#include <funcge/scan/results.hpp>
#include <funcge/scan/testers.hpp>

namespace funcge::detail {

/// Takes variants as they come, and tests them for one outcome in sets, several side by side.
class Scanner {
public:
    /// The arguments must outlive it. `number` tells the outcomes of one shard apart.
    Scanner(const Data& data, const AnyLoss& loss, std::shared_ptr<const Kinship> kinship,
            const ScanOptions& options, const Census& census, Index number)
        : data_(data), options_(options),
          testers_(data, loss, {std::move(kinship), options.execution}, census),
          index_(named_as_in(census.chromosomes, options.regions),
                 options.window > 0 ? options.window : census.window()),
          number_(number), all_variants_(census.variants) {
        const Study& study = testers_.usual().study;
        result_ = {term_names(study), {"main"}, distinct(study.layout.rows), index_.length()};
        tested_terms_ = std::ssize(result_.terms);
        if (!study.exposures.empty()) result_.terms.emplace_back("joint");
        single_p_.resize(result_.terms.size());
        for (const Exposure& exposure : study.exposures) append(result_.columns, exposure.column_names);
        for (Index c = 0; options.coding == GenotypeCoding::genotypic && c < study.z.cols(); ++c)
            result_.columns.push_back(c == 0 ? "dominance" : "dominance:" + result_.columns[c]);
        result_.null = testers_.usual().fitted->summary();
    }

    /// `dosages` reads the variant, for all of the file's samples.
    void add(const std::string& chromosome, const Variant& variant, const std::function<Values()>& dosages) {
        if (chromosome != chromosome_) start(chromosome);
        ++seen_variants_;
        if (is_partial() && !options_.shard->runs(chromosome_number_)) return;
        const Indices windows = index_.at(chromosome, variant.position);
        if (windows.empty() || model() == nullptr) return;
        const auto found = std::make_shared<Member>(
            Member{{variant, dosages(), model()->study.layout.samples, options_.coding},
                   std::ssize(result_.variants)});
        if (found->calls.frequency <= 0 || found->calls.frequency < options_.min_frequency ||
            found->calls.missing_share() > options_.max_missing) {
            ++result_.filtered;
            return;
        }
        result_.variants.push_back(
            {chromosome, found->calls.variant, found->calls.frequency, found->calls.called});
        for (const Index window : windows) open_[window].push_back(found);
        std::erase_if(open_, [&](const auto& entry) {
            const bool is_done = std::ssize(entry.second) == constants::largest_set ||
                                 index_.windows[entry.first].to < variant.position;
            if (is_done) queue_.push_back({entry.first, entry.second});
            return is_done;
        });
        if (std::ssize(queue_) >= Index{4} * options_.execution.workers(options_.execution.parallel_work))
            test_queue();
    }

    /// The result without its curves, and the data of the strongest loci's windows.
    std::pair<Scan, std::vector<Data>> finish() {
        start("");
        if (is_partial()) return {};
        if (totals_.empty())
            fail("no variant lies in a window and passes the filters",
                 options_.regions.empty() ? "" : "; do the regions name the same chromosomes?");
        result_.null.converged = testers_.converged();
        for (const auto& [window, totals] : totals_) {
            ScannedWindow& found =
                result_.windows.emplace_back(ScannedWindow{index_.windows[window], totals[0].variants, {}});
            for (const Total& total : totals)
                found.tests.push_back({total.p.p(), total.given.p(), missing, total.peak});
        }
        for (std::size_t t = 0; t < result_.terms.size(); ++t) {
            const auto p = miracle::each_of(result_.windows, [&](const ScannedWindow& window) {
                return is_missing(window.tests[t].p) ? 1 : window.tests[t].p;
            });
            const std::vector<double> q = miracle::q_values(p);
            for (std::size_t w = 0; w < q.size(); ++w)
                result_.windows[w].tests[t].q = is_missing(result_.windows[w].tests[t].p) ? missing : q[w];
            result_.inflation.push_back(single_p_[t].empty() ? missing : miracle::inflation(single_p_[t]));
        }
        const std::vector<double> p = miracle::each_of(result_.loci, &Locus::p);
        Indices order = miracle::sorted_order(p);
        std::erase_if(order, [&](Index k) { return result_.loci[k].p_window >= result_.limit(); });
        result_.loci = take(result_.loci, order);

        // Each locus has a curve for every column.
        const Index drawn = std::min(options_.curves, std::max<Index>(1, 60 / std::ssize(result_.columns)));
        std::vector<Data> windows;
        for (Index k = 0; k < std::min(drawn, std::ssize(order)); ++k)
            windows.push_back(data_of(peaks_[order[k]], result_.loci[k].chromosome));
        return {std::move(result_), std::move(windows)};
    }

private:
    struct Member {
        CodedVariant calls;
        Index number; ///< in the result's variants
    };
    using Members = std::vector<std::shared_ptr<const Member>>;

    struct Job {
        Index window;
        Members members;
        SetEvidence evidence{};
        double p = 1; ///< the least of its terms'
    };

    /// One term of one window, over its sets.
    struct Total {
        miracle::CombinedP p;
        miracle::CombinedP given;
        double best = 2;
        double peak = missing;
        Index variants = 0;
    };

    struct Peak {
        Testers::Model* model;
        Members members;
        Index lead;
    };

    bool is_partial() const { return options_.shard && !options_.shard->is_merged(); }

    static std::vector<Window> named_as_in(const Names& chromosomes, std::vector<Window> regions) {
        std::map<std::string, std::string> names;
        for (Window& region : regions) {
            const auto [place, is_new] = names.try_emplace(region.chromosome);
            if (is_new) place->second = find_chromosome(chromosomes, region.chromosome);
            region.chromosome = place->second;
        }
        return regions;
    }

    Testers::Model* model() {
        if (model_) return *model_;
        std::string reason;
        model_ = testers_.model_for(chromosome_, reason);
        if (*model_ == nullptr)
            result_.untested.push_back(concat("chromosome ", chromosome_, " was not tested: ", reason));
        return *model_;
    }

    const Tester& tester() { return testers_.tester_of(*model(), chromosome_); }

    InputSet set_of(const Members& members) const {
        return InputSet::of(miracle::each_of(members, [](const auto& member) { return &member->calls; }),
                            code_count(options_.coding));
    }

    void start(const std::string& chromosome) {
        for (auto& [window, members] : std::exchange(open_, {}))
            queue_.push_back({window, std::move(members)});
        test_queue();
        for (Index term = 0; term < tested_terms_ && !kept_.empty(); ++term) add_loci(term);
        kept_.clear();
        positions_.clear();
        chromosome_ = chromosome;
        ++chromosome_number_;
        model_.reset();
        sets_ = 0;
    }

    void test_queue() {
        if (!queue_.empty() && (!options_.shard || is_partial())) {
            const Tester& own = tester();
            miracle::parallel_jobs(options_.execution, std::ssize(queue_), [&](Index k) {
                queue_[k].evidence = own.test(set_of(queue_[k].members));
            });
        }
        for (Job& job : std::exchange(queue_, {})) {
            if (options_.shard)
                options_.shard->exchange((number_ << 48U) + (chromosome_number_ << 28U) + sets_++,
                                         job.evidence);
            if (!is_partial()) record(std::move(job));
        }
    }

    void record(Job job) {
        const std::vector<TermEvidence>& terms = job.evidence.terms;
        std::vector<Total>& totals = totals_.try_emplace(job.window, terms.size()).first->second;
        for (std::size_t t = 0; t < totals.size(); ++t) {
            totals[t].variants += std::ssize(job.members);
            totals[t].p.add(terms[t].p, static_cast<double>(job.members.size()));
            totals[t].given.add(terms[t].p_given_scale, static_cast<double>(job.members.size()));
            if (!is_missing(terms[t].p)) job.p = std::min(job.p, terms[t].p);
        }
        for (Index j = 0; j < std::ssize(job.members); ++j) {
            ScannedVariant& variant = result_.variants[job.members[j]->number];
            const bool is_new = variant.effects.empty(); // regions may overlap
            variant.effects = job.evidence.effects[j];
            if (is_new) positions_.push_back(variant.variant.position);
            variant.p_joint = terms.back().single_p[j];
            for (std::size_t t = 0; t < totals.size(); ++t) {
                const double p = terms[t].single_p[j];
                if (is_missing(p)) continue;
                if (p < totals[t].best)
                    std::tie(totals[t].best, totals[t].peak) = std::pair(p, variant.variant.position);
                if (is_new) single_p_[t].push_back(p);
            }
        }
        job.evidence.effects = {};
        kept_.push_back(std::move(job));
        const Index most = std::max<Index>(8, constants::most_kept_calls /
                                                  (constants::largest_set * model()->study.layout.size()));
        if (std::ssize(kept_) > most) kept_.erase(std::ranges::max_element(kept_, {}, &Job::p));
    }

    /// The number of windows is not yet known, so the limit is a guess, and finish() applies the true one.
    void add_loci(Index term) {
        const auto p_of = [&](const Job& job) {
            const double p = totals_[job.window][term].p.p();
            return is_missing(p) ? 1 : p;
        };
        const auto windows = static_cast<double>(totals_.size());
        const Job& best = *std::ranges::min_element(kept_, {}, p_of);
        if (p_of(best) * windows >= 0.05) return;
        const std::vector<TestedSet> sets = miracle::each_of(kept_, [](const Job& job) {
            return TestedSet{job.window,
                             miracle::each_of(job.members, [](const auto& member) { return &member->calls; }),
                             &job.evidence};
        });
        Stepwise search(tester(), sets, term, 0.05 / (windows * all_variants_ / seen_variants_));
        std::size_t k = 0;
        for (Locus& locus :
             search.loci(result_.terms[term], chromosome_, best.window, p_of(best), positions_)) {
            const SetEvidence* const evidence = search.set_of(k++);
            const Members& members =
                std::ranges::find(kept_, evidence, [](const Job& job) { return &job.evidence; })->members;
            const Index lead =
                std::ranges::find(members, locus.lead.position,
                                  [](const auto& member) { return member->calls.variant.position; }) -
                members.begin();
            // Only the strongest few are drawn, and only they keep their genotypes.
            const auto stronger =
                std::ranges::count_if(result_.loci, [&](const Locus& other) { return other.p < locus.p; });
            peaks_.push_back({model(), stronger < options_.curves ? members : Members{}, lead});
            result_.loci.push_back(std::move(locus));
        }
    }

    /// A locus's window, with the outcome less its polygenic part. No input if it has too few positions for a
    /// curve.
    Data data_of(const Peak& peak, const std::string& chromosome) {
        const auto& [own, members, lead] = peak;
        const auto positions =
            miracle::each_of(members, [](const auto& member) { return member->calls.variant.position; });
        if (distinct(positions).size() < 4) return {};
        const Study& study = own->study;
        Genotypes calls{
            chromosome, {}, MatrixXd::Constant(sample_count(data_.input), std::ssize(members), missing)};
        for (const auto& member : members) {
            for (Index s = 0; s < study.layout.size(); ++s)
                calls.dosages(study.layout.samples[s], std::ssize(calls.variants)) =
                    std::clamp(member->calls.dosages[s] + 2 * member->calls.frequency, 0.0, 2.0);
            calls.variants.push_back(member->calls.variant);
        }
        Data data = data_;
        data.input = std::move(calls);
        if (!study.layout.kinship && study.hidden_columns.empty()) return data;
        const MatrixXd dosages = rows_of(set_of({members[lead]}).input(0), study.layout.sample_of);
        data.outcome = without_polygenes(testers_.tester_of(*own, chromosome).scores(), data_.outcome,
                                         column_products(dosages, study.z));
        return data;
    }

    const Data& data_;
    const ScanOptions& options_;
    Testers testers_;
    WindowIndex index_;
    Index number_;
    Scan result_;
    double all_variants_;
    double seen_variants_ = 0;
    Index tested_terms_ = 0;                    ///< all but the joint one
    std::vector<Job> kept_;                     ///< this chromosome's strongest sets
    std::vector<double> positions_;             ///< of all its variants
    std::vector<std::vector<double>> single_p_; ///< of every variant, by term
    std::vector<Peak> peaks_;                   ///< of each locus
    std::map<Index, Members> open_;
    std::vector<Job> queue_;
    std::map<Index, std::vector<Total>> totals_;
    std::string chromosome_;
    Index chromosome_number_ = -1;
    std::optional<Testers::Model*> model_; ///< this chromosome's, once it is known
    Index sets_ = 0;                       ///< tested on this chromosome
};

} // namespace funcge::detail
