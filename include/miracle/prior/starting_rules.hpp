#pragma once

#include <miracle/core/statistics/calibration.hpp>
#include <miracle/core/statistics/outcome_scale.hpp>
#include <miracle/data/batch.hpp>
#include <miracle/network/evidence.hpp>
#include <miracle/prior/rules.hpp>
#include <miracle/prior/spread.hpp>

#include <deque>

namespace miracle::prior {

/// One task's training samples. All but the feed follow `samples`.
struct TaskInput {
    const Feed<float>* feed;
    Indices samples;
    AnyLoss loss;
    Outcome outcome;
    Eigen::MatrixXd nuisance; ///< covariates and strata
    Indices fold_of;          ///< from 0

    Eigen::VectorXd label() const { return working_label(loss, outcome); }
};

/// Where a task's score starts: intercept + X · weights + Σ squares · (a pathway's sum)².
struct StartingRule {
    Eigen::MatrixXf
        weights; ///< sites × folds: each without that fold's labels. Their mean is the rule for new samples
    Eigen::VectorXd squares; ///< by pathway
    double intercept = 0;
    Eigen::VectorXd held_out; ///< each sample's score by its own fold's weights
    Eigen::VectorXd shares;   ///< of rule_names in the blend
    double agreement = 0;     ///< the correlation of those scores with the label
};

namespace detail {
/// What is known of one task across its folds.
class TaskFolds {
public:
    TaskFolds(const TaskInput& input, Index folds, const Execution& execution)
        : input_(input), x_(*input.feed, input.samples, execution), space_(x_, execution) {
        const auto& factors = input.feed->scaling().factor;
        const Index varying = std::ssize(factors) - std::ranges::count(factors, 0.0F);
        const Eigen::VectorXd label = input.label();
        std::vector<std::optional<Contrast>> found(folds);
        parallel_jobs(execution, folds, [&](Index f) {
            Indices rows = split_at(input.fold_of, f).kept;
            found[f].emplace(space_, rows.empty() ? sequence(label.size()) : std::move(rows), label,
                             input.nuisance, std::max<Index>(1, varying));
        });
        for (auto& contrast : found) contrasts_.push_back(std::move(*contrast));
        effects_ = site_contrasts(x_, contrasts_);
    }

    const SiteEffects& adjusted(Index fold) const { return effects_[fold].adjusted; }

