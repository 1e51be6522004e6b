#pragma once

#include <miracle/core/statistics/association.hpp>
#include <miracle/core/statistics/loss.hpp>
#include <miracle/core/statistics/metrics.hpp>

#include <map>

namespace miracle {

/// Scores of held-out predictions, averaged over repeats. Those of the other family are missing.
struct Scores {
    double auroc = missing;       ///< over the pairs of a case and a control that share a fold
    double auroc_lower = missing; ///< a 95% interval
    double auroc_upper = missing;
    double pooled_auroc =
        missing; ///< over all pairs; biased down in small cohorts, whose folds' intercepts differ
    double average_precision = missing;
    double accuracy = missing;
    double balanced_accuracy = missing;
    double brier = missing;
    double r2 = missing;
    double rmse = missing;
    double mae = missing;       ///< the mean absolute error
    double mae_lower = missing; ///< a 95% interval, by a bootstrap of the units
    double mae_upper = missing;
    double correlation = missing;

    double metric = missing; ///< the family's own: the AUROC above, R², the C-index within folds, and so on
    // For a baseline: the model's metric less this one's, with a 95% interval from the same resamples of
    // both.
    double lead = missing;
    double lead_lower = missing;
    double lead_upper = missing;
};

/// One repeat: a fold and a prediction for each sample.
struct HeldOut {
    Indices folds;
    std::vector<double> predictions;
};

namespace detail {
/// A repeat's AUROC within folds, or over all pairs if no fold has both classes.
inline double within_fold_auroc(const HeldOut& repeat, Values labels) {
    double concordant = 0;
    double pairs = 0;
    for (const Index fold : distinct(repeat.folds)) {
        const Indices rows = split_at(repeat.folds, fold).held_out;
        const std::vector<double> own = take(labels, rows);
        if (!has_both_classes(own)) continue;
        const double cases = as_vector(own).sum();
        const double count = cases * (static_cast<double>(own.size()) - cases);
        concordant += count * auroc(take(repeat.predictions, rows), own);
        pairs += count;
    }
    return pairs > 0 ? concordant / pairs : auroc(repeat.predictions, labels);
}

/// Wilson's interval at the sample size that DeLong's variance implies, with a unit's samples as one
/// cluster. That variance is noisy with few cases and zero at an AUROC of 1, so Newcombe's is its floor.
inline void add_interval(Scores& scores, const Eigen::VectorXd& placed, Values labels, const Indices& units) {
    const double cases = as_vector(labels).sum();
    const double controls = static_cast<double>(labels.size()) - cases;
    std::map<Index, double> influence;
    for (Index i = 0; i < placed.size(); ++i)
        influence[units[i]] += (placed[i] - scores.pooled_auroc) / (labels[i] == 1 ? cases : controls);
    double variance = 0;
    for (const auto& unit : influence) variance += unit.second * unit.second;
    std::array<Indices, 2> units_of_class;
    for (std::size_t i = 0; i < labels.size(); ++i)
        units_of_class[labels[i] == 1 ? 1 : 0].push_back(units[i]);
    const auto m = static_cast<double>(distinct(units_of_class[0]).size());
    const auto n = static_cast<double>(distinct(units_of_class[1]).size());
    const double a = scores.pooled_auroc;
    const double newcombe = (1 + ((m + n) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))) / (m * n);
    const double pull =
        std::pow(normal_quantile(0.975), 2) * std::max(newcombe, variance / (a * (1 - a) + 1e-9));
    const double half = std::sqrt(pull * scores.auroc * (1 - scores.auroc) + pull * pull / 4);
    scores.auroc_lower = std::max(0.0, (scores.auroc + pull / 2 - half) / (1 + pull));
    scores.auroc_upper = std::min(1.0, (scores.auroc + pull / 2 + half) / (1 + pull));
}
} // namespace detail

