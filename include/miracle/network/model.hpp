#pragma once

#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/statistics/variables.hpp>
#include <miracle/core/xtensor.hpp>
#include <miracle/data/batch.hpp>
#include <miracle/data/site_statistics.hpp>
#include <miracle/network/network.hpp>

#include <mutex>

namespace miracle {

struct Task {
    std::string name;
    Family family = Family::binary;
    Coding covariates{};
    /// The logit, or the trait, is intercept + slope · (the members' mean score).
    double intercept = 0;
    double slope = 1;

    double link(double score) const { return intercept + slope * score; }
    double response(double score) const { return family.response(link(score)); }
};

/// One network with the sites and the scaling that its own training samples gave it.
template <class T>
struct Member {
    std::shared_ptr<const Ontology> ontology;
    std::vector<Scaling<T>> scalings; ///< by task
    Network<T> network;

    /// Calls visit(first, batch) for runs of `samples`, each on a fresh tape.
    template <class Visit>
    static void for_batches(Tape<T>& tape, const Feed<T>& feed, const Indices& samples, const Visit& visit) {
        constexpr Index run = 32;
        Batch<T> batch(tape.execution());
        for (Index first = 0; first < std::ssize(samples); first += run) {
            batch.clear();
            for (Index i = first; i < std::min(first + run, std::ssize(samples)); ++i)
                batch.add(feed, samples[i]);
            tape.reset();
            visit(first, batch);
        }
    }

    Eigen::VectorXd scores(Tape<T>& tape, const Feed<T>& feed, Index task, const Indices& samples) const {
        Eigen::VectorXd result(samples.size());
        for_batches(tape, feed, samples, [&](Index first, const Batch<T>& batch) {
            const Var<T> mean = network.embed(tape, batch.inputs());
            const Var<T> score = network.classifiers[task](tape, mean);
            std::copy_n(score.block().data, score.cols(), &result[first]);
        });
        return result;
    }
};

struct PredictOptions {
    Names tasks{};             ///< empty: all
    Indices samples{};         ///< positions in the betas; empty: all
    Variables covariates{};    ///< of an adjusted model, in the order of betas.samples()
    double min_coverage = 0.5; ///< refuse a sample that has a smaller share of a task's sites
    Execution execution{};
};

struct Predictions {
    Names samples;
    Names tasks;
    Eigen::MatrixXd values;   ///< samples × tasks: probabilities, or traits
    Eigen::MatrixXd coverage; ///< samples × tasks: the share of the task's sites that was measured
};

struct Embedding {
    Names tasks;
    Names samples;
    Names pathways;
    xt::xtensor<double, 3> values; ///< task × sample × pathway: μ under each task's scaling
    Eigen::MatrixXd coverage;
};

/// A trained ensemble. Its const functions may run concurrently.
template <class T>
struct Model {
    std::vector<Task> tasks;
    std::vector<Member<T>> members;

    Names task_names() const {
        Names names;
        for (const Task& task : tasks) names.push_back(task.name);
        return names;
    }

    Index task_index(const std::string& name) const {
        const auto found = std::ranges::find(tasks, name, &Task::name);
        require(found != tasks.end(), "the model has no task '", name, "', only ",
                examples(task_names(), 10));
        return found - tasks.begin();
    }

    /// Probes are found by name, and missing ones imputed from training.
    Predictions predict(const Betas& betas, const PredictOptions& options = {}) const {
        const Request request(*this, betas, options);
        Predictions result{take(betas.samples(), request.samples), request.names,
                           Eigen::MatrixXd::Zero(std::ssize(request.samples), std::ssize(request.tasks)),
                           request.coverage};
        request.for_each([&](Tape<T>& tape, const Member<T>& member, const Feed<T>& feed, Index k) {
            result.values.col(k) += member.scores(tape, feed, request.tasks[k], request.samples);
        });
        for (Index k = 0; k < result.values.cols(); ++k)
            for (double& value : result.values.col(k))
                value = tasks[request.tasks[k]].response(value / static_cast<double>(members.size()));
        return result;
    }

    /// Each named pathway's μ, averaged over the members that have it.
    Embedding embed(const Betas& betas, const PredictOptions& options = {}) const {
        const Request request(*this, betas, options);
        Names pathways;
        for (const auto& member : members)
            for (const Names& merged : member.ontology->pathways) append(pathways, merged);
        Embedding result{
            request.names, take(betas.samples(), request.samples), distinct(pathways), {}, request.coverage};
        const NameIndex column_of(result.pathways);
        std::vector<double> holders(result.pathways.size());
        for (const auto& name : pathways) ++holders[column_of.find(name)];
        result.values =
            xt::xtensor<double, 3>({result.tasks.size(), result.samples.size(), result.pathways.size()}, 0.0);
        request.for_each([&](Tape<T>& tape, const Member<T>& member, const Feed<T>& feed, Index k) {
            member.for_batches(tape, feed, request.samples, [&](Index first, const Batch<T>& batch) {
                const Var<T> mean = member.network.embed(tape, batch.inputs());
                for (Index node = 0; node < std::ssize(member.ontology->pathways); ++node)
                    for (const Index column : column_of.find_all(member.ontology->pathways[node]))
                        for (Index i = 0; i < mean.cols(); ++i)
                            result.values(k, first + i, column) += mean.block()(node, i) / holders[column];
            });
        });
        return result;
    }

