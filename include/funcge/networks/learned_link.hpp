#pragma once

#include <funcge/networks/predictor.hpp>

#include <tuple>

namespace funcge {

/// The g of a fitted index form, score = g(η), apart from the coefficients that it was learned with.
class Link {
public:
    /// g is tabulated over the design's range of η, and continues straight beyond.
    Link(const Predictor& index, const Design& design) : network_(index.networks.front()) {
        // The first layer is w lᵀ, with l the index's coefficients.
        const VectorXd own = index.linear(index.inputs);
        const miracle::DenseLayer<double>& first = network_.layers.front();
        for (Index r = 0; r < first.outputs(); ++r)
            weights_.push_back(first.weights.values().segment(r * first.inputs(), own.size()).dot(own) /
                               own.squaredNorm());

        const VectorXd eta = design.times(index.linear);
        const auto [low, high] = std::ranges::minmax(as_values(eta));
        from_ = low;
        step_ = std::max(high - low, 1e-6) / (points - 1);
        Design line{MatrixXd(points, 1), MatrixXd(points, 0), MatrixXd::Ones(points, 1)};
        for (Index k = 0; k < points; ++k) line.base(k) = from_ + step_ * static_cast<double>(k);
        values_ = on(VectorXd::Ones(1)).scores(line);
    }

    /// The index form with these coefficients.
    Predictor on(const VectorXd& linear) const {
        Predictor result{Form::index, linear, {}, {network_}};
        for (Index c = 0; c < linear.size(); ++c)
            if (c == 0 || linear[c] != 0) result.inputs.push_back(c);
        miracle::DenseLayer<double>& first = result.networks[0].layers.front();
        first.weights = miracle::Parameter<double>(std::ssize(weights_) * std::ssize(result.inputs));
        double* next = first.weights.values().data();
        for (const double weight : weights_)
            for (const Index c : result.inputs) *next++ = weight * linear[c];
        return result;
    }

    /// g(η) and g′(η)
    std::pair<double, double> operator()(double eta) const {
        const double place = (eta - from_) / step_;
        const auto k = is_finite(place) ? static_cast<Index>(std::clamp<double>(place, 0, points - 2)) : 0;
        const double rise = values_[k + 1] - values_[k];
        return {values_[k] + (place - static_cast<double>(k)) * rise, rise / step_};
    }

private:
    static constexpr Index points = 512;

    miracle::Perceptron<double> network_;
    std::vector<double> weights_; ///< w
    double from_;
    double step_;
    VectorXd values_;
};

/// A loss of g(η) as a loss of η, with the Gauss–Newton curvature.
struct LinkedLoss {
    AnyLoss loss;
    std::shared_ptr<const Link> link;

    Family family() const { return loss.family(); }

    double evaluate(Values eta, const Targets& targets, const Derivatives& derivatives) const {
        std::vector<double> scores(eta.size());
        std::vector<double> slopes(eta.size());
        for (std::size_t i = 0; i < eta.size(); ++i) std::tie(scores[i], slopes[i]) = (*link)(eta[i]);
        const double value = loss.evaluate(scores, targets, derivatives);
        for (std::size_t i = 0; i < derivatives.gradient.size(); ++i) derivatives.gradient[i] *= slopes[i];
        for (std::size_t i = 0; i < derivatives.curvature.size(); ++i)
            derivatives.curvature[i] *= slopes[i] * slopes[i];
        return value;
    }
};

} // namespace funcge
