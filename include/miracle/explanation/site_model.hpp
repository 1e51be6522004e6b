#pragma once

#include <miracle/core/statistics/moderation.hpp>
#include <miracle/data/site_statistics.hpp>
#include <miracle/explanation/constants.hpp>
#include <miracle/training/task_setting.hpp>

namespace miracle::detail {

/// A block's betas as samples × sites, drawn in by the logits' margin, with `missing` in the gaps.
inline Eigen::MatrixXd proportions_of(Block<double> betas) {
    Eigen::MatrixXd p(betas.rows, betas.cols);
    for (Index i = 0; i < betas.rows; ++i)
        for (Index j = 0; j < betas.cols; ++j)
            p(i, j) =
                betas(i, j) < missing_above ? (betas(i, j) + logit_margin) / (1 + 2 * logit_margin) : missing;
    return p;
}

inline Eigen::MatrixXd logits_of(const Eigen::MatrixXd& p) { return (p.array() / (1 - p.array())).log(); }

/// samples × probes
inline Eigen::MatrixXd read_logits(const Betas& betas, const Indices& samples, const std::vector<int>& probes,
                                   const Execution& execution) {
    Eigen::MatrixXd x(samples.size(), probes.size());
    for_site_blocks(execution, betas, samples, probes, [&](Index first, Block<double> block) {
        x.middleCols(first, block.cols) = logits_of(proportions_of(block));
    });
    return x;
}

/// The logits of some evenly spread ones among these probes; −1 is none.
inline Eigen::MatrixXd sampled_logits(const Betas& betas, const Indices& samples, std::vector<int> probes,
                                      Index most, const Execution& execution) {
    std::erase(probes, -1);
    Indices some = sequence(std::min(most, std::ssize(probes)));
    for (Index& k : some) k = k * std::ssize(probes) / std::ssize(some);
    return read_logits(betas, samples, take(probes, some), execution);
}

/// The mean of the values that are no gaps.
inline double mean_seen(Values x) {
    if (const double all = mean(x); !is_missing(all)) return all;
    std::vector<double> seen(x.begin(), x.end());
    std::erase_if(seen, is_missing);
    return seen.empty() ? 0 : mean(seen);
}

/// One task's linear model of its sites' logits. Its tests point into it, so it stays in place.
class SiteModel {
public:
    /// The regression given some nuisance, with its variances' prior.
    struct Adjusted {
        LinearTest test;
        VariancePrior prior;
    };

    const Betas& betas;
    TaskSetting setting;
    std::vector<int> probes; ///< the ontology's sites in the betas
    bool is_disease;
    Eigen::VectorXd label; ///< in its own units; for a survival time, events less those expected
    Dependence dependence;

    SiteModel(const Study& study, Index task, std::vector<int> sites, const Execution& execution)
        : betas(study.cohort(task).betas), setting(task_setting(study, task, study.all_rows())),
          probes(std::move(sites)), is_disease(study.is_disease(task)),
          label(label_of(study.outcome(setting.rows), setting.scale.loss)),
          dependence(study.units(setting.rows)),
          sampled_(sampled_logits(betas, setting.samples, probes, constants::sampled_sites, execution)),
          covariates_(setting.design(setting.samples, every)) {
        const bool is_matched = setting.nuisance.cols() > covariates_.cols();
        if (is_matched) dependence.correlation = 1;
        else if (is_disease || dependence.has_repeats())
            fit_dependence(dependence, orthonormal_span(covariates_), label,
                           is_disease ? label : Eigen::VectorXd(), sampled_);
    }
    SiteModel(const SiteModel&) = delete;
    SiteModel& operator=(const SiteModel&) = delete;
    ~SiteModel() = default;

    /// Given the covariates, and any further columns.
    Adjusted given(const Eigen::MatrixXd& more) const {
        Eigen::MatrixXd all(label.size(), covariates_.cols() + more.cols());
        all.leftCols(covariates_.cols()) = covariates_;
        if (more.cols() > 0) all.rightCols(more.cols()) = more;
        const LinearTest test(orthonormal_span(all), label, dependence, Eigen::VectorXd::Ones(label.size()));
        std::vector<LinearFit> fits;
        std::vector<double> levels;
        test.for_each(sampled_, [&](Index j, const LinearTest& own, const Eigen::VectorXd& left) {
            fits.push_back(own.fit(left));
            levels.push_back(mean_seen(column(sampled_, j)));
        });
        return {test, {fits, levels}};
    }

    /// The effect in beta over that in logits: the mean change of the samples' betas if each changed sides,
    /// or its slope in a trait.
    double beta_per_logit(Values proportions, double slope) const {
        const bool is_step = is_disease && std::abs(slope) > 1e-6;
        const double odds = is_step ? std::exp(std::clamp(slope, -30.0, 30.0)) : 1;
        const Eigen::ArrayXd p = as_vector(proportions);
        Eigen::VectorXd changes = p * (1 - p);
        if (is_step)
            changes.array() *= (odds - 1) / slope / (1 + (odds - 1) * (p + label.array() * (1 - 2 * p)));
        return (1 + 2 * logit_margin) * mean_seen(as_values(changes));
    }

private:
    static Eigen::VectorXd label_of(const Outcome& outcome, const AnyLoss& loss) {
        if (loss.family().range != Range::time) return as_vector(outcome.values());
        std::vector<double> slopes(outcome.size());
        loss.evaluate(std::vector<double>(outcome.size()), outcome.targets(), {.gradient = slopes});
        return -outcome.count() * as_vector(slopes);
    }

    Eigen::MatrixXd sampled_;
    Eigen::MatrixXd covariates_;
};

} // namespace miracle::detail
