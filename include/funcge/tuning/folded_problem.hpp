#pragma once

#include <funcge/solvers/problem.hpp>
#include <miracle/core/statistics/folds.hpp>

#include <functional>

namespace funcge {

/// A problem cut into folds. A setting is judged by the loss of the held-out scores.
class FoldedProblem {
public:
    struct Fold {
        LinearProblem training;
        Design held_out;
        Indices held_out_rows;
    };

    FoldedProblem(LinearProblem problem, const Indices& fold_of, const Execution& execution)
        : whole(std::move(problem)), fold_of_(fold_of), execution_(execution) {
        for (const Index fold : distinct(fold_of)) {
            const miracle::Split split = miracle::split_at(fold_of, fold);
            folds.push_back({whole.take(split.kept), whole.design.take(split.held_out), split.held_out});
        }
    }

    LinearProblem whole;
    std::vector<Fold> folds;

    Index count() const { return std::ssize(folds); }

    void set(const Shrinkage& shrinkage) {
        whole.shrinkage = shrinkage;
        for (Fold& fold : folds) fold.training.shrinkage = shrinkage;
    }

    void set_loss(const AnyLoss& loss) {
        whole.loss = loss;
        for (Fold& fold : folds) fold.training.loss = loss;
    }

    template <class Job>
    void for_each(const Job& job) const {
        miracle::parallel_jobs(execution_, count(), job);
    }

    /// `predict(fold number)` gives that fold's held-out scores; the calls run side by side.
    double pooled_loss(const std::function<VectorXd(Index)>& predict) const {
        VectorXd pooled(whole.design.rows());
        for_each([&](Index f) {
            const VectorXd scores = predict(f);
            for (Index i = 0; i < scores.size(); ++i) pooled[folds[f].held_out_rows[i]] = scores[i];
        });
        const double loss = held_out_loss(whole.loss, as_values(pooled), whole.outcome, fold_of_);
        return is_finite(loss) ? loss : 1e100;
    }

private:
    Indices fold_of_;

    Execution execution_;
};

} // namespace funcge
