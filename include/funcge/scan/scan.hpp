#pragma once

#include <funcge/inference/score_tests.hpp>
#include <funcge/scan/results.hpp>
#include <funcge/tuning/fit.hpp>
#include <miracle/core/support/shard.hpp>

#include <set>

namespace funcge {

struct ScanOptions {
    double window = 0;             ///< in base pairs; 0 is a round length that holds about 50 variants
    std::vector<Window> regions{}; ///< such as genes, instead of even windows
    double min_frequency = 0.001;  ///< of the minor allele
    double max_missing = 0.2;      ///< the share of a variant's calls
    bool estimates_kinship = true; ///< from the other chromosomes, unless one is given
    std::shared_ptr<const Kinship> kinship{};
    Index curves = 3; ///< how many of the strongest loci get a FuncGE fit
    std::uint64_t seed = 1;
    Execution execution{};
    miracle::ProgressCallback progress{};
    std::shared_ptr<miracle::Shard> shard{}; ///< if set, each chromosome is one of its jobs

    void validate() const {
        execution.validate();
        require(window == 0 || (is_finite(window) && window >= 1 && regions.empty()),
                "a window is at least 1 long, and does not go with regions");
        require(min_frequency >= 0 && min_frequency <= 0.5, "the least frequency lies from 0 to 0.5, not ",
                min_frequency);
        require(max_missing >= 0 && max_missing < 1,
                "the share of missing calls lies from 0 to below 1, not ", max_missing);
    }
};

namespace detail {

/// Takes variants as they come, and tests them in sets, several side by side.
class Scanner {
public:
    Scanner(const Data& data, NullModel& null, const ScanOptions& options, double window, double variants)
        : data_(data), null_(null), options_(options), index_(options.regions, window),
          limit_(set_limit(null)), counted_(distinct(null.samples)), dosages_(sample_count(data.input)),
          meter_(variants > 0 ? options.progress : nullptr, variants),
          result_{term_names(null), {"main"}, null.rows, options.regions.empty() ? window : 0},
          leaders_(result_.terms.size()), single_p_(leaders_.size() + 1) {
        for (const Exposure& exposure : null.exposures) append(result_.columns, exposure.column_names);
        result_.null = null.summary(); // with every chromosome
    }

    void add(const std::string& chromosome, const Variant& variant, const Genome::Reader& read) {
        if (chromosome != chromosome_) start(chromosome);
        ++unreported_;
        if (is_partial() && !options_.shard->runs(chromosome_number())) return;
        const Indices windows = index_.at(chromosome, variant.position);
        if (windows.empty()) return;
        read(dosages_);
        const auto found =
            std::make_shared<Member>(Member{{variant, dosages_, counted_}, std::ssize(result_.variants)});
        if (found->calls.frequency <= 0 || found->calls.frequency < options_.min_frequency ||
            found->calls.missing_share > options_.max_missing) {
            ++result_.filtered;
            return;
        }
        result_.variants.push_back({chromosome, found->calls.variant, found->calls.frequency, {}});
        for (const Index window : windows) open_[window].push_back(found);
        std::erase_if(open_, [&](const auto& entry) {
            const bool is_done =
                std::ssize(entry.second) == limit_ || index_.windows[entry.first].to < variant.position;
            if (is_done) queue_.push_back({entry.first, entry.second});
            return is_done;
        });
        if (std::ssize(queue_) >= Index{8} * options_.execution.workers(options_.execution.parallel_work))
            test_queue();
    }

    /// The result without its curves, and for each locus the data of its window.
    std::pair<Scan, std::vector<Data>> finish() {
        start("");
        if (is_partial()) return {};
        if (totals_.empty())
            fail("no variant lies in a window and passes the filters",
                 options_.regions.empty() ? "" : "; do the regions name the same chromosomes?");
        const bool has_joint = result_.terms.size() > 1;
        if (has_joint) result_.terms.emplace_back("joint");
        for (const auto& [window, total] : totals_)
            result_.windows.push_back(summed(window, total, has_joint));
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
        std::erase_if(order, [&](Index k) { return p[k] >= result_.limit(); });
        result_.loci = take(result_.loci, order);

        return {std::move(result_), take(locus_data_, order)};
    }

private:
    struct Member {
        CentredVariant calls;
        Index number; ///< in the result's variants
    };
    using Members = std::vector<std::shared_ptr<const Member>>;

    struct Job {
        Index window;
        Members members;
        std::vector<TermEvidence> terms{};
    };

    /// One term of one window, over its sets.
    struct Total {
        miracle::CombinedP p;
        miracle::CombinedP given;
        double best = 2;
        double peak = missing;
        Index variants = 0;
    };