    /// `posteriors` has each fold's sites × tasks, and this is task t. Only the weights and their scores are
    /// set.
    StartingRule blend(const std::vector<Eigen::MatrixXf>& posteriors, Index t) const {
        const Index folds = std::ssize(contrasts_);
        std::vector<Rules> rules;
        rules.reserve(folds);
        for (Index f = 0; f < folds; ++f) rules.emplace_back(effects_[f], posteriors[f].col(t));
        const Eigen::MatrixXd site_scores = x_.sum([&](Index first, const single::View& run) {
            Eigen::MatrixXf scores(run.rows(), folds * Rules::count);
            for (Index f = 0; f < folds; ++f)
                scores.middleCols(f * Rules::count, Rules::count) =
                    single::product(run, rules[f].sites.middleRows(first, run.cols()));
            return scores;
        });
        Eigen::MatrixXd held_out(x_.samples(), Rules::count);
        for (Index f = 0; f < folds; ++f) {
            const Eigen::MatrixXd own = site_scores.middleCols(f * Rules::count, Rules::count);
            rules[f].add_axes(space_, contrasts_[f], own);
            const Eigen::MatrixXd scores = own + product(space_.coordinates, rules[f].axes);
            for (const Index row : split_at(input_.fold_of, f).held_out) held_out.row(row) = scores.row(row);
        }

        const Eigen::MatrixXd nuisance = orthonormal_span(input_.nuisance);
        const Eigen::MatrixXd rest = projected_out(nuisance, held_out);
        StartingRule result;
        result.shares = blend_shares(rest, projected_out(nuisance, input_.label()),
                                     static_cast<double>(rest.rows() - nuisance.cols()));
        Eigen::VectorXd mix = result.shares;
        for (Index rule = 0; rule < mix.size(); ++rule)
            mix[rule] *= rest.col(rule).norm() > 1e-12 ? 1 / rest.col(rule).norm() : 0;
        result.held_out = product(held_out, mix);
        Eigen::MatrixXd axes(space_.coordinates.cols(), folds);
        for (Index f = 0; f < folds; ++f) axes.col(f) = product(rules[f].axes, mix);
        result.weights = x_.transposed_times(space_.on_samples(axes));
        for (Index f = 0; f < folds; ++f)
            result.weights.col(f) += single::product(rules[f].sites, mix.cast<float>());
        return result;
    }

private:
    const TaskInput& input_;
    SiteMatrix x_;
    SampleSpace space_;
    std::vector<Contrast> contrasts_;
    std::vector<SiteContrast> effects_;
};

/// For each task, the squares' weights from all its samples, and each sample's score by the other folds'
/// weights.
inline std::vector<std::pair<Eigen::VectorXd, Eigen::MatrixXd>>
spread_rules(const std::vector<TaskInput>& tasks, const Ontology& ontology, Index folds,
             const Execution& execution) {
    const auto slices = std::make_shared<const Slices<float>>(Mask<float>(ontology.site_gene));
    const EvidenceLayers<float> layers(slices, Mask<float>(ontology.pathway_gene));
    Tape<float> tape(execution);
    tape.track_parameters(false);
    std::vector<Eigen::MatrixXf> sums;
    std::vector<std::pair<Eigen::VectorXd, Eigen::MatrixXd>> rules;
    for (const TaskInput& task : tasks) {
        Eigen::MatrixXf& own = sums.emplace_back(std::ssize(task.samples), ontology.pathway_nodes());
        for_batches(
            tape, SlicedFeed<float>(*task.feed, slices), task.samples,
            [&](Index first, const Batch<float>& batch) {
                own.middleRows(first, batch.size()) =
                    layers.to_pathways(tape, layers.to_genes(tape, batch.whole())).matrix().transpose();
            });
        rules.emplace_back(Eigen::VectorXd(), Eigen::MatrixXd(own.rows(), 2));
    }
    for (Index f = 0; f <= folds; ++f) { // the last leaves nothing out
        std::vector<Spreads> spreads;
        Eigen::VectorXd shared = Eigen::VectorXd::Zero(ontology.pathway_nodes());
        for (std::size_t t = 0; t < tasks.size(); ++t) {
            const Values labels =
                tasks[t].loss.family().range == Range::flag ? tasks[t].outcome.values() : Values{};
            shared += spreads.emplace_back(sums[t], labels, split_at(tasks[t].fold_of, f).kept).evidence;
        }
        for (std::size_t t = 0; t < tasks.size(); ++t) {
            auto& [weights, scores] = rules[t];
            weights = spread_weights(sums[t], spreads[t], shared);
            scores.col(1) = single::product(sums[t].cwiseAbs2(), weights.cast<float>()).cast<double>();
            for (const Index row : split_at(tasks[t].fold_of, f).held_out)
                scores(row, 0) = scores(row, 1) - scores.col(1).mean();
        }
    }
    return rules;
}

/// Weighs the linear rule against the squares, and puts their sum on the loss's scale. `squared` holds the
/// squares' held-out scores, centred, and their fitted ones.
inline void finish(StartingRule& rule, const TaskInput& task, const Eigen::VectorXd& squares,
                   const Eigen::MatrixXd& squared) {
    constexpr double least_spread_t = 3; // squares are noisy, so they must prove themselves
    constexpr double luck = 3;           // the t² that the best of the rules reaches on noise
    const Eigen::MatrixXd nuisance = orthonormal_span(task.nuisance);
    const Eigen::VectorXd label = projected_out(nuisance, task.label());
    const auto degrees = static_cast<double>(label.size() - nuisance.cols());
    const auto agreement = [&](const Eigen::VectorXd& scores) {
        return Agreement(projected_out(nuisance, scores), label, degrees);
    };
    const auto credit = [&](const Agreement& a) { return (a.t * a.t + 0.1) / (a.t * a.t + luck); };
    const auto weight = [&](const Eigen::VectorXd& scores) {
        const Agreement a = agreement(scores);
        return credit(a) * (a.r + 0.01) / (1 - a.r * a.r) / (standard_deviation(as_values(scores)) + 1e-12);
    };
    const double of_sites = weight(rule.held_out);
    const double of_squares = agreement(squared.col(0)).t > least_spread_t ? weight(squared.col(0)) : 0;
    Eigen::VectorXd scores = of_sites * rule.held_out + of_squares * squared.col(0);
    const double unit = standard_deviation(as_values(scores)) + 1e-12;
    scores /= unit;

    // The slope stays positive, so that a faint ranking is kept, and not reversed.
    rule.agreement = agreement(scores).r;
    const double slope =
        credit(agreement(scores)) * std::max(0.02, fit_line(task.loss, task.outcome.targets(), scores).slope);
    const double intercept =
        fit_line(task.loss, task.outcome.targets(), 0 * scores, slope * scores).intercept;
    rule.held_out = intercept + slope * scores.array();
    rule.weights *= static_cast<float>(slope * of_sites / unit);
    rule.squares = slope * of_squares / unit * squares;
    rule.intercept = intercept - slope * of_squares / unit * squared.col(1).mean();
}
} // namespace detail

/// Cross-fits every task's starting rule. A person must have one fold in all tasks.
inline std::vector<StartingRule> starting_rules(const std::vector<TaskInput>& tasks, const Ontology& ontology,
                                                Index folds, const Execution& execution) {
    std::deque<detail::TaskFolds> known;
    for (const TaskInput& task : tasks) known.emplace_back(task, folds, execution);

    const SiteSets sets(ontology);
    std::vector<Eigen::MatrixXf> posteriors(folds);
    parallel_jobs(execution, folds, [&](Index f) {
        Eigen::MatrixXf z(std::ssize(ontology.sites), std::ssize(tasks));
        Eigen::VectorXd precision(z.cols());
        for (Index t = 0; t < z.cols(); ++t) {
            z.col(t) = known[t].adjusted(f).z();
            precision[t] = 1 / known[t].adjusted(f).uncertainty;
        }
        posteriors[f] = Posterior(z, precision, sets).means();
    });

    const auto spreads = detail::spread_rules(tasks, ontology, folds, execution);
    std::vector<StartingRule> rules;
    for (Index t = 0; t < std::ssize(tasks); ++t)
        detail::finish(rules.emplace_back(known[t].blend(posteriors, t)), tasks[t], spreads[t].first,
                       spreads[t].second);
    return rules;
}

} // namespace miracle::prior
