#pragma once

#include <miracle/core/autodiff/parameter.hpp>

#include <algorithm>

namespace miracle {

/// Parameters that share a learning rate. They must outlive the optimiser.
template <class T>
struct ParameterGroup {
    Parameters<T> parameters;
    double rate = 1e-3;
    double weight_decay = 0; ///< adds weight_decay · w to the gradient: the penalty ½ decay ‖w‖²
};

template <class T>
using ParameterGroups = std::vector<ParameterGroup<T>>;

template <class T>
void validate(const ParameterGroups<T>& groups) {
    for (const auto& group : groups) {
        require(is_finite(group.rate) && group.rate >= 0, "a learning rate cannot be ", group.rate);
        require(is_finite(group.weight_decay) && group.weight_decay >= 0, "a weight decay cannot be ",
                group.weight_decay);
        for (const auto* parameter : group.parameters) {
            Index places = 0;
            for (const auto& other : groups)
                places += std::count(other.parameters.begin(), other.parameters.end(), parameter);
            require(places == 1, "an optimiser was given one parameter ", places, " times");
        }
    }
}

} // namespace miracle
