#include "fixtures.hpp"

namespace {
CrossValidation<float> validate(const Study& study, const Knowledge& knowledge, const FitOptions& options,
                                const CvOptions& cv) {
    return cross_validate(study, knowledge, options, cv, AnyWeighting(Uniform{}));
}

void replace_values(Cohort& cohort, const Eigen::MatrixXd& values) {
    cohort.betas = Betas::view(values, cohort.betas.samples(), cohort.betas.probes());
}
} // namespace

TEST_CASE("held-out scores match scikit-learn", "[evaluation]") {
    const std::vector<double> labels{1, 0, 1, 0, 0, 1, 0, 0};
    const HeldOut repeat{{0, 0, 0, 0, 1, 1, 1, 1}, {0.9, 0.6, 0.6, 0.2, 0.1, 0.3, 0.4, 0.05}};
    const Scores scores = score_repeats(Family::binary, {repeat}, Outcome(labels), sequence(8));
    CHECK(scores.auroc == Approx(5.5 / 7));
    CHECK(scores.pooled_auroc == Approx(12.5 / 15));
    CHECK(scores.average_precision == Approx(0.7555555556));
    CHECK(scores.accuracy == 0.75);
    CHECK(scores.balanced_accuracy == Approx(0.7333333333));
    CHECK(scores.brier == Approx(0.1540625));
}

TEST_CASE("the AUROC's interval covers, also when samples come in copies", "[evaluation]") {
    const Index copies = GENERATE(1, 3);
    Random random(1);
    int covered = 0;
    for (int run = 0; run < 400; ++run) {
        HeldOut repeat;
        std::vector<double> labels;
        Indices units;
        for (Index unit = 0; unit < 62; ++unit) {
            labels.insert(labels.end(), copies, unit < 9 ? 1 : 0);
            repeat.predictions.insert(repeat.predictions.end(), copies, labels.back() + random.normal());
            units.insert(units.end(), copies, unit);
        }
        repeat.folds.resize(labels.size());
        const Scores scores = score_repeats(Family::binary, {repeat}, Outcome(labels), units);
        const double truth = 1 - normal_tail(1 / std::numbers::sqrt2);
        covered += scores.auroc_lower < truth && truth < scores.auroc_upper ? 1 : 0;
    }
    CHECK(covered >= 364);
    CHECK(covered <= 396);
}

TEST_CASE("kernel ridge solves the primal problem", "[evaluation]") {
    Random random(1);
    const Index features = GENERATE(4, 50);
    const Eigen::MatrixXd x = random_matrix(30, features, random);
    std::vector<double> labels;
    for (Index i = 0; i < 24; ++i) labels.push_back(x(i, 0) + random.normal() > 0.5 ? 1 : 0);
    std::array fits{KernelRidge(30, CrossEntropy{}, sequence(24), Outcome(labels))};
    const LinearKernel kernel = [&](const Eigen::MatrixXd& v) -> Eigen::MatrixXd {
        return product(x, cross_product(x, v)) / features;
    };
    for (const double lambda : {3.0, 0.3}) KernelRidge::solve(fits, kernel, lambda);
    const Eigen::VectorXd scores = fits[0].scores();

    Eigen::VectorXd weights = Eigen::VectorXd::Zero(features);
    double intercept = 0;
    for (int step = 0; step < 3000; ++step) {
        Eigen::VectorXd gradient = 0.3 * features * weights;
        for (Index i = 0; i < 24; ++i) {
            const double residual = sigmoid(x.row(i).dot(weights) + intercept) - labels[i];
            gradient += residual * x.row(i).transpose();
            intercept -= 0.002 * residual;
        }
        weights -= 0.005 * gradient;
    }
    for (Index i = 0; i < 30; ++i) CHECK(scores[i] == Approx(x.row(i).dot(weights) + intercept).margin(0.02));
}

