#pragma once

#include <miracle/network/key_sites.hpp>
#include <miracle/network/task.hpp>

#include <deque>

namespace miracle {

struct PredictOptions {
    Names tasks{};             ///< empty: all
    Indices samples{};         ///< positions in the betas; empty: all
    Variables covariates{};    ///< of an adjusted model, in the order of betas.samples()
    double min_coverage = 0.5; ///< refuse a sample that has a smaller share of a task's sites
    Execution execution{};
    Indices controls{}; ///< positions of a new study's known controls, on which each disease is anchored
    bool abstains =
        true; ///< with false, a sample that a task cannot judge gets its neutral value, not `missing`
};

/// New betas, matched to every member of a model, and checked for coverage and for distance.
template <class T>
class Request {
public:
    static constexpr Index least_controls = 3;

    Indices tasks;
    Indices samples;
    Eigen::MatrixXd coverage;  ///< samples × tasks
    Eigen::MatrixXd distances; ///< likewise

    /// `wanted` are positions among the model's tasks. The model must outlive it.
    Request(const std::vector<Task>& model_tasks, const std::vector<Member<T>>& members, Indices wanted,
            const Betas& given, const PredictOptions& options)
        : tasks(std::move(wanted)),
          samples(options.samples.empty() ? sequence(given.sample_count()) : options.samples),
          model_tasks_(model_tasks), members_(members), execution_(options.execution),
          controls_(distinct(options.controls)) {
        execution_.validate();
        const Betas betas = given.encoded(execution_);
        read_ = samples;
        append(read_, controls_);
        read_ = distinct(read_);
        for (const Index sample : read_)
            require(sample >= 0 && sample < betas.sample_count(), "there is no sample ", sample);
        if (!controls_.empty() && std::ssize(controls_) < least_controls)
            fail("anchoring needs at least ", least_controls,
                 " controls, and about ten serve well; there are ", controls_.size());

        std::vector<Indices> found;
        for (std::size_t m = 0; m < members.size(); ++m)
            if (m > 0 && members[m].ontology == members[m - 1].ontology) found.push_back(found.back());
            else found.push_back(positions_in(betas.probes(), members[m].ontology->sites));
        measure_coverage(betas, found, options.min_coverage);

        std::vector<Eigen::MatrixXd> designs;
        for (std::size_t m = 0; m < members.size(); ++m) {
            std::vector<int> probes(found[m].begin(), found[m].end());
            const Betas source = betas.narrowed(probes);
            for (std::size_t k = 0; k < tasks.size(); ++k) {
                if (options.abstains) {
                    Variables given = options.covariates;
                    std::erase_if(given, [&](const Variable& one) {
                        return Task::is_derived(one.name) || one.size() != betas.sample_count();
                    });
                    model_tasks[tasks[k]].covariates.require_like_training(take_rows(given, read_));
                }
                if (m == 0) designs.push_back(design_of(tasks[k], betas, options.covariates, source, probes));
                add_feed(members[m], tasks[k], source, probes, designs[k]);
            }
        }
        distances.resize(std::ssize(samples), std::ssize(tasks));
        for (Index k = 0; k < distances.cols(); ++k)
            distances.col(k) =
                distances_of(feeds_[k], samples, judges_.emplace_back(model_tasks[tasks[k]]).familiarity);
        for (Index k = 0; k < distances.cols(); ++k) {
            const auto& [controls, cases] = judges_[k].familiarity.classes;
            doubts_.push_back(key_site_doubts(members[0], tasks[k], feeds_[k], samples, column(coverage, k),
                                              cases.size > 0 ? controls.size / cases.size : 0, execution_));
        }
        if (!controls_.empty()) anchor_tasks();
    }
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request() = default;

    /// Anchored, if there are controls.
    const Task& task(Index k) const { return judges_[k]; }

    /// What is reported for samples[i] in place of the network's own logit or trait.
    double judged(Index i, Index k, double link) const {
        const Task& own = judges_[k];
        const double kept = doubts_[k][i].kept(link - own.neutral, own.slope);
        return own.judged(link - (1 - kept) * (link - own.neutral), distances(i, k));
    }

