#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/data/passes.hpp>

namespace miracle::prior {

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
        const Eigen::MatrixXd gram = x.sum([&](Index, const single::View& run) {
            if (std::ssize(landmarks) == run.rows()) return single::product_transposed(run, run);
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

} // namespace miracle::prior
