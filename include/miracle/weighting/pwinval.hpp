#pragma once

#include <miracle/weighting/policy.hpp>

namespace miracle {

/// With validation accuracy a and threshold s: γ = 1 − (1 − w₀) a/s below s, and
/// w₀ (1 − a)/(1 − s) from s up. The worse a task does, the more it weighs.
struct PwInVal {
    std::vector<double> thresholds{0.9}; ///< one for all tasks, or one each
    double weight_at_threshold = 0.1;    ///< w₀

    void weigh(const TaskStep& step, Eigen::VectorXd& gamma, Random& /*random*/) const {
        require(thresholds.size() == 1 || std::ssize(thresholds) == gamma.size(), "PWInVal has ",
                thresholds.size(), " thresholds for ", gamma.size(), " tasks");
        for (Index task = 0; task < gamma.size(); ++task) {
            const double s = thresholds[thresholds.size() == 1 ? 0 : task];
            require(s > 0 && s < 1, "a PWInVal threshold must lie strictly between 0 and 1, not ", s);
            const double a = step.validation_accuracy[task];
            gamma[task] =
                a < s ? 1 - (1 - weight_at_threshold) * a / s : weight_at_threshold * (1 - a) / (1 - s);
        }
    }
};

static_assert(TaskWeighting<PwInVal>);

} // namespace miracle
