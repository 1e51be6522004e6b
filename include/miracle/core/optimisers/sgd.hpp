#pragma once

#include <miracle/core/execution.hpp>
#include <miracle/core/optimisers/group.hpp>

namespace miracle {

/// v ← momentum v + g;  w ← w − rate v.
template <class T>
class Sgd {
public:
    explicit Sgd(ParameterGroups<T> groups, double momentum = 0)
        : groups_(std::move(groups)), momentum_(static_cast<T>(momentum)) {
        validate(groups_);
        require(momentum >= 0 && momentum < 1, "momentum must lie in [0, 1), not ", momentum);
        for (const auto& group : groups_)
            for (const auto* parameter : group.parameters)
                velocities_.push_back(Vector<T>::Zero(parameter->size()));
    }

    ParameterGroups<T>& groups() { return groups_; }

    /// Updates what is not frozen, and clears its gradient.
    void step(const Execution& /*execution*/ = {}) {
        auto next = velocities_.begin();
        for (const auto& group : groups_)
            for (auto* parameter : group.parameters) {
                Vector<T>& velocity = *next++;
                if (parameter->is_frozen()) continue;
                velocity = momentum_ * velocity + parameter->gradient() +
                           static_cast<T>(group.weight_decay) * parameter->values();
                parameter->values() -= static_cast<T>(group.rate) * velocity;
                parameter->gradient().setZero();
            }
    }

private:
    ParameterGroups<T> groups_;
    T momentum_;
    std::vector<Vector<T>> velocities_;
};

} // namespace miracle
