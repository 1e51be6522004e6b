#pragma once

#include <miracle/core/statistics/elastic_net.hpp>
#include <miracle/core/statistics/kernel_ridge.hpp>
#include <miracle/data/passes.hpp>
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

    /// glmnet's cv.glmnet at alpha = 0.5 and lambda.min. Only sites that come near to entering are held; a
    /// pass over all of them after each stretch of the path shows that none was missed.
    std::vector<double> elastic_net() const {
        constexpr int stretch = 8;
        constexpr double ratio = 0.89;
        const int steps = x_.sites() > outcome_.size() ? 40 : 80; // down to a hundredth, or a ten-thousandth
        std::vector<Split> splits;
        for (const Index fold : distinct(fold_of_)) splits.push_back(split_at(fold_of_, fold));
        splits.push_back({sequence(outcome_.size()), {}});
        std::vector<ElasticNet> fits;
        for (const Split& split : splits)
            fits.emplace_back(split.kept, setting_.scale.loss, outcome_.rows(split.kept)).solve(1);

        Pool pool{Eigen::MatrixXf(x_.samples(), 0), std::vector<bool>(x_.sites())};
        Eigen::VectorXf pulls = pulls_on(pool, fits, splits);
        const double first = pulls.maxCoeff() / ElasticNet::lasso_share;
        std::vector<double> losses;
        std::vector<Eigen::VectorXd> scores;
        const auto best = [&] { return std::ranges::min_element(losses) - losses.begin(); };
        const auto is_past_best = [&] {
            constexpr double clear_loss = 20; // of the held-out log likelihood
            return (losses.back() - losses[best()]) * outcome_.count() > clear_loss;
        };
        for (int done = 0; done < steps && (done == 0 || best() + stretch >= done);) {
            const auto bound =
                static_cast<float>(ElasticNet::lasso_share * first * std::pow(ratio, done + stretch - 1));
            grow(pool, fits, pulls, bound / 2);
            std::vector<ElasticNet> trial = fits;
            losses.resize(done);
            scores.resize(done);
            for (int k = done; k < done + stretch; ++k) {
                std::vector<double> held_out(outcome_.size());
                scores.emplace_back();
                parallel_jobs(execution_, std::ssize(trial), [&](Index f) {
                    trial[f].solve(first * std::pow(ratio, k));
                    const Eigen::VectorXd all = trial[f].scores(pool.x);
                    for (const Index row : splits[f].held_out) held_out[row] = all[row];
                    if (splits[f].held_out.empty()) scores.back() = all;
                });
                losses.push_back(held_out_loss(setting_.scale.loss, held_out, outcome_, fold_of_));
                if (is_past_best()) break;
            }
            pulls = pulls_on(pool, trial, splits);
            if (pulls.maxCoeff() > 1.01F * bound) continue;
            if (is_past_best()) break;
            fits = std::move(trial);
            done += stretch;
        }
        return responses(scores[best()]);
    }

private:
    struct Pool {
        Eigen::MatrixXf x;
        std::vector<bool> has;
    };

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

    /// `sites` are ascending.
    Eigen::MatrixXf columns(const Indices& sites) const {
        Eigen::MatrixXf x(x_.samples(), std::ssize(sites));
        x_.for_runs([&](Index first, const single::View& run) {
            for (auto site = std::ranges::lower_bound(sites, first);
                 site != sites.end() && *site < first + run.cols(); ++site)
                x.col(site - sites.begin()) = run.col(*site - first);
        });
        return x;
    }

    /// For each site outside the pool, the largest size of any fit's gradient.
    Eigen::VectorXf pulls_on(const Pool& pool, const std::vector<ElasticNet>& fits,
                             const std::vector<Split>& splits) const {
        if (pool.x.cols() == x_.sites()) return Eigen::VectorXf::Zero(x_.sites());
        Eigen::MatrixXf slopes = Eigen::MatrixXf::Zero(x_.samples(), std::ssize(fits));
        for (Index f = 0; f < slopes.cols(); ++f)
            slopes(splits[f].kept, f) = as_vector(fits[f].slopes()).cast<float>();
        Eigen::VectorXf pulls = x_.transposed_times(slopes).cwiseAbs().rowwise().maxCoeff();
        for (Index site = 0; site < pulls.size(); ++site) pulls[site] *= pool.has[site] ? 0 : 1;
        return pulls;
    }

    void grow(Pool& pool, std::vector<ElasticNet>& fits, const Eigen::VectorXf& pulls, float least) const {
        Indices sites = largest(pulls, 2000);
        std::erase_if(sites, [&](Index site) { return pulls[site] <= least; });
        if (sites.empty()) return;
        for (const Index site : sites) pool.has[site] = true;
        const Eigen::MatrixXf added = columns(distinct(sites));
        pool.x.conservativeResize(Eigen::NoChange, pool.x.cols() + added.cols());
        pool.x.rightCols(added.cols()) = added;
        for (ElasticNet& fit : fits) fit.add_columns(added);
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
