#pragma once

#include <miracle/autoencoder/constants.hpp>
#include <miracle/core/algebra/vectors.hpp>

namespace miracle {

/// What held-out reconstruction errors say of a new sample's.
struct Limit {
    double median = 1;        ///< of new samples from the training population
    double threshold = 1e300; ///< past this, a sample is unlike any in training
    // Of so many held-out samples, a share of about (knee / e)^tail / 2 had an error as large as e.
    double samples = 1e300;
    double knee = 1;
    double tail = 0;

    /// The sites' means and variances came from `scaled` samples, the held-out ones among them. A new sample
    /// has had no part in those, which makes its squares larger by about (n + 1) / (n − 3), as in Student's
    /// t.
    static Limit of(std::vector<double> errors, Index scaled) {
        const double fresh =
            static_cast<double>(scaled + 1) / static_cast<double>(std::max<Index>(1, scaled - 3));
        std::ranges::sort(errors);
        const auto count = static_cast<double>(errors.size());
        // A split conformal quantile: a new sample passes the kth of n with a chance of 1 − k / (n + 1).
        const auto quantile = [&](double share) {
            return errors[std::min(static_cast<std::size_t>(std::ceil(share * (count + 1))), errors.size()) -
                          1] +
                   1e-9;
        };
        const double pareto = std::log(0.5 / 0.1) / (std::log(quantile(0.9) / quantile(0.5)) + 1e-9);
        return {fresh * quantile(0.5),
                fresh * constants::limit_margin * quantile(1 - constants::conformal_level), count,
                quantile(0.5), std::min(constants::tail_factor * pareto, constants::steepest_tail)};
    }

    /// An error at few sites is noisy, so it is drawn toward the median.
    double steadied(double error, double sites) const {
        return (sites * error + constants::error_prior_sites * median) /
               (sites + constants::error_prior_sites);
    }

    /// Laplace's rule of succession, on the logarithms of some classes' probabilities. Only m held-out
    /// samples of a class had as large an error as this one, so for all that they show, the next is mistaken
    /// for another class with a chance of 1 / (m + 1). Arguments and result are up to a constant.
    Eigen::VectorXd doubted(const Eigen::VectorXd& links, const Eigen::VectorXd& neutral,
                            double error) const {
        const auto shares = [](const Eigen::VectorXd& logarithms) -> Eigen::ArrayXd {
            const Eigen::ArrayXd sizes = (logarithms.array() - logarithms.maxCoeff()).exp();
            return sizes / sizes.sum();
        };
        const Eigen::ArrayXd prior = shares(neutral);
        const Eigen::ArrayXd seen =
            prior * samples * std::min(1.0, std::pow(knee / (error + 1e-9), tail) / 2);
        return (shares(links) + prior / (static_cast<double>(links.size() - 1) * seen + 1)).log();
    }

    /// The same for the logit of a case.
    double doubted(double link, double neutral, double error) const {
        const Eigen::VectorXd both = doubted(Eigen::Vector2d(0, link), Eigen::Vector2d(0, neutral), error);
        return both[1] - both[0];
    }
};

/// The factor that brings the errors in another study to those in training. Its controls show what is usual
/// there, but lie nearer to their own mean than others do.
inline double anchoring_factor(const Eigen::VectorXd& of_controls, double usual) {
    const auto count = static_cast<double>(of_controls.size());
    return usual * (count - 1) / (count + 1) / (median({of_controls.begin(), of_controls.end()}) + 1e-9);
}

} // namespace miracle
