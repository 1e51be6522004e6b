#pragma once

#include <miracle/autoencoder/constants.hpp>
#include <miracle/data/passes.hpp>

namespace miracle {

/// How one cohort's scaled sites lie around the decoder's values. A site that it lacks has a noise of 0.
struct SiteProfile {
    Eigen::VectorXf noise;  ///< the variance of a new sample's residual
    Eigen::VectorXf spread; ///< its standard deviation without the outliers
    Eigen::VectorXf low;    ///< the range of the values, which holds 0
    Eigen::VectorXf high;

    // Reads are linear in beta and not in its logit, so they are read through beta ≈ mean + slope · x.
    Eigen::VectorXf beta_mean;
    Eigen::VectorXf beta_slope;
    Eigen::VectorXf beta_noise; ///< the variance that this line leaves
    Eigen::VectorXf read_noise; ///< the mean of beta (1 − beta): one read's variance around its beta

    bool is_sequenced = false; ///< then `noise` already holds the noise of its own depth

    static constexpr std::array<std::pair<const char*, Eigen::VectorXf SiteProfile::*>, 8> arrays() {
        return {{{"noise", &SiteProfile::noise},
                 {"spread", &SiteProfile::spread},
                 {"low", &SiteProfile::low},
                 {"high", &SiteProfile::high},
                 {"beta_mean", &SiteProfile::beta_mean},
                 {"beta_slope", &SiteProfile::beta_slope},
                 {"beta_noise", &SiteProfile::beta_noise},
                 {"read_noise", &SiteProfile::read_noise}}};
    }
};

/// How much of an outlier a residual is, from 0 to 1, given its size in robust standard deviations.
template <class Sizes>
auto outlier_share(const Sizes& sizes) {
    return ((sizes - constants::outlier_start) * (1 / (constants::outlier_end - constants::outlier_start)))
        .max(0.0F)
        .min(1.0F);
}

inline float outlier_share(float size) { return outlier_share(Eigen::Array<float, 1, 1>(size))(0); }

/// The betas that one site's scaled values stand for.
template <class Values>
auto betas_of(const Values& values, const Scaling<float>& scaling, Index site) {
    constexpr auto unit = static_cast<float>(logit_unit);
    constexpr auto margin = static_cast<float>(logit_margin);
    return (values * (unit / scaling.factor[site]) + unit * scaling.mean[site]).logistic() *
               (1 + 2 * margin) -
           margin;
}

namespace detail {

struct Outlier {
    int site;
    int row;
    float share;
};

/// One pass over a cohort's training samples.
class ProfileFit {
public:
    SiteProfile profile;
    std::vector<Outlier> outliers; ///< by site, then by row
    bool has_gaps = false;         ///< at sites that the cohort has

    /// `nodes` are those samples' values, and `shrinkage` is what the least-squares loadings were multiplied
    /// by.
    ProfileFit(const SiteMatrix& x, const Scaling<float>& scaling, const Eigen::MatrixXf& loadings,
               const Eigen::MatrixXd& nodes, const Eigen::VectorXd& shrinkage) {
        for (const auto& array : SiteProfile::arrays()) (profile.*array.second).setZero(x.sites());
        const Eigen::MatrixXf fitted = (nodes * shrinkage.cwiseInverse().asDiagonal()).cast<float>();
        // What least squares fitted and shrinkage gave up is noise to a new sample.
        const Eigen::MatrixXf given_up = ((shrinkage.array().square().inverse() - 1) *
                                          nodes.cwiseAbs2().colwise().mean().transpose().array())
                                             .cast<float>();
        std::vector<std::vector<Outlier>> by_run(divide_up(x.sites(), SiteMatrix::run));
        std::atomic<bool> saw_gap = false;
        x.for_runs([&](Index first, const single::View& run) {
            const auto own = loadings.middleCols(first, run.cols());
            Eigen::MatrixXf residuals = run - single::product(fitted, own);
            const Eigen::MatrixXf extra = single::cross_product(own.cwiseAbs2(), given_up);
            Room room(run.rows());
            for (Index j = 0; j < run.cols(); ++j) {
                if (scaling.factor[first + j] == 0) continue;
                room.values = run.col(j);
                room.is_measured = measured(run.col(j));
                room.squares = (residuals.col(j).array() * room.is_measured).square();
                const float count = room.is_measured.sum();
                if (count < static_cast<float>(run.rows())) saw_gap = true;
                if (count == 0) continue;
                measure_noise(first + j, room, count, extra(j), by_run[first / SiteMatrix::run]);
                measure_betas(first + j, room, count, scaling);
            }
        });
        for (const auto& some : by_run) append(outliers, some);
        has_gaps = saw_gap;
    }

private:
    /// One site's samples.
    struct Room {
        Eigen::ArrayXf values;
        Eigen::ArrayXf is_measured;
        Eigen::ArrayXf squares; ///< of the residuals
        Eigen::ArrayXf betas;

        explicit Room(Index rows) : values(rows), is_measured(rows), squares(rows), betas(rows) {}
    };

    void measure_noise(Index site, const Room& room, float count, float extra, std::vector<Outlier>& found) {
        constexpr float clip =
            2.5F * 2.5F; // Huber's proposal 2, which keeps this share of a normal variance:
        constexpr float consistency = 0.978F;
        constexpr auto prior = static_cast<float>(constants::noise_prior_samples);
        const auto moderated = [&](float sum) { return (sum + prior / 2) / (count + prior); };
        const float plain = moderated(room.squares.sum());
        float robust = plain;
        for (int pass = 0; pass < 2; ++pass)
            robust = moderated(room.squares.min(clip * robust).sum() / consistency);
        profile.noise[site] = plain + extra;
        profile.spread[site] = std::sqrt(robust / plain * profile.noise[site]);
        profile.low[site] = std::min(0.0F, room.values.minCoeff());
        profile.high[site] = std::max(0.0F, room.values.maxCoeff());
        const float least = constants::outlier_start * constants::outlier_start * robust;
        if (room.squares.maxCoeff() <= least) return;
        for (Index i = 0; i < room.squares.size(); ++i)
            if (room.squares[i] > least)
                found.push_back({static_cast<int>(site), static_cast<int>(i),
                                 outlier_share(std::sqrt(room.squares[i] / robust))});
    }

    void measure_betas(Index site, Room& room, float count, const Scaling<float>& scaling) {
        room.betas = betas_of(room.values, scaling, site) * room.is_measured;
        const float mean = std::clamp(room.betas.sum() / count, 0.0F, 1.0F);
        room.betas -= mean * room.is_measured;
        const float products = (room.betas * room.values).sum();
        const float variance = room.betas.square().sum() / count;
        profile.beta_mean[site] = mean;
        profile.beta_slope[site] = std::max(1e-6F, products / room.values.square().sum());
        profile.beta_noise[site] = std::max(0.0F, variance - profile.beta_slope[site] * products / count);
        profile.read_noise[site] = std::max(0.0F, mean * (1 - mean) - variance);
    }
};

} // namespace detail

} // namespace miracle
