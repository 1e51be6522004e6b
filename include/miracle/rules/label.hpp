#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/core/statistics/calibration.hpp>
#include <miracle/core/statistics/outcome_scale.hpp>

namespace miracle::detail {

/// Turns each row of scores into probabilities, and returns the logarithms of what they were divided by.
inline Eigen::VectorXd softmax_rows(Eigen::MatrixXd& scores) {
    const Eigen::VectorXd peaks = scores.rowwise().maxCoeff();
    scores = (scores.colwise() - peaks).array().exp();
    const Eigen::VectorXd totals = scores.rowwise().sum();
    scores = totals.cwiseInverse().asDiagonal() * scores;
    return peaks.array() + totals.array().log();
}

/// What one task learns: a loss on one score, or the cross-entropy of a softmax over several classes.
/// Scores are samples × outputs, and count from the best constant ones.
class Label {
public:
    /// With `classes` above 0, the outcome's values number them, and the loss is not used.
    Label(AnyLoss loss, Outcome outcome, Index classes = 0)
        : loss_(std::move(loss)), outcome_(std::move(outcome)), classes_(classes),
          neutral_(Eigen::VectorXd::Zero(outputs())) {
        if (classes > 0)
            neutral_ = (indicators().colwise().sum().array() / outcome_.count()).max(1e-9).log().transpose();
        else if (family().range == Range::flag) neutral_[0] = logit(mean(outcome_.values()));
    }

    Index size() const { return outcome_.size(); }
    Index classes() const { return classes_; }
    Index outputs() const { return std::max<Index>(1, classes_); }
    const AnyLoss& loss() const { return loss_; }
    Family family() const { return loss_.family(); }
    const Outcome& outcome() const { return outcome_; }
    const Eigen::VectorXd& neutral() const { return neutral_; } ///< the best constant scores

    /// Keeps the neutral scores.
    Label rows(const Indices& positions) const {
        Label some = *this;
        some.outcome_ = outcome_.rows(positions);
        return some;
    }

    /// The mean loss, and its gradient in the scores.
    double evaluate(Eigen::MatrixXd scores, Eigen::MatrixXd& gradient) const {
        scores.rowwise() += neutral_.transpose();
        if (classes_ == 0) {
            gradient.resize(size(), 1);
            return loss_.evaluate(column(scores, 0), outcome_.targets(),
                                  {.gradient = std::span(gradient.data(), size())});
        }
        gradient = scores;
        double total = softmax_rows(gradient).sum();
        for (Index i = 0; i < size(); ++i) {
            total -= scores(i, class_of(i));
            gradient(i, class_of(i)) -= 1;
        }
        gradient /= outcome_.count();
        return total / outcome_.count();
    }

    double evaluate(const Eigen::MatrixXd& scores) const {
        Eigen::MatrixXd gradient;
        return evaluate(scores, gradient);
    }

    /// From 0 to 1: the share of right calls, the C-index, or the share of the loss that is explained.
    double accuracy(const Eigen::MatrixXd& scores) const {
        if (family().range == Range::time) {
            const double found = concordance(column(scores, 0), outcome_);
            return is_missing(found) ? 0.5 : found;
        }
        // A trait or a count is scaled so that a score of zero has a loss of about 1.
        if (family().range != Range::flag) return std::max(0.0, 1 - evaluate(scores));
        if (classes_ == 0) return accuracy_at(-neutral_[0], column(scores, 0), outcome_.values());
        double right = 0;
        for (Index i = 0; i < size(); ++i) {
            Index top = 0;
            (scores.row(i) + neutral_.transpose()).maxCoeff(&top);
            right += top == class_of(i) ? 1 : 0;
        }
        return right / outcome_.count();
    }

    /// samples × outputs: the label as numbers that least squares can follow.
    Eigen::MatrixXd working() const {
        return classes_ > 0 ? indicators() : Eigen::MatrixXd(working_label(loss_, outcome_));
    }

private:
    Index class_of(Index i) const { return static_cast<Index>(outcome_.values()[i]); }

    Eigen::MatrixXd indicators() const {
        Eigen::MatrixXd all = Eigen::MatrixXd::Zero(size(), classes_);
        for (Index i = 0; i < size(); ++i) all(i, class_of(i)) = 1;
        return all;
    }

    AnyLoss loss_;
    Outcome outcome_;
    Index classes_;
    Eigen::VectorXd neutral_;
};

/// One task's labelled samples, as every rule learns from them.
struct RuleData {
    Label label;
    Eigen::MatrixXd nuisance; ///< samples × the covariates and the strata
    Eigen::MatrixXd strata; ///< orthonormal columns for the sets that samples are compared within; often none
    Indices fold_of;        ///< from 0
    Index folds;

    /// A fold that holds every sample learns from them too, since it has nothing else.
    Split split(Index fold) const {
        Split found = split_at(fold_of, fold);
        if (found.kept.empty()) found.kept = found.held_out;
        return found;
    }

    Eigen::MatrixXd within_strata(const Eigen::MatrixXd& x) const {
        return strata.cols() > 0 ? projected_out(strata, x) : x;
    }
};

/// Scores offsets + weights · x.
struct LinearRule {
    Eigen::MatrixXf weights; ///< outputs × sites
    Eigen::VectorXf offsets;
};

} // namespace miracle::detail
