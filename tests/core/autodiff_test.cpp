#include "support/numerics.hpp"

#include <miracle/core/engine.hpp>

namespace {
/// An operation as a user would add it.
Var<double> square(Tape<double>& tape, Var<double> x) {
    const Var<double> y = tape.result(x.rows(), x.cols(), x.needs_gradient());
    y.matrix() = x.matrix().array().square();
    tape.on_backward(y, [&tape, x](Block<double> dy) {
        as_matrix(tape.adjoint(x)) += 2 * x.matrix().cwiseProduct(as_matrix(dy));
    });
    return y;
}
} // namespace

TEST_CASE("every operation matches finite differences", "[autodiff]") {
    using Vars = const std::vector<Var<double>>&;
    using DoubleTape = Tape<double>;
    Random random(1);
    const Eigen::MatrixXd a = random_matrix(6, 5, random);
    const Eigen::MatrixXd b = random_matrix(6, 5, random);
    for (const auto kind : {Activation::identity, Activation::relu, Activation::tanh, Activation::sigmoid})
        check_gradients({a}, {}, [&](DoubleTape& tape, Vars x) { return activate(tape, kind, x[0]); });
    check_gradients({a}, {}, [](DoubleTape& tape, Vars x) { return square(tape, x[0]); });
    check_gradients({a, b}, {},
                    [](DoubleTape& tape, Vars x) { return add(tape, x[0], multiply(tape, x[0], x[1])); });
    check_gradients({a, b}, {}, [](DoubleTape& tape, Vars x) {
        return weighted_sum(tape, std::array{Term<double>{x[0], 2}, Term<double>{x[1], -0.5}});
    });
    check_gradients({a}, {}, [](DoubleTape& tape, Vars x) { return mean_absolute(tape, x[0]); });
    check_gradients({a, b}, {}, [](DoubleTape& tape, Vars x) { return kl_divergence(tape, x[0], x[1]); });
    check_gradients({a, b}, {}, [](DoubleTape& tape, Vars x) {
        Random noise(5);
        return dropout(tape, reparameterise(tape, x[0], x[1], noise), 0.3, noise);
    });

    const std::vector<double> labels{1, 0, 1};
    const std::vector<Index> columns{4, 0, 2};
    for (const AnyLoss& loss : {AnyLoss(CrossEntropy{}), AnyLoss(SquaredError{})})
        check_gradients({a.topRows(1)}, {}, [&](DoubleTape& tape, Vars x) {
            return apply_loss(tape, loss, x[0], {labels}, columns);
        });

    MaskedLayer<double> masked(random_mask<double>(7, 6, 0.5, false, random), random);
    check_gradients({a}, masked.parameters(), [&](DoubleTape& tape, Vars x) { return masked(tape, x[0]); });

    Perceptron<double> perceptron(6, {4, 3}, Activation::tanh, random);
    randomise(perceptron.weights(), random);
    check_gradients({a}, perceptron.weights(),
                    [&](DoubleTape& tape, Vars x) { return perceptron(tape, x[0]); });
    check_gradients({a}, perceptron.biases(),
                    [&](DoubleTape& tape, Vars x) { return perceptron(tape, x[0]); });
}

TEST_CASE("losses and noise have their closed forms", "[autodiff]") {
    Tape<double> tape;
    const auto filled = [&](Index rows, Index cols, double value) {
        return tape.constant(Eigen::MatrixXd::Constant(rows, cols, value));
    };
    CHECK(kl_divergence(tape, filled(3, 5, 2), filled(3, 5, std::log(4.0))).scalar() ==
          Approx(0.5 * (4 + 4 - 1 - std::log(4.0))));
    const std::vector<double> labels{1, 0};
    CHECK(apply_loss(tape, CrossEntropy{}, filled(1, 2, 800), {labels}).scalar() == Approx(400));
    CHECK(apply_loss(tape, SquaredError{}, filled(1, 2, 3), {labels}).scalar() == Approx(6.5));

    Random random(2);
    const Eigen::ArrayXXd z =
        reparameterise(tape, filled(1000, 100, 1), filled(1000, 100, std::log(4.0)), random).matrix();
    CHECK(z.mean() == Approx(1).margin(0.03));
    CHECK((z - 1).square().mean() == Approx(4).margin(0.08));
    CHECK((z > 1 + 2 * 1.96).cast<double>().mean() == Approx(0.025).margin(0.003));
    CHECK(dropout(tape, filled(1000, 100, 1), 0.3, random).matrix().mean() == Approx(1).margin(0.01));
}