TEST_CASE_METHOD(Planted, "a held-out sample reaches nothing that predicts its neighbours", "[evaluation]") {
    quick.top_sites = 30;
    Eigen::MatrixXd values = values_of(cohorts[0].betas);
    replace_values(cohorts[0], values);
    cohorts[0].covariates = {{.name = "age", .numbers = {values.col(0).begin(), values.col(0).end()}}};
    const CvOptions cv{.folds = 3,
                       .repeats = 1,
                       .baselines = {Baseline::ridge, Baseline::elastic_net, Baseline::single_task,
                                     Baseline::random_ontology}};
    const CrossValidation<float> before = validate(cohorts, knowledge, quick, cv);
    const Index changed = Study(cohorts)[0].sample;
    values.row(changed).setConstant(0.99);
    cohorts[0].covariates[0].numbers[changed] = 100;
    const CrossValidation<float> after = validate(cohorts, knowledge, quick, cv);
    for (std::size_t method = 0; method < 5; ++method)
        for (Index row = 1; row < 60; ++row)
            REQUIRE((after.predictions(method, 0, row) == before.predictions(method, 0, row)) ==
                    (before.folds[0][row] == before.folds[0][0]));
}

TEST_CASE_METHOD(Planted, "shared samples and groups stay on one side, inside too", "[evaluation]") {
    const Eigen::MatrixXd values = values_of(cohorts[1].betas);
    Names names = cohorts[1].betas.samples();
    for (Index i = 0; i < 60; i += 2) names[i] = cohorts[0].betas.samples()[i];
    cohorts[1].betas = Betas::view(values, names, cohorts[1].betas.probes());
    for (Index i = 0; i < 60; ++i) cohorts[0].groups.push_back(std::to_string(i / 4));
    const Study study(cohorts);
    const Indices outer = validate(study, knowledge, quick, {.repeats = 1, .baselines = {}}).folds[0];
    const Indices rows = study.all_rows();
    const Indices inner = detail::PublishedSetting(study, rows, knowledge, quick).split(0).held_out;
    const detail::TrainingSet set(study, rows, quick, &knowledge, nullptr);
    Indices of_default = set.cohorts[0].fold_of;
    append(of_default, set.cohorts[1].fold_of);
    for (const Index a : study.all_rows())
        for (const Index b : study.all_rows())
            if (study.sample_name(a) == study.sample_name(b) ||
                (a < 60 && b < 60 && study[a].sample / 4 == study[b].sample / 4)) {
                REQUIRE(outer[a] == outer[b]);
                REQUIRE(of_default[a] == of_default[b]);
                REQUIRE(std::ranges::count(inner, a) == std::ranges::count(inner, b));
            }
}

TEST_CASE_METHOD(Planted, "a confounder is named, and adjusting takes it out", "[evaluation]") {
    std::vector<Cohort> study = simulate(knowledge, {.cohorts = 1, .samples = 200, .effect = 0}).cohorts;
    Eigen::MatrixXd values = 0.8 * values_of(study[0].betas);
    Random random(1);
    Variable batch{.name = "batch"};
    Variable noise{.name = "noise"};
    for (Index i = 0; i < 200; ++i) {
        const bool second = random.uniform() < 0.1 + 0.8 * study[0].labels[i];
        batch.categories.emplace_back(second ? "b" : "a");
        noise.numbers.push_back(random.normal());
        values.row(i).head(40).array() += second ? 0.02 : 0;
    }
    replace_values(study[0], values);
    const CvOptions cv{.repeats = 1, .columns = {{batch, noise}}};
    const TaskEvaluation raw = validate(study, knowledge, quick, cv).tasks[0];
    CHECK(raw.columns[0].beats_model);
    CHECK_FALSE(raw.columns[1].beats_model);
    study[0].covariates = {batch};
    const TaskEvaluation adjusted = validate(study, knowledge, quick, cv).tasks[0];
    for (std::size_t method = 0; method < 2; ++method) {
        CHECK(raw.methods[method].auroc > 0.7);
        CHECK(adjusted.methods[method].auroc < 0.6);
    }
}

