#pragma once

#include <miracle/core/statistics/folds.hpp>
#include <miracle/core/statistics/metrics.hpp>
#include <miracle/core/statistics/survival.hpp>

#include <array>

namespace miracle {

inline double sigmoid(double x) { return x > 0 ? 1 / (1 + std::exp(-x)) : std::exp(x) / (1 + std::exp(x)); }
inline double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
inline double logit(double p) { return std::log(p / (1 - p)); }

/// The values that an outcome may take.
enum class Range {
    number,
    flag,         ///< 0 or 1
    non_negative, ///< such as a count
    time          ///< with event flags. Only differences of scores matter, and only within one model
};

/// How an outcome is brought to the unit scale that the penalties and learning rates assume.
enum class OutcomeScaling {
    none,
    standardise, ///< the loss gets (y − mean) / standard deviation; for an identity link
    offset       ///< the loss gets y itself, and scores that start from link(mean)
};

/// A score of predictions, higher being better.
struct Metric {
    std::string_view key;   ///< in files
    std::string_view label; ///< in sentences
    double (*of)(Values predictions, const Outcome& outcome);
};

/// A family policy: what an outcome is, and what a score means. The defaults describe a trait; a family of
/// your own names itself and changes what differs. Its strings must outlive it, as literals do.
struct Family {
    std::string_view name;
    Range range = Range::number;
    double (*link)(double mean) = [](double mean) { return mean; };
    double (*response)(double score) = [](double score) { return score; }; ///< the link's inverse
    OutcomeScaling scaling = OutcomeScaling::none;
    Metric metric{"r2", "R²", [](Values predictions, const Outcome& outcome) {
                      return r_squared(predictions, outcome.values());
                  }};

    static const Family gaussian, binary, poisson, cox;

    bool operator==(const Family& other) const { return name == other.name; }

    /// Whether the noise has a size of its own, so that only ratios of losses are evidence.
    bool has_dispersion() const { return scaling != OutcomeScaling::none; }
};

/// 1 − the Poisson deviance of predicted means over that of the overall mean.
inline double explained_poisson_deviance(Values means, const Outcome& outcome) {
    detail::require_pairs(means, outcome.values());
    const auto deviance = [](double y, double fitted) {
        return (y > 0 ? y * std::log(y / fitted) : 0) - y + fitted;
    };
    const double overall = mean(outcome.values());
    double left = 0;
    double total = 0;
    for (std::size_t i = 0; i < means.size(); ++i) {
        left += deviance(outcome.values()[i], means[i]);
        total += deviance(outcome.values()[i], overall);
    }
    return total > 0 ? 1 - left / total : missing;
}

inline constexpr Family Family::gaussian{.name = "gaussian", .scaling = OutcomeScaling::standardise};

inline constexpr Family Family::binary{
    .name = "binary",
    .range = Range::flag,
    .link = logit,
    .response = sigmoid,
    .metric = {"auroc", "AUROC", [](Values predictions, const Outcome& outcome) {
                   return auroc(predictions, outcome.values());
               }}};

inline constexpr Family Family::poisson{
    .name = "poisson",
    .range = Range::non_negative,
    .link = [](double mean) { return std::log(mean); },
    .response = [](double score) { return std::exp(score); },
    .scaling = OutcomeScaling::offset,
    .metric = {"d2", "share of deviance explained", explained_poisson_deviance}};

inline constexpr Family Family::cox{
    .name = "cox", .range = Range::time, .metric = {"c_index", "C-index", concordance}};

constexpr std::string_view name(const Family& family) { return family.name; }

inline constexpr std::array families{Family::gaussian, Family::binary, Family::cox, Family::poisson};
inline constexpr std::array family_names{families[0].name, families[1].name, families[2].name,
                                         families[3].name};

/// A built-in family, or one of `own`.
inline Family family_named(std::string_view word, const std::vector<Family>& own = {}) {
    for (const Family& family : own)
        if (family.name == word) return family;
    return families[from_name<std::size_t>(family_names, word, "family")];
}

/// The family's metric of predictions from several folds' models. A log hazard has an arbitrary offset in
/// each model, so only samples of one fold are compared.
inline double held_out_metric(const Family& family, Values predictions, const Outcome& outcome,
                              const Indices& folds) {
    if (family.range != Range::time) return family.metric.of(predictions, outcome);
    double total = 0;
    double pairs = 0;
    for (const Index fold : distinct(folds)) {
        const Indices rows = split_at(folds, fold).held_out;
        const std::vector<double> own = take(predictions, rows);
        const double weight = concordant_pairs(own, outcome.rows(rows)).all;
        if (weight > 0) total += weight * family.metric.of(own, outcome.rows(rows));
        pairs += weight;
    }
    return pairs > 0 ? total / pairs : missing;
}

} // namespace miracle
