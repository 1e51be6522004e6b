#pragma once

#include <miracle/core/statistics/kernel_ridge.hpp>
#include <miracle/rules/elastic_net_path.hpp>
#include <miracle/training/task_setting.hpp>

namespace miracle {

/// The penalised regressions that most studies fit, on all the standardised, adjusted betas and tuned on five
/// inner folds. They train on split.kept and predict split.held_out, which are observations of one task.
class SiteBaselines {
public:
    SiteBaselines(const Study& study, Index task, const Split& split, Random random,
                  const Execution& execution)
        : setting_(detail::task_setting(study, task, split.kept)),
          outcome_(setting_.scale.scaled(study.outcome(split.kept))),
          fold_of_(study.folds(split.kept, feasible_folds(study.units(split.kept), 5), random)),
          execution_(execution),
          scaling_(site_statistics(execution, study.cohort(task).betas, setting_.samples, study.probes(task),
                                   outcome_.values(), setting_.design(setting_.samples, every)),
                   0),
          feed_(study.cohort(task).betas, study.probes(task), scaling_,
                design_with(study.cohort(task), study.samples(split.held_out))),
          x_(feed_, both(setting_.samples, study.samples(split.held_out)), execution) {}

    std::vector<double> ridge() const {
        const Index varying = std::ssize(scaling_.factor) - std::ranges::count(scaling_.factor, 0.0F);
        // Past this, X Xᵀ costs more than the passes that it saves.
        constexpr Index most_gram_samples = 3000;
        const bool has_gram = x_.samples() < std::min(most_gram_samples, x_.sites());
        const Eigen::MatrixXf gram = has_gram ? x_.gram().cast<float>() : Eigen::MatrixXf();
        const auto kernel = [&](const Eigen::MatrixXd& columns) -> Eigen::MatrixXd {
            const Eigen::MatrixXf v = columns.cast<float>() / static_cast<float>(std::max<Index>(1, varying));
            if (has_gram) return single::product(gram, v).cast<double>();
            return x_.sum([&](Index, const single::View& run) {
                return single::product(run, single::cross_product(run, v));
            });
        };
        return responses(
            tuned_ridge_scores(kernel, x_.samples(), setting_.scale.loss, outcome_, fold_of_, execution_));
    }

    std::vector<double> elastic_net() const {
        const detail::RuleData data{
            {setting_.scale.loss, outcome_}, {}, {}, fold_of_, std::ranges::max(fold_of_) + 1};
        const detail::LinearRule rule = detail::ElasticNetPath(x_, data, true, execution_).rules().back();
        return responses(x_.times(rule.weights.transpose()).array() + rule.offsets[0]);
    }

private:
    static Indices both(Indices first, const Indices& second) {
        append(first, second);
        return first;
    }

    Eigen::MatrixXd design_with(const Cohort& cohort, const Indices& held_out) const {
        Eigen::MatrixXd design = setting_.design;
        design(held_out, every) = setting_.task.covariates.encode(
            take_rows(cohort.covariates, held_out), std::ssize(held_out), Coding::Unseen::average);
        return design;
    }

    std::vector<double> responses(const Eigen::VectorXd& scores) const {
        std::vector<double> predictions;
        for (Index i = outcome_.size(); i < scores.size(); ++i)
            predictions.push_back(setting_.task.response(scores[i]));
        return predictions;
    }

    detail::TaskSetting setting_;
    Outcome outcome_;
    Indices fold_of_;
    Execution execution_;
    Scaling<float> scaling_;
    Feed<float> feed_;
    SiteMatrix x_; ///< the training samples, then the held-out ones
};

} // namespace miracle