    /// One term's strongest set on this chromosome, and every variant's p.
    struct Leader {
        Job job{-1, {}};
        double p = 1;
        std::vector<double> positions{};
        std::vector<double> single_p{};
    };

    bool is_partial() const { return options_.shard && !options_.shard->is_merged(); }
    Index chromosome_number() const { return std::ssize(seen_) - 1; }

    void leave_out_chromosome() {
        if (!std::exchange(is_left_out_, true)) null_.leave_out(chromosome_);
    }

    InputSet set_of(const Members& members) const {
        InputSet set{MatrixXd(null_.z.rows(), members.size())};
        for (const auto& member : members) {
            for (Index i = 0; i < set.values.rows(); ++i)
                set.values(i, std::ssize(set.positions)) = member->calls.dosages[null_.samples[i]];
            set.positions.push_back(member->calls.variant.position);
            set.frequencies.push_back(member->calls.frequency);
        }
        return set;
    }

    void start(const std::string& chromosome) {
        for (auto& [window, members] : std::exchange(open_, {}))
            queue_.push_back({window, std::move(members)});
        test_queue();
        for (Index term = 0; term < std::ssize(leaders_); ++term) {
            Leader& leader = leaders_[term];
            if (leader.job.window >= 0 &&
                totals_[leader.job.window][term].p.p() * static_cast<double>(totals_.size()) < 0.05)
                add_locus(term);
            leader = {};
        }
        if (!seen_.insert(chromosome).second)
            fail("chromosome ", chromosome,
                 " comes in several pieces; sort the file, as plink --make-bed or bcftools sort does");
        chromosome_ = chromosome;
        is_left_out_ = false;
        sets_ = 0;
    }

    void test_queue() {
        if (!queue_.empty() && (!options_.shard || is_partial())) {
            leave_out_chromosome();
            miracle::parallel_jobs(options_.execution, std::ssize(queue_), [&](Index k) {
                queue_[k].terms = test_set(null_, set_of(queue_[k].members));
            });
        }
        for (Job& job : std::exchange(queue_, {})) {
            if (options_.shard) options_.shard->exchange((chromosome_number() << 32U) + sets_++, job.terms);
            if (!is_partial()) record(job);
        }
        meter_.advance(static_cast<double>(std::exchange(unreported_, 0)));
    }

    void record(const Job& job) {
        std::vector<Total>& totals = totals_.try_emplace(job.window, job.terms.size()).first->second;
        for (std::size_t t = 0; t < totals.size(); ++t) {
            const TermEvidence& found = job.terms[t];
            totals[t].variants += std::ssize(job.members);
            totals[t].p.add(found.p, static_cast<double>(job.members.size()));
            totals[t].given.add(found.p_given_scale, static_cast<double>(job.members.size()));
            if (!is_missing(found.p) && found.p < leaders_[t].p)
                std::tie(leaders_[t].job, leaders_[t].p) = std::pair(job, found.p);
        }
        for (Index j = 0; j < std::ssize(job.members); ++j) {
            ScannedVariant& variant = result_.variants[job.members[j]->number];
            const bool is_new = variant.effects.empty(); // regions may overlap
            const double joint = joint_p(
                miracle::each_of(job.terms, [&](const TermEvidence& found) { return found.single_p[j]; }));
            if (is_new && !is_missing(joint)) single_p_.back().push_back(joint);
            for (std::size_t t = 0; t < totals.size(); ++t) {
                const TermEvidence& found = job.terms[t];
                for (Index k = 0; is_new && k < found.effects.rows(); ++k)
                    variant.effects.push_back({found.effects(k, j), found.errors(k, j), found.level_p(k, j)});
                const double p = found.single_p[j];
                if (is_missing(p)) continue;
                if (p < totals[t].best)
                    std::tie(totals[t].best, totals[t].peak) = std::pair(p, variant.variant.position);
                if (!is_new) continue;
                leaders_[t].positions.push_back(variant.variant.position);
                single_p_[t].push_back(leaders_[t].single_p.emplace_back(p));
            }
        }
    }

