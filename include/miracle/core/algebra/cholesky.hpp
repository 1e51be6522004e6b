#pragma once

#include <miracle/core/algebra/products.hpp>

#include <Eigen/Cholesky>

namespace miracle {

/// A = L Lᵀ for a symmetric A that is positive definite, or nearly so. Eigen factors each panel, and the
/// updates between panels run on the dispatched product, which makes it nearly twice as fast when large.
class Cholesky {
public:
    Cholesky() = default;

    /// A row and column of zeros is a variable that is absent: it decouples, with a pivot of 1.
    explicit Cholesky(const Eigen::MatrixXd& a, const Execution& execution = {.threads = 1}) {
        if (!is_finite(a.sum())) fail("a linear system holds a value that is missing or infinite");
        for (Index k = 0; k < a.rows(); ++k)
            if (a(k, k) < 0 || (a(k, k) == 0 && a.col(k).norm() > 0))
                fail("a linear system is not positive definite: its diagonal holds ", a(k, k));
        // The lift is relative to each diagonal entry, so that the variables' units do not matter.
        for (const double lift : {1e-12, 1e-9, 1e-6}) {
            lower_ = a;
            for (Index k = 0; k < a.rows(); ++k) lower_(k, k) = a(k, k) > 0 ? a(k, k) * (1 + lift) : 1;
            if (factor(execution)) return;
        }
        fail("a linear system is too ill-conditioned to solve; are some variables nearly copies of others?");
    }

    /// A⁻¹ b
    Eigen::MatrixXd solve(Eigen::MatrixXd b) const {
        if (b.cols() == 1) { // Eigen's solver for a vector packs nothing
            substitute(Eigen::Map<Eigen::VectorXd>(b.data(), b.rows()));
        } else if (b.size() > 0) {
            substitute(b);
        }
        return b;
    }

    /// W = L⁻ᵀ, so that Wᵀ A W = I.
    Eigen::MatrixXd whitening() const {
        Eigen::MatrixXd w = Eigen::MatrixXd::Identity(lower_.rows(), lower_.rows());
        if (w.size() > 0) lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(w);
        return w;
    }

    /// L⁻¹ b, whose rows are independent if b's have the covariance A.
    Eigen::MatrixXd decorrelate(Eigen::MatrixXd b) const {
        for (Index first = 0; first < b.rows() && b.cols() > 0; first += panel) {
            const Index width = std::min(panel, b.rows() - first);
            if (first > 0)
                b.middleRows(first, width) -= product(lower_.block(first, 0, width, first), b.topRows(first));
            lower_.block(first, first, width, width)
                .triangularView<Eigen::Lower>()
                .solveInPlace(b.middleRows(first, width));
        }
        return b;
    }

    /// L⁻ᵀ b
    Eigen::MatrixXd decorrelate_transposed(Eigen::MatrixXd b) const {
        for (Index end = b.rows(); end > 0 && b.cols() > 0; end -= panel) {
            const Index width = std::min(panel, end);
            const Index first = end - width;
            if (end < b.rows())
                b.middleRows(first, width) -= cross_product(lower_.block(end, first, b.rows() - end, width),
                                                            b.bottomRows(b.rows() - end));
            lower_.block(first, first, width, width)
                .transpose()
                .triangularView<Eigen::Upper>()
                .solveInPlace(b.middleRows(first, width));
        }
        return b;
    }

private:
    static constexpr Index panel = 32;

    template <class Right>
    void substitute(Right&& b) const {
        lower_.triangularView<Eigen::Lower>().solveInPlace(b);
        lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(b);
    }

    bool factor(const Execution& execution) {
        for (Index first = 0; first < lower_.rows(); first += panel) {
            const Index height = lower_.rows() - first;
            const Index width = std::min(panel, height);
            lower_.block(first, first, height, width) -= product_transposed(
                lower_.block(first, 0, height, first), lower_.block(first, 0, width, first), execution);
            Eigen::Ref<Eigen::MatrixXd> corner = lower_.block(first, first, width, width);
            const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> in_place(corner);
            if (in_place.info() != Eigen::Success) return false;
            if (height > width)
                in_place.matrixU().solveInPlace<Eigen::OnTheRight>(
                    lower_.block(first + width, first, height - width, width));
        }
        return true;
    }

    Eigen::MatrixXd lower_;
};

inline Eigen::MatrixXd solve_symmetric(const Eigen::MatrixXd& a, Eigen::MatrixXd b) {
    return Cholesky(a).solve(std::move(b));
}

} // namespace miracle
