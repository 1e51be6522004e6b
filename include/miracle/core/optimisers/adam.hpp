#pragma once

#include <miracle/core/kernels/dispatch.hpp>
#include <miracle/core/kernels/math.hpp>
#include <miracle/core/optimisers/group.hpp>

namespace miracle {

struct AdamOptions {
    double beta1 = 0.9;
    double beta2 = 0.999;
    double epsilon = 1e-8;
};

/// m ← β₁ m + (1 − β₁) g;  v ← β₂ v + (1 − β₂) g²;  w ← w − rate m̂ / (√v̂ + ε), where the hats
/// undo the bias of starting at zero.
template <class T>
class Adam {
public:
    explicit Adam(ParameterGroups<T> groups, const AdamOptions& options = {})
        : groups_(std::move(groups)), options_(options) {
        validate(groups_);
        require(options.beta1 >= 0 && options.beta1 < 1 && options.beta2 >= 0 && options.beta2 < 1 &&
                    options.epsilon > 0,
                "Adam needs beta1 and beta2 in [0, 1) and a positive epsilon");
        for (const auto& group : groups_) moments_.resize(moments_.size() + group.parameters.size());
    }

    ParameterGroups<T>& groups() { return groups_; }

    /// Updates what is not frozen, and clears its gradient.
    void step(const Execution& execution = {}) {
        auto next = moments_.begin();
        for (const auto& group : groups_)
            for (auto* parameter : group.parameters) {
                Moments& moments = *next++;
                if (!parameter->is_frozen()) update(execution, group, *parameter, moments);
            }
    }

    /// Saves or restores the rates and the moments; see StateStream.
    template <class Stream>
    void persist(Stream& stream) {
        for (auto& group : groups_) stream(group.rate);
        for (Moments& moments : moments_) stream(moments.first, moments.second, moments.steps);
    }

private:
    struct Moments {
        Buffer<T> first;
        Buffer<T> second;
        double steps = 0;
    };

    void update(const Execution& execution, const ParameterGroup<T>& group, Parameter<T>& parameter,
                Moments& moments) const {
        moments.first.resize(padded<T>(parameter.size()));
        moments.second.resize(moments.first.size());
        ++moments.steps;
        const double root = std::sqrt(1 - std::pow(options_.beta2, moments.steps));
        const auto rate = static_cast<T>(group.rate * root / (1 - std::pow(options_.beta1, moments.steps)));
        const auto epsilon = static_cast<T>(options_.epsilon * root);
        const auto decay = static_cast<T>(group.weight_decay);
        const auto pull1 = static_cast<T>(1 - options_.beta1);
        const auto pull2 = static_cast<T>(1 - options_.beta2);
        T* values = parameter.values().data();
        T* gradient = parameter.gradient().data();
        T* first = moments.first.data();
        T* second = moments.second.data();
        kernels::for_packs<T>(execution, parameter.size(), [=]<class P>(Index i) MIRACLE_KERNEL {
            const P w = P::load(values + i);
            const P g = P::load(gradient + i) + w * decay;
            P m = P::load(first + i);
            P v = P::load(second + i);
            m += (g - m) * pull1;
            v += (g * g - v) * pull2;
            m.store(first + i);
            v.store(second + i);
            (w - m * rate / (kernels::sqrt(v) + epsilon)).store(values + i);
            P::all(0).store(gradient + i);
        });
    }

    ParameterGroups<T> groups_;
    AdamOptions options_;
    std::vector<Moments> moments_;
};

} // namespace miracle
