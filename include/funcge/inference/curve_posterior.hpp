#pragma once

#include <funcge/mixed/constants.hpp>
#include <funcge/mixed/regression.hpp>
#include <miracle/core/statistics/distributions.hpp>

namespace funcge {

/// A range in which a curve's area has one sign.
struct Stretch {
    std::string term;
    Interval range;
    double area;        ///< the effect of raising the input by one all along it
    double probability; ///< of that sign
};

namespace detail {

/// What the data say of one curve, whatever its shape. The prior is a mixture of Gaussian processes, from
/// white noise to wide bumps, each with a variance that changes along the curve and is fitted by MacKay's
/// (1992) evidence updates.
class CurvePosterior {
public:
    /// The log likelihood of the curve's values θ at the knots is scoresᵀ θ − ½ θᵀ information θ.
    CurvePosterior(const MatrixXd& information, const VectorXd& scores, std::vector<double> knots)
        : knots_(std::move(knots)), edges_{knots_.front()}, lengths_(knots_.size()) {
        for (Index j = 0; j < lengths_.size(); ++j) {
            edges_.push_back((knots_[j] + knots_[std::min(j + 1, lengths_.size() - 1)]) / 2);
            lengths_[j] = edges_[j + 1] - edges_[j];
        }
        for (const double width : constants::bump_widths)
            parts_.push_back(fitted(information, scores, width));
        const double best = std::ranges::max(parts_, {}, &Part::weight).weight;
        for (Part& part : parts_) part.weight = std::exp(part.weight - best);
        const double total = miracle::sum(miracle::each_of(parts_, &Part::weight));
        for (Part& part : parts_) part.weight /= total;
    }

    /// At a position between the first knot and the last.
    double quantile(double position, double share) const {
        const Index j = std::clamp<Index>(std::ranges::upper_bound(knots_, position) - knots_.begin() - 1, 0,
                                          lengths_.size() - 2);
        const double t = (position - knots_[j]) / (knots_[j + 1] - knots_[j]);
        Eigen::ArrayXd means(parts_.size());
        Eigen::ArrayXd spreads(parts_.size());
        for (Index k = 0; k < means.size(); ++k) {
            means[k] = std::lerp(parts_[k].mean[j], parts_[k].mean[j + 1], t);
            spreads[k] =
                std::sqrt(std::lerp(parts_[k].covariance(j, j), parts_[k].covariance(j + 1, j + 1), t)) +
                1e-100;
        }
        const Eigen::ArrayXd each = means + miracle::normal_quantile(share) * spreads;
        Interval range{each.minCoeff(), each.maxCoeff()};
        for (int round = 0; round < 24; ++round) {
            const double middle = (range.from + range.to) / 2;
            double below = 0;
            for (Index k = 0; k < means.size(); ++k)
                below += parts_[k].weight * miracle::normal_tail((means[k] - middle) / spreads[k]);
            (below < share ? range.from : range.to) = middle;
        }
        return range.from;
    }

    /// Of contrastᵀ θ.
    double variance_of(const VectorXd& contrast) const {
        double total = 0;
        for (const Part& part : parts_)
            total += part.weight * contrast.dot(product(part.covariance, contrast).col(0));
        return total;
    }

    /// The shortest runs of knots whose area has one sign with this probability, and that overlap no shorter
    /// one. Those that touch and agree are joined.
    std::vector<Stretch> stretches(const std::string& term, double probability) const {
        const Index count = lengths_.size();
        std::vector<Run> runs;
        for (Index first = 0; first < count; ++first) {
            const std::vector<Run> own = runs_from(first);
            const auto sure =
                std::ranges::find_if(own, [&](const Run& run) { return run.probability >= probability; });
            if (sure != own.end()) runs.push_back(*sure);
        }
        std::vector<int> signs(count);
        for (const Index k : miracle::sorted_order(miracle::each_of(
                 runs, [&](const Run& run) { return edges_[run.end] - edges_[run.first]; }))) {
            const auto own = std::span(signs).subspan(runs[k].first, runs[k].end - runs[k].first);
            if (std::ranges::count(own, 0) == std::ssize(own))
                std::ranges::fill(own, runs[k].area > 0 ? 1 : -1);
        }
        std::vector<Stretch> found;
        for (Index first = 0, end = 0; first < count; first = end) {
            while (end < count && signs[end] == signs[first]) ++end;
            if (signs[first] == 0) continue;
            const Run whole = runs_from(first)[end - first - 1];
            found.push_back({term, {edges_[first], edges_[end]}, whole.area, whole.probability});
        }
        return found;
    }

private:
    struct Part {
        double weight; ///< at first, the log evidence
        VectorXd mean;
        MatrixXd covariance;
    };

