#include "fixtures.hpp"
#include "support/files.hpp"

#include <miracle/io/model_file.hpp>

namespace {
TaskEvaluation validated(const Study& study, const Knowledge& knowledge) {
    return cross_validate(study, knowledge, {.stages = {{{2, 1e-3}, {0, 1}, {0, 1}}}},
                          {.repeats = 1, .baselines = {Baseline::ridge}}, AnyWeighting(Uniform{}))
        .tasks[0];
}

Model<float> reopened(const Model<float>& model) {
    const Scratch scratch;
    io::save_model(model, scratch / "model");
    return io::load_model(scratch / "model");
}
} // namespace

TEST_CASE_METHOD(Planted, "matched pairs are compared within, grouped or adjusted too", "[designs]") {
    Cohort cohort = with_logits(
        simulate(knowledge, {.cohorts = 1, .samples = 80, .effect = 1.5, .shared_pathways = 1}).cohorts[0],
        [](Index i, Index probe, double x) { return x + 0.8 * Random(i / 2).fork(probe).normal(); });
    for (Index i = 0; i < 80; ++i) cohort.groups.push_back(concat("pair", i / 2));
    if (GENERATE(false, true)) cohort.covariates = {{.name = "pair", .categories = cohort.groups}};
    const TaskEvaluation found = validated(std::vector{cohort}, knowledge);
    CHECK(found.methods[0].auroc > 0.95);
    CHECK(found.methods[1].lead == Approx(found.methods[0].auroc - found.methods[1].auroc));
}

TEST_CASE_METHOD(Planted, "a batch that is grouped and adjusted for is not learned", "[designs]") {
    // Slides of six; those with five cases share a technical effect.
    Cohort cohort = with_logits(
        simulate(knowledge, {.cohorts = 1, .samples = 180, .effect = 0}).cohorts[0],
        [](Index i, Index probe, double x) { return x + (i / 6 % 2 == 0 && probe < 30 ? 0.5 : 0); });
    for (Index i = 0; i < 180; ++i) {
        cohort.groups.push_back(concat("slide", i / 6));
        cohort.labels[i] = (i / 6 % 2 == 0) == (i % 6 > 0) ? 1 : 0;
    }
    CHECK(validated(std::vector{cohort}, knowledge).methods[0].auroc > 0.75);
    cohort.covariates = {{.name = "slide", .categories = cohort.groups}};
    const Model<float> model = fit_any({cohort}, knowledge, quick).model;
    const Eigen::VectorXd p = model.predict(cohort.betas).values;
    CHECK(std::abs(p.reshaped(12, 15).topRows(6).mean() - p.reshaped(12, 15).bottomRows(6).mean()) < 0.15);
}

TEST_CASE_METHOD(Planted, "a column that determines the label is seen, and cannot be adjusted for",
                 "[designs]") {
    Variable plate{"plate"};
    Variable person{"person"};
    for (Index i = 0; i < 60; ++i) {
        plate.categories.push_back(concat(i % 4));
        person.categories.push_back(concat(i % 30));
    }
    CHECK(determines_label(cohorts, 0, plate));
    CHECK_FALSE(determines_label(cohorts, 0, person));
    cohorts[0].covariates = {plate};
    CHECK_THROWS_WITH(fit_any(cohorts, knowledge, quick), mentions("determined by 'plate'"));
}

TEST_CASE_METHOD(Planted, "unmarked replicates form one unit", "[designs]") {
    CHECK(Study(cohorts).replicates().empty());
    const Betas& once = cohorts[0].betas;
    Random random(1);
    const Study study(std::vector{with_logits(cohorts[0], [&](Index i, Index probe, double) {
        return logit(std::clamp(once(i / 3, probe), 0.01, 0.99)) + 0.1 * random.normal();
    })});
    for (const Observation& a : study.observations())
        for (const Observation& b : study.observations())
            REQUIRE((a.unit == b.unit) == (a.sample / 3 == b.sample / 3));
    const Names classes = each_of(sequence(60), [](Index i) { return concat(i / 20); });
    CHECK(Study(split_classes(study.cohort(0), classes)).replicates().size() == study.replicates().size());
}

