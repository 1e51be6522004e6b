#pragma once

#include <miracle/weighting/policy.hpp>

namespace miracle {

/// GroupDRO (Sagawa et al. 2020): γ_t ← γ_t exp(η L_t), normalised. An absent task has L_t = 0.
class GroupDro {
public:
    explicit GroupDro(double step_size = 0.01) : step_size_(step_size) {
        require(is_finite(step_size) && step_size >= 0, "GroupDRO's step size cannot be ", step_size);
    }

    /// The state is kept as logarithms, so that a weight that underflows can still recover.
    void weigh(const TaskStep& step, Eigen::VectorXd& gamma, Random& /*random*/) {
        if (logarithms_.size() == 0) logarithms_ = gamma.array().log();
        logarithms_ += step_size_ * step.losses;
        logarithms_.array() -= logarithms_.maxCoeff();
        gamma = logarithms_.array().exp();
        gamma /= gamma.sum();
    }

    void persist(StateStream& stream) { stream(logarithms_); }

private:
    double step_size_;
    Eigen::VectorXd logarithms_;
};

static_assert(TaskWeighting<GroupDro>);

} // namespace miracle
