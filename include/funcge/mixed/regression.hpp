#pragma once

#include <funcge/support/vocabulary.hpp>
#include <miracle/core/algebra/spectrum.hpp>

namespace funcge::detail {

inline MatrixXd side_by_side(const MatrixXd& a, const MatrixXd& b) {
    MatrixXd both(a.rows(), a.cols() + b.cols());
    both.leftCols(a.cols()) = a;
    if (b.cols() > 0) both.rightCols(b.cols()) = b;
    return both;
}

/// Every column of x times every column of z; z's vary fastest.
inline MatrixXd column_products(const MatrixXd& x, const MatrixXd& z) {
    MatrixXd products(x.rows(), x.cols() * z.cols());
    for (Index c = 0; c < products.cols(); ++c)
        products.col(c) = x.col(c / z.cols()).cwiseProduct(z.col(c % z.cols()));
    return products;
}

/// Least squares on some columns, which may repeat each other.
class Projector {
public:
    Projector() = default;

    explicit Projector(MatrixXd columns) : x_(std::move(columns)) {
        const MatrixXd gram = miracle::symmetric_product(x_, x_);
        MatrixXd lifted = gram;
        lifted.diagonal() *= 1 + 1e-9;
        factor_ = miracle::Cholesky(lifted);
        rank_ = factor_.solve(gram).trace();
    }

    double rank() const { return rank_; }
    MatrixXd coefficients(const MatrixXd& y) const { return factor_.solve(cross_product(x_, y)); }
    MatrixXd residuals(MatrixXd y) const {
        if (x_.cols() > 0) y -= product(x_, coefficients(y));
        return y;
    }

private:
    MatrixXd x_;
    miracle::Cholesky factor_;
    double rank_ = 0;
};

/// Orthonormal columns with the span of x's, which are of one size.
inline MatrixXd orthonormal(const MatrixXd& x) {
    return product(x, miracle::Spectrum(miracle::symmetric_product(x, x)).whitening(1e-10));
}

/// A symmetric matrix to a power. Eigenvalues below `least` count as that, and zeros stay zero.
inline MatrixXd matrix_power(const MatrixXd& a, double exponent, double least = 0) {
    const miracle::Spectrum parts(a);
    const VectorXd powers = parts.values.unaryExpr([&](double value) {
        return std::max(value, least) > 1e-12 * std::abs(parts.values[0])
                   ? std::pow(std::max(value, least), exponent)
                   : 0;
    });
    return product_transposed(parts.vectors * powers.asDiagonal(), parts.vectors);
}

/// a b aᵀ
inline MatrixXd sandwich(const MatrixXd& a, const MatrixXd& b) {
    return product_transposed(product(a, b), a);
}

/// γ of E(squares) = exp(z γ), by Fisher scoring. z starts with a constant.
inline VectorXd log_variance_fit(const MatrixXd& z, VectorXd squares) {
    const Projector regression(z);
    squares.array() += 1e-3 * squares.mean() + 1e-100;
    VectorXd gamma = std::log(squares.mean()) * VectorXd::Unit(z.cols(), 0);
    for (int round = 0; round < 10; ++round) {
        const VectorXd step =
            regression.coefficients(squares.array() * (-product(z, gamma).array()).exp() - 1);
        gamma += step / std::max(1.0, step.cwiseAbs().maxCoeff());
    }
    return gamma;
}

} // namespace funcge::detail
