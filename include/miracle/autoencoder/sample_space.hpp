#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/data/passes.hpp>

namespace miracle::detail {

/// The samples in orthonormal coordinates of the space that they span, so that what is linear in all the
/// sites costs no more than a few hundred columns. In a large cohort, evenly spaced landmarks span it.
struct SampleSpace {
    static constexpr Index most_landmarks = 800;

    Indices landmarks;
    Eigen::MatrixXd basis;       ///< landmarks × axes: each axis as a combination of their rows of X
    Eigen::MatrixXd coordinates; ///< samples × axes

    explicit SampleSpace(const SiteMatrix& x, const Execution& execution)
        : landmarks(sequence(std::min(x.samples(), most_landmarks))) {
        for (Index& row : landmarks) row = row * x.samples() / std::ssize(landmarks);
        const Eigen::MatrixXd gram =
            std::ssize(landmarks) == x.samples() ? x.gram() : x.sum([&](Index, const single::View& run) {
                return single::product_transposed(run, run(landmarks, every));
            });
        basis = Spectrum(gram(landmarks, every)).whitening(1e-6); // below that lies the rounding of floats
        coordinates = product(gram, basis, execution);
    }

    /// The a for which Xᵀ a are the sites' weights that score as `weights` do on the coordinates.
    Eigen::MatrixXf on_samples(const Eigen::MatrixXd& weights) const {
        Eigen::MatrixXd a = Eigen::MatrixXd::Zero(coordinates.rows(), weights.cols());
        a(landmarks, every) = product(basis, weights);
        return a.cast<float>();
    }
};

/// The principal components of some residuals, as far as they stand above the noise. They stand for cell
/// composition and batch.
struct Factors {
    static constexpr Index most = 30;

    Eigen::MatrixXd moments;             ///< restᵀ rest
    Spectrum scatter{Eigen::MatrixXd()}; ///< its leading part
    Eigen::MatrixXd scores;              ///< their rows × factors, orthonormal
    Eigen::VectorXd reliability;         ///< the share of each factor's eigenvalue that is not noise

    Factors() = default;

    /// `rest` are some samples' coordinates after a regression that left `degrees` of freedom; `sites` is the
    /// number that vary.
    Factors(const SampleSpace& space, const Eigen::MatrixXd& rest, double degrees, Index sites)
        : moments(cross_product(rest, rest)), scatter(Spectrum::leading(moments, most)) {
        // Marchenko and Pastur's edge, for the samples whose noise the space holds.
        const bool is_complete = std::ssize(space.landmarks) >= std::min(sites, space.coordinates.rows());
        const double samples = is_complete ? degrees
                                           : degrees * static_cast<double>(space.landmarks.size()) /
                                                 static_cast<double>(space.coordinates.rows());
        double left = moments.trace();
        Index found = 0;
        for (; found < std::min({most, static_cast<Index>(degrees / 4), scatter.values.size() - 1});
             ++found) {
            const double free = samples - static_cast<double>(found);
            if (scatter.values[found] <=
                1.02 * left / free * std::pow(1 + std::sqrt(free / static_cast<double>(sites)), 2))
                break;
            left -= scatter.values[found];
        }
        scores = product(rest, scatter.vectors.leftCols(found));
        reliability.resize(found);
        for (Index k = 0; k < found; ++k) {
            scores.col(k) /= std::sqrt(scatter.values[k]);
            reliability[k] = 1 - left / (degrees - static_cast<double>(found)) / scatter.values[k];
        }
    }

    Index count() const { return scores.cols(); }
    Eigen::VectorXd sizes() const { return scatter.values.head(count()).cwiseSqrt(); }

    /// coordinates × factors. An estimated axis is partly noise, so a new sample's score on it is too small
    /// by the reliability, which this undoes.
    Eigen::MatrixXd axes() const {
        return scatter.vectors.leftCols(count()) * reliability.cwiseInverse().asDiagonal();
    }
};

} // namespace miracle::detail
