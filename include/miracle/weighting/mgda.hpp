#pragma once

#include <miracle/weighting/policy.hpp>

namespace miracle {

/// MGDA (Sener & Koltun 2018): the γ on the simplex that minimises ‖Σ γ_t ∇L_t‖ over the shared
/// parameters. An absent task gets 0.
class Mgda {
public:
    static TaskGradients gradients() { return TaskGradients::all_shared; }

    /// Frank–Wolfe steps that move weight between two tasks, which converge linearly.
    void weigh(const TaskStep& step, Eigen::VectorXd& gamma, Random& /*random*/) {
        const Index tasks = gamma.size();
        gram_.resize(tasks, tasks);
        for (Index a = 0; a < tasks; ++a)
            for (Index b = 0; b <= a; ++b)
                gram_(a, b) = gram_(b, a) = step.gradients.col(a).dot(step.gradients.col(b));
        gamma = step.present / std::max(1.0, step.present.sum());
        slopes_.resize(tasks);
        for (Index t = 0; t < tasks; ++t) slopes_[t] = gram_.col(t).dot(gamma);
        for (int iteration = 0; iteration < 1000; ++iteration) {
            Index from = -1;
            Index to = -1;
            for (Index t = 0; t < tasks; ++t) {
                if (gamma[t] > 0 && (from < 0 || slopes_[t] > slopes_[from])) from = t;
                if (step.present[t] != 0 && (to < 0 || slopes_[t] < slopes_[to])) to = t;
            }
            if (from < 0 || slopes_[from] - slopes_[to] <= 1e-10 * gram_.trace()) return;
            const double distance = gram_(from, from) + gram_(to, to) - 2 * gram_(from, to);
            const double amount =
                distance > 0 ? std::min(gamma[from], (slopes_[from] - slopes_[to]) / distance) : gamma[from];
            gamma[from] -= amount;
            gamma[to] += amount;
            for (Index t = 0; t < tasks; ++t) slopes_[t] += amount * (gram_(t, to) - gram_(t, from));
        }
    }

    static void persist(StateStream& /*stream*/) {} // the members are only scratch space

private:
    Eigen::MatrixXd gram_;
    Eigen::VectorXd slopes_;
};

static_assert(TaskWeighting<Mgda>);

} // namespace miracle
