#pragma once

#include <miracle/core/statistics/loss.hpp>

namespace miracle {

enum class Ties { efron, breslow };
inline constexpr std::array<std::string_view, 2> ties_names{"efron", "breslow"};

/// The negative log partial likelihood per event, in linear time and memory. With d events at one
/// time, Efron's form takes l/d of their risk out of the risk set for the l-th; Breslow's takes none.
struct Cox {
    Ties ties = Ties::efron;

    static Family family() { return Family::cox; }

    double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) const {
        require(targets.event.size() == scores.size() && targets.by_time.size() == scores.size(),
                "the Cox loss needs an event flag for each time");
        const double events = as_vector(targets.event).sum();
        const double share = events > 0 ? 1 / events : 0;
        const double top = as_vector(scores).maxCoeff();
        const Eigen::VectorXd risk = relative_risks(scores);
        // Of each time: Σ 1/denominator, and the part of it that its own events are spared.
        std::vector<std::pair<double, double>> hazards;
        hazards.reserve(scores.size());
        double loss = 0;
        double at_risk = 0;
        for_each_tie(targets.value, targets.by_time, Direction::descending, [&](std::span<const Index> tied) {
            int deaths = 0;
            double dying = 0;
            for (const Index i : tied) {
                at_risk += risk[i];
                if (targets.event[i] == 0) continue;
                ++deaths;
                dying += risk[i];
                loss -= scores[i] - top;
            }
            auto& [hazard, spared] = hazards.emplace_back(0, 0);
            for (int l = 0; l < deaths; ++l) {
                const double gone = ties == Ties::efron ? static_cast<double>(l) / deaths : 0;
                const double denominator = at_risk - gone * dying;
                loss += std::log(denominator);
                hazard += 1 / denominator;
                spared += gone / denominator;
            }
        });
        double cumulative = 0;
        for_each_tie(targets.value, targets.by_time, Direction::ascending, [&](std::span<const Index> tied) {
            const auto [hazard, spared] = hazards.back();
            hazards.pop_back();
            cumulative += hazard;
            for (const Index i : tied) {
                const double expected = risk[i] * (cumulative - targets.event[i] * spared);
                if (!derivatives.gradient.empty())
                    derivatives.gradient[i] = share * (expected - targets.event[i]);
                if (!derivatives.curvature.empty()) derivatives.curvature[i] = share * expected;
            }
        });
        return share * loss;
    }

    /// H X, with H the Hessian of Breslow's loss in the scores, in linear time. Efron's is close enough
    /// to share it in a Newton step.
    static Eigen::MatrixXd hessian_times(Values scores, const Targets& targets, const Eigen::MatrixXd& x) {
        const Eigen::VectorXd risk = relative_risks(scores);
        const Index count = risk.size();
        const auto order = targets.by_time;
        // At the first of each run of tied samples: deaths / at risk, and 1 / at risk.
        Eigen::VectorXd hazard = Eigen::VectorXd::Zero(count);
        Eigen::VectorXd inverse = hazard;
        double at_risk = 0;
        const double events = std::max(1.0, as_vector(targets.event).sum());
        for_each_tie(targets.value, targets.by_time, Direction::descending, [&](std::span<const Index> tied) {
            const Index first = tied.data() - order.data();
            for (const Index i : tied) at_risk += risk[i];
            for (const Index i : tied) hazard[first] += targets.event[i] / (at_risk * events);
            inverse[first] = 1 / at_risk;
        });
        Eigen::MatrixXd result(count, x.cols());
        Eigen::VectorXd mean(count);
        for (Index c = 0; c < x.cols(); ++c) {
            double sum = 0;
            for (Index k = count - 1; k >= 0; --k)
                mean[k] = (sum += risk[order[k]] * x(order[k], c)) * inverse[k];
            double cumulative = 0;
            double expected = 0;
            for (Index k = 0; k < count; ++k) {
                cumulative += hazard[k];
                expected += hazard[k] * mean[k];
                result(order[k], c) = risk[order[k]] * (cumulative * x(order[k], c) - expected);
            }
        }
        return result;
    }
};

static_assert(Loss<Cox>);

} // namespace miracle
