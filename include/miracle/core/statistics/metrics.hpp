#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/statistics/distributions.hpp>

// Scores of predictions. One that the data do not define, such as an AUROC without cases, is missing.

namespace miracle {

namespace detail {
inline void require_pairs(Values predictions, Values truth) {
    require(predictions.size() == truth.size(), "there are ", predictions.size(), " predictions for ",
            truth.size(), " outcomes");
}

inline void require_classes(Values scores, Values labels) {
    require_pairs(scores, labels);
    for (std::size_t i = 0; i < labels.size(); ++i) {
        require(is_finite(labels[i]) && (labels[i] == 0 || labels[i] == 1),
                "the labels come second, with 1 for a case and 0 for a control, not ", labels[i]);
        require(!is_missing(scores[i]), "score number ", i + 1, " is missing");
    }
}
} // namespace detail

/// For each sample, the share of the other class that it is ranked correctly against, ties
/// counting a half. The mean over either class is the AUROC.
inline Eigen::VectorXd placements(Values scores, Values labels) {
    const double cases = sum(labels);
    const double controls = static_cast<double>(labels.size()) - cases;
    Eigen::VectorXd placed(labels.size());
    double cases_below = 0;
    double controls_below = 0;
    for_each_tie(scores, [&](std::span<const Index> tie) {
        double tied_cases = 0;
        for (const Index i : tie) tied_cases += labels[i];
        const double tied_controls = static_cast<double>(tie.size()) - tied_cases;
        for (const Index i : tie)
            placed[i] = labels[i] == 1 ? (controls_below + tied_controls / 2) / controls
                                       : 1 - (cases_below + tied_cases / 2) / cases;
        cases_below += tied_cases;
        controls_below += tied_controls;
    });
    return placed;
}

inline bool has_both_classes(Values labels) {
    const double cases = sum(labels);
    return cases > 0 && cases < static_cast<double>(labels.size());
}

inline double auroc(Values scores, Values labels) {
    detail::require_classes(scores, labels);
    return has_both_classes(labels) ? mean(as_values(placements(scores, labels))) : missing;
}

/// The share of samples on the right side of a threshold, which for logits is 0.
inline double accuracy_at(double threshold, Values scores, Values labels) {
    detail::require_classes(scores, labels);
    if (labels.empty()) return missing;
    double right = 0;
    for (std::size_t i = 0; i < labels.size(); ++i)
        right += (scores[i] > threshold) == (labels[i] == 1) ? 1 : 0;
    return right / static_cast<double>(labels.size());
}

inline double accuracy(Values probabilities, Values labels) {
    return accuracy_at(0.5, probabilities, labels);
}

/// The mean of sensitivity and specificity at probability ½.
inline double balanced_accuracy(Values probabilities, Values labels) {
    detail::require_classes(probabilities, labels);
    std::vector<double> calls;
    for (const double probability : probabilities) calls.push_back(probability > 0.5 ? 1 : 0);
    return auroc(calls, labels);
}

/// The precision at each case's score, averaged over the cases.
inline double average_precision(Values scores, Values labels) {
    detail::require_classes(scores, labels);
    if (!has_both_classes(labels)) return missing;
    const double all_cases = sum(labels);
    double cases = all_cases;
    auto called = static_cast<double>(labels.size());
    double total = 0;
    for_each_tie(scores, [&](std::span<const Index> tie) {
        const double precision = cases / called;
        for (const Index i : tie) {
            total += labels[i] * precision;
            cases -= labels[i];
            --called;
        }
    });
    return total / all_cases;
}

/// For probabilities this is the Brier score.
/// Pearson's; `missing` if either is constant.
inline double correlation(Values predictions, Values truth) {
    detail::require_pairs(predictions, truth);
    const double lengths = centred(predictions).norm() * centred(truth).norm();
    return lengths > 0 ? centred(predictions).dot(centred(truth)) / lengths : missing;
}

inline double mean_squared_error(Values predictions, Values truth) {
    detail::require_pairs(predictions, truth);
    double squares = 0;
    for (std::size_t i = 0; i < truth.size(); ++i) squares += std::pow(predictions[i] - truth[i], 2);
    return truth.empty() ? missing : squares / static_cast<double>(truth.size());
}

/// 1 − MSE / Var(truth)
inline double r_squared(Values predictions, Values truth) {
    if (truth.empty()) return missing;
    const double variance = std::pow(standard_deviation(truth), 2);
    return variance > 0 ? 1 - mean_squared_error(predictions, truth) / variance : missing;
}

} // namespace miracle
