#pragma once

#include <miracle/autoencoder/observations.hpp>
#include <miracle/core/algebra/cholesky.hpp>

namespace miracle {

/// The exact posterior of the nodes, given the sites that were observed. With W the loadings and A the
/// inverse variances of the sites' noise, it has the covariance C = (I + W A Wᵀ)⁻¹ and the mean C W A x.
/// A sample's result depends on no other's.
class Encoding {
public:
    /// The arguments must outlive it.
    Encoding(const Eigen::MatrixXf& loadings, const SiteProfile& profile, const Observations& observed)
        : loadings_(loadings), profile_(profile), observed_(observed),
          precisions_(profile.noise(observed.sites)), gaps_(observed.values.rows()) {
        if (observed.errors.size() > 0) precisions_ += observed.errors;
        precisions_ = precisions_.cwiseInverse();
        const Index nodes = loadings.rows();
        Eigen::MatrixXd information = Eigen::MatrixXd::Identity(nodes, nodes);
        Eigen::MatrixXd pulls = Eigen::MatrixXd::Zero(samples(), nodes);
        for_runs([&](Index first, const single::View& x, const Eigen::MatrixXf& w) {
            const Eigen::MatrixXf weighted = w * precisions_.segment(first, x.cols()).asDiagonal();
            information += single::product_transposed(weighted, w).cast<double>();
            pulls += single::product_transposed(x, weighted).cast<double>();
            if (!has_gaps(x)) return;
            for (Index j = 0; j < x.cols(); ++j)
                for (Index i = 0; i < x.rows(); ++i)
                    if (x(i, j) == 0) gaps_[i].push_back(first + j);
        });
        const Eigen::MatrixXd identity = Eigen::MatrixXd::Identity(nodes, nodes);
        covariances_.push_back(solve_symmetric(information, identity));
        means_.resize(samples(), nodes);
        for (Index i = 0; i < samples(); ++i) {
            covariance_of_.push_back(gaps_[i].empty() ? 0 : std::ssize(covariances_));
            if (!gaps_[i].empty())
                covariances_.push_back(solve_symmetric(without_gaps(information, i), identity));
            means_.row(i) = product(covariance(i), pulls.row(i).transpose()).transpose().cast<float>();
        }
    }

    Index samples() const { return observed_.values.rows(); }
    const Observations& observed() const { return observed_; }
    const Eigen::VectorXf& precisions() const { return precisions_; } ///< by observed site
    const Indices& gaps(Index i) const { return gaps_[i]; }           ///< as positions among those
    const Eigen::MatrixXf& means() const { return means_; }           ///< samples × nodes
    const Eigen::MatrixXd& covariance(Index i) const { return covariances_[covariance_of_[i]]; }

    /// Calls visit(first position, samples × a run of the observed sites, their loadings), in order.
    void
    for_runs(const std::function<void(Index, const single::View&, const Eigen::MatrixXf&)>& visit) const {
        for (Index first = 0; first < observed_.values.cols(); first += SiteMatrix::run) {
            const Index count = std::min(SiteMatrix::run, observed_.values.cols() - first);
            visit(first, observed_.values.middleCols(first, count), at_sites(loadings_, first, count));
        }
    }

    /// The columns, of a matrix by site, of `count` observed sites.
    Eigen::MatrixXf at_sites(const Eigen::MatrixXf& all, Index first, Index count) const {
        const Index* const sites = &observed_.sites[first];
        if (sites[count - 1] - sites[0] == count - 1) return all.middleCols(sites[0], count);
        Eigen::MatrixXf some(all.rows(), count);
        for (Index j = 0; j < count; ++j) some.col(j) = all.col(sites[j]);
        return some;
    }

