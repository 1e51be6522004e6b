#include "support/files.hpp"
#include "support/numerics.hpp"

#include <funcge/funcge.hpp>
#include <funcge/io/model_file.hpp>

using namespace funcge;

namespace {
const funcge::FitOptions unpenalised{.ridges = {0}, .lambdas = {0}, .forms = {Form::linear}};

/// Twelve counts with one gene; the tests multiply them by `factor`.
Data counts(double factor) {
    std::vector<double> y{2, 0, 5, 3, 9, 1, 4, 12, 7, 0, 6, 15};
    for (double& count : y) count *= factor;
    return {Genes{{"g"}, VectorXd::LinSpaced(12, 0, 11)}, Outcome(y)};
}

struct LabelledPoisson {
    Family claimed;
    Family family() const { return claimed; }
    static double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) {
        return Poisson::evaluate(scores, targets, derivatives);
    }
};

/// y / μ + log μ, with a log link and a metric of its own.
struct GammaLoss {
    static Family family() {
        Family gamma = Family::poisson;
        gamma.name = "gamma";
        gamma.metric = {"first", "first prediction",
                        [](Values predictions, const Outcome&) { return predictions[0]; }};
        return gamma;
    }
    static double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) {
        return mean_loss(scores, targets, derivatives, [](double score, double y) {
            const double ratio = y * std::exp(-score);
            return PointLoss{ratio + score, 1 - ratio, ratio};
        });
    }
};

struct StiffCox {
    static Family family() { return Family::cox; }
    static double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) {
        const double value = Cox{}.evaluate(scores, targets, derivatives);
        std::ranges::fill(derivatives.curvature, 7);
        return value;
    }
};

/// Its gradient points uphill once the checks at the start are over.
struct Treacherous {
    std::shared_ptr<bool> lies;
    static Family family() { return Family::gaussian; }
    double evaluate(Values scores, const Targets& targets, const Derivatives& derivatives) const {
        const double value = SquaredError::evaluate(scores, targets, derivatives);
        for (double& slope : derivatives.gradient) slope *= *lies ? -1 : 1;
        return value;
    }
};
} // namespace

TEST_CASE("a Poisson fit is R's glm, for small and large counts", "[families]") {
    const double factor = GENERATE(1.0, 1e6);
    const funcge::Model model =
        funcge::fit(counts(factor), unpenalised, LabelledPoisson{Family::poisson}).model;
    // glm(y ~ g, poisson)
    CHECK(model.effects.coefficients(0, 0) == Approx(0.1324872).epsilon(1e-4));
    CHECK(model.effects.scalars[0] - std::log(factor) == Approx(0.8428443).epsilon(1e-4));
    const VectorXd means = model.predict(counts(factor));
    CHECK(means.sum() == Approx(64 * factor));
    CHECK(model.family.metric.of(as_values(means), counts(factor).outcome) ==
          Approx(0.2446611).epsilon(1e-4));
    CHECK_THROWS_WITH(funcge::fit(counts(-1), unpenalised, Poisson{}), mentions("cannot be -2"));
}

TEST_CASE("a loss with a log link cannot pass for gaussian", "[families]") {
    CHECK_THROWS_WITH(funcge::fit(counts(1), unpenalised, LabelledPoisson{Family::gaussian}),
                      mentions("Family::poisson"));
}

TEST_CASE("a family of one's own sets the link and the metric, and is stored by name", "[families]") {
    Data data = counts(1);
    std::vector<double> y(12);
    for (int i = 0; i < 12; ++i) y[i] = 300 * std::exp(0.2 * i);
    data.outcome = Outcome(y);
    const funcge::Model model = funcge::fit(data, unpenalised, GammaLoss{}).model;
    CHECK(model.predict(data)[10] == Approx(y[10]).epsilon(1e-4));
    CHECK(funcge::cross_validate(data, unpenalised, {.folds = 12}, GammaLoss{}).score ==
          Approx(300).epsilon(1e-3));
    const Scratch scratch;
    funcge::io::save_model(model, scratch / "model");
    CHECK_THROWS_WITH(funcge::io::load_model(scratch / "model"), mentions("family 'gamma'"));
    CHECK((funcge::io::load_model(scratch / "model", {}, {GammaLoss::family()}).predict(data) ==
           model.predict(data)));
}

