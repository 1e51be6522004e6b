#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/support/checkpoint.hpp>
#include <miracle/core/support/random.hpp>

#include <any>
#include <concepts>

namespace miracle {

/// Over which parameters a policy wants each task's gradient. Each costs a backward pass per task.
enum class TaskGradients { none, last_shared_layer, all_shared };

/// What a weighting policy sees before each training step. Vectors have one entry per task.
struct TaskStep {
    Eigen::VectorXd losses;              ///< on this batch; 0 for an absent task
    Eigen::VectorXd present;             ///< 1 if the batch has a sample of the task, else 0
    Eigen::VectorXd validation_accuracy; ///< after the last epoch; for a trait, R² limited to [0, 1]
    Eigen::MatrixXd gradients;           ///< of the unweighted losses, parameters × tasks, if asked for
};

/// A task-weighting policy sets γ, which holds its last values and starts at 1/T. Each network
/// trains with its own copy of the policy. To get gradients, add `TaskGradients gradients() const`. A policy
/// that changes as it runs needs `void persist(StateStream&)` to be checkpointed.
template <class W>
concept TaskWeighting =
    std::copy_constructible<W> && requires(W& policy, const TaskStep& step, Eigen::VectorXd& gamma,
                                           Random& random) { policy.weigh(step, gamma, random); };

template <TaskWeighting W>
TaskGradients gradients_wanted(const W& policy) {
    if constexpr (requires { policy.gradients(); }) return policy.gradients();
    else return TaskGradients::none;
}

template <TaskWeighting W>
void persist_policy(W& policy, StateStream& stream) {
    constexpr bool is_constant = requires(const W& constant, const TaskStep& step, Eigen::VectorXd& gamma,
                                          Random& random) { constant.weigh(step, gamma, random); };
    if constexpr (requires { policy.persist(stream); }) policy.persist(stream);
    else
        require(
            is_constant,
            "checkpoints need a weighting policy whose weigh() is const, or that has persist(StateStream&)");
}

/// Holds any policy, for a choice made at run time.
class AnyWeighting {
public:
    template <class W>
        requires(!std::same_as<W, AnyWeighting> && TaskWeighting<W>)
    AnyWeighting(W policy)
        : gradients_(gradients_wanted(policy)), policy_(std::move(policy)),
          weigh_([](std::any& held, const TaskStep& step, Eigen::VectorXd& gamma, Random& random) {
              std::any_cast<W&>(held).weigh(step, gamma, random);
          }),
          persist_(
              [](std::any& held, StateStream& stream) { persist_policy(std::any_cast<W&>(held), stream); }) {}

    TaskGradients gradients() const { return gradients_; }
    void weigh(const TaskStep& step, Eigen::VectorXd& gamma, Random& random) {
        weigh_(policy_, step, gamma, random);
    }
    void persist(StateStream& stream) { persist_(policy_, stream); }

private:
    TaskGradients gradients_;
    std::any policy_;
    void (*weigh_)(std::any&, const TaskStep&, Eigen::VectorXd&, Random&);
    void (*persist_)(std::any&, StateStream&);
};

static_assert(TaskWeighting<AnyWeighting>);

} // namespace miracle
