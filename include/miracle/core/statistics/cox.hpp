#pragma once

#include <miracle/core/statistics/loss.hpp>

namespace miracle {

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
        Entries leaving(targets, Direction::descending);
        for_each_tie(targets.value, targets.by_time, Direction::descending, [&](std::span<const Index> tied) {
            leaving.pass(targets.value[tied[0]],
                         [&](Index i) { at_risk = std::max(0.0, at_risk - risk[i]); });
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
        std::vector<double> before(scores.size()); // the cumulative hazard at each row's entry
        Entries entering(targets, Direction::ascending);
        for_each_tie(targets.value, targets.by_time, Direction::ascending, [&](std::span<const Index> tied) {
            entering.pass(targets.value[tied[0]], [&](Index i) { before[i] = cumulative; });
            const auto [hazard, spared] = hazards.back();
            hazards.pop_back();
            cumulative += hazard;
            for (const Index i : tied) {
                const double expected = risk[i] * (cumulative - before[i] - targets.event[i] * spared);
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
        // A row is at risk at the places from first[i] to last[i] of that order; deaths count at a tie's
        // first place.
        Indices first(count);
        Indices last(count);
        Eigen::VectorXd deaths = Eigen::VectorXd::Zero(count);
        Entries entering(targets, Direction::ascending);
        for_each_tie(targets.value, order, Direction::ascending, [&](std::span<const Index> tied) {
            const Index place = tied.data() - order.data();
            entering.pass(targets.value[tied[0]], [&](Index i) { first[i] = place; });
            for (const Index i : tied) deaths[last[i] = place] += targets.event[i];
        });
        const auto over_risk_sets = [&](const Eigen::VectorXd& values) {
            Eigen::VectorXd sums = Eigen::VectorXd::Zero(count);
            for (Index i = 0; i < count; ++i) {
                sums[last[i]] += values[i];
                if (first[i] > 0) sums[first[i] - 1] -= values[i];
            }
            for (Index k = count - 1; k > 0; --k) sums[k - 1] += sums[k];
            return sums;
        };
        const auto while_at_risk = [&](Eigen::VectorXd values) {
            std::partial_sum(values.begin(), values.end(), values.begin());
            Eigen::VectorXd sums(count);
            for (Index i = 0; i < count; ++i)
                sums[i] = values[last[i]] - (first[i] > 0 ? values[first[i] - 1] : 0);
            return sums;
        };
        const Eigen::VectorXd inverse = over_risk_sets(risk).cwiseMax(1e-140).cwiseInverse();
        const Eigen::VectorXd hazard = deaths.cwiseProduct(inverse) / std::max(1.0, deaths.sum());
        const Eigen::VectorXd cumulative = while_at_risk(hazard);
        Eigen::MatrixXd result(count, x.cols());
        for (Index c = 0; c < x.cols(); ++c) {
            const Eigen::VectorXd means = over_risk_sets(risk.cwiseProduct(x.col(c))).cwiseProduct(inverse);
            result.col(c) = risk.cwiseProduct(cumulative.cwiseProduct(x.col(c)) -
                                              while_at_risk(hazard.cwiseProduct(means)));
        }
        return result;
    }
};

static_assert(Loss<Cox>);

} // namespace miracle
