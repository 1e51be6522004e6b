// Fits FuncGE on xtensor arrays, with a basis and a loss of your own.

#include <funcge/funcge.hpp>
#include <miracle/core/xtensor.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <span>
#include <vector>

using namespace funcge;

namespace {

struct GaussianBumps {
    Index count;

    Index size() const { return count; }
    Interval domain() const { return {0, 1}; }
    void evaluate(double t, int order, std::span<double> out) const {
        const double width = 1.0 / (count - 1);
        for (Index k = 0; k < count; ++k) {
            const double z = t / width - k;
            const double factor = order == 0 ? 1 : order == 1 ? -z / width : (z * z - 1) / (width * width);
            out[k] = factor * std::exp(-z * z / 2);
        }
    }
};

struct HuberLoss {
    double threshold; // in standard deviations, since a gaussian outcome arrives standardised

    Family family() const { return Family::gaussian; }
    double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) const {
        return mean_loss(scores, targets, derivatives, [this](double score, double y) {
            const double residual = score - y, slope = std::clamp(residual, -threshold, threshold);
            // The tails have no curvature, so 1 stands in as a bound.
            return PointLoss{slope * (residual - slope / 2), slope, 1};
        });
    }
};

double true_main_effect(double t) { return 4 * std::exp(-25 * (t - 0.3) * (t - 0.3)); }
double true_interaction(double t) { return -3 * std::exp(-25 * (t - 0.7) * (t - 0.7)); }

} // namespace

int main() try {
    constexpr std::size_t samples = 400, points = 41;
    Random random(1);
    const xt::xtensor<double, 1> positions = xt::linspace(0.0, 1.0, points);
    xt::xtensor<double, 2> values = xt::zeros<double>({samples, points});
    xt::xtensor<double, 1> exposure = xt::zeros<double>({samples}), outcome = exposure;
    for (std::size_t i = 0; i < samples; ++i) {
        exposure(i) = random.normal();
        outcome(i) = 0.5 * exposure(i) + 0.1 * random.normal() + (i % 40 == 0 ? 10 : 0); // with outliers
        for (std::size_t j = 0; j < points; ++j) {
            values(i, j) = 2 * random.normal();
            const double effect =
                true_main_effect(positions(j)) + exposure(i) * true_interaction(positions(j));
            outcome(i) += values(i, j) * effect / (points - 1);
        }
    }

    const Data data{.input = Curves{to_vector(positions), to_matrix(values)},
                    .outcome = Outcome(to_vector(outcome)),
                    .exposures = {{.name = "dose", .numbers = to_vector(exposure)}}};
    const auto model = fit(data, {}, HuberLoss{0.1}, GaussianBumps{10}).model;

    const std::vector<double> at{0.1, 0.3, 0.5, 0.7, 0.9};
    const auto curves = model.curves(at);
    bool close = true;
    std::puts("position    main  estimate  interaction  estimate");
    for (Index j = 0; j < curves.rows(); ++j) {
        const double effect = true_main_effect(at[j]), interaction = true_interaction(at[j]);
        std::printf("%8.1f %7.2f %9.2f %12.2f %9.2f\n", at[j], effect, curves(j, 0), interaction,
                    curves(j, 1));
        close = close && std::abs(curves(j, 0) - effect) < 0.4 && std::abs(curves(j, 1) - interaction) < 0.4;
    }
    return close ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
