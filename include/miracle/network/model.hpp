#pragma once

#include <miracle/core/xtensor.hpp>
#include <miracle/network/predictor.hpp>
#include <miracle/ontology/positions.hpp>

namespace miracle {

/// The most probable of all the classes of a label.
struct TopClasses {
    std::string label;
    Names classes; ///< by sample; empty for one that cannot be judged
};

struct Predictions {
    Names samples;
    Names tasks;
    Eigen::MatrixXd
        values; ///< samples × tasks: probabilities, traits or log hazards; `missing` if the task cannot judge
    Eigen::MatrixXd coverage; ///< samples × tasks: the share of the task's sites that was measured
    /// samples × tasks: the distance from the task's training samples, where 1 is usual among them.
    Eigen::MatrixXd distance{};
    std::vector<TopClasses> top_classes{};
};

struct Embedding {
    Names tasks;
    Names samples;
    Names pathways; ///< the nodes in use: pathways, then "(free 1)" and so on
    xt::xtensor<double, 3>
        values; ///< task × sample × node: μ under each task's scaling; `missing` if it has no such node
    Eigen::MatrixXd coverage;
};

/// A trained model, whose networks compute in T. Its const functions may run concurrently.
template <class T>
struct Model {
    std::vector<Task> tasks;
    /// That of the first fit, then one for each extension. Their tasks follow one another.
    std::vector<std::shared_ptr<const detail::Predictor>> predictors;

    std::shared_ptr<const Positions> positions{}; ///< of its sites, if they are known

    void add(std::shared_ptr<const detail::Predictor> predictor) {
        append(tasks, predictor->tasks);
        predictors.push_back(std::move(predictor));
    }

    const Ontology& ontology() const { return *predictors[0]->ontologies()[0]; }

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

    /// Some of the wanted tasks that one pass serves: a task, or classes of one label.
    struct Group {
        const detail::Predictor* predictor;
        Indices tasks;   ///< among the predictor's
        Indices columns; ///< among those wanted
    };

    /// Of the named tasks, or of all.
    std::vector<Group> groups(const Names& wanted) const {
        std::vector<Group> all;
        Index column = 0;
        for (const auto& name : wanted.empty() ? task_names() : wanted) {
            Index task = task_index(name);
            auto owner = predictors.begin();
            while (task >= std::ssize((*owner)->tasks)) task -= std::ssize((*owner++)->tasks);
            auto group = std::ranges::find_if(all, [&](const Group& other) {
                return other.predictor == owner->get() &&
                       std::ranges::count((*owner)->rivals(task), other.tasks[0]) > 0;
            });
            if (group == all.end()) group = all.insert(group, {owner->get(), {}, {}});
            group->tasks.push_back(task);
            group->columns.push_back(column++);
        }
        return all;
    }

    /// Probes are found by name, and those that a sample lacks are filled in from the others.
    Predictions predict(const Betas& betas, const PredictOptions& options = {}) const {
        const detail::Request request(betas, options);
        const Names names = options.tasks.empty() ? task_names() : options.tasks;
        const Eigen::MatrixXd blank(request.size(), std::ssize(names));
        Predictions result{take(betas.samples(), request.samples), names, blank, blank, blank};
        for (const Group& group : groups(names)) {
            const detail::Judgement found = group.predictor->predict(request, group.tasks[0]);
            const Indices rivals = group.predictor->rivals(group.tasks[0]);
            for (std::size_t k = 0; k < group.tasks.size(); ++k) {
                const Index column = group.columns[k];
                result.values.col(column) =
                    found.values.col(std::ranges::find(rivals, group.tasks[k]) - rivals.begin());
                result.coverage.col(column) = found.coverage;
                result.distance.col(column) = found.distance;
                for (Index i = 0; options.abstains && i < request.size(); ++i)
                    if (!found.is_judged[i]) result.values(i, column) = missing;
            }
            const std::vector<Task>& own = group.predictor->tasks;
            if (own[rivals[0]].class_of.empty()) continue;
            Names& classes =
                result.top_classes.emplace_back(TopClasses{own[rivals[0]].class_of, Names(request.size())})
                    .classes;
            for (Index i = 0, top = 0; i < request.size(); ++i) {
                found.values.row(i).maxCoeff(&top);
                if (found.is_judged[i]) classes[i] = class_name(own[rivals[top]]);
            }
        }
        return result;
    }

    /// The nodes that the predictions use.
    Embedding embed(const Betas& betas, const PredictOptions& options = {}) const {
        const detail::Request request(betas, options);
        const std::vector<Group> wanted = groups(options.tasks);
        Embedding result{options.tasks.empty() ? task_names() : options.tasks,
                         take(betas.samples(), request.samples),
                         {},
                         {},
                         {}};
        result.coverage.resize(request.size(), std::ssize(result.tasks));
        for (const Group& group : wanted) {
            const Eigen::VectorXd coverage = group.predictor->coverage(request, group.tasks[0]);
            for (const Index column : group.columns) result.coverage.col(column) = coverage;
            Names added = group.predictor->node_names();
            std::erase_if(added, [index = NameIndex(result.pathways)](const std::string& name) {
                return index.find(name) >= 0;
            });
            append(result.pathways, added);
        }
        result.values = xt::xtensor<double, 3>(
            {result.tasks.size(), result.samples.size(), result.pathways.size()}, missing);
        for (const Group& group : wanted) {
            const Eigen::MatrixXd values = group.predictor->embed(request, group.tasks[0]);
            const Indices nodes = NameIndex(result.pathways).find_all(group.predictor->node_names());
            for (const Index column : group.columns)
                for (Index i = 0; i < values.rows(); ++i)
                    for (Index k = 0; k < values.cols(); ++k)
                        result.values(column, i, nodes[k]) = values(i, k);
        }
        return result;
    }
};

} // namespace miracle