TEST_CASE("backward runs again from any root", "[autodiff]") {
    Tape<double> tape;
    DenseLayer<double> layer(1, 1);
    layer.weights.values()[0] = 2;
    const Var<double> x = tape.input(Eigen::MatrixXd::Constant(1, 1, 3));
    const Var<double> other = tape.input(Eigen::MatrixXd::Constant(1, 1, 5));
    const Var<double> y = layer(tape, x);
    const Var<double> z = multiply(tape, square(tape, y), other);
    tape.backward(z);
    CHECK(tape.gradient(x)(0) == 120);
    CHECK(tape.gradient(other)(0) == 36);
    tape.backward(y);
    CHECK(tape.gradient(x)(0) == 2);
    CHECK(tape.gradient(other)(0) == 0);
    tape.backward(z);
    CHECK(tape.gradient(x)(0) == 120);
    CHECK(layer.weights.gradient()[0] == 180 + 3 + 180);
    CHECK_THROWS_WITH(add(tape, x, tape.constant(Eigen::MatrixXd::Ones(2, 1))), mentions("shapes"));
}

TEST_CASE("optimisers follow their update rules by group and skip what is frozen", "[autodiff]") {
    Parameter<double> fast(1);
    Parameter<double> slow(1);
    Parameter<double> frozen(1);
    frozen.freeze();
    const ParameterGroups<double> groups{{{&fast, &frozen}, 0.1, 0.5}, {{&slow}, 0.01}};
    const auto two_steps = [&](auto optimiser) {
        for (auto* parameter : {&fast, &slow, &frozen}) parameter->values()[0] = 1;
        for (const double gradient : {2.0, -1.0}) {
            for (auto* parameter : {&fast, &slow, &frozen}) parameter->gradient()[0] += gradient;
            optimiser.step();
        }
        CHECK(frozen.values()[0] == 1);
    };
    two_steps(Sgd<double>(groups, 0.5));
    CHECK(fast.values()[0] == Approx(0.75 - 0.1 * (1.25 - 1 + 0.375)));
    CHECK(slow.values()[0] == Approx(0.98));
    two_steps(Adam<double>(groups));
    // m̂ = (0.09 g₁ + 0.1 g₂) / 0.19 and v̂ = (0.000999 g₁² + 0.001 g₂²) / 0.001999
    const auto second_step = [](double g1, double g2) {
        return (0.09 * g1 + 0.1 * g2) / 0.19 / std::sqrt((0.000999 * g1 * g1 + 0.001 * g2 * g2) / 0.001999);
    };
    CHECK(fast.values()[0] == Approx(0.9 - 0.1 * second_step(2.5, -0.55)).epsilon(1e-7));
    CHECK(slow.values()[0] == Approx(0.99 - 0.01 * second_step(2, -1)).epsilon(1e-7));

    Adam<double> adam(groups);
    ReduceOnPlateau plateau({.factor = 0.5, .patience = 2});
    for (const double score : {0.5, 0.6, 0.6, 0.55}) plateau.observe(score, adam);
    CHECK(adam.groups()[0].rate == 0.1);
    plateau.observe(0.6, adam);
    CHECK(adam.groups()[0].rate == 0.05);
}

TEST_CASE("mistakes that would train to a plausible result are refused", "[autodiff]") {
    Tape<double> tape;
    Eigen::MatrixXd x = Eigen::MatrixXd::Ones(1, 2);
    const Var<double> scores = tape.input(x);
    CHECK(scores.values() == std::vector{1.0, 1.0});
    CHECK_THROWS_WITH(apply_loss(tape, CrossEntropy{}, scores, {std::vector{1.0, 2.0}}), mentions("not 2"));
    tape.reset();
    tape.constant(x);
    CHECK_THROWS_WITH(scores.scalar(), mentions("has been reset"));
    CHECK_THROWS_WITH(activate(tape, Activation::tanh, scores), mentions("has been reset"));
    CHECK_THROWS_WITH(tape.backward(scores), mentions("has been reset"));
    x(1) = missing;
    CHECK_THROWS_WITH(tape.constant(x), mentions("impute"));
    DenseLayer<double> layer(2, 1);
    CHECK_THROWS_WITH(Adam<double>({{layer.parameters()}, {{&layer.bias}}}), mentions("2 times"));
    CHECK_THROWS_WITH(auroc(std::vector{0.2}, std::vector{0.0, 1.0}), mentions("1 predictions for 2"));
    CHECK_THROWS_WITH(auroc(std::vector{0.0, 1.0}, std::vector{0.2, 0.7}), mentions("labels come second"));
    CHECK_THROWS_WITH(auroc(std::vector{missing, 1.0}, std::vector{0.0, 1.0}), mentions("is missing"));
}
