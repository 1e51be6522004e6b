#pragma once

#include <miracle/data/passes.hpp>
#include <miracle/network/task.hpp>

#include <map>

namespace miracle {

struct PredictOptions {
    Names tasks{};          ///< empty: all
    Indices samples{};      ///< positions in the betas; empty: all
    Variables covariates{}; ///< of an adjusted model, in the order of betas.samples()
    /// Refuse a sample that has a smaller share of a task's sites. With `missing`, the default model takes
    /// any share, and one that is not calibrated for few sites needs half.
    double min_coverage = missing;
    Execution execution{};
    Indices controls{}; ///< positions of a new study's known controls, on which each disease is anchored
    bool abstains =
        true; ///< with false, a sample that a task cannot judge gets its neutral value, not `missing`
};

namespace detail {

/// Where some controls lie, on a scaling's own scale and after its adjustment.
struct ControlProfile {
    std::vector<double> centre; ///< by site; `missing` where none was measured. Empty without controls
    double variance = 0;        ///< around it, in scaled units, averaged over the sites

    template <class T>
    static ControlProfile of(const Feed<T>& feed, const Indices& controls, const Execution& execution) {
        const SiteStatistics found = site_statistics(execution, feed.betas(), controls, feed.probes(),
                                                     std::vector<double>(controls.size()),
                                                     Eigen::MatrixXd(controls.size(), 0), feed.reading());
        const Scaling<T>& scaling = feed.scaling();
        const Eigen::MatrixXd design = feed.design()(controls, every);
        const Eigen::MatrixXd expected =
            product(scaling.slopes.template cast<double>(), design.colwise().mean().transpose());
        ControlProfile profile;
        double sites = 0;
        for (Index site = 0; site < feed.sites(); ++site) {
            profile.centre.push_back(found.degrees[site] >= -1 ? found.mean[site] - expected(site) : missing);
            const double spread = found.spread[site] * scaling.factor[site];
            profile.variance += spread * spread;
            sites += spread > 0 ? 1 : 0;
        }
        profile.variance /= std::max(1.0, sites);
        return profile;
    }
};

/// New betas, checked, and ready to be matched to any task's sites. It belongs to one thread.
class Request {
public:
    static constexpr Index least_controls = 3;

    /// A feed with the scaling that it needs kept.
    template <class T>
    struct Input {
        std::unique_ptr<const Scaling<T>> anchored; ///< null without controls
        Feed<T> feed;
    };

    Betas betas;
    Indices samples;
    Indices controls;

    /// The options must outlive it.
    Request(const Betas& given, const PredictOptions& options)
        : samples(options.samples.empty() ? sequence(given.sample_count()) : options.samples),
          controls(distinct(options.controls)), options_(options), read_(samples) {
        options.execution.validate();
        betas = given.encoded(options.execution);
        append(read_, controls);
        read_ = distinct(read_);
        for (const Index sample : read_)
            require(sample >= 0 && sample < betas.sample_count(), "there is no sample ", sample);
        if (!controls.empty() && std::ssize(controls) < least_controls)
            fail("anchoring needs at least ", least_controls,
                 " controls, and about ten serve well; there are ", controls.size());
    }

    const Execution& execution() const { return options_.execution; }
    Index size() const { return std::ssize(samples); }
    bool is_anchored() const { return !controls.empty(); }

    /// The betas as a task's scaling of `sites` sees them. `trained` is where its controls lay in training.
    template <class T>
    Input<T> input(const Task& task, const Names& sites, const Scaling<T>& scaling,
                   const ControlProfile& trained) const {
        std::vector<int> probes = probes_of(sites);
        const Betas source = betas.narrowed(probes);
        const Eigen::MatrixXd design = design_of(task, source, probes, scaling);
        std::unique_ptr<const Scaling<T>> moved;
        if (is_anchored()) {
            require(task.can_be_anchored(), "controls anchor only a task of cases and controls, which '",
                    task.class_of.empty() ? task.name : task.class_of,
                    "' is not; leave out the controls, or that task");
            if (trained.centre.empty())
                fail("task '", task.name,
                     "' does not hold where its controls lay, so it cannot be anchored; train it again");
            moved = anchored(scaling, trained, source, probes, design);
        }
        Feed<T> feed(source, std::move(probes), moved ? *moved : scaling, design, read_, execution());
        return {std::move(moved), std::move(feed)};
    }

    /// For each sample, how many of the sites that a scaling uses it has; and how many those are.
    template <class T>
    std::pair<Eigen::VectorXd, double> count_measured(const Names& sites, const Scaling<T>& scaling) const {
        const std::vector<int>& probes = probes_of(sites);
        std::vector<BetaCode> is_used(betas.probe_count());
        double wanted = 0;
        for (std::size_t site = 0; site < probes.size(); ++site) {
            wanted += scaling.factor[site] != 0 ? 1 : 0;
            if (scaling.factor[site] != 0 && probes[site] >= 0) is_used[probes[site]] = 1;
        }
        Eigen::VectorXd counts = Eigen::VectorXd::Zero(size());
        for (Index first = 0; first < betas.probe_count(); first += BetaCodes::block_probes) {
            const Index width = std::min(BetaCodes::block_probes, betas.probe_count() - first);
            const std::span<const BetaCode> used(&is_used[first], width);
            const Index all = std::ranges::count(used, 1);
            if (all == 0) continue;
            parallel_for(execution().workers(size() * width), size(), [&](Index i, int) {
                const BetaCode* const codes = betas.codes()->at(samples[i], first);
                // In blocks of a fixed size, which the compiler vectorises.
                const Index gaps = width < BetaCodes::block_probes ? 1 : count_gaps(codes);
                Index count = all;
                for (Index j = 0; gaps > 0 && j < width; ++j) count -= codes[j] == missing_code ? used[j] : 0;
                counts[i] += static_cast<double>(count);
            });
            betas.release(first, first);
        }
        return {counts, wanted};
    }

