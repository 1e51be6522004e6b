#include "support/files.hpp"
#include "support/numerics.hpp"

#include <funcge/funcge.hpp>
#include <funcge/io/model_file.hpp>

using namespace funcge;

namespace {

LinearProblem small_problem(const Family& family) {
    const Simulation simulation = simulate_curves({.samples = 80, .family = family});
    LinearProblem problem = TrainingSample(simulation.data, sequence(80), loss_of(family))
                                .on(BSpline::even({0, 1}, 6), {})
                                .problem;
    problem.shrinkage = {0.01, 0.02, 2};
    return problem;
}

Data as_genotypes(Data data) {
    Genotypes genotypes{"1", {}, std::get<Curves>(data.input).values};
    for (const double t : std::get<Curves>(data.input).positions)
        genotypes.variants.push_back({std::round(1e6 * (1 + t)), "A", "G"});
    data.input = genotypes;
    return data;
}

const FitOptions quick_linear{.basis_sizes = {12}, .forms = {Form::linear}};
} // namespace

TEST_CASE("the solvers end where no coordinate can lower the objective", "[fitting]") {
    const LinearProblem problem =
        small_problem(GENERATE(Family::gaussian, Family::binary, Family::cox, Family::poisson));
    const Design& design = problem.design;
    const MatrixXd x = design.columns(sequence(design.size()));
    const MatrixXd penalty = problem.plus_penalty(MatrixXd::Zero(x.cols(), x.cols()), sequence(x.cols()));
    const auto check_minimum = [&](const LinearFit& found, const Mcp& mcp) {
        const auto objective = [&](const VectorXd& b) {
            return problem.loss_at(product(x, b)) + b.dot(product(penalty, b).col(0)) / 2 +
                   mcp(design.effects(b));
        };
        CHECK(found.converged);
        for (Index i = 0; i < x.cols(); ++i)
            for (const double step : {-1e-3, 1e-3})
                REQUIRE(objective(found.coefficients + step * VectorXd::Unit(x.cols(), i)) >
                        objective(found.coefficients) - 1e-10);
    };
    const LinearFit dense = RidgeSolver(problem).solve(1e-12);
    check_minimum(dense, {});
    const Mcp mcp{0.06, 0.04, 3};
    const LinearFit sparse = SparseSolver(problem, LocalLinear{}, dense.coefficients).solve(mcp, 1e-12);
    check_minimum(sparse, mcp);
    const auto effects = design.effects(sparse.coefficients);
    CHECK((effects.array() == 0).any());
    for (Index j = 0; j < effects.cols(); ++j) CHECK((effects(0, j) != 0 || effects.col(j).isZero(0)));
}

TEST_CASE("without penalties a Cox fit is coxph's", "[fitting]") {
    const Data data{Genes{{"x"}, (MatrixXd(10, 1) << 0.5, -1, 0.3, 2, 0.3, -0.4, 0, 1.1, 0.7, -2).finished()},
                    Outcome({3, 1, 1, 2, 2, 2, 5, 4, 1, 5}, {1, 1, 0, 1, 1, 0, 1, 0, 1, 1})};
    const Model model =
        funcge::fit(data, {.ridges = {0}, .lambdas = {0}, .forms = {Form::linear}}, Cox{}).model;
    CHECK(model.effects.coefficients(0, 0) == Approx(0.258722519602).epsilon(1e-4));
}

TEST_CASE("the published algorithm takes plain gradient steps on the approximated objective", "[fitting]") {
    const LinearProblem problem = small_problem(Family::gaussian);
    const FitOptions options{
        .network = {.hidden = {3}, .optimiser = Optimiser::descent, .sparse_rate = 0.05, .dense_rate = 0.02}};
    const Mcp mcp{0.2, 0.1, 3};
    constexpr double frobenius = 0.03;
    PublishedTrainer<double> trainer(problem, RidgeSolver(problem).solve().coefficients, mcp,
                                     LocalQuadratic{}, options.network, {}, frobenius, Random(1));
    trainer.advance_to(2);
    MatrixXd b = trainer.sparse_layer();
    Perceptron<double> dense = trainer.dense_layers();
    // The quadratic approximation has the MCP's own gradient where it is made.
    const auto objective = [&] {
        MatrixXd x =
            problem.design.columns(sequence(problem.design.size())).rightCols(problem.design.size() - 1);
        for (Index i = 0; i < b.size(); ++i) x.col(x.cols() - b.size() + i) *= b(i);
        Tape<double> tape;
        double value =
            problem.loss_at(dense(tape, tape.constant(x.transpose())).matrix().transpose()) + mcp(b);
        for (const auto* weights : dense.weights()) value += frobenius * weights->values().squaredNorm();
        return value;
    };
    const auto stepped = [&](double& parameter, double rate) {
        const double saved = std::exchange(parameter, parameter + 1e-7);
        const double above = objective();
        parameter = saved - 1e-7;
        const double below = objective();
        parameter = saved;
        return saved - rate * (above - below) / 2e-7;
    };
    trainer.advance_to(3);
    for (Index i = 0; i < b.size(); ++i)
        CHECK(trainer.sparse_layer()(i) == Approx(stepped(b(i), 0.05)).margin(1e-8));
    for (std::size_t k = 0; k < 2; ++k)
        for (Index i = 0; i < dense.layers[k].weights.size(); ++i)
            CHECK(trainer.dense_layers().layers[k].weights.values()[i] ==
                  Approx(stepped(dense.layers[k].weights.values()[i], 0.02)).margin(1e-8));
}

