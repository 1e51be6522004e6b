#pragma once

#include <funcge/mixed/projector.hpp>

namespace funcge::detail {

/// One random effect. Rows i and j have the covariance variance · wᵢ wⱼ · [their keys agree] · (their
/// kinship).
struct Component {
    std::string name;
    bool is_kinship;
    Indices keys;
    VectorXd weights;
    double variance = 0;
};

/// V = Σ components + diag(exp(z γ)). It is factored in blocks of rows that are independent of all others.
class Covariance {
public:
    std::vector<Component> components;
    MatrixXd z;
    VectorXd gamma;
    std::shared_ptr<const Eigen::MatrixXf> kinship{}; ///< among the rows, which are then one block
    std::vector<Indices> blocks{};                    ///< those of more than one row

    /// Keeps V invertible where rows are copies of each other.
    static constexpr double least_noise = 1e-3;

    VectorXd noise() const { return product(z, gamma).array().exp() + least_noise; }

    VectorXd diagonal() const {
        VectorXd sums = noise();
        for (const Component& c : components) sums += c.variance * diagonal_of(c);
        return sums;
    }

    void factor(const Execution& execution) {
        const VectorXd own = noise();
        inverse_roots_ = diagonal().cwiseSqrt().cwiseInverse();
        factors_.clear();
        for (const Indices& rows : blocks) {
            MatrixXd v = MatrixXd::Zero(std::ssize(rows), std::ssize(rows));
            for (const Component& c : components)
                if (c.variance > 0) add_block(c, c.variance, rows, v);
            for (Index i = 0; i < v.rows(); ++i) v(i, i) += own[rows[i]];
            factors_.emplace_back(v, execution);
        }
    }

    /// L⁻¹ x, with V = L Lᵀ.
    MatrixXd whiten(const MatrixXd& x) const { return by_block(x, &miracle::Cholesky::decorrelate); }
    /// L⁻ᵀ x
    MatrixXd unwhiten(const MatrixXd& x) const {
        return by_block(x, &miracle::Cholesky::decorrelate_transposed);
    }

    /// A component's matrix, at a variance of 1, times x.
    MatrixXd times(const Component& c, const MatrixXd& x) const {
        MatrixXd result = diagonal_of(c).asDiagonal() * x;
        for (const Indices& rows : blocks) {
            MatrixXd v = MatrixXd::Zero(std::ssize(rows), std::ssize(rows));
            add_block(c, 1, rows, v);
            result(rows, every) = product(v, x(rows, every));
        }
        return result;
    }

private:
    VectorXd diagonal_of(const Component& c) const {
        VectorXd squares = c.weights.cwiseAbs2();
        for (Index i = 0; c.is_kinship && i < squares.size(); ++i) squares[i] *= (*kinship)(i, i);
        return squares;
    }

    void add_block(const Component& c, double variance, const Indices& rows, MatrixXd& v) const {
        const std::vector<double> weights = take(c.weights, rows);
        const Indices keys = take(c.keys, rows);
        const bool has_keys = std::ranges::count(keys, keys[0]) < std::ssize(keys);
        VectorXd line(v.rows());
        for (Index j = 0; j < v.cols(); ++j) {
            if (weights[j] == 0) continue;
            line = variance * weights[j] * as_vector(weights);
            for (Index i = 0; has_keys && i < line.size(); ++i) line[i] *= keys[i] == keys[j] ? 1 : 0;
            if (c.is_kinship) v.col(j) += line.cwiseProduct(kinship->col(j).cast<double>());
            else v.col(j) += line;
        }
    }

    MatrixXd by_block(const MatrixXd& x, MatrixXd (miracle::Cholesky::*solve)(MatrixXd) const) const {
        if (kinship) return (factors_[0].*solve)(x);
        MatrixXd result = inverse_roots_.asDiagonal() * x;
        for (std::size_t b = 0; b < blocks.size(); ++b)
            result(blocks[b], every) = (factors_[b].*solve)(x(blocks[b], every));
        return result;
    }