    void add_locus(Index term) {
        const Leader& leader = leaders_[term];
        const Members& members = leader.job.members;
        const InputSet set = set_of(members);
        std::vector<double> p;
        for (const double own : leader.job.terms[term].single_p) p.push_back(is_missing(own) ? 1 : own);
        const Index lead = miracle::sorted_order(p)[0];
        Locus locus{result_.terms[term],
                    chromosome_,
                    members[lead]->calls.variant,
                    peak_range(leader.positions, leader.single_p),
                    totals_[leader.job.window][term].p.p(),
                    0,
                    {}};
        locus.range = {std::min(locus.range.from, locus.lead.position),
                       std::max(locus.range.to, locus.lead.position)};
        leave_out_chromosome();
        quote_effects(locus, null_, set.values.col(lead), term);
        result_.loci.push_back(std::move(locus));

        // Only the strongest few are drawn, and only they keep their genotypes.
        const auto stronger = std::ranges::count_if(
            result_.loci, [&](const Locus& other) { return other.p < result_.loci.back().p; });
        Data& data = locus_data_.emplace_back();
        if (stronger >= options_.curves || distinct(set.positions).size() < 4) return;
        Genotypes calls{chromosome_, {}, MatrixXd(sample_count(data_.input), members.size())};
        for (const auto& member : members) {
            calls.dosages.col(std::ssize(calls.variants)) =
                (member->calls.dosages.cast<double>().array() + 2 * member->calls.frequency).max(0).min(2);
            calls.variants.push_back(member->calls.variant);
        }
        data = data_;
        data.input = std::move(calls);
        if (null_.summary().has_kinship) data.outcome = without_polygenes(null_, data_.outcome, set.values);
    }

    /// Fisher's combination of the main effect and the interactions, which are tested given it.
    static double joint_p(const std::vector<double>& by_term) {
        miracle::CombinedP interactions;
        for (std::size_t t = 1; t < by_term.size(); ++t) interactions.add(by_term[t]);
        const double both = std::log(by_term[0]) + std::log(interactions.p());
        return is_missing(both) ? by_term[0] : std::max(1e-300, std::exp(both) * (1 - both));
    }

    ScannedWindow summed(Index window, const std::vector<Total>& totals, bool has_joint) const {
        ScannedWindow found{index_.windows[window], totals[0].variants, {}};
        for (const Total& total : totals)
            found.tests.push_back({total.p.p(), total.given.p(), missing, total.peak});
        if (!has_joint) return found;
        found.tests.push_back({joint_p(miracle::each_of(found.tests, &WindowTest::p)),
                               joint_p(miracle::each_of(found.tests, &WindowTest::p_given_scale)), missing,
                               std::ranges::min(totals, {}, &Total::best).peak});
        return found;
    }

    const Data& data_;
    NullModel& null_;
    const ScanOptions& options_;
    WindowIndex index_;
    Index limit_;
    Indices counted_;
    std::vector<double> dosages_;
    miracle::ProgressMeter meter_;
    Scan result_;
    std::vector<Leader> leaders_;
    std::vector<std::vector<double>> single_p_; ///< of every variant, by term and then jointly
    std::vector<Data> locus_data_;
    std::map<Index, Members> open_;
    std::vector<Job> queue_;
    std::map<Index, std::vector<Total>> totals_;
    std::set<std::string> seen_;
    std::string chromosome_;
    bool is_left_out_ = false;
    Index sets_ = 0; ///< tested on this chromosome
    Index unreported_ = 0;
};

} // namespace detail

/// Tests every window of a Genome for main effects and for each exposure's interactions.
inline Scan scan(const Data& data, const ScanOptions& options = {}, const AnyLoss& loss = SquaredError{}) {
    options.validate();
    const auto* genome = std::get_if<Genome>(&data.input);
    require(genome != nullptr, "a scan needs a Genome as its input");
    data.complete(sequence(data.rows())); // fails before the long read
    detail::Census census;
    const auto count = [&](const std::string& chromosome, const Variant& variant, const Genome::Reader&) {
        options.execution.check_stop();
        census.add(chromosome, variant.position);
    };
    std::shared_ptr<const Kinship> kinship = options.kinship;
    if (!kinship && options.estimates_kinship) kinship = Kinship::of(*genome, "", count);
    else if (options.window == 0 && options.regions.empty()) genome->for_each(count);
    if (!options.kinship && census.spans.size() < 2) kinship = {};

    NullModel null(data, sequence(data.rows()), loss, kinship, options.execution);
    detail::Scanner scanner(data, null, options,
                            options.window > 0 || census.variants == 0 ? options.window : census.window(),
                            census.variants);
    genome->for_each([&](const std::string& chromosome, const Variant& variant, const Genome::Reader& read) {
        options.execution.check_stop();
        scanner.add(chromosome, variant, read);
    });
    auto [result, locus_data] = scanner.finish();
    for (Index k = 0; k < std::min(options.curves, std::ssize(locus_data)); ++k) {
        const auto* calls = std::get_if<Genotypes>(&locus_data[k].input);
        if (calls == nullptr) continue;
        const FitOptions quick{.basis_sizes = {std::clamp<Index>(std::ssize(calls->variants) / 4, 4,
                                                                 std::max<Index>(4, 48 / null.z.cols()))},
                               .forms = {Form::linear},
                               .seed = options.seed,
                               .execution = options.execution};
        result.curves.push_back({k, funcge::fit(locus_data[k], quick, loss).model});
    }
    return std::move(result);
}

} // namespace funcge
