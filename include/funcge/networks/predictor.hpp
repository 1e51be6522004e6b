#pragma once

#include <funcge/data/design.hpp>
#include <funcge/networks/options.hpp>

namespace funcge {

/// Every form in one shape: score = X · linear + the mean of some networks on X's `inputs` columns.
struct Predictor {
    Form form = Form::linear;
    VectorXd linear;
    Indices inputs{};
    std::vector<miracle::Perceptron<double>> networks{};

    VectorXd scores(const Design& design) const { return design.times(linear) + network_scores(design); }

    /// The linear coefficients that stand for the model: its own if it is linear, the index's at
    /// g's mean slope, and for a free network the mean derivatives and mixed derivatives.
    VectorXd effective_coefficients(const Design& design) const {
        VectorXd effective = linear;
        if (networks.empty()) return effective;
        if (form == Form::index) {
            const MatrixXd slopes = network_slopes(design);
            for (Index c = 0; c < slopes.cols(); ++c) effective[inputs[c]] += slopes.col(c).mean();
            effective[0] += mean_excess(design, effective);
            return effective;
        }
        // Row k, column j: in term k and in input or covariate j. A network can build an interaction
        // from U and Z alone, so Z is moved, half a standard deviation each way, and Z ⊗ U recomputed.
        const VectorXd level = mean_derivatives(design);
        for (Index j = 1; j < level.size(); ++j) effective[j * design.terms()] += level[j];
        for (Index k = 1; k < design.terms(); ++k)
            for (const double side : {1.0, -1.0}) {
                const VectorXd shifted = mean_derivatives(design.with_shifted_exposure(k - 1, side / 2));
                for (Index j = 0; j < shifted.size(); ++j)
                    effective[j * design.terms() + k] += side * shifted[j];
            }
        effective[0] += mean_excess(design, effective);
        return effective;
    }

private:
    double share() const { return 1 / static_cast<double>(networks.size()); }

    double mean_excess(const Design& design, const VectorXd& coefficients) const {
        return mean(as_values(scores(design))) - mean(as_values(design.times(coefficients)));
    }

    /// The networks' mean score for each row. If given, `slopes` gets their gradient, rows × inputs.
    VectorXd network_scores(const Design& design, MatrixXd* slopes = nullptr) const {
        constexpr Index run = 256;
        VectorXd sums = VectorXd::Zero(design.rows());
        if (networks.empty()) return sums;
        const MatrixXd x = design.columns(inputs);
        miracle::Tape<double> tape({.threads = 1});
        tape.track_parameters(false);
        for (Index first = 0; first < x.rows(); first += run)
            for (const auto& network : networks) {
                tape.reset();
                const Index count = std::min(run, x.rows() - first);
                const miracle::Var<double> in = tape.result(x.cols(), count, slopes != nullptr);
                for (Index c = 0; c < x.cols(); ++c) std::copy_n(&x(first, c), count, in.block().row(c));
                const miracle::Var<double> score = network(tape, in);
                sums.segment(first, count) += share() * score.matrix().row(0).transpose();
                if (slopes == nullptr) continue;
                tape.backward(score);
                slopes->middleRows(first, count) += share() * as_matrix(tape.adjoint(in)).transpose();
            }
        return sums;
    }

    MatrixXd network_slopes(const Design& design) const {
        MatrixXd slopes = MatrixXd::Zero(design.rows(), std::ssize(inputs));
        network_scores(design, &slopes);
        return slopes;
    }

    /// The networks' mean value, then their mean total derivative in each covariate and each input.
    VectorXd mean_derivatives(const Design& design) const {
        VectorXd means = VectorXd::Zero(design.size() / design.terms());
        const MatrixXd slopes = network_slopes(design);
        for (Index c = 0; c < slopes.cols(); ++c)
            means[inputs[c] / design.terms()] += slopes.col(c).dot(design.z.col(inputs[c] % design.terms())) /
                                                 static_cast<double>(design.rows());
        means[0] = mean_excess(design, linear);
        return means;
    }
};

} // namespace funcge
