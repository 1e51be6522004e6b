#pragma once

#include <miracle/weighting/grad_norm.hpp>
#include <miracle/weighting/group_dro.hpp>
#include <miracle/weighting/mgda.hpp>
#include <miracle/weighting/pwinval.hpp>
#include <miracle/weighting/random_weights.hpp>
#include <miracle/weighting/uniform.hpp>

#include <array>

namespace miracle {

inline constexpr std::array<std::string_view, 6> weighting_names{"uniform",  "pwinval",  "rw",
                                                                 "groupdro", "gradnorm", "mgda"};

/// A built-in policy with its usual settings; `pwinval` is the one given.
inline AnyWeighting weighting_named(std::string_view word, const PwInVal& pwinval = {}) {
    const std::array<AnyWeighting, weighting_names.size()> policies{Uniform{},  pwinval,    RandomWeights{},
                                                                    GroupDro{}, GradNorm{}, Mgda{}};
    return policies[from_name<std::size_t>(weighting_names, word, "weighting")];
}

} // namespace miracle
