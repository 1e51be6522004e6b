#pragma once

#include <miracle/prior/posterior.hpp>

// Pathways that move either way in cases, as when a disease has subtypes. No linear rule sees them.
namespace miracle::prior {

/// Each pathway's mean square in cases and in controls, among some of a task's samples.
struct Spreads {
    Eigen::VectorXd cases;
    Eigen::VectorXd controls;
    Eigen::VectorXd evidence; ///< the log Bayes factor for a larger one in cases

    /// `sums` is samples × pathways, and centred; `labels` are 0 and 1, or empty for a task without cases.
    Spreads(const Eigen::MatrixXf& sums, Values labels, const Indices& rows)
        : cases(Eigen::VectorXd::Zero(sums.cols())), controls(cases), evidence(cases) {
        constexpr double least_samples = 10;
        constexpr double occam = 1.5; // what fitting a second variance gains by chance and costs in the prior
        double ones = 0;
        for (const Index row : labels.empty() ? Indices{} : rows) {
            (labels[row] == 1 ? cases : controls) += sums.row(row).transpose().cast<double>().cwiseAbs2();
            ones += labels[row];
        }
        const double zeros = static_cast<double>(rows.size()) - ones;
        if (std::min(ones, zeros) < least_samples) return;
        cases = cases.array() / ones + 1e-6;
        controls = controls.array() / zeros + 1e-6;
        evidence = ((ones + zeros) * ((ones * cases + zeros * controls) / (ones + zeros)).array().log() -
                    ones * cases.array().log() - zeros * controls.array().log()) /
                   2;
        // Heavy tails and shared factors inflate every pathway's ratio; half a χ² has the median 0.227.
        if (evidence.size() >= 50)
            evidence /= std::max(1.0, median({evidence.begin(), evidence.end()}) / 0.227);
        for (Index p = 0; p < evidence.size(); ++p)
            evidence[p] = (cases[p] > controls[p] ? evidence[p] : 0) - occam;
    }
};

/// A weight for each pathway's squared sum in one task, nearly all zero. `shared` is the evidence of all
/// tasks together.
inline Eigen::VectorXd spread_weights(const Eigen::MatrixXf& sums, const Spreads& own,
                                      const Eigen::VectorXd& shared) {
    constexpr Index most_candidates = 64;
    constexpr float most_correlation = 0.4F; // beyond which a pathway repeats a better one
    Eigen::VectorXf log_odds(sums.cols());
    for (Index p = 0; p < log_odds.size(); ++p)
        log_odds[p] = static_cast<float>(
            log_mean_exp(std::array{own.evidence[p], own.evidence[p] > 0 ? shared[p] : own.evidence[p]}) -
            std::log(static_cast<double>(sums.cols() + 10)));
    Eigen::VectorXd weights = Eigen::VectorXd::Zero(sums.cols());
    Indices picked;
    for (const Index p : largest(log_odds, most_candidates)) {
        const auto repeats = [&](Index other) {
            return std::abs(sums.col(p).dot(sums.col(other))) >
                   most_correlation * sums.col(p).norm() * sums.col(other).norm();
        };
        if (log_odds[p] < -1 || own.evidence[p] <= 0 || std::ranges::any_of(picked, repeats)) continue;
        picked.push_back(p);
        weights[p] = sigmoid(log_odds[p]) * (1 / own.controls[p] - 1 / own.cases[p]) / 2;
    }
    return weights;
}

} // namespace miracle::prior
