#pragma once

#include <funcge/mixed/scores.hpp>
#include <miracle/core/statistics/tails.hpp>

namespace funcge::detail {

/// Saddlepoint tails for a variant's scores, each a sum over the samples. There is one score for each column
/// of z, and then one for the reference level of each exposure of several columns.
class ScoreTails {
public:
    explicit ScoreTails(const Scores& scores) : null_(scores.null) {
        const Study& study = null_.study;

        MatrixXd directions =
            Projector(doubles(null_.terms)).coefficients(null_.fitted.roots.asDiagonal() * study.z);
        directions.row(0).setZero();
        directions(0, 0) = 1;
        const Indices ends = null_.term_ends();
        for (std::size_t t = 1; t < ends.size(); ++t) {
            references_.push_back(directions.cols());
            if (const Index width = ends[t] - ends[t - 1]; width > 1)
                directions =
                    side_by_side(directions, -directions.middleCols(ends[t - 1], width).rowwise().sum());
        }
        own_ = scores.information.of_samples(directions, directions);
        shared_ =
            scores.information.of_samples(directions, directions.col(0).replicate(1, directions.cols()));
        has_chances_ = study.family().range == Range::flag && study.layout.size() == study.layout.row_count();
        if (has_chances_) {
            tails_ = {flags_at(null_.fitted.scores)};
            return;
        }
        const MatrixXd sums = product(doubles(scores.residuals), directions);
        for (Index k = 0; k < sums.cols(); ++k)
            tails_.push_back(miracle::Tails::of_sample(sums.col(k).array() / spreads(k, 0)));
    }

    Index reference_of(Index exposure) const { return references_[exposure]; }

    /// The share of z² that a normal z as rare would have. An interaction's score is given the main effect,
    /// and `refitted` are the rows' scores if that was fitted first.
    double kept(const VectorXd& g, Index column, double z, const VectorXd& refitted) const {
        if (std::abs(z) <= constants::ordinary_z) return 1;
        const bool has_moved = has_chances_ && refitted.size() > 0;
        Eigen::ArrayXd a = g;
        if (has_moved) {
            const Eigen::ArrayXd chances = refitted.unaryExpr(null_.study.family().response);
            a *= (chances * (1 - chances)).sqrt() / null_.fitted.roots.array();
        }
        a *= spreads(column, column == 0 ? 0
                                         : (a.square() * shared_.col(column).array()).sum() /
                                               (a.square() * own_.col(0).array()).sum());
        a /= a.matrix().norm() + 1e-100;
        const double equivalent = has_moved ? flags_at(refitted).equivalent(a, z)
                                            : tails_[has_chances_ ? 0 : column].equivalent(a, z);
        const double share = std::pow(equivalent / z, 2);
        return null_.study.is_linear() ? std::min(1.0, share)
                                       : share; // the F distribution has the light tails
    }

private:
    miracle::Tails flags_at(const VectorXd& scores) const {
        return miracle::Tails::of_flags(scores.unaryExpr(null_.study.family().response));
    }

    /// Each sample's standard deviation of a score less `slope` times the main one; negative where the two
    /// are opposed, so that a skew keeps its side.
    Eigen::ArrayXd spreads(Index column, double slope) const {
        const auto main = own_.col(0).array();
        const Eigen::ArrayXd across = shared_.col(column).array() - slope * main;
        const Eigen::ArrayXd variances =
            (own_.col(column).array() - slope * (shared_.col(column).array() + across)).max(0) + 1e-8 * main;
        const Eigen::ArrayXd sizes = variances.sqrt();
        return (across * across.abs() < -variances * main / 2).select(-sizes, sizes);
    }

    const NullModel& null_;
    Indices references_;
    MatrixXd own_;    ///< samples × scores: the variances,
    MatrixXd shared_; ///< and the covariances with the main score
    bool has_chances_ = false;
    std::vector<miracle::Tails> tails_;
};

} // namespace funcge::detail
