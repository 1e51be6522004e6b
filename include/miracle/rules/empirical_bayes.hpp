#pragma once

#include <miracle/rules/contrast.hpp>
#include <miracle/rules/label.hpp>
#include <miracle/rules/posterior.hpp>

#include <deque>

namespace miracle::detail {

/// The site rule of empirical Bayes: a diagonal discriminant on what the factors leave, with each site's
/// effect at its posterior mean. The arguments must outlive it.
class EmpiricalBayes {
public:
    /// `sites` is the number that vary.
    EmpiricalBayes(const SiteMatrix& x, const SampleSpace& space, const RuleData& data, Index sites,
                   const Execution& execution)
        : x_(x), space_(space), data_(data) {
        const Eigen::MatrixXd label = data.label.working();
        std::vector<std::optional<Contrast>> found(data.folds);
        parallel_jobs(execution, data.folds, [&](Index f) {
            found[f].emplace(space, data.split(f).kept, label, data.nuisance, std::max<Index>(1, sites));
        });
        for (auto& contrast : found) contrasts_.push_back(std::move(*contrast));
        effects_ = site_effects(x, contrasts_);
        shrunk_.assign(data.folds, Eigen::MatrixXf(x.sites(), label.cols()));
    }

    /// Finds the posterior means of several tasks. Those with one output learn from each other. A person
    /// must have one fold in all of them.
    static void shrink(std::deque<EmpiricalBayes>& tasks, const SiteSets& sets, const Execution& execution) {
        using Columns = std::vector<std::pair<EmpiricalBayes*, Index>>;
        std::vector<Columns> groups(1);
        for (EmpiricalBayes& task : tasks) {
            if (task.data_.label.classes() == 0) groups[0].emplace_back(&task, 0);
            for (Index c = 0; c < task.data_.label.classes(); ++c) groups.push_back({{&task, c}});
        }
        std::erase(groups, Columns{});
        const Index folds = tasks[0].data_.folds;
        parallel_jobs(execution, folds * std::ssize(groups), [&](Index job) {
            const Index f = job % folds;
            const Columns& group = groups[job / folds];
            Eigen::MatrixXf z(tasks[0].x_.sites(), std::ssize(group));
            Eigen::VectorXd precision(z.cols());
            for (Index k = 0; k < z.cols(); ++k) {
                const auto [task, c] = group[k];
                z.col(k) = task->effects_[f].z(c);
                precision[k] = 1 / task->effects_[f].uncertainty[c];
            }
            const Posterior posterior(z, precision, sets);
            for (Index k = 0; k < z.cols(); ++k)
                group[k].first->shrunk_[f].col(group[k].second) = posterior.means().col(k);
        });
    }

    /// By fold, after shrink(). It may be called once.
    std::vector<LinearRule> rules() {
        const Index outputs = data_.label.outputs();
        // A class's discriminant sets it against the mean of all, and not against the others.
        Eigen::ArrayXf from_mean = Eigen::ArrayXf::Ones(outputs);
        if (data_.label.classes() > 0) from_mean -= data_.label.neutral().array().exp().cast<float>();
        std::vector<LinearRule> rules(data_.folds, {{}, Eigen::VectorXf::Zero(outputs)});
        for (Index f = 0; f < data_.folds; ++f)
            for (Index c = 0; c < outputs; ++c) {
                auto weights = shrunk_[f].col(c).array();
                weights *= from_mean[c] * std::sqrt(static_cast<float>(effects_[f].uncertainty[c]));
                if (data_.label.classes() > 0) rules[f].offsets[c] = -weights.square().sum() / 2;
                weights *= effects_[f].variance.array().rsqrt();
            }
        const Eigen::MatrixXd scores = x_.sum([&](Index first, const single::View& run) {
            Eigen::MatrixXf all(run.rows(), data_.folds * outputs);
            for (Index f = 0; f < data_.folds; ++f)
                all.middleCols(f * outputs, outputs) =
                    single::product(run, shrunk_[f].middleRows(first, run.cols()));
            return all;
        });
        Eigen::MatrixXd axes(space_.coordinates.cols(), scores.cols());
        for (Index f = 0; f < data_.folds; ++f)
            axes.middleCols(f * outputs, outputs) =
                without_factors(f, scores.middleCols(f * outputs, outputs));
        effects_.clear();
        const Eigen::MatrixXf corrections = x_.transposed_times(space_.on_samples(axes));
        for (Index f = 0; f < data_.folds; ++f) {
            rules[f].weights = (shrunk_[f] + corrections.middleCols(f * outputs, outputs)).transpose();
            shrunk_[f].resize(0, 0);
        }
        return rules;
    }

private:
    /// The weights on the space's axes that take out what a fold's weights pick up of its factors.
    Eigen::MatrixXd without_factors(Index f, const Eigen::MatrixXd& scores) const {
        const Contrast& c = contrasts_[f];
        if (c.is_empty()) return Eigen::MatrixXd::Zero(space_.coordinates.cols(), scores.cols());
        Eigen::MatrixXd leak = c.factors.sizes().cwiseInverse().asDiagonal() *
                               cross_product(c.factors.scores, scores(c.rows, every));
        // The loadings' noise is in the slopes too. Stein's lemma gives the bias from that, by the mean
        // derivative of a site's weight in its slope.
        for (Index k = 0; k < leak.cols(); ++k) {
            const auto slopes = effects_[f].slopes.col(k);
            leak.col(k).array() += shrunk_[f].col(k).dot(slopes) / (slopes.squaredNorm() + 1e-20) *
                                   (1 - c.factors.reliability.array()) * c.imbalance.col(k).array();
        }
        return -product(c.factors.axes(), leak);
    }

    const SiteMatrix& x_;
    const SampleSpace& space_;
    const RuleData& data_;
    std::vector<Contrast> contrasts_; ///< by fold, as are the next two
    std::vector<SiteEffects> effects_;
    std::vector<Eigen::MatrixXf> shrunk_; ///< sites × outputs: the posterior means of z, and then the weights
};

} // namespace miracle::detail
