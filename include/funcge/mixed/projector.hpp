#pragma once

#include <funcge/support/vocabulary.hpp>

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

/// The columns that forward selection takes for y, each with a z² that is `margin` above what the best gets
/// by chance.
inline Indices clear_columns(const MatrixXd& columns, VectorXd y, Index most, double margin = 4) {
    MatrixXd copy; // made only if a column is taken, which is rare
    const double threshold = 2 * std::log(static_cast<double>(columns.cols() + 1)) + margin;
    const VectorXd floors = 1e-6 * columns.colwise().squaredNorm().array() + 1e-100;
    Indices taken;
    while (std::ssize(taken) < std::min(most, columns.cols())) {
        const MatrixXd& x = taken.empty() ? columns : copy;
        Index best = 0;
        double gain = 0;
        for (Index c = 0; c < x.cols(); ++c)
            if (const double own = std::pow(x.col(c).dot(y), 2) / (x.col(c).squaredNorm() + floors[c]);
                own > gain)
                std::tie(gain, best) = std::pair(own, c);
        if (gain <= threshold * y.squaredNorm() / static_cast<double>(y.size())) break;
        taken.push_back(best);
        const VectorXd unit = x.col(best).normalized();
        y -= unit.dot(y) * unit;
        if (taken.size() == 1) copy = columns;
        for (Index c = 0; c < copy.cols(); ++c) copy.col(c) -= unit.dot(copy.col(c)) * unit;
    }
    return taken;
}

/// γ of Var(r) = exp(z γ), by Fisher scoring. z starts with a constant.
inline VectorXd log_variance_fit(const MatrixXd& z, const VectorXd& r) {
    const Projector regression(z);
    const VectorXd squares =
        r.cwiseAbs2().array() + 1e-3 * r.squaredNorm() / static_cast<double>(r.size()) + 1e-100;
    VectorXd gamma = std::log(squares.mean()) * VectorXd::Unit(z.cols(), 0);
    for (int round = 0; round < 10; ++round) {
        const VectorXd step =
            regression.coefficients(squares.array() * (-product(z, gamma).array()).exp() - 1);
        gamma += step / std::max(1.0, step.cwiseAbs().maxCoeff());
    }
    return gamma;
}

} // namespace funcge::detail
