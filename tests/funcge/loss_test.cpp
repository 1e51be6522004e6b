#include "support/numerics.hpp"

#include <funcge/funcge.hpp>

using namespace funcge;

namespace {
const Outcome tied_outcome({3, 1, 1, 2, 2, 2, 5, 4, 1, 5}, {1, 1, 0, 1, 1, 0, 1, 0, 1, 1});
const std::vector<double> tied_scores{0.5, -1, 0.3, 2, 0.3, -0.4, 0, 1.1, 0.7, -2};
} // namespace

TEST_CASE("survival quantities match R's survival package under any order of the rows", "[loss]") {
    Random random(GENERATE(range(0, 10)));
    Indices order = sequence(10);
    random.shuffle(order);
    const Outcome outcome = tied_outcome.rows(order);
    const std::vector<double> scores = take(tied_scores, order);
    CHECK(7 * Cox{Ties::efron}.evaluate(scores, outcome.targets(), {}) ==
          Approx(11.7362067417).epsilon(1e-10));
    CHECK(7 * Cox{Ties::breslow}.evaluate(scores, outcome.targets(), {}) ==
          Approx(12.8333224099).epsilon(1e-10));
    CHECK(concordance(scores, outcome) == Approx(0.586206896552).epsilon(1e-10));
    CHECK(
        7 * as_vector(scores).dot(Cox::hessian_times(scores, outcome.targets(), as_vector(scores)).col(0)) ==
        Approx(4.16579743263).epsilon(1e-10));
    const BaselineHazard baseline = BaselineHazard::estimate(scores, outcome);
    CHECK(baseline.survival(0, 0.5) == 1);
    CHECK(baseline.survival(1, 4) == Approx(std::exp(-0.410023839794 * std::exp(1))).epsilon(1e-10));
    CHECK_THROWS_WITH(baseline.survival(0, 6), mentions("end of follow-up"));
}

TEST_CASE("the Cox loss has its closed forms and its gradient", "[loss]") {
    const Outcome outcome({1, 1, 1, 2}, {1, 1, 1, 1});
    const std::vector<double> equal(4, 900.0);
    CHECK(4 * Cox{Ties::efron}.evaluate(equal, outcome.targets(), {}) == Approx(std::log(24)));
    CHECK(4 * Cox{Ties::breslow}.evaluate(equal, outcome.targets(), {}) == Approx(3 * std::log(4)));
    CHECK(is_missing(concordance(equal, Outcome({1, 2, 3, 4}, {0, 0, 0, 0}))));
    for (const Ties ties : {Ties::efron, Ties::breslow})
        check_gradients({as_vector(tied_scores).transpose()}, {}, [&](Tape<double>& tape, const auto& x) {
            return apply_loss(tape, Cox{ties}, x[0], tied_outcome.targets());
        });
}

TEST_CASE("both approximations touch the MCP with its slope", "[loss]") {
    const Mcp mcp{0.6, 0.4, 3};
    const MatrixXd b = (MatrixXd(3, 3) << 0.1, -2, 0.5, -0.3, 0.2, 1.5, 0.05, 0.7, -0.1).finished();
    CHECK(mcp(b.col(1).head(1)) == Approx(3 * 0.36 / 2));
    for (const AnyApproximation& approximate :
         {AnyApproximation(LocalLinear{}), AnyApproximation(LocalQuadratic{})}) {
        Surrogate surrogate;
        surrogate.clear(3, 3);
        approximate(mcp, b, surrogate);
        for (Index i = 0; i < b.size(); ++i) {
            MatrixXd step = MatrixXd::Zero(3, 3);
            step(i) = 1e-6;
            const double slope = 2 * surrogate.quadratic(i) * b(i) +
                                 std::copysign(surrogate.absolute(i), b(i)) +
                                 surrogate.group[i / 3] * b(i) / b.col(i / 3).norm();
            CHECK(slope == Approx((mcp(b + step) - mcp(b - step)) / 2e-6).margin(1e-8));
        }
    }
}