    VectorXd inverse_roots_;
    std::vector<miracle::Cholesky> factors_;
};

/// The gradient of the restricted likelihood in the variances and then γ, and its average information.
/// The traces come from fixed random signs, which add about 2% to the estimates' own error.
inline std::pair<VectorXd, MatrixXd> reml_derivatives(const Covariance& v, const MatrixXd& x,
                                                      const VectorXd& y) {
    constexpr Index probes = 31;
    const Projector fixed(v.whiten(x));
    Random random(1);
    MatrixXd white(y.size(), 1 + probes);
    for (double& sign : white.reshaped()) sign = random.uniform() < 0.5 ? 1 : -1;
    white.col(0) = v.whiten(y);
    const MatrixXd projected = v.unwhiten(fixed.residuals(white)); // P y, then vectors of covariance P

    const Index count = std::ssize(v.components);
    const VectorXd noise = v.noise().array() - Covariance::least_noise;
    VectorXd gradient(count + v.z.cols());
    MatrixXd moved(y.size(), gradient.size());
    for (Index k = 0; k < gradient.size(); ++k) {
        const MatrixXd image =
            k < count ? v.times(v.components[k], projected)
                      : MatrixXd(noise.cwiseProduct(v.z.col(k - count)).asDiagonal() * projected);
        const VectorXd forms = image.cwiseProduct(projected).colwise().sum();
        gradient[k] = (forms[0] - forms.tail(probes).mean()) / 2;
        moved.col(k) = image.col(0);
    }
    moved = fixed.residuals(v.whiten(moved));
    return {gradient, cross_product(moved, moved) / 2};
}

/// Average-information REML for y ~ N(x b, V), with y at about unit variance. Leaves V factored.
inline void fit_covariance(Covariance& v, const MatrixXd& x, const VectorXd& y, const Execution& execution) {
    constexpr int most_rounds = 25;
    constexpr double enough = 0.2; // of twice the log likelihood
    const Index count = std::ssize(v.components);
    v.gamma = log_variance_fit(v.z, Projector(x).residuals(y));
    const double total = std::min(1.0, v.noise().minCoeff() * 2);
    for (Component& c : v.components)
        c.variance = total * (&c == v.components.data() ? 0.3 : 0.1 / static_cast<double>(count));
    if (count > 0) v.gamma[0] += std::log(0.6);
    v.factor(execution);
    double pace = 1;
    VectorXd last_step = VectorXd::Zero(count + v.z.cols());
    for (int round = 0; count > 0 && round < most_rounds; ++round) {
        auto [gradient, information] = reml_derivatives(v, x, y);
        information.diagonal() = 1.001 * information.diagonal().array() + 1e-2;
        for (Index k = 0; k < count; ++k) // a variance that would pass zero is held there
            if (v.components[k].variance == 0 && gradient[k] < 0) information(k, k) *= 1e12;
        VectorXd step = solve_symmetric(information, gradient);
        if (step.dot(gradient) < enough) return;
        const bool has_overshot = last_step.dot(gradient) < -0.5 * step.dot(gradient);
        pace = has_overshot ? pace / 2 : std::min(1.0, 1.5 * pace);
        step.tail(v.z.cols()) /= std::max(1.0, step.tail(v.z.cols()).cwiseAbs().maxCoeff() / 1.5);
        for (Index k = 0; k < count; ++k)
            step[k] =
                std::clamp(step[k], -0.9 * v.components[k].variance - 0.01, v.components[k].variance + 0.3);
        last_step = step *= pace;
        for (Index k = 0; k < count; ++k)
            v.components[k].variance = std::max(0.0, v.components[k].variance + step[k]);
        v.gamma += step.tail(v.z.cols());
        v.factor(execution);
    }
}

} // namespace funcge::detail