    /// Calls visit(tape, member, feed, position in `tasks`).
    template <class Visit>
    void for_each(const Visit& visit) const {
        Tape<T> tape(execution_);
        tape.track_parameters(false);
        auto feed = feeds_.begin();
        for (const auto& member : members_)
            for (Index k = 0; k < std::ssize(tasks); ++k) visit(tape, member, *feed++, k);
    }

private:
    bool is_anchored(Index task) const {
        return !controls_.empty() && model_tasks_[task].family.range == Range::flag &&
               model_tasks_[task].class_of.empty();
    }

    Eigen::VectorXd distances_of(const Feed<T>& feed, const Indices& some,
                                 const Familiarity& familiarity) const {
        constexpr Index run = 256;
        Eigen::VectorXd all(some.size());
        for (Index first = 0; first < all.size(); first += run) {
            const Indices part(some.begin() + first, some.begin() + std::min(first + run, all.size()));
            all.segment(first, std::ssize(part)) =
                familiarity.distances(telling_sites(feed, part, execution_));
        }
        return all;
    }

    void anchor_tasks() {
        std::vector<double> scores(tasks.size());
        for_each([&](Tape<T>& tape, const Member<T>& member, const SlicedFeed<T>& feed, Index k) {
            scores[k] +=
                member.scores(tape, feed, tasks[k], controls_).mean() / static_cast<double>(members_.size());
        });
        const auto count = static_cast<double>(controls_.size());
        for (Index k = 0; k < distances.cols(); ++k) {
            if (!is_anchored(tasks[k])) continue;
            judges_[k].anchor(scores[k]);
            // The controls show what is usual in their study, but lie nearer to their own mean than others
            // do.
            const Eigen::VectorXd own = distances_of(feeds_[k], controls_, judges_[k].familiarity);
            distances.col(k) *= judges_[k].familiarity.classes[0].usual * (count - 1) / (count + 1) /
                                (median({own.begin(), own.end()}) + 1e-9);
        }
    }

    /// All the betas' samples × the task's covariate columns.
    Eigen::MatrixXd design_of(Index t, const Betas& betas, Variables covariates, const Betas& source,
                              const std::vector<int>& probes) const {
        const Task& task = model_tasks_[t];
        std::erase_if(covariates, [](const Variable& given) { return Task::is_derived(given.name); });
        if (task.cells) append(covariates, cell_covariates(betas, *task.cells));
        for (const Variable& covariate : covariates)
            if (std::ranges::count(task.covariates.entries, covariate.name, &Coding::Entry::name) > 0)
                require_complete(covariate, betas);
        const auto encoded = [&] {
            Eigen::MatrixXd design = Eigen::MatrixXd::Zero(betas.sample_count(), task.covariates.width());
            design(read_, every) = task.covariates.encode(take_rows(covariates, read_), std::ssize(read_),
                                                          Coding::Unseen::average);
            return design;
        };
        const auto files = std::ranges::find(task.covariates.entries, source_covariate, &Coding::Entry::name);
        if (files == task.covariates.entries.end()) return encoded();

        // Each sample is centred as the training file that it lies nearest to.
        Names nearest(betas.sample_count());
        std::vector<double> least(read_.size(), 1e300);
        Names& assumed = covariates.emplace_back(Variable{source_covariate}).categories;
        for (const auto& file : files->levels) {
            assumed.assign(betas.sample_count(), file);
            const Eigen::VectorXd apart = distances_of(
                Feed<T>(source, probes, members_[0].scalings[t], encoded(), read_, execution_), read_, {});
            for (Index i = 0; i < apart.size(); ++i)
                if (apart[i] < least[i]) std::tie(least[i], nearest[read_[i]]) = std::pair(apart[i], file);
        }
        assumed = nearest;
        return encoded();
    }