TEST_CASE("the published form learns, and its proximal version drops inputs", "[fitting]") {
    const Simulation simulation = simulate_genes({.samples = 300, .genes = 40});
    const FitOptions options{.lambdas = {0.03},
                             .forms = {Form::published},
                             .network = {.sparse_rate = 0.05, .frobenius = {1e-3}, .max_steps = 400}};
    const auto exact = funcge::fit(simulation.data, options);
    CHECK(r_squared(as_values(exact.model.predict(simulation.data)), simulation.scores) > 0.9);
    CHECK(exact.model.effects.coefficients.rightCols(10).isZero(0));
    CHECK(exact.choice.steps == 400);
    CHECK_FALSE(exact.converged);
    FitOptions lenient = options;
    lenient.network.tolerance = 0.01;
    CHECK(funcge::fit(simulation.data, lenient, SquaredError{}, BSplines{}, LocalQuadratic{}).converged);
}

TEST_CASE("default fits recover the curves in the data's units", "[fitting]") {
    const bool softplus = GENERATE(false, true);
    Simulation simulation = simulate_curves({.softplus = softplus, .seed = 3});
    // z1 ↦ 10 z1 + 5 turns β₁ into β₁ / 10 and β₀ into β₀ − β₁ / 2.
    for (double& z : simulation.data.exposures[0].numbers) z = 10 * z + 5;
    MatrixXd want = simulation.effects;
    want.col(0) -= want.col(1) / 2;
    want.col(1) /= 10;
    double slope = 0; // g's mean
    for (const double score : simulation.scores) slope += (softplus ? 1 - std::exp(-score) : 1) / 500;

    const auto fitted = funcge::fit(simulation.data);
    CHECK(fitted.choice.form == (softplus ? Form::index : Form::linear));
    CHECK(fitted.choice.under_link == softplus);
    CHECK(fitted.converged);
    const MatrixXd curves = fitted.model.reported_effects();
    // Softplus flattens the signal to about 0.4 of its size, under the same noise.
    for (Index k = 0; k < 3; ++k)
        CHECK((curves.col(k) / slope - want.col(k)).norm() < (softplus ? 0.4 : 0.2) * want.col(k).norm());
    CHECK(curves.middleRows(45, 10).isZero(0));
    CHECK(fitted.model.effects.scalar_names == Names{"intercept", "z1", "z2"});
    CHECK(mean_squared_error(as_values(fitted.model.predict(simulation.data)), simulation.scores) < 0.002);
}

TEST_CASE("a link keeps its g on other coefficients, and its loss has the right derivatives", "[fitting]") {
    const Data data = simulate_curves({.samples = 100, .softplus = true}).data;
    const LinearProblem problem =
        TrainingSample(data, sequence(100), SquaredError{}).on(BSpline::even({0, 1}, 6), {}).problem;
    RefinementTrainer<float> trainer(problem, RidgeSolver(problem).solve().coefficients, Form::index, {}, {},
                                     0, Random(1));
    trainer.advance_to(100);
    const Predictor index = trainer.predictor();
    const auto link = std::make_shared<const Link>(index, problem.design);
    CHECK(largest_difference<double>(link->on(index.linear).scores(problem.design),
                                     index.scores(problem.design)) < 1e-10);

    CHECK(problem.design.times(index.effective_coefficients(problem.design)).mean() ==
          Approx(index.scores(problem.design).mean()).margin(1e-10));

    VectorXd other = index.linear / 2;
    other[4] = 0;
    const VectorXd eta = problem.design.times(other);
    const VectorXd scores = link->on(other).scores(problem.design);
    CHECK((scores - eta).norm() > 1);
    for (Index i = 0; i < eta.size(); ++i) CHECK((*link)(eta[i]).first == Approx(scores[i]).margin(1e-4));
    CHECK_NOTHROW(check_derivatives(LinkedLoss{SquaredError{}, link}, problem.outcome.targets()));
}

