// The built-in bases and penalty approximations, and the algorithm as it was published.

#include <funcge/funcge.hpp>

#include <iostream>

using namespace funcge;

int main() try {
    const Data data = simulate_curves({.samples = 300}).data;
    const FitOptions linear{.forms = {Form::linear}};
    const auto show = [&](const char* label, const Fit& fitted) {
        std::cout << label << ": beta0(0.1) = " << fitted.model.curves(std::vector{0.1})(0, 0)
                  << " (truly -1.44)\n";
    };

    // A family leaves the size to tuning.
    show("quadratic B-splines", fit(data, linear, SquaredError{}, BSplines{.degree = 2}));
    show("Fourier series", fit(data, linear, SquaredError{}, FourierSeries{}));
    show("Daubechies wavelets", fit(data, linear, SquaredError{}, Wavelets{.moments = 2}));
    show("monomials", fit(data, linear, SquaredError{}, Monomials{}));
    // A basis fixes it.
    show("given knots", fit(data, linear, SquaredError{}, BSpline({0, 0.3, 0.7, 1}, 2)));
    show("powers", fit(data, linear, SquaredError{}, Power({0, 1}, {0, 0.5, 1, 2, 3})));
    show("exponentials", fit(data, linear, SquaredError{}, Exponential({0, 1}, {-6, -3, 0, 3, 6})));

    show("exact zeros", fit(data, linear, SquaredError{}, BSplines{}, LocalLinear{}));
    const FitOptions published{
        .basis_sizes = {10},
        .lambdas = {0.005},
        .forms = {Form::published},
        .network = {
            .optimiser = Optimiser::descent, .sparse_rate = 0.05, .dense_rate = 0.05, .frobenius = {1e-4}}};
    show("as published", fit(data, published, SquaredError{}, BSplines{}, LocalQuadratic{}));
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