/// The family's metric on some of the samples, which may repeat, averaged over the repeats.
inline double metric_of_repeats(const Family& family, const std::vector<HeldOut>& repeats,
                                const Outcome& outcome, const Indices& rows) {
    const Outcome own = outcome.rows(rows);
    double total = 0;
    for (const HeldOut& repeat : repeats) {
        const HeldOut part{take(repeat.folds, rows), take(repeat.predictions, rows)};
        total += family == Family::binary ? detail::within_fold_auroc(part, own.values())
                                          : held_out_metric(family, part.predictions, own, part.folds);
    }
    return total / static_cast<double>(repeats.size());
}

/// Half the length of a statistic's 95% interval, by a bootstrap of the units. A resample may give `missing`.
inline double bootstrap_margin(const Indices& units, const std::function<double(const Indices&)>& statistic) {
    Random random(1);
    std::vector<double> found;
    for (int resample = 0; resample < 200; ++resample)
        if (const double value = statistic(bootstrap_rows(units, random)); !is_missing(value))
            found.push_back(value);
    return found.empty() ? missing : normal_quantile(0.975) * standard_deviation(found);
}

/// Sets the model's lead over a baseline, by a paired bootstrap of the units.
inline void add_lead(Scores& scores, const Family& family, const std::vector<HeldOut>& model,
                     const std::vector<HeldOut>& baseline, const Outcome& outcome, const Indices& units) {
    const auto lead_on = [&](const Indices& rows) {
        return metric_of_repeats(family, model, outcome, rows) -
               metric_of_repeats(family, baseline, outcome, rows);
    };

    scores.lead = lead_on(sequence(outcome.size()));
    const double half = bootstrap_margin(units, lead_on);
    scores.lead_lower = scores.lead - half;
    scores.lead_upper = scores.lead + half;
}

inline Scores score_repeats(const Family& family, const std::vector<HeldOut>& repeats, const Outcome& outcome,
                            const Indices& units) {
    const Values labels = outcome.values();
    const double metric = metric_of_repeats(family, repeats, outcome, sequence(outcome.size()));
    if (family.range == Range::time) return {.metric = metric};
    const auto mean_of = [&](const std::function<double(const HeldOut&)>& score) {
        double sum = 0;
        for (const HeldOut& repeat : repeats) sum += score(repeat);
        return sum / static_cast<double>(repeats.size());
    };
    const auto pooled = [&](double (*score)(Values, Values)) {
        return mean_of([&](const HeldOut& repeat) { return score(repeat.predictions, labels); });
    };
    if (family.range != Range::flag) {
        Eigen::VectorXd errors = Eigen::VectorXd::Zero(outcome.size());
        for (const HeldOut& repeat : repeats)
            errors += (as_vector(repeat.predictions) - as_vector(labels)).cwiseAbs() /
                      static_cast<double>(repeats.size());
        const double half = bootstrap_margin(units, [&](const Indices& rows) { return errors(rows).mean(); });
        return {.r2 = pooled(r_squared),
                .rmse = std::sqrt(pooled(mean_squared_error)),
                .mae = errors.mean(),
                .mae_lower = std::max(0.0, errors.mean() - half),
                .mae_upper = errors.mean() + half,
                .correlation = pooled(correlation),
                .metric = metric};
    }

    Scores scores{
        .auroc = mean_of([&](const HeldOut& repeat) { return detail::within_fold_auroc(repeat, labels); }),
        .pooled_auroc = pooled(auroc),
        .average_precision = pooled(average_precision),
        .accuracy = pooled(accuracy),
        .balanced_accuracy = pooled(balanced_accuracy),
        .brier = pooled(mean_squared_error),
        .metric = metric};
    if (!has_both_classes(labels)) return scores;
    Eigen::VectorXd placed = Eigen::VectorXd::Zero(std::ssize(labels));
    for (const HeldOut& repeat : repeats)
        placed += placements(repeat.predictions, labels) / static_cast<double>(repeats.size());
    detail::add_interval(scores, placed, labels, units);
    return scores;
}

} // namespace miracle
