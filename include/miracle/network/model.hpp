#pragma once

#include <miracle/core/xtensor.hpp>
#include <miracle/network/request.hpp>

#include <mutex>

namespace miracle {

struct Predictions {
    Names samples;
    Names tasks;
    Eigen::MatrixXd
        values; ///< samples × tasks: probabilities, traits or log hazards; `missing` if the task cannot judge
    Eigen::MatrixXd coverage; ///< samples × tasks: the share of the task's sites that was measured
    /// samples × tasks: the distance from the task's training samples, where 1 is usual among them.
    Eigen::MatrixXd distance{};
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

    /// The request for options.tasks, and with `whole_labels` for the other classes of their labels after
    /// them.
    Request<T> request(const Betas& betas, const PredictOptions& options, bool whole_labels = false) const {
        Indices wanted;
        for (const auto& name : options.tasks.empty() ? task_names() : options.tasks)
            wanted.push_back(task_index(name));
        for (std::size_t k = 0; whole_labels && k < wanted.size(); ++k)
            for (Index other = 0; other < std::ssize(tasks); ++other)
                if (are_rivals(wanted[k], other) && std::ranges::count(wanted, other) == 0)
                    wanted.push_back(other);
        return {tasks, members, wanted, betas, options};
    }

    /// Probes are found by name, and missing ones imputed from training. A value is drawn toward the task's
    /// neutral one as far as its sample lies beyond the training samples.
    Predictions predict(const Betas& betas, const PredictOptions& options = {}) const {
        const Request<T> asked = request(betas, options, true);
        Eigen::MatrixXd values = Eigen::MatrixXd::Zero(asked.distances.rows(), asked.distances.cols());
        asked.for_each([&](Tape<T>& tape, const Member<T>& member, const SlicedFeed<T>& feed, Index k) {
            values.col(k) += member.scores(tape, feed, asked.tasks[k], asked.samples);
        });
        for (Index k = 0; k < values.cols(); ++k)
            for (Index i = 0; i < values.rows(); ++i) {
                const Task& task = asked.task(k);
                const double link = task.link(values(i, k) / static_cast<double>(members.size()));
                values(i, k) = task.family.response(asked.judged(i, k, link));
            }

        const Names names = options.tasks.empty() ? task_names() : options.tasks;
        const Index count = std::ssize(names);
        Predictions result{take(betas.samples(), asked.samples), names, values.leftCols(count),
                           asked.coverage.leftCols(count), asked.distances.leftCols(count)};
        for (Index k = 0; k < count; ++k) {
            const Task& task = asked.task(k);
            if (!task.class_of.empty()) {
                Eigen::VectorXd total = Eigen::VectorXd::Zero(values.rows());
                for (const Index rival : distinct(asked.tasks))
                    if (are_rivals(asked.tasks[k], rival))
                        total += values.col(std::ranges::find(asked.tasks, rival) - asked.tasks.begin());
                result.values.col(k).array() /= total.array();
            }
            for (Index i = 0; options.abstains && i < values.rows(); ++i)
                if (!task.familiarity.can_judge(asked.distances(i, k))) result.values(i, k) = missing;
            const auto& [controls, cases] = task.familiarity.classes;
            result.distance.col(k) /= task.familiarity.is_known()
                                          ? std::max(controls.usual, cases.size > 0 ? cases.usual : 0)
                                          : missing;
        }
        return result;
    }

    /// Each named pathway's μ, averaged over the members that have it.
    Embedding embed(const Betas& betas, const PredictOptions& options = {}) const {
        const Request<T> asked = request(betas, options);
        Names pathways;
        for (const auto& member : members)
            for (const Names& merged : member.ontology->pathways) append(pathways, merged);
        Embedding result{options.tasks.empty() ? task_names() : options.tasks,
                         take(betas.samples(), asked.samples),
                         distinct(pathways),
                         {},
                         asked.coverage};
        const NameIndex column_of(result.pathways);
        std::vector<double> holders(result.pathways.size());
        for (const auto& name : pathways) ++holders[column_of.find(name)];
        result.values =
            xt::xtensor<double, 3>({result.tasks.size(), result.samples.size(), result.pathways.size()}, 0.0);
        asked.for_each([&](Tape<T>& tape, const Member<T>& member, const SlicedFeed<T>& feed, Index k) {
            for_batches(tape, feed, asked.samples, [&](Index first, const Batch<T>& batch) {
                const Var<T> mean = member.network.embed(tape, batch.whole());
                for (Index node = 0; node < std::ssize(member.ontology->pathways); ++node)
                    for (const Index column : column_of.find_all(member.ontology->pathways[node]))
                        for (Index i = 0; i < mean.cols(); ++i)
                            result.values(k, first + i, column) += mean.block()(node, i) / holders[column];
            });
        });
        return result;
    }

private:
    bool are_rivals(Index a, Index b) const {
        return !tasks[a].class_of.empty() && tasks[a].class_of == tasks[b].class_of;
    }
};

} // namespace miracle
