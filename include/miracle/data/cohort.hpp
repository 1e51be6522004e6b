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
    /// 1 for a case and 0 for a control, or a trait; `missing` leaves a sample out.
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

/// A task "COHORT=class" for each class of a label, against all the others. An empty class leaves the sample
/// out.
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
