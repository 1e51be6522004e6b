#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/core/statistics/folds.hpp>

#include <array>

namespace miracle {

/// Where a task's training samples lie. A sample's distance is the mean square of its sites, each in its own
/// standard deviations, beside the few main axes along which that population varies. Further out, the task's
/// rule is untested.
struct Familiarity {
    static constexpr Index most_samples = 400; ///< that fitting needs

    /// The controls or the cases; for any other task, all its samples.
    struct Class {
        double size = 0;
        double usual = 1;  ///< the median distance of a fresh sample
        double spread = 0; ///< the logarithm of the upper quartile over that
    };

    Eigen::VectorXf scales{}; ///< by telling site; empty in a model of format 1, which trusts every sample
    Eigen::MatrixXf axes{};   ///< those sites × a few orthonormal axes
    std::array<Class, 2> classes{};
    double limit = 0; ///< past this distance the task cannot judge

    bool is_known() const { return scales.size() > 0; }
    bool can_judge(double distance) const { return !is_known() || distance <= limit; }

    /// `x` are telling_sites(), and `is_case` has a 0 or 1 for each. The classes' sizes are left to the
    /// caller.
    static Familiarity fit(const Eigen::MatrixXf& x, Values is_case) {
        constexpr Index folds = 5;
        const auto count = static_cast<double>(x.cols());
        Familiarity fitted;
        fitted.scales = (x.rowwise().norm().array() / static_cast<float>(std::sqrt(count)) + 0.05F).inverse();
        const Eigen::MatrixXf u = fitted.in_units(x);
        const Eigen::MatrixXd gram = single::cross_product(u, u).cast<double>();
        const auto main_axes = [&](const Indices& rows) -> Eigen::MatrixXd {
            const Eigen::MatrixXd all = Spectrum::leading(gram(rows, rows), 5).whitening(1e-6);
            return all.leftCols(std::min<Index>(5, all.cols() / 4));
        };
        fitted.axes = single::product(u, main_axes(sequence(x.cols())).cast<float>());

        Indices fold_of = sequence(x.cols());
        for (Index& fold : fold_of) fold %= folds;
        std::array<std::vector<double>, 2> distances;
        for (Index fold = 0; fold < std::min(folds, x.cols()); ++fold) {
            const auto [kept, held_out] = split_at(fold_of, fold);
            const Eigen::MatrixXd along = product(gram(held_out, kept), main_axes(kept));
            // A fresh sample has had no part in the centre and the scales either.
            for (Index k = 0; k < along.rows(); ++k)
                distances[is_case[held_out[k]] == 1 ? 1 : 0].push_back(
                    (1 + 2 / count) * (gram(held_out[k], held_out[k]) - along.row(k).squaredNorm()) /
                    measured(u, held_out[k]));
        }
        for (std::size_t c = 0; c < 2; ++c) {
            const std::vector<double> sorted = take(distances[c], sorted_order(distances[c]));
            if (sorted.empty()) continue;
            const auto quantile = [&](double share) {
                return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))] + 1e-9;
            };
            fitted.classes[c] = {0, quantile(0.5), std::log(quantile(0.75) / quantile(0.5))};
            fitted.limit = std::max({fitted.limit, 3 * quantile(0.75), 1.5 * quantile(0.995)});
        }
        return fitted;
    }

    /// `x` are telling_sites(). Each sample's distance depends on no other's.
    Eigen::VectorXd distances(const Eigen::MatrixXf& x) const {
        const Eigen::MatrixXf u = is_known() ? in_units(x) : x;
        Eigen::VectorXd result(x.cols());
        for (Index i = 0; i < x.cols(); ++i) {
            const Eigen::MatrixXf own = u.col(i);
            result[i] =
                (own.squaredNorm() - (is_known() ? single::cross_product(axes, own).squaredNorm() : 0)) /
                measured(u, i);
        }
        return result;
    }

    /// What is kept of a log likelihood ratio. With n samples of the other class, the data cannot show a
    /// ratio much above n + 1; and at a distance where the claimed class is seldom found, only the few who
    /// lie that far out count.
    double credible(double log_ratio, double distance) const {
        constexpr double thinning =
            7; // real cohorts' samples grow rarer by about this power of the distance,
        constexpr double usual_spread =
            0.25; // and more slowly in a class that varies more than this, such as tumours
        const Class& claimed = classes[log_ratio > 0 ? 1 : 0];
        const double power = thinning * usual_spread / std::max(usual_spread, claimed.spread);
        const double cap = std::log1p(classes[log_ratio > 0 ? 0 : 1].size *
                                      std::pow(claimed.usual / std::max(distance, 1e-6), power));
        return log_ratio / std::pow(1 + std::pow(log_ratio / (cap + 1e-12), 4), 0.25);
    }

private:
    Eigen::MatrixXf in_units(const Eigen::MatrixXf& x) const {
        return (scales.asDiagonal() * x).cwiseMax(-5).cwiseMin(5);
    }

    /// A gap is exactly zero.
    static double measured(const Eigen::MatrixXf& x, Index sample) {
        return static_cast<double>(std::max<Index>(1, (x.col(sample).array() != 0).count()));
    }
};

} // namespace miracle
