#pragma once

#include <miracle/weighting/policy.hpp>

namespace miracle {

/// GradNorm (Chen et al. 2018): one descent step on Σ_t |G_t − mean(G) r_t^a| with the targets held
/// fixed, where G_t = ‖∇(γ_t L_t)‖ at the last shared layer and r_t is L_t / L_t(0) over its mean.
/// The weights are then rescaled to sum to T. Absent tasks take no part.
class GradNorm {
public:
    explicit GradNorm(double asymmetry = 1.5, double rate = 0.025) : asymmetry_(asymmetry), rate_(rate) {
        require(is_finite(asymmetry + rate) && asymmetry >= 0 && rate > 0,
                "GradNorm needs an asymmetry of 0 or more and a positive rate");
    }

    static TaskGradients gradients() { return TaskGradients::last_shared_layer; }

    void weigh(const TaskStep& step, Eigen::VectorXd& gamma, Random& /*random*/) {
        const Index tasks = gamma.size();
        if (first_losses_.size() == 0) first_losses_ = norms_ = ratios_ = Eigen::VectorXd::Zero(tasks);
        gamma *= static_cast<double>(tasks) / gamma.sum();
        for (Index t = 0; t < tasks; ++t) {
            if (step.present[t] != 0 && first_losses_[t] == 0)
                first_losses_[t] = std::max(step.losses[t], tiny);
            norms_[t] = step.present[t] * step.gradients.col(t).norm();
            ratios_[t] = step.present[t] != 0 ? std::max(step.losses[t], tiny) / first_losses_[t] : 0;
        }
        const double present = std::max(1.0, step.present.sum());
        const double mean_norm = gamma.dot(norms_) / present;
        const double mean_ratio = ratios_.sum() / present;
        for (Index t = 0; t < tasks; ++t) {
            if (step.present[t] == 0) continue;
            const double excess =
                gamma[t] * norms_[t] - mean_norm * std::pow(ratios_[t] / mean_ratio, asymmetry_);
            if (excess != 0)
                gamma[t] = std::max(least_weight, gamma[t] - rate_ * std::copysign(norms_[t], excess));
        }
        gamma *= static_cast<double>(tasks) / gamma.sum();
    }

    void persist(StateStream& stream) { stream(first_losses_, norms_, ratios_); }

private:
    static constexpr double tiny = 1e-12;
    static constexpr double least_weight = 1e-3; ///< a step could otherwise make a weight negative

    double asymmetry_;
    double rate_;
    Eigen::VectorXd first_losses_;
    Eigen::VectorXd norms_;
    Eigen::VectorXd ratios_;
};

static_assert(TaskWeighting<GradNorm>);

} // namespace miracle
