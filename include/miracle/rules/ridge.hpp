#pragma once

#include <miracle/autoencoder/sample_space.hpp>
#include <miracle/core/algebra/lbfgs.hpp>
#include <miracle/rules/label.hpp>

namespace miracle::detail {

/// Each fold's ridge regression under the label's own loss, at the penalty that is best on the held-out
/// samples of all.
inline std::vector<LinearRule> ridge_rules(const SiteMatrix& x, const SampleSpace& space,
                                           const RuleData& data, const Execution& execution) {
    // Relative to a sample's mean squared length, from 16 down by factors of 4.
    constexpr double first_penalty = 16;
    constexpr int penalties = 8;
    const Index outputs = data.label.outputs();
    const Index axes = space.coordinates.cols();
    Eigen::MatrixXd z(x.samples(), axes + 1);
    z << data.within_strata(space.coordinates), Eigen::VectorXd::Ones(x.samples());
    const Eigen::VectorXd squares = z.colwise().squaredNorm();
    const double length = squares.head(axes).sum() / static_cast<double>(z.rows()) + 1e-12;
    const double curvature = data.label.family().has_dispersion() ? 2 : 0.1; // about, near the solution

    std::vector<Eigen::MatrixXd> fits(data.folds, Eigen::MatrixXd::Zero(axes + 1, outputs));
    std::vector<Eigen::MatrixXd> best = fits;
    double least = 1e300;
    for (int step = 0; step < penalties; ++step) {
        Eigen::VectorXd penalty =
            Eigen::VectorXd::Constant(axes + 1, first_penalty * length / std::pow(4, step));
        penalty[axes] = 1; // keeps the intercept of a class that a fold lacks finite
        const Eigen::VectorXd scales = (curvature * squares + penalty).cwiseInverse().replicate(outputs, 1);
        Eigen::MatrixXd held_out = Eigen::MatrixXd::Zero(z.rows(), outputs);
        parallel_jobs(execution, data.folds, [&](Index f) {
            const Split split = data.split(f);
            const Label label = data.label.rows(split.kept);
            // X is centred on all samples, so the kept ones' mean would tell of the held-out ones.
            Eigen::RowVectorXd centre = z(split.kept, every).colwise().mean();
            centre[axes] = 0;
            const Eigen::MatrixXd own = z(split.kept, every).rowwise() - centre;
            const double count = std::max(1.0, label.outcome().count());
            const auto objective = [&](const Eigen::VectorXd& flat, Eigen::VectorXd& gradient) {
                const Eigen::Map<const Eigen::MatrixXd> b(flat.data(), axes + 1, outputs);
                Eigen::MatrixXd slopes;
                const double loss = label.evaluate(product(own, b), slopes);
                Eigen::Map<Eigen::MatrixXd> out(gradient.data(), axes + 1, outputs);
                out = penalty.asDiagonal() * b;
                const double value = count * loss + gradient.dot(flat) / 2;
                out += count * cross_product(own, slopes);
                return value;
            };
            fits[f].reshaped() = minimise(objective, fits[f].reshaped(), scales, 1e-4 * count);
            held_out(split.held_out, every) = product(z(split.held_out, every).rowwise() - centre, fits[f]);
        });
        const double loss = data.label.evaluate(held_out);
        if (loss >= least) break;
        std::tie(least, best) = std::pair(loss, fits);
    }

    Eigen::MatrixXd all(axes, data.folds * outputs);
    for (Index f = 0; f < data.folds; ++f) all.middleCols(f * outputs, outputs) = best[f].topRows(axes);
    const Eigen::MatrixXf weights = x.transposed_times(space.on_samples(all));
    std::vector<LinearRule> rules;
    for (Index f = 0; f < data.folds; ++f)
        rules.push_back(
            {weights.middleCols(f * outputs, outputs).transpose(),
             // With one output the blend has the intercept, and a fold's own would only be noise.
             outputs > 1 ? Eigen::VectorXf(best[f].row(axes).cast<float>()) : Eigen::VectorXf::Zero(1)});
    return rules;
}

} // namespace miracle::detail
