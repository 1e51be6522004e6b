#pragma once

#include <miracle/core/statistics/folds.hpp>
#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/statistics/variables.hpp>
#include <miracle/data/cells.hpp>

namespace miracle {

/// One task's samples. Labels, groups and covariates follow betas.samples().
struct Cohort {
    std::string name;
    Betas betas;
    /// 1 for a case and 0 for a control, or a trait; a sample with `missing` trains only the autoencoder.
    std::vector<double> labels;
    AnyLoss loss = CrossEntropy{}; ///< SquaredError{} for a trait, or a policy of your own
    Names groups{};                ///< samples of a group, in any cohort, stay on one side of every split
    Variables covariates{};        ///< regressed out of every site; a gap leaves the sample out
    std::vector<double>
        events{}; ///< with the loss Cox{}: 1 if the label is the time of an event, 0 if censored
    std::shared_ptr<const CellReference>
        cells{}; ///< if set, cell fractions are estimated and join the covariates
    std::string
        class_of{}; ///< tasks that share this are the classes of one label, and their probabilities sum to 1
};

/// A task "COHORT=class" for each class of a label; they are learned together. An empty class is no label.
inline std::vector<Cohort> split_classes(const Cohort& cohort, const Names& classes) {
    std::vector<Cohort> tasks;
    for (const auto& level : distinct(classes)) {
        if (level.empty()) continue;
        Cohort& task = tasks.emplace_back(cohort);
        task.name += "=" + level;
        task.class_of = cohort.name;
        task.labels.clear();
        for (const auto& own : classes)
            task.labels.push_back(own.empty() ? missing : static_cast<double>(own == level));
    }
    if (tasks.size() < 2) fail("cohort '", cohort.name, "' has fewer than two classes");
    return tasks;
}

/// "a" for the task "NAME=a".
template <class AnyTask>
std::string class_name(const AnyTask& task) {
    return task.name.starts_with(task.class_of + "=") ? task.name.substr(task.class_of.size() + 1)
                                                      : task.name;
}

/// The positions of a task, or of all the classes of its label.
template <class Tasks>
Indices rivals_among(const Tasks& tasks, Index task) {
    Indices found = sequence(std::ssize(tasks));
    std::erase_if(found, [&](Index other) {
        return other != task &&
               (tasks[task].class_of.empty() || tasks[other].class_of != tasks[task].class_of);
    });
    return found;
}

/// Gives every file of a label all of its classes, in one order, and leaves out a sample that is in none.
inline std::vector<Cohort> with_whole_labels(const std::vector<Cohort>& cohorts) {
    std::vector<Cohort> whole;
    for (Index first = 0; first < std::ssize(cohorts); ++first) {
        const std::vector<Cohort> parts = take(cohorts, rivals_among(cohorts, first));
        if (cohorts[first].class_of.empty()) whole.push_back(cohorts[first]);
        if (cohorts[first].class_of.empty() || rivals_among(cohorts, first)[0] != first) continue;
        Names names;
        for (const Cohort& part : parts)
            if (std::ranges::count(names, part.name) == 0) names.push_back(part.name);
        require(names.size() > 1, "the label '", parts[0].class_of, "' needs two classes or more");
        for (auto file = parts.begin(); file != parts.end(); ++file) {
            const auto is_of_file = [&](const Cohort& part) { return part.betas.is_copy_of(file->betas); };
            if (std::any_of(parts.begin(), file, is_of_file)) continue;
            const std::string* const nobody = nullptr;
            std::vector class_of_sample(file->labels.size(), nobody);
            for (const Cohort& part : parts)
                for (std::size_t i = 0; is_of_file(part) && i < part.labels.size(); ++i)
                    if (part.labels[i] == 1 && std::exchange(class_of_sample[i], &part.name) != nobody)
                        fail("sample '", part.betas.samples()[i], "' is in two classes of '", part.class_of,
                             "'");
            for (const auto& name : names) {
                Cohort& task = whole.emplace_back(*file);
                task.name = name;
                task.labels = each_of(class_of_sample, [&](const std::string* own) {
                    return own == nobody ? missing : static_cast<double>(*own == name);
                });
            }
        }
    }
    return whole;
}

/// Labels in the order of betas.samples(), from values that go with `samples`.
inline std::vector<double> labels_by_name(const Betas& betas, const Names& samples,
                                          const std::vector<double>& values) {
    require(samples.size() == values.size(), "labels_by_name: ", samples.size(), " names for ", values.size(),
            " values");
    require_unique(samples, "labelled sample");
    const NameIndex index(samples);
    std::vector<double> labels;
    for (const Index position : index.find_all(betas.samples()))
        labels.push_back(position < 0 ? missing : values[position]);
    return labels;
}

} // namespace miracle