    /// `usual` is the share that the model asks for by default.
    void require_coverage(const Task& task, const Eigen::VectorXd& coverage, double usual) const {
        const double least = is_missing(options_.min_coverage) ? usual : options_.min_coverage;
        Names poor;
        for (Index i = 0; i < size(); ++i)
            if (coverage[i] < least) poor.push_back(betas.samples()[samples[i]]);
        if (!poor.empty())
            fail("too few of the sites of task '", task.name, "' were measured in ", examples(poor),
                 ": as little as ", std::floor(100 * coverage.minCoeff()), "%, where ", 100 * least,
                 "% are needed");
        if (is_missing(options_.min_coverage) && size() > 0 && coverage.maxCoeff() == 0)
            fail("none of the sites of task '", task.name, "' were measured; the betas have the probes ",
                 examples(betas.probes()));
    }

private:
    static Index count_gaps(const BetaCode* block) {
        BetaCode gaps = 0;
        for (Index j = 0; j < BetaCodes::block_probes; ++j) gaps += block[j] == missing_code ? 1 : 0;
        return gaps;
    }

    const std::vector<int>& probes_of(const Names& sites) const {
        std::vector<int>& probes = probes_[&sites];
        if (probes.empty())
            for (const Index probe : positions_in(betas.probes(), sites))
                probes.push_back(static_cast<int>(probe));
        return probes;
    }

    /// All the betas' samples × the task's covariate columns.
    template <class T>
    Eigen::MatrixXd design_of(const Task& task, const Betas& source, const std::vector<int>& probes,
                              const Scaling<T>& scaling) const {
        Variables covariates = given_covariates(task);
        const auto files = std::ranges::find(task.covariates.entries, source_covariate, &Coding::Entry::name);
        if (files == task.covariates.entries.end()) return encoded(task, covariates);

        // Each sample is centred as the training file that it lies nearest to.
        Names nearest(betas.sample_count());
        std::vector<double> least(read_.size(), 1e300);
        Names& assumed = covariates.emplace_back(Variable{source_covariate}).categories;
        for (const auto& file : files->levels) {
            assumed.assign(betas.sample_count(), file);
            const Eigen::VectorXd apart =
                mean_squares(Feed<T>(source, probes, scaling, encoded(task, covariates), read_, execution()),
                             read_, execution());
            for (Index i = 0; i < apart.size(); ++i)
                if (apart[i] < least[i]) std::tie(least[i], nearest[read_[i]]) = std::pair(apart[i], file);
        }
        assumed = nearest;
        return encoded(task, covariates);
    }

    /// With the cell fractions.
    Variables given_covariates(const Task& task) const {
        Variables covariates = options_.covariates;
        std::erase_if(covariates, [&](const Variable& given) {
            return Task::is_derived(given.name) ||
                   std::ranges::count(task.covariates.entries, given.name, &Coding::Entry::name) == 0;
        });
        for (const Variable& covariate : covariates)
            require(covariate.size() == betas.sample_count(), "'", covariate.name, "' has ", covariate.size(),
                    " values for ", betas.sample_count(), " samples");
        if (options_.abstains) task.covariates.require_like_training(take_rows(covariates, read_));
        if (task.cells) append(covariates, cell_covariates(betas, *task.cells));
        for (const Variable& covariate : covariates)
            for (const Index sample : read_)
                if (covariate.has_gap(sample))
                    fail("sample '", betas.samples()[sample], "' has no value of '", covariate.name, "'");
        return covariates;
    }

    Eigen::MatrixXd encoded(const Task& task, const Variables& covariates) const {
        Eigen::MatrixXd design = Eigen::MatrixXd::Zero(betas.sample_count(), task.covariates.width());
        design(read_, every) =
            task.covariates.encode(take_rows(covariates, read_), std::ssize(read_), Coding::Unseen::average);
        return design;
    }

    /// The scaling, moved and stretched until the controls lie as the training controls did.
    template <class T>
    std::unique_ptr<const Scaling<T>> anchored(const Scaling<T>& scaling, const ControlProfile& then,
                                               const Betas& source, const std::vector<int>& probes,
                                               const Eigen::MatrixXd& design) const {
        auto moved = std::make_unique<Scaling<T>>(scaling);
        double variance = 0;
        // At first unlevelled, since the controls' own mean is what their study's samples are levelled to.
        for (const bool is_levelled : {false, scaling.is_levelled}) {
            moved->is_levelled = is_levelled;
            const ControlProfile now = ControlProfile::of(
                Feed<T>(source, probes, *moved, design, controls, execution()), controls, execution());
            for (std::size_t site = 0; site < probes.size(); ++site) {
                const double shift = now.centre[site] - then.centre[site];
                if (is_missing(shift)) moved->factor[site] = 0;
                else moved->mean[site] = scaling.mean[site] + static_cast<T>(shift);
            }
            variance = now.variance;
        }
        if (variance > 0 && then.variance > 0)
            for (T& factor : moved->factor) factor *= static_cast<T>(std::sqrt(then.variance / variance));
        return moved;
    }

    const PredictOptions& options_;
    Indices read_; ///< the samples and the controls
    mutable std::map<const Names*, std::vector<int>> probes_;
};

} // namespace detail

} // namespace miracle