    /// New betas, matched to every member and checked for coverage.
    class Request {
    public:
        Names names;
        Indices tasks;
        Indices samples;
        Eigen::MatrixXd coverage;

        Request(const Model& model, const Betas& betas, const PredictOptions& options)
            : names(options.tasks.empty() ? model.task_names() : options.tasks),
              samples(options.samples.empty() ? sequence(betas.sample_count()) : options.samples),
              model_(model), execution_(options.execution) {
            execution_.validate();
            for (const Index sample : samples)
                require(sample >= 0 && sample < betas.sample_count(), "there is no sample ", sample);
            for (const Variable& covariate : options.covariates) require_complete(covariate, betas);
            std::vector<Eigen::MatrixXd> designs;
            for (const auto& name : names) {
                tasks.push_back(model.task_index(name));
                const Coding& coding = model.tasks[tasks.back()].covariates;
                designs.emplace_back(Eigen::MatrixXd::Zero(betas.sample_count(), coding.width()))(
                    samples, every) = coding.encode(take_rows(options.covariates, samples),
                                                    std::ssize(samples), Coding::Unseen::average);
            }
            const NameIndex probe_of(betas.probes());
            Eigen::MatrixXd uses = Eigen::MatrixXd::Zero(betas.probe_count(), std::ssize(tasks));
            std::vector<double> wanted(tasks.size());
            Indices found;
            const Ontology* matched = nullptr;
            for (const auto& member : model.members) {
                if (std::exchange(matched, member.ontology.get()) != member.ontology.get())
                    found = probe_of.find_all(matched->sites);
                std::vector<int> probes(found.begin(), found.end());
                const Betas source = betas.narrowed(probes);
                for (Index k = 0; k < uses.cols(); ++k) {
                    const Scaling<T>& scaling =
                        feeds_.emplace_back(source, probes, member.scalings[tasks[k]], designs[k]).scaling();
                    for (Index site = 0; site < std::ssize(found); ++site) {
                        if (scaling.factor[site] == 0) continue;
                        ++wanted[k];
                        if (found[site] >= 0) ++uses(found[site], k);
                    }
                }
            }
            measure_coverage(betas, uses, wanted, options.min_coverage);
        }

        /// Calls visit(tape, member, feed, position in `tasks`).
        template <class Visit>
        void for_each(const Visit& visit) const {
            Tape<T> tape(execution_);
            tape.track_parameters(false);
            auto feed = feeds_.begin();
            for (const auto& member : model_.members)
                for (Index k = 0; k < std::ssize(tasks); ++k) visit(tape, member, *feed++, k);
        }

    private:
        void require_complete(const Variable& covariate, const Betas& betas) const {
            require(covariate.size() == betas.sample_count(), "'", covariate.name, "' has ", covariate.size(),
                    " values for ", betas.sample_count(), " samples");
            for (const Index sample : samples)
                if (covariate.has_gap(sample))
                    fail("sample '", betas.samples()[sample], "' has no value of '", covariate.name, "'");
        }

        /// `uses` counts the members that use each probe for each task, and `wanted` their sites.
        void measure_coverage(const Betas& betas, const Eigen::MatrixXd& uses,
                              const std::vector<double>& wanted, double least) {
            std::vector<int> used;
            for (int probe = 0; probe < uses.rows(); ++probe)
                for (Index k = 0; k < uses.cols(); ++k)
                    if (uses(probe, k) > 0 && (used.empty() || used.back() != probe)) used.push_back(probe);
            coverage = Eigen::MatrixXd::Zero(std::ssize(samples), uses.cols());
            std::mutex mutex; // the sums are whole numbers, so their order does not matter
            for_site_blocks(execution_, betas, samples, used, [&](Index first, Block<double> x) {
                Eigen::MatrixXd counts = Eigen::MatrixXd::Zero(x.rows, uses.cols());
                for (Index k = 0; k < uses.cols(); ++k)
                    for (Index i = 0; i < x.rows; ++i)
                        for (Index j = 0; j < x.cols; ++j)
                            counts(i, k) += x(i, j) < missing_above ? uses(used[first + j], k) : 0;
                const std::scoped_lock lock(mutex);
                coverage += counts;
            });

            for (Index k = 0; k < coverage.cols(); ++k) {
                Names poor;
                for (Index i = 0; i < coverage.rows(); ++i) {
                    coverage(i, k) /= std::max(1.0, wanted[k]);
                    if (coverage(i, k) < least) poor.push_back(betas.samples()[samples[i]]);
                }
                if (!poor.empty())
                    fail("too few of the sites of task '", names[k], "' were measured in ", examples(poor),
                         ": as little as ", std::floor(100 * coverage.col(k).minCoeff()), "%, where ",
                         100 * least, "% are needed");
            }
        }

        const Model& model_;
        Execution execution_;
        std::vector<Feed<T>> feeds_;
    };
};

} // namespace miracle
