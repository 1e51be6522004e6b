#pragma once

#include <miracle/core/statistics/loss_check.hpp>
#include <miracle/core/statistics/variables.hpp>

namespace miracle {

namespace detail {
/// factor (loss(scores + offset) − floor)
struct OffsetLoss {
    AnyLoss loss;
    double offset;
    double factor = 1;
    double floor = 0;

    Family family() const { return loss.family(); }

    double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) const {
        thread_local std::vector<double> shifted; // so that a warm training step allocates nothing
        shifted.assign(scores.begin(), scores.end());
        for (double& score : shifted) score += offset;
        const double value = loss.evaluate(shifted, targets, derivatives);
        for (double& slope : derivatives.gradient) slope *= factor;
        for (double& curvature : derivatives.curvature) curvature *= factor;
        return factor * (value - floor);
    }
};
} // namespace detail

/// Fails unless every value lies in the family's range and there is something to learn.
inline void check_outcome(const Family& family, const Outcome& outcome, const std::string& what) {
    const bool is_time = family.range == Range::time;
    require(is_time != outcome.events().empty(),
            is_time ? "the Cox loss needs event flags" : "event flags go with the Cox loss only");
    for (const double value : outcome.values())
        if (!is_finite(value) || (value < 0 && (is_time || family.range == Range::non_negative)))
            fail(what, " cannot be ", value);
    if (family.range != Range::flag && !is_time) {
        if (distinct(outcome.values()).size() < 2) fail(what, " is constant");
        return require_moderate(outcome.values(), what);
    }
    const std::vector<double>& flags = is_time ? outcome.events() : outcome.values();
    for (const double flag : flags)
        if (flag != 0 && flag != 1)
            fail(is_time ? "an event flag" : "a binary outcome", " is 0 or 1, not ", flag);
    const auto ones = std::ranges::count(flags, 1.0);
    if (is_time && ones == 0) fail("all ", flags.size(), " times are censored; a Cox model needs events");
    if (!is_time && (ones == 0 || ones == outcome.size()))
        fail(what, " has a single class: all ", flags.size(), " rows are ", ones == 0 ? "controls" : "cases");
}

/// Any scaled outcome as one standardised number: what its loss would have a constant score follow.
inline Eigen::VectorXd working_label(const AnyLoss& loss, const Outcome& outcome) {
    std::vector<double> slopes(outcome.size());
    loss.evaluate(std::vector<double>(outcome.size()), outcome.targets(), {.gradient = slopes});
    return centred(slopes) / -(standard_deviation(slopes) + 1e-100);
}

/// An outcome's scaling, by its family's rule. A model learns a score s under `loss` on scaled(outcome), and
/// reports intercept + slope · s.
struct OutcomeScale {
    AnyLoss loss;
    double intercept = 0;
    double slope = 1;

    /// Checks the outcome and the loss too. `what` names the outcome in messages.
    OutcomeScale(const AnyLoss& given, const Outcome& outcome, const std::string& what) : loss(given) {
        const Family family = given.family();
        check_outcome(family, outcome, what);
        if (family.has_dispersion()) intercept = family.link(mean(outcome.values()));
        if (family.scaling == OutcomeScaling::standardise) slope = standard_deviation(outcome.values());
        if (family.scaling == OutcomeScaling::offset) loss = offset_loss(given, outcome);
        const Outcome targets = scaled(outcome);
        check_derivatives(loss, targets.targets());
        check_link(loss, targets.targets());
    }

    Outcome scaled(const Outcome& outcome) const {
        if (loss.family().scaling != OutcomeScaling::standardise) return outcome;
        std::vector<double> values = outcome.values();
        for (double& value : values) value = (value - intercept) / slope;
        return Outcome(std::move(values));
    }

private:
    /// At a score of zero its curvature is 1, and for a perfect fit its value is 0.
    AnyLoss offset_loss(const AnyLoss& given, const Outcome& outcome) const {
        std::vector<double> scores(outcome.size(), intercept);
        std::vector<double> curvature(outcome.size());
        given.evaluate(scores, outcome.targets(), {.curvature = curvature});
        const double centre = mean(outcome.values());
        for (Index i = 0; i < outcome.size(); ++i) // just inside the range, where the link is finite
            scores[i] = given.family().link(outcome.values()[i] + 1e-12 * (centre - outcome.values()[i]));
        return detail::OffsetLoss{given, intercept, 1 / sum(curvature),
                                  given.evaluate(scores, outcome.targets(), {})};
    }
};

} // namespace miracle
