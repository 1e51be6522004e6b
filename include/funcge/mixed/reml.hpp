#pragma once

#include <funcge/mixed/precision.hpp>

namespace funcge::detail {

/// Average-information REML (Gilmour et al. 1995) with Monte Carlo traces, as in BOLT-REML. The parameters
/// are each random effect's covariance, and then γ of the noise's log variance.
class Reml {
public:
    bool converged = false;

    /// y has a variance of about 1, and `fixed` is orthonormal. `guess` has the parameters of a like outcome,
    /// or none. Leaves the estimates in v.
    Reml(const Study& study, Covariance& v, const Tall& fixed, const VectorXd& y, const VectorXd& guess,
         bool keeps_guess)
        : study_(study), v_(v), fixed_(fixed) {
        constexpr int most_rounds = 50;
        start(y, guess);
        converged = parameters_.size() == 1 || keeps_guess;
        double pace = 1;
        double gain = std::numeric_limits<double>::max(); // twice that of the log likelihood, as predicted
        VectorXd last_step = VectorXd::Zero(parameters_.size());
        const double count = static_cast<double>(parameters_.size());
        for (int round = 0; !converged && round < most_rounds; ++round) {
            // The information changes slowly near the maximum, and costs a solve for each parameter.
            differentiate(study.layout.is_exact || gain > 10 * count || round % 4 == 0);
            const VectorXd step = best_step();
            gain = 2 * step.dot(gradient_) - step.dot(product(information_, step).col(0));
            converged =
                gain < 0.1 + 0.02 * count; // a fraction of a standard error, and this step is still taken
            pace = last_step.dot(gradient_) < -0.5 * gain ? pace / 2 : std::min(1.0, 1.5 * pace);
            parameters_ += last_step = pace * step;
            apply();
        }
    }

    const VectorXd& parameters() const { return parameters_; }
    /// P y, but for the last step.
    Tall solution() const { return solutions_.col(0); }

    /// Each effect's covariance.
    std::vector<MatrixXd> covariances() const {
        std::vector<MatrixXd> all;
        for (std::size_t k = 0; k < v_.effects.size(); ++k) all.push_back(unpacked(parameters_, k));
        return all;
    }

private:
    Index noise_start() const { return starts_.back(); }

    /// An effect's parameters are its lower triangle, with √2 off the diagonal so that lengths are kept.
    MatrixXd unpacked(const VectorXd& values, std::size_t effect) const {
        MatrixXd matrix(v_.effects[effect].size(), v_.effects[effect].size());
        for (Index j = 0, next = starts_[effect]; j < matrix.cols(); ++j)
            for (Index i = j; i < matrix.rows(); ++i)
                matrix(i, j) = matrix(j, i) = values[next++] / (i == j ? 1 : std::numbers::sqrt2);
        return matrix;
    }

    void pack(const MatrixXd& matrix, std::size_t effect, VectorXd& values) const {
        for (Index j = 0, next = starts_[effect]; j < matrix.cols(); ++j)
            for (Index i = j; i < matrix.rows(); ++i)
                values[next++] = matrix(i, j) * (i == j ? 1 : std::numbers::sqrt2);
    }

    void start(const VectorXd& y, const VectorXd& guess) {
        for (const RandomEffect& effect : v_.effects)
            starts_.push_back(starts_.back() + effect.size() * (effect.size() + 1) / 2);
        const MatrixXd& z = study_.variance_columns;
        const VectorXd gamma = log_variance_fit(z, y.cwiseAbs2());
        const VectorXd totals = product(z, gamma).array().exp();
        floors_ = v_.effects.empty() ? VectorXd(1e-6 * totals) : VectorXd(constants::least_noise * totals);
        parameters_.setZero(noise_start() + z.cols());
        parameters_.tail(z.cols()) = gamma;
        const double scale = std::min(totals.mean(), 2 * totals.minCoeff());
        for (std::size_t k = 0; k < v_.effects.size(); ++k) {
            MatrixXd own = 0.05 * scale * MatrixXd::Identity(v_.effects[k].size(), v_.effects[k].size());
            if (k == 0) own(0, 0) = 0.3 * scale;
            pack(own, k, parameters_);
        }
        if (!v_.effects.empty()) parameters_[noise_start()] += std::log(0.6);
        if (guess.size() == parameters_.size()) parameters_ = guess;
        apply();
        // tr(P A) is the mean of (P s)ᵀ A t, where s and t are the same signs, times and over each row's
        // spread.
        Random random(1);
        const Tall signs = random_signs(y.size(), probe_count(study_), random);
        const Eigen::VectorXf spreads = totals.cwiseSqrt().cast<float>();
        right_sides_ = spreads.asDiagonal() * signs;
        right_sides_.col(0) = y.cast<float>();
        solutions_.setZero(signs.rows(), signs.cols());
        partners_ = spreads.cwiseInverse().asDiagonal() * signs;
    }