TEST_CASE("a short series gets linear B-splines unless a degree is given", "[fitting]") {
    const auto degree = [](BSplines splines, Index points) {
        const Curves input{evenly_spaced(0, 1, points), MatrixXd::Zero(1, points)};
        return as_family(splines, input)({0, 1}, 8).degree();
    };
    CHECK(degree({}, 16) == 1);
    CHECK(degree({}, 17) == 3);
    CHECK(degree({.degree = 3}, 16) == 3);
}

TEST_CASE("the reported effects of a linear model add up to its score", "[fitting]") {
    Simulation simulation = simulate_genes({.samples = 120, .genes = 4});
    Data& data = simulation.data;
    data.covariates = {data.exposures[1]};
    for (double& value : data.covariates[0].numbers) value = 40 + 7 * value;
    data.exposures = {data.exposures[0], {.name = "site"}};
    for (Index i = 0; i < 120; ++i) data.exposures[1].categories.push_back(Names{"c", "a", "b"}[i % 3]);
    const Model model = funcge::fit(data, {.lambdas = {0}, .forms = {Form::linear}}).model;
    REQUIRE(model.effects.terms == Names{"main", "z1", "site=b", "site=c"});
    REQUIRE(model.effects.scalar_names.back() == "z2:site=c");
    const VectorXd scores = model.scores(data);
    for (Index i = 0; i < 6; ++i) {
        const Eigen::Vector4d z(1, data.exposures[0].numbers[i], i % 3 == 2 ? 1 : 0, i % 3 == 0 ? 1 : 0);
        const VectorXd per_term = model.effects.scalars.head(4) +
                                  data.covariates[0].numbers[i] * model.effects.scalars.tail(4) +
                                  product_transposed(model.effects.coefficients,
                                                     std::get<Genes>(data.input).values.middleRows(i, 1));
        CHECK(scores[i] == Approx(z.dot(per_term)).margin(1e-9));
    }
    data.exposures[1].categories[0] = "d";
    CHECK_THROWS_WITH(model.predict(data), mentions("'site' is 'd'"));
}

TEST_CASE("a free network reports an interaction that it builds from U and Z alone", "[fitting]") {
    Random random(5);
    Design design{.base = {}, .u = random_matrix(400, 1, random), .z = {}};
    design.set_exposures(random_matrix(400, 1, random), MatrixXd(400, 0));
    Predictor predictor{
        Form::network, VectorXd::Zero(4), {1, 2}, {Perceptron<double>(2, {5}, Activation::tanh, random)}};
    randomise(predictor.networks[0].weights(), random, 1);
    randomise(predictor.networks[0].biases(), random, 1);
    const auto mean_score = [&](double du, double dz) {
        Design moved = design;
        moved.u.array() += du;
        moved.set_exposures(design.z.col(1).array() + dz, MatrixXd(400, 0));
        return predictor.scores(moved).mean();
    };
    const auto slope = [&](double dz) { return (mean_score(1e-5, dz) - mean_score(-1e-5, dz)) / 2e-5; };
    const VectorXd effective = predictor.effective_coefficients(design);
    CHECK(effective[2] == Approx(slope(0)).margin(1e-7));
    CHECK(effective[3] == Approx(slope(0.5) - slope(-0.5)).margin(1e-7));
    CHECK(std::abs(effective[3]) > 0.01);
}

TEST_CASE("neither the counted allele nor the thread count changes a fit", "[fitting]") {
    Data data = as_genotypes(simulate_curves({.samples = 200}).data);
    auto& genotypes = std::get<Genotypes>(data.input);
    for (Index i = 0; i < 200; ++i) genotypes.dosages(i, 3) = i % 2 == 0 ? 0 : 2; // a tie
    genotypes.dosages(7, 9) = missing;
    FitOptions options{.basis_sizes = {12},
                       .forms = {Form::network},
                       .network = {.max_steps = 50},
                       .execution = {.threads = 1}};
    const Model model = funcge::fit(data, options).model;
    const VectorXd predictions = model.predict(data);
    for (Index j = 0; j < 100; j += 3) {
        genotypes.dosages.col(j) = 2 - genotypes.dosages.col(j).array();
        std::swap(genotypes.variants[j].counted, genotypes.variants[j].other);
    }
    options.execution = {.threads = 3, .parallel_work = 0};
    CHECK((funcge::fit(data, options).model.effects.coefficients == model.effects.coefficients));
    CHECK((model.predict(data) == predictions));
    CHECK(model.predict(data, {.rows = {7}})[0] == Approx(predictions[7]).epsilon(1e-12));
    genotypes.variants[5].other = "T";
    CHECK(model.projection.panel.match(data.input).other_alleles == Names{"1:1050505 A/G"});
}