    struct Run {
        Index first;
        Index end;
        double area;
        double probability;
    };

    std::vector<Run> runs_from(Index first) const {
        std::vector<Run> runs;
        std::vector<double> means(parts_.size());
        std::vector<double> variances(parts_.size(), 1e-200);
        for (Index j = first; j < lengths_.size(); ++j) {
            double area = 0;
            double positive = 0;
            for (std::size_t k = 0; k < parts_.size(); ++k) {
                const auto& [weight, mean, covariance] = parts_[k];
                means[k] += lengths_[j] * mean[j];
                variances[k] +=
                    lengths_[j] *
                    (lengths_[j] * covariance(j, j) +
                     2 * covariance.col(j).segment(first, j - first).dot(lengths_.segment(first, j - first)));
                area += weight * means[k];
                positive += weight * miracle::normal_tail(-means[k] / std::sqrt(std::abs(variances[k])));
            }
            runs.push_back({first, j + 1, area, area > 0 ? positive : 1 - positive});
        }
        return runs;
    }

    /// For independent coefficients of these prior variances.
    static Part posterior(const MatrixXd& information, const VectorXd& scores, const VectorXd& variances) {
        const VectorXd roots = variances.cwiseSqrt();
        MatrixXd system = roots.asDiagonal() * information * roots.asDiagonal();
        system.diagonal().array() += 1;
        const MatrixXd whitening = miracle::Cholesky(system).whitening();
        const MatrixXd factor = roots.asDiagonal() * whitening;
        const VectorXd z = cross_product(factor, scores);
        return {z.squaredNorm() / 2 + whitening.diagonal().array().log().sum(), product(factor, z),
                product_transposed(factor, factor)};
    }

    static MatrixXd bumps(const std::vector<double>& at, const std::vector<double>& centres, double width) {
        return MatrixXd::NullaryExpr(std::ssize(at), std::ssize(centres), [&](Index i, Index j) {
            return std::exp(-std::min(200.0, std::pow((at[i] - centres[j]) / width, 2) / 2));
        });
    }

    /// With bumps of this share of the range; 0 gives each knot an effect of its own.
    Part fitted(const MatrixXd& information, const VectorXd& scores, double share) const {
        const double range = knots_.back() - knots_.front();
        const double width = share * range;
        const std::vector<double> centres =
            share == 0
                ? knots_
                : evenly_spaced(knots_.front() - width, knots_.back() + width, std::lround(1 / share) + 3);
        const MatrixXd shapes =
            share > 0
                ? bumps(knots_, centres, width)
                : MatrixXd(
                      (lengths_ / lengths_.mean()).cwiseMax(0.25).cwiseSqrt().cwiseInverse().asDiagonal());
        const MatrixXd own = sandwich(shapes.transpose(), information);
        const VectorXd along = cross_product(shapes, scores);
        const MatrixXd near = bumps(centres, centres, std::max(width, constants::variance_reach * range));
        const VectorXd known = own.diagonal().array() + 1e-3 * own.diagonal().mean() + 1e-100;
        const VectorXd floors =
            constants::least_prior_variance * near.rowwise().sum().cwiseQuotient(product(near, known));
        VectorXd variances = 10 * floors;
        double evidence = 0;
        for (int round = 0; round < 12; ++round) {
            const Part part = posterior(own, along, variances);
            const VectorXd told = (1 - part.covariance.diagonal().array() / variances.array()).max(1e-9);
            variances =
                product(near, part.mean.cwiseAbs2()).cwiseQuotient(product(near, told)).cwiseMax(floors);
            evidence = part.weight;
        }
        const Part part = posterior(own, along, constants::undersmoothing * variances);
        return {evidence, product(shapes, part.mean), sandwich(shapes, part.covariance)};
    }

    std::vector<double> knots_;
    std::vector<double> edges_; ///< halfway between them
    VectorXd lengths_;
    std::vector<Part> parts_;
};

} // namespace detail
} // namespace funcge
