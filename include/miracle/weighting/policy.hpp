#pragma once

#include <miracle/core/random.hpp>

#include <Eigen/Core>

#include <concepts>
#include <functional>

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
/// trains with its own copy of the policy. To get gradients, add `TaskGradients gradients() const`.
template <class W>
concept TaskWeighting =
    std::copy_constructible<W> && requires(W& policy, const TaskStep& step, Eigen::VectorXd& gamma,
                                           Random& random) { policy.weigh(step, gamma, random); };

template <TaskWeighting W>
TaskGradients gradients_wanted(const W& policy) {
    if constexpr (requires { policy.gradients(); }) return policy.gradients();
    else return TaskGradients::none;
}

/// Holds any policy, for a choice made at run time.
class AnyWeighting {
public:
    template <class W>
        requires(!std::same_as<W, AnyWeighting> && TaskWeighting<W>)
    AnyWeighting(W policy) // NOLINT(google-explicit-constructor)
        : gradients_(gradients_wanted(policy)),
          weigh_([policy](const TaskStep& step, Eigen::VectorXd& gamma, Random& random) mutable {
              policy.weigh(step, gamma, random);
          }) {}

    TaskGradients gradients() const { return gradients_; }
    void weigh(const TaskStep& step, Eigen::VectorXd& gamma, Random& random) { weigh_(step, gamma, random); }

private:
    TaskGradients gradients_;
    std::function<void(const TaskStep&, Eigen::VectorXd&, Random&)> weigh_;
};

static_assert(TaskWeighting<AnyWeighting>);

} // namespace miracle
