#pragma once

#include <miracle/core/optimisers/group.hpp>
#include <miracle/core/support/execution.hpp>

#include <utility>

namespace miracle {

/// v ← momentum v + g;  w ← w − rate v.
template <class T>
class Sgd {
public:
    explicit Sgd(ParameterGroups<T> groups, double momentum = 0)
        : groups_(std::move(groups)), momentum_(static_cast<T>(momentum)) {
        validate(groups_);
        require(momentum >= 0 && momentum < 1, "momentum must lie in [0, 1), not ", momentum);
        for (const auto& group : groups_) velocities_.resize(velocities_.size() + group.parameters.size());
    }

    ParameterGroups<T>& groups() { return groups_; }

    /// Updates what is not frozen, and clears its gradient.
    void step(const Execution& /*execution*/ = {}) {
        auto next = velocities_.begin();
        for (const auto& group : groups_)
            for (auto* parameter : group.parameters) {
                Buffer<T>& velocity = *next++;
                if (parameter->is_frozen()) continue;
                const auto rate = static_cast<T>(group.rate);
                const auto decay = static_cast<T>(group.weight_decay);
                T* w = parameter->values().data();
                T* gradient = parameter->gradient().data();
                velocity.resize(parameter->size());
                for (Index i = 0; i < parameter->size(); ++i) {
                    velocity[i] = momentum_ * velocity[i] + std::exchange(gradient[i], T{0}) + decay * w[i];
                    w[i] -= rate * velocity[i];
                }
            }
    }

private:
    ParameterGroups<T> groups_;
    T momentum_;
    std::vector<Buffer<T>> velocities_;
};

} // namespace miracle
