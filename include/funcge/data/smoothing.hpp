#pragma once

#include <funcge/basis/integrals.hpp>
#include <funcge/data/data.hpp>

#include <map>

namespace funcge {

/// Least-squares smoothing onto a basis: c = (ΩᵀΩ)⁻¹ Ωᵀ x, with Ω the basis at the positions.
/// Where the points are too few or too clustered for that, a light penalty on ∫ X′² bridges the gaps.
class Smoother {
public:
    explicit Smoother(AnyBasis basis)
        : basis_(std::move(basis)), gram_(inner_products(basis_, basis_)),
          slopes_(normalised(roughness(basis_, 1))) {}

    Interval domain() const { return basis_.domain(); }

    /// ∫ φ φᵀ
    const MatrixXd& gram() const { return gram_; }

    /// samples × basis functions, for `values` of samples × positions without gaps.
    MatrixXd coefficients(Values positions, const MatrixXd& values) const {
        const MatrixXd omega = basis_values(basis_, positions);
        return product(product(values, omega), inverse(cross_product(omega, omega), omega.rows()));
    }

    /// Samples that were measured at the same positions share the work.
    MatrixXd coefficients(const Sequences& sequences, const Execution& execution = {}) const {
        std::map<std::vector<double>, Indices> samples_at;
        for (Index i = 0; i < std::ssize(sequences); ++i) {
            std::vector<double> positions;
            for (std::size_t k = 0; k < sequences[i].values.size(); ++k)
                if (!is_missing(sequences[i].values[k])) positions.push_back(sequences[i].positions[k]);
            if (positions.empty()) fail("sample number ", i + 1, " has no measured value");
            samples_at[positions].push_back(i);
        }
        std::vector<const decltype(samples_at)::value_type*> patterns;
        patterns.reserve(samples_at.size());
        for (const auto& pattern : samples_at) patterns.push_back(&pattern);
        MatrixXd result(std::ssize(sequences), basis_.size());
        miracle::parallel_jobs(execution, std::ssize(patterns), [&](Index p) {
            const auto& [positions, samples] = *patterns[p];
            MatrixXd values(std::ssize(samples), std::ssize(positions));
            for (Index r = 0; r < values.rows(); ++r) {
                Index c = 0;
                for (const double value : sequences[samples[r]].values)
                    if (!is_missing(value)) values(r, c++) = value;
            }
            const MatrixXd fitted = coefficients(positions, values);
            for (Index r = 0; r < values.rows(); ++r)
                for (Index c = 0; c < fitted.cols(); ++c) result(samples[r], c) = fitted(r, c);
        });
        return result;
    }

private:
    MatrixXd inverse(const MatrixXd& normal, Index points) const {
        const MatrixXd identity = MatrixXd::Identity(normal.rows(), normal.rows());
        const double length = basis_.domain().length();
        if (points >= normal.rows() && normal.diagonal().minCoeff() > 0) {
            // The fitted curve's mean variance under unit noise: about functions / points when all is well.
            MatrixXd plain = solve_symmetric(normal, identity);
            if (plain.cwiseProduct(gram_).sum() < 2 * length) return plain;
        }
        const double one_point = gram_.trace() / length;
        return solve_symmetric(normal + 0.05 * one_point * slopes_ + 1e-9 / length * gram_, identity);
    }

    AnyBasis basis_;
    MatrixXd gram_;
    MatrixXd slopes_;
};

} // namespace funcge