TEST_CASE("the sparse layer matches finite differences, also when it skips inputs", "[loss]") {
    Random random(2);
    const MatrixXd x = random_matrix(9, 6, random);
    SparseLayer<double> sparse(x);
    DenseLayer<double> dense(6, GENERATE(1, 4), random);
    randomise<double>({&sparse.scales}, random);
    const auto layer = [&](Tape<double>& tape, const auto&) { return sparse(tape, dense); };
    check_gradients({}, {&sparse.scales, &dense.weights, &dense.bias}, layer);

    sparse.scales.values()[2] = 0;
    sparse.skip_zeros(true);
    CHECK(sparse.active_inputs() == 5);
    check_gradients({}, dense.parameters(), layer);
    Tape<double> tape;
    const MatrixXd plain =
        dense(tape, tape.constant((x * sparse.scales.values().asDiagonal()).transpose())).matrix();
    CHECK(largest_difference<double>(sparse(tape, dense).matrix(), plain) < 1e-12);
}

namespace {
struct PointwiseLoss {
    PointLoss (*point)(double residual);
    static Family family() { return Family::gaussian; }
    double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) const {
        return mean_loss(scores, targets, derivatives,
                         [&](double score, double y) { return point(score - y); });
    }
};
} // namespace

TEST_CASE("a loss with wrong derivatives is refused, and one with kinks is not", "[loss]") {
    const funcge::Data data = simulate_curves({.samples = GENERATE(10, 500)}).data;
    const auto check = [&](PointLoss (*point)(double)) {
        return TrainingSample(data, sequence(data.rows()), PointwiseLoss{point}).rows().size();
    };
    CHECK_THROWS_WITH(check([](double r) {
                          return PointLoss{std::abs(r), std::copysign(1.0, r), 0};
                      }),
                      mentions("positive bound"));
    CHECK_NOTHROW(check([](double r) { return PointLoss{std::abs(r), std::copysign(1.0, r), 1}; }));
    CHECK_THROWS_WITH(check([](double r) {
                          return PointLoss{r * r, -2 * r, 2};
                      }),
                      mentions("not the derivative"));
    CHECK_THROWS_WITH(check([](double r) { return PointLoss{r * r, r, 1}; }), mentions("not the derivative"));
    CHECK_THROWS_WITH(check([](double r) {
                          return PointLoss{std::abs(r) < 1 ? r * r / 2 : std::abs(r) - 0.5, r, 1};
                      }),
                      mentions("not the derivative"));
    CHECK_THROWS_WITH(check([](double r) {
                          return PointLoss{r * r, 2 * r, -2};
                      }),
                      mentions("positive bound"));
}

TEST_CASE("a follow-up cut into episodes gives what the whole one does", "[loss]") {
    std::vector<double> times = tied_outcome.values();
    std::vector<double> events = tied_outcome.events();
    std::vector<double> entries(10);
    Indices whole_of = sequence(10);
    for (const Index row : {0, 3, 6, 7}) {
        times.push_back(entries[row] = row == 3 ? 1 : 2); // at other rows' event times
        events.push_back(0);
        entries.push_back(0);
        whole_of.push_back(row);
    }
    const Outcome split(times, events, entries);
    const std::vector<double> scores = take(tied_scores, whole_of);
    CHECK(7 * Cox{}.evaluate(scores, split.targets(), {}) == Approx(11.7362067417).epsilon(1e-10));
    CHECK(concordance(scores, split) == Approx(0.586206896552).epsilon(1e-10));
    CHECK(7 * as_vector(scores).dot(Cox::hessian_times(scores, split.targets(), as_vector(scores)).col(0)) ==
          Approx(4.16579743263).epsilon(1e-10));
    CHECK(BaselineHazard::estimate(scores, split).survival(0, 4) ==
          Approx(std::exp(-0.410023839794)).epsilon(1e-10));
    CHECK_NOTHROW(miracle::check_derivatives(Cox{}, split.targets()));
}