TEST_CASE("a Cox loss of one's own keeps its curvature", "[families]") {
    const Data data = simulate_genes({.samples = 40, .family = Family::cox, .genes = 3}).data;
    const LinearProblem problem = TrainingSample(data, sequence(40), StiffCox{}).on({}, {}).problem;
    CHECK(problem.hessian_times(VectorXd::Zero(40), problem.design.u).isApprox(7 * problem.design.u));
}

TEST_CASE("a fold's offset changes no held-out Cox score", "[families]") {
    const funcge::Simulation simulation = simulate_genes({.samples = 60, .family = Family::cox, .genes = 3});
    const TrainingSample sample(simulation.data, sequence(60), Cox{});
    const Indices folds = sample.folds(3, Random(1));
    const FoldedProblem problem(sample.on({}, {}).problem, folds, {});
    const auto scores_at = [&](double offset) {
        std::vector<double> scores = simulation.scores;
        for (Index i = 0; i < 60; ++i) scores[i] += offset * static_cast<double>(folds[i]);
        return std::pair(held_out_metric(Family::cox, scores, simulation.data.outcome, folds),
                         problem.pooled_loss([&](Index f) -> VectorXd {
                             return as_vector(scores)(problem.folds[f].held_out_rows);
                         }));
    };
    CHECK(scores_at(0).first > 0.75);
    CHECK(scores_at(20).first == scores_at(0).first);
    CHECK(scores_at(20).second == Approx(scores_at(0).second));
}

TEST_CASE("a failed line search is no convergence", "[families]") {
    const Treacherous loss{std::make_shared<bool>(false)};
    const Data data = counts(1);
    const LinearProblem problem = TrainingSample(data, sequence(12), loss).on({}, {}).problem;
    for (const bool lies : {false, true}) {
        *loss.lies = lies;
        CHECK(RidgeSolver(problem).solve().converged == !lies);
        CHECK(SparseSolver(problem, LocalLinear{}, VectorXd::Zero(2)).solve({0.01, 0.01, 3}).converged ==
              !lies);
    }
}

TEST_CASE("numbers whose squares overflow or vanish are refused", "[families]") {
    const double size = GENERATE(1e160, 1e-170);
    CHECK_THROWS_WITH(funcge::fit(counts(size)), mentions("the outcome has values of size"));
    Data data = counts(1);
    data.covariates = {{.name = "dose", .numbers = counts(size).outcome.values()}};
    CHECK_THROWS_WITH(funcge::fit(data), mentions("'dose' has values of size"));
}

TEST_CASE("FuncGE's model of a fold owes nothing to its held-out rows", "[families]") {
    const Family family = GENERATE(Family::gaussian, Family::cox);
    Data data = simulate_curves({.samples = 100, .family = family, .softplus = true}).data;
    const funcge::FitOptions options{.network = {.max_steps = 50}};
    const miracle::Split split =
        miracle::split_at(TrainingSample(data, sequence(100), loss_of(family)).folds(4, Random(1)), 0);
    const Scratch scratch;
    const auto stored = [&] {
        funcge::io::save_model(funcge::fit_rows(data, split.kept, options, loss_of(family)).model,
                               scratch / "model");
        return contents(scratch / "model");
    };
    const auto change = [&](Index row) {
        std::vector<double> values = data.outcome.values();
        values[row] = 1000;
        data.outcome = Outcome(values, data.outcome.events());
        std::get<Curves>(data.input).values.row(row).setConstant(2);
        data.exposures[0].numbers[row] = 50;
    };
    const std::string before = stored();
    for (const Index row : split.held_out) change(row);
    CHECK((stored() == before));
    change(split.kept[0]);
    CHECK((stored() != before));
}