    /// With controls, the scaling is moved and stretched until they lie as the training controls did.
    void add_feed(const Member<T>& member, Index task, const Betas& betas, const std::vector<int>& probes,
                  const Eigen::MatrixXd& design) {
        const Scaling<T>* scaling = &member.scalings[task];
        if (is_anchored(task)) {
            const ControlProfile& then = member.controls[task];
            if (then.centre.empty())
                fail("task '", model_tasks_[task].name,
                     "' does not hold where its controls lay, so it cannot be anchored; train it again");
            Scaling<T>& anchored = anchored_.emplace_back(*scaling);
            anchored.is_levelled =
                false; // the controls' own mean is what their study's samples are levelled to
            ControlProfile now =
                ControlProfile::of(Feed<T>(betas, probes, anchored, design), controls_, execution_);
            const auto move_to = [&](const ControlProfile& profile) {
                for (std::size_t site = 0; site < probes.size(); ++site) {
                    const double shift = profile.centre[site] - then.centre[site];
                    if (is_missing(shift)) anchored.factor[site] = 0;
                    else anchored.mean[site] = scaling->mean[site] + static_cast<T>(shift);
                }
            };
            move_to(now);
            anchored.is_levelled = scaling->is_levelled;
            now = ControlProfile::of(Feed<T>(betas, probes, anchored, design, controls_, execution_),
                                     controls_, execution_);
            move_to(now);
            if (now.variance > 0 && then.variance > 0)
                for (T& factor : anchored.factor)
                    factor *= static_cast<T>(std::sqrt(then.variance / now.variance));
            scaling = &anchored;
        }
        feeds_.emplace_back(Feed<T>(betas, probes, *scaling, design, read_, execution_),
                            member.network.to_genes.slices());
    }

    void require_complete(const Variable& covariate, const Betas& betas) const {
        require(covariate.size() == betas.sample_count(), "'", covariate.name, "' has ", covariate.size(),
                " values for ", betas.sample_count(), " samples");
        for (const Index sample : read_)
            if (covariate.has_gap(sample))
                fail("sample '", betas.samples()[sample], "' has no value of '", covariate.name, "'");
    }

    /// `found` has each member's sites in the betas.
    void measure_coverage(const Betas& betas, const std::vector<Indices>& found, double least) {
        Eigen::MatrixXd uses =
            Eigen::MatrixXd::Zero(betas.probe_count(), std::ssize(tasks)); // by how many members
        std::vector<double> wanted(tasks.size());
        for (std::size_t m = 0; m < members_.size(); ++m)
            for (Index k = 0; k < uses.cols(); ++k)
                for (Index site = 0; site < std::ssize(found[m]); ++site) {
                    if (members_[m].scalings[tasks[k]].factor[site] == 0) continue;
                    ++wanted[k];
                    if (found[m][site] >= 0) ++uses(found[m][site], k);
                }
        coverage = uses.colwise().sum().replicate(std::ssize(samples), 1);
        for (Index first = 0; first < uses.rows(); first += BetaCodes::block_probes) {
            const Index width = std::min(BetaCodes::block_probes, uses.rows() - first);
            if (uses.middleRows(first, width).isZero()) continue;
            parallel_for(execution_.workers(coverage.rows() * width), coverage.rows(), [&](Index i, int) {
                const BetaCode* const codes = betas.codes()->at(samples[i], first);

                for (Index j = 0; j < width; ++j)
                    if (codes[j] == missing_code) coverage.row(i) -= uses.row(first + j);
            });
            betas.release(first, first);
        }
        for (Index k = 0; k < coverage.cols(); ++k) {
            coverage.col(k) /= std::max(1.0, wanted[k]);
            Names poor;
            for (Index i = 0; i < coverage.rows(); ++i)
                if (coverage(i, k) < least) poor.push_back(betas.samples()[samples[i]]);
            if (!poor.empty())
                fail("too few of the sites of task '", model_tasks_[tasks[k]].name, "' were measured in ",
                     examples(poor), ": as little as ", std::floor(100 * coverage.col(k).minCoeff()),
                     "%, where ", 100 * least, "% are needed");
        }
    }

    const std::vector<Task>& model_tasks_;
    const std::vector<Member<T>>& members_;
    Execution execution_;
    Indices controls_;
    Indices read_; ///< the samples and the controls
    std::vector<Task> judges_;
    std::vector<std::vector<KeySiteDoubt>> doubts_; ///< by task and sample
    std::deque<Scaling<T>> anchored_;
    std::vector<SlicedFeed<T>> feeds_;
};

} // namespace miracle
