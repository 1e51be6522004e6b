#pragma once

#include <miracle/core/error.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <functional>
#include <span>

namespace miracle {

/// What an outcome is, and so what a score means: a mean, a logit or a log hazard.
enum class Family { gaussian, binary, cox };

inline constexpr std::array<std::string_view, 3> family_names{"gaussian", "binary", "cox"};
constexpr std::string_view name(Family family) { return family_names[static_cast<std::size_t>(family)]; }

/// The outcomes of the scored samples.
struct Targets {
    std::span<const double> value;    ///< a trait, 0 or 1, or a time
    std::span<const double> event{};  ///< survival only: 1 for an event, 0 if censored
    std::span<const Index> by_time{}; ///< survival only: the samples in ascending order of time
};

/// Where a loss writes its derivatives in each score. Either may be empty, and is then not wanted.
struct Derivatives {
    std::span<double> gradient{};
    std::span<double> curvature{}; ///< the Hessian's diagonal, or a positive bound on it
};

/// A loss policy: the mean loss of some scores, with its derivatives.
template <class L>
concept Loss =
    std::copy_constructible<L> && requires(const L& loss, std::span<const double> scores,
                                           const Targets& targets, const Derivatives& derivatives) {
        { loss.family() } -> std::same_as<Family>;
        { loss.evaluate(scores, targets, derivatives) } -> std::convertible_to<double>;
    };

inline double sigmoid(double x) { return x > 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x)); }
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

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
            evaluate_ = [loss](std::span<const double> scores, const Targets& targets,
                               const Derivatives& derivatives) {
                return loss.evaluate(scores, targets, derivatives);
            };
        }
    }

    Family family() const { return family_; }
    double evaluate(std::span<const double> scores, const Targets& targets,
                    const Derivatives& derivatives) const {
        return evaluate_(scores, targets, derivatives);
    }

private:
    Family family_;
    std::function<double(std::span<const double>, const Targets&, const Derivatives&)> evaluate_;
};

static_assert(Loss<SquaredError> && Loss<CrossEntropy> && Loss<AnyLoss>);

} // namespace miracle