    /// Each sample's reconstruction error: its squared Mahalanobis distance per observed site, which is
    /// about 1. visit(first position, outlier shares) gets those of each run of an array.
    Eigen::VectorXd errors(const std::function<void(Index, const Eigen::MatrixXf&)>& visit = {}) const {
        Eigen::VectorXd sums = Eigen::VectorXd::Zero(samples());
        const bool is_gappy = std::ranges::any_of(gaps_, [](const Indices& own) { return !own.empty(); });
        for_runs([&](Index first, const single::View& x, const Eigen::MatrixXf& w) {
            Eigen::MatrixXf residuals = x - single::product(means_, w);
            if (is_gappy) residuals.array() *= measured(x).array();
            Eigen::ArrayXf own = Eigen::ArrayXf::Zero(x.rows());
            for (Index j = 0; j < x.cols(); ++j) {
                auto site = residuals.col(j).array();
                own += (site.square() * precisions_[first + j]).min(constants::largest_square);
                site = outlier_share(site.abs() * (1 / profile_.spread[observed_.sites[first + j]]));
            }
            sums += own.matrix().cast<double>();
            if (visit && observed_.errors.size() == 0) visit(first, residuals);
        });
        for (Index i = 0; i < samples(); ++i)
            sums[i] = (sums[i] + Eigen::VectorXd(means_.row(i).cast<double>()).squaredNorm()) /
                      std::max(1.0, static_cast<double>(count(i)));
        for (Index i = 0; i < samples() && observed_.errors.size() > 0; ++i)
            if (ignores_sites(i)) sums[i] = unfit;
        return sums;
    }

    /// By observed site: its part in weights · a sample's means.
    Eigen::VectorXd site_shares(Index i, const Eigen::VectorXd& weights) const {
        const Eigen::VectorXf pull = product(covariance(i), weights).cast<float>();
        Eigen::VectorXd shares(precisions_.size());
        for (Index j = 0; j < shares.size(); ++j)
            shares[j] = precisions_[j] * observed_.values(i, j) * loadings_.col(observed_.sites[j]).dot(pull);
        return shares;
    }

    /// The sites that a sample has.
    Index count(Index i) const { return std::ssize(observed_.sites) - std::ssize(gaps_[i]); }

private:
    static constexpr double unfit = 1e6;

    /// Whether one share of methylated reads at every site fits clearly better than the decoder does, as when
    /// sites without a read are written as 0, or the positions are of another genome build. Reads are too
    /// noisy for their error alone to show that.
    bool ignores_sites(Index i) const {
        constexpr double clear_t = 3;
        constexpr double clear_squares = 3; // of betas, which a handful of reads cannot reach
        const Eigen::VectorXf nodes = means_.row(i);
        std::vector<double> betas;
        std::vector<double> misses;
        for (Index j = 0; j < observed_.values.cols(); ++j) {
            const Index site = observed_.sites[j];
            const float x = observed_.values(i, j);
            if (x == 0) continue;
            betas.push_back(profile_.beta_mean[site] + profile_.beta_slope[site] * x);
            misses.push_back(profile_.beta_slope[site] * (x - loadings_.col(site).dot(nodes)));
        }
        if (betas.empty()) return false;
        const Eigen::VectorXd excess = as_vector(misses).cwiseAbs2() - centred(betas).cwiseAbs2();
        return excess.sum() > std::max(clear_squares, clear_t * centred(as_values(excess)).norm());
    }

    /// Sums over its gaps or over its sites, whichever are fewer.
    Eigen::MatrixXd without_gaps(const Eigen::MatrixXd& information, Index i) const {
        const bool is_sparse = count(i) < std::ssize(gaps_[i]);
        Indices positions = is_sparse ? Indices{} : gaps_[i];
        for (Index j = 0; is_sparse && j < observed_.values.cols(); ++j)
            if (observed_.values(i, j) != 0) positions.push_back(j);
        const Eigen::MatrixXd w = loadings_(every, take(observed_.sites, positions)).cast<double>() *
                                  precisions_(positions).cast<double>().cwiseSqrt().asDiagonal();
        if (is_sparse) return Eigen::MatrixXd::Identity(w.rows(), w.rows()) + product_transposed(w, w);
        return information - product_transposed(w, w);
    }

    const Eigen::MatrixXf& loadings_;
    const SiteProfile& profile_;
    const Observations& observed_;
    Eigen::VectorXf precisions_;
    std::vector<Indices> gaps_;
    std::vector<Eigen::MatrixXd> covariances_; ///< the first is that of a sample without gaps
    Indices covariance_of_;
    Eigen::MatrixXf means_;
};

} // namespace miracle
