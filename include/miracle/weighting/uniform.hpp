#pragma once

#include <miracle/weighting/policy.hpp>

namespace miracle {

/// γ_t = 1/T
struct Uniform {
    static void weigh(const TaskStep& /*step*/, Eigen::VectorXd& gamma, Random& /*random*/) {
        gamma.setConstant(1 / static_cast<double>(gamma.size()));
    }
};

static_assert(TaskWeighting<Uniform>);

} // namespace miracle
