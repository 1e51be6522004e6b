#include "support/numerics.hpp"

#include <funcge/funcge.hpp>

using namespace funcge;

namespace {
const BSpline uneven({0, 0.2, 0.5, 0.5, 1.3, 2});
}

TEST_CASE("B-splines and their integrals match SciPy", "[basis]") {
    const std::vector<std::vector<double>> at_point{
        {0, 0, 0, 0.09090909091, 0.6113131313, 0.2622222222, 0.03555555556, 0},
        {0, 0, 0, -0.6818181818, -0.5515151515, 0.9666666667, 0.2666666667, 0},
        {0, 0, 0, 3.409090909, -4.575757576, -0.1666666667, 1.333333333, 0}};
    for (int order = 0; order < 3; ++order)
        CHECK(largest_difference(basis_values(uneven, std::vector{0.9}, order),
                                 as_vector(at_point[order]).transpose()) < 1e-8);
    CHECK(inner_products(uneven, uneven)(3, 4) == Approx(0.08826262626262626).epsilon(1e-12));
    CHECK(inner_products(uneven, uneven, 2, 2)(3, 4) == Approx(-103.03030303030299).epsilon(1e-12));
    CHECK(inner_products(uneven, Fourier({0, 2}, 5))(4, 3) == Approx(-0.09733352920758155).epsilon(1e-10));
    CHECK(inner_products(uneven, Power({0, 2}, {0.5}))(1, 0) == Approx(0.04471715072888993).epsilon(1e-10));
    CHECK(inner_products(uneven, Exponential({0, 2}, {-1.5}), 1, 0)(5, 0) ==
          Approx(0.09243470320709149).epsilon(1e-10));
    CHECK_THROWS_WITH(basis_values(uneven, std::vector{2.1}), mentions("outside the model's range, 0 to 2"));
    CHECK_THROWS_WITH(BSpline::even({0, 1}, 5000), mentions("1 to 1024"));
}

TEST_CASE("bases have their defining properties", "[basis]") {
    for (int degree = 0; degree <= 6; ++degree) {
        const MatrixXd values =
            basis_values(BSpline::even({-3, 1e6}, 11, degree), evenly_spaced(-3, 1e6, 41));
        CHECK(largest_difference<double>(values.rowwise().sum(), VectorXd::Ones(41)) < 1e-12);
    }
    for (const AnyBasis& basis : {AnyBasis(Fourier({2, 5}, 16)), AnyBasis(Wavelet({2, 5}, 16)),
                                  AnyBasis(Wavelet({2, 5}, 16, 2)), AnyBasis(Wavelet({2, 5}, 16, 3))})
        CHECK(largest_difference(inner_products(basis, basis), MatrixXd::Identity(16, 16)) < 1e-11);
    CHECK(largest_difference(basis_values(Wavelet({0, 1}, 4), std::vector{0.3}),
                             Eigen::RowVector4d(1, 1, -std::sqrt(2), 0)) < 1e-12);
    const Power monomials = Power::monomials({0, 1}, 4);
    CHECK(inner_products(monomials, monomials)(2, 3) == Approx(1.0 / 6).epsilon(1e-13));
    // Wavelet 17 does not wrap around, so its three vanishing moments show.
    const MatrixXd moments = inner_products(Wavelet({0, 1}, 32, 3), monomials);
    CHECK(moments.row(17).head(3).norm() < 1e-12);
    CHECK(std::abs(moments(17, 3)) > 1e-6);

    for (const AnyBasis& basis :
         {AnyBasis(uneven), AnyBasis(Fourier({0, 2}, 6)), AnyBasis(Power({0, 2}, {0, 1, 2.5}, {0, 2})),
          AnyBasis(Exponentials{}({0, 2}, 5))})
        for (int order = 1; order <= 2; ++order) {
            const MatrixXd around = basis_values(basis, std::vector{0.7 - 1e-6, 0.7 + 1e-6}, order - 1);
            CHECK(largest_difference(basis_values(basis, std::vector{0.7}, order),
                                     (around.row(1) - around.row(0)) / 2e-6) < 1e-6);
        }
}

TEST_CASE("every kind of input gives the same integrals", "[basis]") {
    Random random(1);
    const AnyBasis basis = BSpline::even({0, 2}, 7);
    const MatrixXd coefficients = random_matrix(3, 7, random);
    const Projection project{.basis = basis};
    const MatrixXd want = project(Expansions{basis, coefficients}, sequence(3));
    const auto values_at = [&](const std::vector<double>& positions) {
        return product_transposed(coefficients, basis_values(basis, positions));
    };

    Curves curves{evenly_spaced(0, 2, 30), values_at(evenly_spaced(0, 2, 30))};
    CHECK(largest_difference(project(curves, sequence(3)), want) < 1e-9);
    curves.values(1, 4) = curves.values(2, 20) = missing;
    CHECK(largest_difference(project(curves, sequence(3)), want) < 1e-9);
    Sequences sequences;
    Callables callables{{0, 2}, {}};
    for (Index i = 0; i < 3; ++i) {
        const std::vector<double> positions = evenly_spaced(0, 2, 15 + i);
        const VectorXd values = values_at(positions).row(i);
        sequences.push_back({positions, {values.begin(), values.end()}});
        callables.functions.emplace_back([&, i](double t) { return values_at({t})(i, 0); });
    }
    CHECK(largest_difference(project(sequences, sequence(3)), want) < 1e-9);
    CHECK(largest_difference(project(callables, sequence(3)), want) < 1e-9);
}

TEST_CASE("too few points give a tame curve", "[basis]") {
    const AnyBasis basis = BSpline::even({0, 10}, 20);
    const MatrixXd fitted =
        Smoother(basis).coefficients(Sequences{{{4}, {3}}, {{2, 8}, {1, 5}}, {{5, 5, 5.001}, {1, 3, 2}}});
    const MatrixXd curves = product_transposed(fitted, basis_values(basis, std::vector{0.0, 5.0, 10.0}));
    CHECK(largest_difference(curves, (MatrixXd(3, 3) << 3, 3, 3, 1, 3, 5, 2, 2, 2).finished()) < 0.15);
}

namespace {
/// Triangles on [0, 4], which write only what is not zero.
struct Hats {
    bool knows_order;
    static Index size() { return 5; }
    static Interval domain() { return {0, 4}; }
    void evaluate(double t, int order, std::span<double> out) const {
        if (!knows_order) order = 0;
        for (int k = 0; k < size() && order < 2; ++k)
            if (std::abs(t - k) < 1) out[k] = order == 0 ? 1 - std::abs(t - k) : std::copysign(1.0, k - t);
    }
};
} // namespace

TEST_CASE("a user's basis may have kinks and skip its zeros, but must give its derivatives", "[basis]") {
    const MatrixXd values = basis_values(Hats{true}, std::vector{0.5, 3.5});
    CHECK(values(0, 0) == 0.5);
    CHECK(values(1, 0) == 0);
    CHECK_THROWS_WITH(AnyBasis(Hats{false}), mentions("derivatives of order 1"));
}