    void apply() {
        const MatrixXd& z = study_.variance_columns;
        v_.set(covariances(),
               floors_.array() + product(z, parameters_.tail(z.cols())).array().max(-20).min(20).exp());
    }

    /// The gradient is ½ (yᵀ P V′ P y − tr P V′), and the information ½ (V′ P y)ᵀ P (V′ P y).
    void differentiate(bool renews_information) {
        const Execution& execution = study_.execution;
        const NearPrecision near(study_, v_, fixed_);
        const Precision precision{study_, v_, fixed_, near};
        solutions_ = precision.times(right_sides_, 1e-4, {}, solutions_);
        partners_.col(0) = solutions_.col(0);
        const Index width = solutions_.cols();
        Eigen::VectorXf halves = Eigen::VectorXf::Constant(width, -0.5F / static_cast<float>(width - 1));
        halves[0] = 0.5F;
        const Tall weighted = solutions_ * halves.asDiagonal();

        gradient_.resize(parameters_.size());
        Tall moved = Tall::Zero(solutions_.rows(), miracle::round_up(gradient_.size(), lanes));
        for (Index s = 0; s < std::ssize(v_.sources); ++s) {
            const Source& source = v_.sources[s];
            const Tall left = collect(weighted, v_.z, source.keys, execution);
            const Tall right = v_.alike(source, collect(partners_, v_.z, source.keys, execution));
            const Index terms = v_.z.cols();
            const MatrixXd slopes = summed_products(left, right, terms); // the gradient in the source's Σ
            const Tall reached = rows_of(spaced_columns(right, 0, width, terms), source.keys);
            for (std::size_t k = 0; k < v_.effects.size(); ++k)
                for (Index p = starts_[k]; v_.effects[k].source == s && p < starts_[k + 1]; ++p) {
                    const MatrixXd pattern =
                        Covariance::on_z(v_.effects[k], unpacked(VectorXd::Unit(gradient_.size(), p), k));
                    gradient_[p] = pattern.cwiseProduct(slopes).sum();
                    if (renews_information)
                        moved.col(p) =
                            multiply(reached, tall(pattern), execution).cwiseProduct(v_.z).rowwise().sum();
                }
        }
        const MatrixXd noise_slopes = (v_.noise - floors_).asDiagonal() * study_.variance_columns;
        gradient_.tail(noise_slopes.cols()) =
            cross_product(noise_slopes, doubles(weighted.cwiseProduct(partners_).rowwise().sum()));
        if (!renews_information) return;
        moved.middleCols(noise_start(), noise_slopes.cols()) =
            solutions_.col(0).asDiagonal() * tall(noise_slopes);
        const MatrixXd forms = doubles(multiply(moved.transpose(), precision.times(moved, 0.03), execution))
                                   .topLeftCorner(gradient_.size(), gradient_.size());
        information_ = matrix_power((forms + forms.transpose()) / 4, 1);
        information_.diagonal() = 1.001 * information_.diagonal().array() + 1e-2;
    }

    /// The quadratic model's maximum among steps that keep each covariance positive semi-definite and move no
    /// γ by more than 1, by the alternating direction method of multipliers.
    VectorXd best_step() const {
        VectorXd stiffness = 0.3 * information_.diagonal();
        for (std::size_t k = 0; k < v_.effects.size(); ++k) {
            auto own = stiffness.segment(starts_[k], starts_[k + 1] - starts_[k]);
            own.setConstant(std::exp(own.array().log().mean()));
        }
        const miracle::Cholesky system(information_ + MatrixXd(stiffness.asDiagonal()));
        VectorXd step = VectorXd::Zero(gradient_.size());
        VectorXd prices = step;
        for (int round = 0; round < 300; ++round) {
            const VectorXd free = system.solve(gradient_ + stiffness.cwiseProduct(step - prices)) + prices;
            VectorXd allowed = parameters_ + free;
            for (std::size_t k = 0; k < v_.effects.size(); ++k)
                pack(matrix_power(unpacked(allowed, k), 1), k, allowed);
            allowed -= parameters_;
            auto noise = allowed.tail(allowed.size() - noise_start());
            noise = noise.cwiseMax(-1).cwiseMin(1);
            const double moves =
                stiffness.dot((allowed - step).cwiseAbs2() + (free - allowed - prices).cwiseAbs2());
            step = allowed;
            prices = free - allowed;
            if (moves < 1e-6) break;
        }
        return step;
    }

    const Study& study_;
    Covariance& v_;
    const Tall& fixed_;
    Indices starts_{0}; ///< of each effect's parameters, and then of the noise's
    VectorXd parameters_;
    VectorXd floors_;
    Tall right_sides_; ///< y, then the probes
    Tall partners_;
    Tall solutions_;
    VectorXd gradient_;
    MatrixXd information_;
};

} // namespace funcge::detail
