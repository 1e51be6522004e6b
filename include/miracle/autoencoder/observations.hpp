#pragma once

#include <miracle/autoencoder/profile.hpp>
#include <miracle/core/support/random.hpp>
#include <miracle/data/sample_kinds.hpp>

// What the encoder reads: arrays, reads, and the masked copies that training makes of either kind.
namespace miracle {

/// Some samples' scaled values at the same sites.
struct Observations {
    Indices sites;            ///< ascending
    Eigen::MatrixXf values;   ///< samples × those; a gap is exactly 0
    Eigen::VectorXf errors{}; ///< for reads, each site's variance beyond an array's; empty for arrays

    /// `betas` are samples × sites, with `missing` for a gap, and each is the mean of `depths` reads.
    static Observations of_reads(Indices sites, const Eigen::MatrixXf& betas, const Eigen::VectorXf& depths,
                                 const SiteProfile& profile) {
        Observations reads{std::move(sites), betas, depths};
        for (Index j = 0; j < betas.cols(); ++j) {
            const Index site = reads.sites[j];
            const float slope = profile.beta_slope[site];
            for (float& value : reads.values.col(j))
                value = is_missing(value) ? 0 : (value - profile.beta_mean[site]) / slope + 1e-20F;
            reads.errors[j] = (profile.read_noise[site] / depths[j] + profile.beta_noise[site] +
                               static_cast<float>(constants::platform_error * constants::platform_error)) /
                              (slope * slope);
        }
        return reads;
    }

    /// One sample, without its gaps.
    Observations row(Index i) const {
        Indices kept;
        for (Index j = 0; j < values.cols(); ++j)
            if (values(i, j) != 0) kept.push_back(j);
        return {take(sites, kept), values(Eigen::seqN(i, 1), kept),
                errors.size() > 0 ? Eigen::VectorXf(errors(kept)) : errors};
    }

    /// These arrays at a random share of their sites, as they are or as one read each.
    Observations masked(double share, bool as_reads, const SiteProfile& profile,
                        const Scaling<float>& scaling, Random& random) const {
        Indices kept;
        const auto skip = [&] { return static_cast<Index>(std::log(random.uniform()) / std::log1p(-share)); };
        for (Index j = skip(); j < values.cols(); j += 1 + skip()) kept.push_back(j);
        Observations copy{take(sites, kept), values(every, kept)};
        if (!as_reads) return copy;
        Eigen::ArrayXf betas(values.rows());
        for (Index j = 0; j < copy.values.cols(); ++j) {
            betas = betas_of(copy.values.col(j).array(), scaling, copy.sites[j]);
            for (Index i = 0; i < betas.size(); ++i)
                copy.values(i, j) = copy.values(i, j) == 0        ? float(missing)
                                    : random.uniform() < betas[i] ? 1
                                                                  : 0;
        }
        return of_reads(copy.sites, copy.values, Eigen::VectorXf::Ones(std::ssize(kept)), profile);
    }
};

/// A cohort's samples as Observations. The feed and the profile must outlive it.
class Observer {
public:
    /// Enough for the products to run at speed.
    static constexpr Index group = 32;

    Observer(const Feed<float>& feed, const SiteProfile& profile, const Execution& execution)
        : feed_(feed), profile_(profile), execution_(execution) {
        for (Index site = 0; site < feed.sites(); ++site)
            if (profile.noise[site] > 0 && feed.probes()[site] >= 0 && feed.scaling().factor[site] > 0)
                sites_.push_back(site);
    }

    Observations arrays(const Indices& samples) const {
        return {sites_, SiteMatrix(feed_, samples, execution_).columns(sites_)};
    }

    /// Calls visit(positions in `samples`, their observations) from several threads. How a sample is read
    /// depends on no other.
    void for_groups(const Indices& samples,
                    const std::function<void(const Indices&, const Observations&)>& visit) const {
        parallel_jobs(execution_, divide_up(std::ssize(samples), group), [&](Index g) {
            Indices of_arrays;
            for (Index i = g * group; i < std::min((g + 1) * group, std::ssize(samples)); ++i)
                if (const auto own = reads(samples[i])) visit({i}, *own);
                else of_arrays.push_back(i);
            if (!of_arrays.empty()) visit(of_arrays, arrays(take(samples, of_arrays)));
        });
    }

private:
    /// Empty for an array, and for a sample that is sequenced about as deeply as the training samples were.
    std::optional<Observations> reads(Index sample) const {
        constexpr double far_shallower =
            0.3; // of 1 / depth, beyond what the training samples' own noise holds
        const Betas& betas = feed_.betas();
        if (!is_sequenced(betas, sample)) return {};
        Indices sites;
        std::vector<float> values;
        std::vector<float> depths;
        double spread = 0;
        double expected = 1e-9;
        for (const Index site : sites_) {
            const double beta = betas(sample, feed_.probes()[site]);
            if (is_missing(beta)) continue;
            sites.push_back(site);
            values.push_back(static_cast<float>(beta));
            if (betas.depths() != nullptr)
                depths.push_back(*betas.depths()->at(sample, feed_.probes()[site]));
            spread += beta * (1 - beta);
            expected += profile_.read_noise[site];
        }
        // The mean b of n reads has E[b (1 − b)] = (1 − 1/n) beta (1 − beta).
        const double shallowness = std::clamp(1 - spread / expected, 1e-3, 1.0);
        if (profile_.is_sequenced && shallowness < far_shallower) return {};
        depths.resize(sites.size(), static_cast<float>(1 / shallowness));
        Observations found =
            Observations::of_reads(sites, Eigen::Map<Eigen::MatrixXf>(values.data(), 1, std::ssize(values)),
                                   Eigen::Map<Eigen::VectorXf>(depths.data(), std::ssize(depths)), profile_);
        const Scaling<float>& scaling = feed_.scaling();
        const Eigen::VectorXf covariates = feed_.design().row(sample).cast<float>();
        for (Index j = 0; j < found.values.cols() && covariates.size() > 0; ++j)
            found.values(j) -= scaling.slopes.row(sites[j]).dot(covariates) * scaling.factor[sites[j]];
        return found;
    }

    const Feed<float>& feed_;
    const SiteProfile& profile_;
    Execution execution_;
    Indices sites_; ///< those that both the cohort and its training samples have
};

} // namespace miracle
