#pragma once

#include <miracle/core/statistics/family.hpp>
#include <miracle/data/sources.hpp>
#include <miracle/network/familiarity.hpp>

namespace miracle {

struct Task {
    std::string name;
    Family family = Family::binary;
    Coding covariates{};
    /// The logit, or the trait, is intercept + slope · (the members' mean score).
    double intercept = 0;
    double slope = 1;
    Familiarity familiarity{};
    double neutral = 0;    ///< the logit, or the trait, of a sample about which nothing is known
    double separation = 0; ///< between the mean held-out logits of cases and of controls
    std::shared_ptr<const CellReference> cells{}; ///< gives some of the covariates
    std::string class_of{};                       ///< as in Cohort

    double link(double score) const { return intercept + slope * score; }
    double response(double score) const { return family.response(link(score)); }

    /// The logit, or the trait, that is reported at some distance from the training samples. An extreme trait
    /// lies far
    /// out by right, so only a logit is doubted by degrees.
    double judged(double link, double distance) const {
        if (!familiarity.is_known()) return link;
        if (!familiarity.can_judge(distance)) return neutral;
        return family.range == Range::flag ? neutral + familiarity.credible(link - neutral, distance) : link;
    }

    /// Makes it a task for another study, whose controls have this mean score. Only a part of an effect
    /// replicates, so cases are expected that much nearer to the controls; and their share is unknown, so the
    /// odds start even.
    void anchor(double controls_score) {
        constexpr double replicating = 0.6;
        slope *= replicating;
        intercept = -slope * controls_score - replicating * replicating * separation / 2;
        neutral = 0;
    }

    /// Whether the model finds this covariate from the betas alone.
    static bool is_derived(const std::string& covariate) {
        return covariate == source_covariate ||
               (covariate.starts_with('(') && covariate.ends_with(" fraction)"));
    }
};

} // namespace miracle
