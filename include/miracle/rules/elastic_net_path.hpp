#pragma once

#include <miracle/core/statistics/elastic_net.hpp>
#include <miracle/data/passes.hpp>
#include <miracle/rules/label.hpp>

namespace miracle::detail {

/// glmnet's cv.glmnet at alpha = 0.5 and lambda.min. Only sites that come near to entering are held; a pass
/// over all of them after each stretch of the path shows that none was missed.
class ElasticNetPath {
public:
    /// The data are of X's first rows. With `fits_all`, a fit to all of those follows the folds'.
    ElasticNetPath(const SiteMatrix& x, const RuleData& data, bool fits_all, const Execution& execution)
        : x_(x), data_(data), execution_(execution), pool_(data.label.size(), 0) {
        for (Index fold = 0; fold < data.folds; ++fold) splits_.push_back(data.split(fold));
        if (fits_all) splits_.push_back({sequence(data.label.size()), {}});
        for (const Split& split : splits_)
            fits_.emplace_back(split.kept, data.label.loss(), data.label.outcome().rows(split.kept)).solve(1);
        follow();
    }

    /// One for each fit, with its intercept.
    std::vector<LinearRule> rules() const {
        return each_of(best_, [&](const ElasticNet& fit) {
            LinearRule rule{Eigen::MatrixXf::Zero(1, x_.sites()),
                            Eigen::VectorXf::Constant(1, static_cast<float>(fit.intercept()))};
            for (Index j = 0; j < fit.coefficients().size(); ++j)
                rule.weights(sites_[j]) = fit.coefficients()[j];
            return rule;
        });
    }

private:
    void follow() {
        constexpr int stretch = 8;
        constexpr double ratio = 0.89;
        constexpr double clear_loss =
            20; // of the held-out log likelihood, past which the best will not return
        const Outcome& outcome = data_.label.outcome();
        const int steps = x_.sites() > outcome.size() ? 40 : 80; // down to a hundredth, or a ten-thousandth
        Eigen::VectorXf pulls = pulls_on(fits_);
        const double first = pulls.maxCoeff() / ElasticNet::lasso_share;
        std::vector<double> losses;
        const auto best = [&] { return std::ranges::min_element(losses) - losses.begin(); };
        const auto is_past_best = [&] {
            return (losses.back() - losses[best()]) * outcome.count() > clear_loss;
        };
        for (int done = 0; done < steps && (done == 0 || best() + stretch >= done);) {
            const auto bound =
                static_cast<float>(ElasticNet::lasso_share * first * std::pow(ratio, done + stretch - 1));
            grow(pulls, bound / 2);
            std::vector<ElasticNet> trial = fits_;
            std::vector<ElasticNet> trial_best = best_;
            losses.resize(done);
            for (int k = done; k < done + stretch; ++k) {
                losses.push_back(solve(trial, first * std::pow(ratio, k)));
                if (best() == k) trial_best = trial;
                if (is_past_best()) break;
            }
            pulls = pulls_on(trial);
            if (pulls.maxCoeff() > 1.01F * bound) continue;
            best_ = std::move(trial_best);
            if (is_past_best()) break;
            fits_ = std::move(trial);
            done += stretch;
        }
    }

    /// Returns the held-out loss.
    double solve(std::vector<ElasticNet>& fits, double lambda) const {
        std::vector<double> held_out(data_.label.size());
        parallel_jobs(execution_, std::ssize(fits), [&](Index f) {
            fits[f].solve(lambda);
            const Eigen::VectorXd all = fits[f].scores(pool_);
            for (const Index row : splits_[f].held_out) held_out[row] = all[row];
        });
        return held_out_loss(data_.label.loss(), held_out, data_.label.outcome(), data_.fold_of);
    }

    /// For each site outside the pool, the largest size of any fit's gradient.
    Eigen::VectorXf pulls_on(const std::vector<ElasticNet>& fits) const {
        if (pool_.cols() == x_.sites()) return Eigen::VectorXf::Zero(x_.sites());
        Eigen::MatrixXd slopes = Eigen::MatrixXd::Zero(pool_.rows(), std::ssize(fits));
        for (Index f = 0; f < slopes.cols(); ++f) slopes(splits_[f].kept, f) = as_vector(fits[f].slopes());
        Eigen::MatrixXf on_rows = Eigen::MatrixXf::Zero(x_.samples(), slopes.cols());
        on_rows.topRows(slopes.rows()) = data_.within_strata(slopes).cast<float>();
        Eigen::VectorXf pulls = x_.transposed_times(on_rows).cwiseAbs().rowwise().maxCoeff();
        for (const Index site : sites_) pulls[site] = 0;
        return pulls;
    }

    void grow(const Eigen::VectorXf& pulls, float least) {
        constexpr Index most_at_once = 2000;
        Indices sites = largest(pulls, most_at_once);
        std::erase_if(sites, [&](Index site) { return pulls[site] <= least; });
        if (sites.empty()) return;
        sites = distinct(sites);
        append(sites_, sites);
        Eigen::MatrixXf added = x_.columns(sites).topRows(pool_.rows());
        if (data_.strata.cols() > 0) added = data_.within_strata(added.cast<double>()).cast<float>();
        pool_.conservativeResize(Eigen::NoChange, pool_.cols() + added.cols());
        pool_.rightCols(added.cols()) = added;
        for (ElasticNet& fit : fits_) fit.add_columns(added);
    }

    const SiteMatrix& x_;
    const RuleData& data_;
    Execution execution_;
    std::vector<Split> splits_;
    std::vector<ElasticNet> fits_;
    std::vector<ElasticNet> best_;
    Eigen::MatrixXf pool_;
    Indices sites_; ///< of its columns
};

} // namespace miracle::detail
