#pragma once

#include <funcge/design.hpp>
#include <funcge/options.hpp>

namespace funcge {

/// Every form in one shape: score = X · linear + the mean of some networks on X's `inputs` columns.
struct Predictor {
    Form form = Form::linear;
    VectorXd linear;
    Indices inputs{};
    std::vector<miracle::Perceptron<double>> networks{};

    VectorXd scores(const Design& design) const {
        VectorXd sum = design.times(linear);
        for_network_runs(
            design, false,
            [&](Index first, miracle::Tape<double>&, miracle::Var<double>, miracle::Var<double> score) {
                sum.segment(first, score.cols()) +=
                    score.matrix().row(0).transpose() / static_cast<double>(networks.size());
            });
        return sum;
    }

    /// The linear coefficients that stand for the model: its own if it is linear, the index's at
    /// g's mean slope, and for a free network the mean derivatives and mixed derivatives.
    VectorXd effective_coefficients(const Design& design) const {
        VectorXd effective = linear;
        if (networks.empty()) return effective;
        if (form == Form::index) {
            const MatrixXd slopes = network_slopes(design);
            for (Index c = 0; c < slopes.cols(); ++c) effective[inputs[c]] += slopes.col(c).mean();
            return effective;
        }
        // Row k, column j: in term k and in input or covariate j. A network can build an interaction
        // from U and Z alone, so Z is moved, half a standard deviation each way, and Z ⊗ U recomputed.
        Eigen::Map<MatrixXd> by_term(effective.data(), design.terms(), effective.size() / design.terms());
        const VectorXd level = mean_derivatives(design);
        by_term.row(0).tail(level.size() - 1) += level.tail(level.size() - 1).transpose();
        for (Index k = 1; k < design.terms(); ++k)
            for (const double side : {1.0, -1.0}) {
                Design moved = design;
                MatrixXd exposures = design.z.rightCols(design.terms() - 1);
                exposures.col(k - 1).array() += side / 2;
                moved.set_exposures(exposures, design.covariates());
                by_term.row(k) += side * mean_derivatives(moved).transpose();
            }
        effective[0] += (scores(design) - design.times(effective)).mean();
        return effective;
    }

private:
    template <class Visit>
    void for_network_runs(const Design& design, bool differentiate, const Visit& visit) const {
        if (networks.empty()) return;
        constexpr Index run = 256;
        const MatrixXd x = design.columns(inputs);
        miracle::Tape<double> tape({.threads = 1});
        tape.track_parameters(false);
        for (Index first = 0; first < x.rows(); first += run)
            for (const auto& network : networks) {
                tape.reset();
                const auto part = x.middleRows(first, std::min(run, x.rows() - first)).transpose();
                const miracle::Var<double> in = differentiate ? tape.input(part) : tape.constant(part);
                visit(first, tape, in, network(tape, in));
            }
    }

    /// rows × inputs: the networks' gradient.
    MatrixXd network_slopes(const Design& design) const {
        MatrixXd slopes = MatrixXd::Zero(design.rows(), std::ssize(inputs));
        for_network_runs(design, true,
                         [&](Index first, miracle::Tape<double>& tape, miracle::Var<double> in,
                             miracle::Var<double> score) {
                             tape.backward(score);
                             slopes.middleRows(first, in.cols()) +=
                                 tape.gradient(in).transpose() / static_cast<double>(networks.size());
                         });
        return slopes;
    }

    /// The networks' mean value, then their mean total derivative in each covariate and each input.
    VectorXd mean_derivatives(const Design& design) const {
        VectorXd means = VectorXd::Zero(design.size() / design.terms());
        const MatrixXd slopes = network_slopes(design);
        for (Index c = 0; c < slopes.cols(); ++c)
            means[inputs[c] / design.terms()] += slopes.col(c).dot(design.z.col(inputs[c] % design.terms())) /
                                                 static_cast<double>(design.rows());
        means[0] = (scores(design) - design.times(linear)).mean();
        return means;
    }
};

} // namespace funcge