TEST_CASE("one disease in two files is one task, and a new sample finds its own file", "[designs]") {
    const Realistic data(Signal::coherent, 0.3);
    const auto other_array = [](Cohort cohort) {
        cohort.name = "disease1";
        return with_logits(cohort,
                           [](Index, Index probe, double x) { return x + 0.8 * Random(probe).normal(); });
    };
    const Model<float> model =
        reopened(fit_any({data.simulation.cohorts[0], other_array(data.simulation.cohorts[1])},
                         data.knowledge, {.stages = {{{1, 1e-3}, {0, 1}, {0, 1}}}})
                     .model);
    CHECK(model.task_names() == Names{"disease1"});
    CHECK(scores_on(model, data.simulation.test_cohorts[0]).accuracy > 0.9);
    CHECK(scores_on(model, other_array(data.simulation.test_cohorts[1])).accuracy > 0.9);
}

TEST_CASE_METHOD(Planted, "cell fractions are recovered, and adjusted for", "[designs]") {
    Random random(1);
    auto reference = std::make_shared<CellReference>(
        CellReference{{"a", "b", "c"}, cohorts[0].betas.probes(), Eigen::MatrixXd(300, 3)});
    for (double& beta : reference->betas.reshaped()) beta = random.uniform(0.1, 0.9);
    Eigen::MatrixXd fractions(60, 3);
    for (Index i = 0; i < 60; ++i) {
        const double first = random.uniform(0, 0.3) + 0.2 * cohorts[0].labels[i];
        const double second = i < 5 ? 0 : random.uniform(0, 0.4);
        fractions.row(i) << first, second, 1 - first - second;
    }
    const Eigen::MatrixXd mixed = product_transposed(fractions, reference->betas);
    Cohort cohort = with_logits(cohorts[0], [&](Index i, Index probe, double) {
        return logit(mixed(i, probe)) + 0.1 * random.normal();
    });
    CHECK(largest_difference(cell_fractions(cohort.betas, *reference), fractions) < 0.02);
    CHECK(validated(std::vector{cohort}, knowledge).methods[0].auroc > 0.85);
    cohort.cells = reference;
    CHECK(validated(std::vector{cohort}, knowledge).methods[0].auroc < 0.7);
    const Model<float> model = fit_any({cohort}, knowledge, quick).model;
    CHECK((reopened(model).predict(cohort.betas).values == model.predict(cohort.betas).values));

    // Only the first 200 probes tell a from b.
    reference->betas.col(1).tail(100) = reference->betas.col(0).tail(100);
    const Eigen::MatrixXd rest = mixed.rightCols(100);
    CHECK_THROWS_WITH(cell_fractions(Betas::view(rest, cohort.betas.samples(),
                                                 {reference->probes.begin() + 200, reference->probes.end()}),
                                     *reference),
                      mentions("tell 'a', 'b' apart"));
}

TEST_CASE_METHOD(Planted, "several classes get probabilities that sum to one", "[designs]") {
    const Cohort cohort =
        with_logits(simulate(knowledge, {.cohorts = 1, .samples = 120, .effect = 0}).cohorts[0],
                    [](Index i, Index probe, double x) { return x + (probe / 8 == i % 3 ? 0.7 : 0); });
    Names classes(120);
    for (Index i = 0; i < 90; ++i) classes[i] = std::string(1, static_cast<char>('a' + i % 3));
    const Model<float> model = reopened(fit_any(split_classes(cohort, classes), knowledge, quick).model);
    const Eigen::MatrixXd p = model.predict(cohort.betas).values;
    CHECK(p.rowwise().sum().isOnes(1e-9));
    for (Index i = 90; i < 120; ++i) CHECK(p(i, i % 3) > 0.4);
    CHECK(model.predict(cohort.betas, {.tasks = {"disease1=b"}}).values.isApprox(p.col(1)));
}

TEST_CASE_METHOD(Planted, "a survival task ranks by hazard", "[designs]") {
    Cohort cohort =
        simulate(knowledge, {.cohorts = 1, .samples = 150, .effect = 1, .shared_pathways = 1}).cohorts[0];
    Random random(1);
    cohort.loss = Cox{};
    for (double& label : cohort.labels) {
        label = -std::log(random.uniform()) / std::exp(2.5 * label);
        cohort.events.push_back(random.uniform() < 0.7 ? 1 : 0);
    }
    for (const Scores& scores : validated(std::vector{cohort}, knowledge).methods)
        CHECK(scores.metric > 0.66); // at best 0.71
}
