#pragma once

#include <miracle/weighting/policy.hpp>

namespace miracle {

/// RW (Lin et al. 2022): γ is the softmax of fresh N(0, 1) draws at each step.
struct RandomWeights {
    static void weigh(const TaskStep& /*step*/, Eigen::VectorXd& gamma, Random& random) {
        for (double& weight : gamma) weight = std::exp(random.normal());
        gamma /= gamma.sum();
    }
};

static_assert(TaskWeighting<RandomWeights>);

} // namespace miracle