TEST_CASE_METHOD(Planted, "probabilities are calibrated with 9 cases in 62", "[evaluation]") {
    const double effect = GENERATE(0.0, 0.5);
    double predicted = 0;
    double brier = 0;
    double implied = 0; // the Brier score that the probabilities themselves expect
    for (std::uint64_t seed = 1; seed <= 8; ++seed) {
        Cohort cohort =
            simulate(knowledge,
                     {.cohorts = 1, .samples = 1000, .effect = effect, .shared_pathways = 1, .seed = seed})
                .cohorts[0];
        const std::vector<double> truth = cohort.labels;
        Indices fresh;
        for (Index i = 0; i < 1000; ++i) {
            if (i >= (truth[i] == 1 ? 18 : 106)) cohort.labels[i] = missing;
            if (i >= 200 && (truth[i] == 0 || i < 200 + 136)) fresh.push_back(i);
        }
        const Eigen::VectorXd p =
            fit_any({cohort}, knowledge, {}).model.predict(cohort.betas, {.samples = fresh}).values;
        predicted += p.mean() / 8;
        brier += mean_squared_error(as_values(p), take(truth, fresh)) / 8;
        implied += (p.array() * (1 - p.array())).mean() / 8;
    }
    CHECK(predicted == Approx(9.0 / 62).margin(0.03));
    // Even perfect separation of 9 and 53 samples supports only 10/11 and 1/55, by the rule of succession.
    const double succession = 9.0 / 62 * 10 / 121 + 53.0 / 62 * 54 / 3025;
    CHECK(std::max(brier, succession) == Approx(implied).margin(0.025));
}

TEST_CASE_METHOD(Planted, "a random ontology keeps every degree", "[evaluation]") {
    const Names& sites = cohorts[0].betas.probes();
    const Knowledge shuffled = shuffled_knowledge(knowledge, sites, Random(1));
    std::map<std::string, int> balance;
    Index unchanged = 0;
    for (const auto& site : sites) {
        REQUIRE(shuffled.annotation.at(site).size() == knowledge.annotation.at(site).size());
        for (const GeneLink& link : knowledge.annotation.at(site)) ++balance[link.gene];
        for (const GeneLink& link : shuffled.annotation.at(site)) --balance[link.gene];
        unchanged += shuffled.annotation.at(site) == knowledge.annotation.at(site) ? 1 : 0;
    }
    for (const auto& gene : balance) REQUIRE(gene.second == 0);
    CHECK(unchanged < 20);
}

TEST_CASE_METHOD(Planted, "a cohort with other probes can join at once or later", "[evaluation]") {
    const Eigen::MatrixXd part = values_of(cohorts[1].betas).rightCols(220).rowwise().reverse();
    cohorts[1].betas =
        Betas::view(part, cohorts[1].betas.samples(),
                    {cohorts[1].betas.probes().rbegin(), cohorts[1].betas.probes().rbegin() + 220});
    const std::vector<double> truth = take(cohorts[1].labels, sequence(20));
    std::fill_n(cohorts[1].labels.begin(), 20, missing);
    const auto held_out = [&](const Model<float>& model) {
        const Predictions predicted =
            model.predict(cohorts[1].betas, {.tasks = {"disease2"}, .samples = sequence(20)});
        CHECK(predicted.coverage.minCoeff() == 1);
        return auroc(as_values(predicted.values.col(0)), truth);
    };
    CHECK(held_out(fit_any({cohorts[1], cohorts[0]}, knowledge, {}).model) > 0.85);

    const Model<float> first = fit_any({cohorts[0]}, knowledge, {}).model;
    const Model<float> both = extend(first, std::vector{cohorts[1]}).model;
    CHECK(held_out(both) > 0.85);
    CHECK((both.predict(cohorts[0].betas).values.col(0) == first.predict(cohorts[0].betas).values.col(0)));
    CHECK_THROWS_WITH(extend(both, std::vector{cohorts[1]}), mentions("already has a task 'disease2'"));
}
