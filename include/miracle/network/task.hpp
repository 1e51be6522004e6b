#pragma once

#include <miracle/core/statistics/family.hpp>
#include <miracle/data/sources.hpp>
#include <miracle/rules/trait_link.hpp>

namespace miracle {

struct Task {
    std::string name;
    Family family = Family::binary;
    Coding covariates{};
    /// The logit, or the trait on its link's scale, is intercept + slope · the score.
    double intercept = 0;
    double slope = 1;
    double neutral = 0;    ///< the logit, or the trait, of a sample about which nothing is known
    double separation = 0; ///< between the mean held-out logits of cases and of controls
    std::shared_ptr<const CellReference> cells{}; ///< gives some of the covariates
    std::string class_of{};                       ///< as in Cohort
    TraitLink trait_link{};
    std::vector<double> shares{}; ///< of each of part_names in its score; empty for the paper's network

    double link(double score) const { return intercept + slope * score; }
    double response_of_link(double value) const { return family.response(trait_link.inverse(value)); }
    double response(double score) const { return response_of_link(link(score)); }

    /// Only cases and controls have controls.
    bool can_be_anchored() const { return family.range == Range::flag && class_of.empty(); }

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