TEST_CASE("rows of a sample or a group share their folds", "[fitting]") {
    Data data = simulate_curves({.samples = 120}).data;
    for (Index row = 0; row < 120; ++row) {
        data.samples.push_back(row / 2);
        data.groups.push_back(row % 2 == 0 ? std::to_string(row % 40) : "");
    }
    const CrossValidation result = funcge::cross_validate(data, quick_linear, {.folds = 4});
    for (Index row = 0; row < 120; ++row) {
        CHECK(result.folds[row] == result.folds[row - row % 2]);
        CHECK(result.folds[row] == result.folds[row % 40]);
    }
    CHECK(distinct(result.folds).size() == 4);
}

TEST_CASE("every built-in basis survives a model file", "[fitting]") {
    const Scratch scratch;
    const Data data = as_genotypes(simulate_curves({.samples = 150, .family = Family::cox}).data);
    const FitOptions options{
        .basis_sizes = {6}, .lambdas = {0}, .forms = {Form::index}, .network = {.max_steps = 25}};
    for (const AnyBasisFamily& bases : std::vector<AnyBasisFamily>{BSplines{2}, FourierSeries{}, Wavelets{2},
                                                                   Monomials{}, Exponentials{}}) {
        const Model model = funcge::fit(data, options, Cox{}, bases).model;
        CHECK(concordance(as_values(model.predict(data)), data.outcome) > 0.65);
        funcge::io::save_model(model, scratch / "model");
        const Model loaded = funcge::io::load_model(scratch / "model");
        CHECK((loaded.survival(data, {0.5, 1}) == model.survival(data, {0.5, 1})));
        CHECK((loaded.reported_effects() == model.reported_effects()));
    }
}

TEST_CASE("degenerate data get a right result or their cause", "[fitting]") {
    Data data = simulate_curves({.samples = 60}).data;
    const std::vector<double> ones(60, 1);
    SECTION("all censored") {
        data.outcome = Outcome(ones, std::vector<double>(60));
        CHECK_THROWS_WITH(funcge::fit(data, quick_linear, Cox{}), mentions("censored"));
    }
    SECTION("a single class") {
        data.outcome = Outcome(ones);
        CHECK_THROWS_WITH(funcge::fit(data, quick_linear, CrossEntropy{}), mentions("single class"));
    }
    SECTION("a constant exposure") {
        data.exposures[1].numbers = ones;
        CHECK_THROWS_WITH(funcge::fit(data, quick_linear), mentions("'z2' is constant"));
    }
    SECTION("an exposure twice") {
        data.exposures[1].numbers = data.exposures[0].numbers;
        CHECK_THROWS_WITH(funcge::fit(data, quick_linear), mentions("determine one another"));
    }
    SECTION("a constant covariate changes nothing") {
        const VectorXd without = funcge::fit(data, quick_linear).model.predict(data);
        data.covariates = {{.name = "dose", .numbers = std::vector<double>(60, 0.1)}};
        CHECK(largest_difference(MatrixXd(funcge::fit(data, quick_linear).model.predict(data)), without) <
              1e-6);
    }
    SECTION("a missing exposure leaves its row out") {
        data.exposures[0].numbers[59] = missing;
        const auto fitted = funcge::fit(data, quick_linear);
        CHECK(fitted.rows == sequence(59));
        CHECK(is_missing(fitted.model.predict(data)[59]));
        CHECK(is_finite(fitted.model.predict(data).head(59).sum()));
    }
    SECTION("a sample that is mostly gaps is left out") {
        std::get<Curves>(data.input).values.row(59).tail(51).setConstant(missing);
        CHECK(funcge::fit(data, quick_linear).rows == sequence(59));
    }
    SECTION("no exposures") {
        data.exposures.clear();
        CHECK(funcge::fit(data).model.effects.terms == Names{"main"});
    }
}
