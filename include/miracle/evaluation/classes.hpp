#pragma once

#include <miracle/core/statistics/cross_validated.hpp>
#include <miracle/data/study.hpp>

namespace miracle {

/// How well the most probable class is the true one, averaged over repeats.
struct ClassScores {
    double accuracy = 0;
    double accuracy_lower = missing; ///< a 95% interval, by a bootstrap of the units
    double accuracy_upper = missing;
    double balanced_accuracy = 0; ///< the mean share that is right, over the classes that occur
    double log_loss = 0;          ///< of the samples that are judged
    /// By repeat: true classes × called ones, and then those not judged, which count as wrong.
    std::vector<Eigen::MatrixXi> confusion{};
};

/// The scores of one label with several classes.
struct LabelEvaluation {
    std::string name;
    Names classes; ///< without the "NAME=" of their tasks
    std::vector<ClassScores> methods{};
};

/// Each repeat has samples × classes of probabilities, or of numbers in proportion to them.
inline ClassScores score_classes(const std::vector<Eigen::MatrixXd>& repeats, const Indices& truth,
                                 const Indices& units) {
    constexpr double least_probability = 1e-15;
    const Index classes = repeats[0].cols();
    const auto count = static_cast<double>(repeats.size());
    ClassScores scores;
    std::vector<double> is_right(truth.size());
    std::vector<double> losses;
    for (const Eigen::MatrixXd& repeat : repeats) {
        Eigen::MatrixXi& confusion =
            scores.confusion.emplace_back(Eigen::MatrixXi::Zero(classes, classes + 1));
        for (Index i = 0; i < repeat.rows(); ++i) {
            Index called = classes;
            if (const double total = repeat.row(i).sum(); !is_missing(total)) {
                repeat.row(i).maxCoeff(&called);
                losses.push_back(-std::log(std::max(least_probability, repeat(i, truth[i]) / total)));
            }
            ++confusion(truth[i], called);
            is_right[i] += called == truth[i] ? 1 / count : 0;
        }
        const Eigen::ArrayXd sizes = confusion.rowwise().sum().cast<double>();
        scores.balanced_accuracy += (confusion.diagonal().cast<double>().array() / sizes.max(1)).sum() /
                                    (static_cast<double>((sizes > 0).count()) * count);
    }
    scores.accuracy = mean(is_right);
    scores.log_loss = losses.empty() ? missing : mean(losses);
    const double half =
        bootstrap_margin(units, [&](const Indices& rows) { return mean(take(is_right, rows)); });
    scores.accuracy_lower = std::max(0.0, scores.accuracy - half);
    scores.accuracy_upper = std::min(1.0, scores.accuracy + half);
    return scores;
}

/// The same from each repeat's predictions of all a study's observations, on some rows of a label's first
/// task.
inline ClassScores score_classes(const Study& study, const Indices& rows,
                                 const std::vector<Values>& repeats) {
    const Indices tasks = study.rivals(study[rows[0]].task);
    const auto by_class = [&](Values predictions) {
        Eigen::MatrixXd all(std::ssize(rows), std::ssize(tasks));
        for (Index k = 0; k < all.cols(); ++k)
            all.col(k) = as_vector(take(predictions, study.rows_like(rows, tasks[k])));
        return all;
    };
    return score_classes(each_of(repeats, by_class), study.classes(rows), study.units(rows));
}

/// A label's names, as yet without scores. `task` is one of its classes.
template <class Tasks>
LabelEvaluation label_of(const Tasks& tasks, Index task) {
    return {tasks[task].class_of,
            each_of(rivals_among(tasks, task), [&](Index rival) { return class_name(tasks[rival]); })};
}

} // namespace miracle
