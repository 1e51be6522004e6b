#pragma once

#include <miracle/core/statistics/family.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <functional>
#include <span>

namespace miracle {

/// Where a loss writes its derivatives in each score. Either may be empty, and is then not wanted.
struct Derivatives {
    std::span<double> gradient{};
    std::span<double> curvature{}; ///< the Hessian's diagonal, or a positive bound on it
};

/// A loss policy: the mean loss of some scores, with its derivatives. One whose Hessian H is not diagonal may
/// add `MatrixXd hessian_times(Values scores, const Targets&, const MatrixXd& x) const`, which gives H x.
template <class L>
concept Loss =
    std::copy_constructible<L> && requires(const L& loss, std::span<const double> scores,
                                           const Targets& targets, const Derivatives& derivatives) {
        { loss.family() } -> std::same_as<Family>;
        { loss.evaluate(scores, targets, derivatives) } -> std::convertible_to<double>;
    };

/// One sample's loss and its first two derivatives in the score.
struct PointLoss {
    double value;
    double slope;
    double curvature;
};

/// Evaluates a loss that is a mean of point(score, target) over samples.
template <class Point>
double mean_loss(std::span<const double> scores, const Targets& targets, const Derivatives& derivatives,
                 const Point& point) {
    require(scores.size() == targets.value.size(), "a loss got ", scores.size(), " scores for ",
            targets.value.size(), " targets");
    const double share = 1 / static_cast<double>(scores.size());
    double sum = 0;
    for (std::size_t i = 0; i < scores.size(); ++i) {
        const PointLoss loss = point(scores[i], targets.value[i]);
        sum += loss.value;
        if (!derivatives.gradient.empty()) derivatives.gradient[i] = share * loss.slope;
        if (!derivatives.curvature.empty()) derivatives.curvature[i] = share * loss.curvature;
    }
    return share * sum;
}

/// (score − y)²
struct SquaredError {
    static Family family() { return Family::gaussian; }
    static double evaluate(std::span<const double> scores, const Targets& targets,
                           const Derivatives& derivatives) {
        return mean_loss(scores, targets, derivatives, [](double score, double y) {
            return PointLoss{(score - y) * (score - y), 2 * (score - y), 2};
        });
    }
};

/// log(1 + exp(score)) − y score, for a logit and a label from 0 to 1.
struct CrossEntropy {
    static Family family() { return Family::binary; }
    static double evaluate(std::span<const double> scores, const Targets& targets,
                           const Derivatives& derivatives) {
        return mean_loss(scores, targets, derivatives, [](double score, double y) {
            require(is_finite(y) && y >= 0 && y <= 1, "CrossEntropy: a case is 1 and a control 0, not ", y);
            const double p = sigmoid(score);
            return PointLoss{softplus(score) - y * score, p - y, p * (1 - p)};
        });
    }
};

/// exp(score) − y score, for a log mean and a count.
struct Poisson {
    static Family family() { return Family::poisson; }
    static double evaluate(std::span<const double> scores, const Targets& targets,
                           const Derivatives& derivatives) {
        return mean_loss(scores, targets, derivatives, [](double score, double y) {
            const double expected = std::exp(score);
            return PointLoss{expected - y * score, expected - y, expected};
        });
    }
};

/// Holds any loss policy, for tasks that differ in theirs. The one indirect call per batch costs
/// nothing measurable.
class AnyLoss {
public:
    template <class L>
        requires(!std::same_as<L, AnyLoss> && std::is_class_v<L>)
    AnyLoss(L loss) {
        // As a constraint, this would fail with no more than "could not convert".
        static_assert(Loss<L>);
        if constexpr (Loss<L>) {
            family_ = loss.family();
            if constexpr (requires { Ties{loss.ties}; }) ties_ = loss.ties;
            evaluate_ = [loss](std::span<const double> scores, const Targets& targets,
                               const Derivatives& derivatives) {
                return loss.evaluate(scores, targets, derivatives);
            };
            if constexpr (requires { &L::hessian_times; })
                hessian_times_ = [loss](Values scores, const Targets& targets, const Eigen::MatrixXd& x) {
                    return loss.hessian_times(scores, targets, x);
                };
        }
    }

    Family family() const { return family_; }
    Ties ties() const { return ties_; } ///< of a loss for survival
    double evaluate(std::span<const double> scores, const Targets& targets,
                    const Derivatives& derivatives) const {
        if (targets.offset.empty()) return evaluate_(scores, targets, derivatives);
        return evaluate_(as_values(as_vector(scores) + as_vector(targets.offset)), without_offsets(targets),
                         derivatives);
    }

    /// H x, by the policy's own Hessian, or else by its curvatures.
    Eigen::MatrixXd hessian_times(Values scores, const Targets& targets, const Eigen::MatrixXd& x) const {
        if (!targets.offset.empty())
            return hessian_times(as_values(as_vector(scores) + as_vector(targets.offset)),
                                 without_offsets(targets), x);
        if (hessian_times_) return hessian_times_(scores, targets, x);
        std::vector<double> curvature(scores.size());
        evaluate_(scores, targets, {.curvature = curvature});
        return as_vector(curvature).asDiagonal() * x;
    }

private:
    static Targets without_offsets(Targets targets) {
        targets.offset = {};
        return targets;
    }

    Family family_;
    Ties ties_ = Ties::breslow;
    std::function<Eigen::MatrixXd(Values, const Targets&, const Eigen::MatrixXd&)> hessian_times_;
    std::function<double(std::span<const double>, const Targets&, const Derivatives&)> evaluate_;
};

/// The loss of scores from several folds' models. A log hazard has an arbitrary offset in each, so a risk set
/// then holds one fold's rows.
inline double held_out_loss(const AnyLoss& loss, Values scores, const Outcome& outcome,
                            const Indices& folds) {
    if (loss.family().range != Range::time) return loss.evaluate(scores, outcome.targets(), {});
    double total = 0;
    for (const Index fold : distinct(folds)) {
        const Indices rows = split_at(folds, fold).held_out;
        const Outcome own = outcome.rows(rows);
        if (own.count() > 0) total += own.count() * loss.evaluate(take(scores, rows), own.targets(), {});
    }
    return total / outcome.count();
}

static_assert(Loss<SquaredError> && Loss<CrossEntropy> && Loss<Poisson> && Loss<AnyLoss>);

} // namespace miracle
