#include "fixtures.hpp"

TEST_CASE("q-values and the partial conjunction follow their definitions", "[explanation]") {
    const std::vector<double> q =
        q_values(std::vector{0.04, 0.001, 0.03, 0.5}); // R's p.adjust(method = "BH")
    CHECK(largest_difference<double>(as_vector(q), Eigen::Vector4d(0.16 / 3, 0.004, 0.16 / 3, 0.5)) < 1e-12);

    const auto findings = [](const std::vector<double>& z) {
        Findings all;
        for (const double value : z)
            all.emplace_back(Finding{.node = std::ssize(all), .effect = value, .z_common = value})
                .combine(false);
        return all;
    };
    // One strong disease; two that agree; two that disagree.
    const Findings a = findings({9, -4, 6});
    const Findings b = findings({0.5, -3, -6});
    const Findings c = findings({0.2, 1, 0});
    const Findings shared = shared_findings({&a, &b, &c});
    CHECK(shared[0].p == 1);
    CHECK(shared[1].p == Approx(2 * 0.0026997960632602));
    CHECK(shared[1].effect == -3.5);
    CHECK(shared[2].p == 1);
}

TEST_CASE("explain finds the planted pathways in the right tasks, and nothing in noise", "[explanation]") {
    Knowledge knowledge = simulate_knowledge({.sites = 2000, .genes = 1000, .pathways = 80});
    Simulation simulation =
        simulate(knowledge, {.cohorts = 3, .samples = 80, .effect = 0.5, .shared_pathways = 1});
    for (Index site = 0; site < 50; ++site)
        knowledge.annotation.erase(simulation.cohorts[0].betas.probes()[site]);
    const auto explained = [&] {
        return explain(simulation.cohorts, knowledge,
                       {.stages = {{{10, 1e-3}, {0, 1}, {0, 1}}}, .ensemble = 1},
                       {.cv = {.repeats = 1, .baselines = {}}}, AnyWeighting(Uniform{}));
    };
    const Explanation<float> found = explained();
    const auto finding = [&](Index task, const std::string& name) {
        return *std::ranges::find_if(found.tasks[task].pathways, [&](const Finding& f) {
            return found.ontology->pathways.at(f.node)[0] == name;
        });
    };
    REQUIRE(found.tasks[3].task == "shared");
    CHECK(finding(3, simulation.shared_pathways[0]).q < 1e-3);
    for (Index task = 0; task < 3; ++task) {
        const Finding own = finding(task, simulation.own_pathways[task][0]);
        CHECK(own.q < 1e-3);
        CHECK(own.effect > 1);
        CHECK(own.direction == Movement::up);
        CHECK(own.share > 0.02);
        CHECK(finding((task + 1) % 3, simulation.own_pathways[task][0]).share < own.share / 2);
        CHECK(finding((task + 1) % 3, simulation.own_pathways[task][0]).q > 0.05);
        CHECK(finding(3, simulation.own_pathways[task][0]).q > 0.05);
        CHECK(found.tasks[task].pathways.size() == found.ontology->pathways.size());
    }

    Random random(1);
    for (Cohort& cohort : simulation.cohorts) random.shuffle(cohort.labels);
    for (const TaskFindings& task : explained().tasks) {
        CHECK(task.pathways[0].q > 0.05);
        CHECK(std::ranges::count_if(task.genes, [](const Finding& f) { return f.p < 0.05; }) <
              0.08 * task.genes.size());
    }
}

TEST_CASE("an overlapping pathway names the better one", "[explanation]") {
    const Knowledge knowledge{{{"1", {"A"}}, {"2", {"B"}}, {"3", {"C"}}, {"4", {"D"}}},
                              {{"abc", {"A", "B", "C"}}, {"cd", {"C", "D"}}}};
    Findings ranked{{1}, {0}};
    mark_overlaps(ranked, build_ontology({"1", "2", "3", "4"}, knowledge).pathway_gene);
    CHECK(ranked[0].overlapped == -1);
    CHECK(ranked[1].overlapped == 1);
    CHECK(ranked[1].overlap == 0.5);
    CHECK(ranked[1].leader == 1);
}

namespace {
Finding pathway_named(const Differences& found, Index task, const std::string& name) {
    return *std::ranges::find_if(found.tasks[task].pathways, [&](const Finding& f) {
        return found.ontology->pathways.at(f.node)[0] == name;
    });
}
} // namespace

TEST_CASE("a quadratic form's tail is exact for one χ², and errs on the safe side for many",
          "[explanation]") {
    CHECK(quadratic_tail(10.8276, 1, 2, 8) == Approx(0.001).epsilon(0.01));
    const double of_twenty = quadratic_tail(45.3147, 20, 40, 160); // R's qchisq(0.999, 20)
    CHECK(of_twenty > 0.001);
    CHECK(of_twenty < 0.003);
}

TEST_CASE("pathways are found beneath the factors, with their direction", "[explanation]") {
    const auto [signal, direction] =
        GENERATE(std::pair(Signal::coherent, Movement::up), std::pair(Signal::mixed, Movement::mixed));
    const Realistic data(signal, signal == Signal::mixed ? 0.8 : 0.4);
    const Differences found = find_differences(data.simulation.cohorts, data.knowledge);
    for (const auto& name : data.simulation.shared_pathways)
        for (Index task = 0; task < 3; ++task) {
            const Finding finding = pathway_named(found, task, name);
            CHECK(finding.is_found());
            CHECK(finding.direction == direction);
        }
    CHECK_FALSE(pathway_named(found, 2, data.simulation.own_pathways[0][0]).is_found());
    CHECK(found.similarities.at(0).lower > 0);
}

TEST_CASE("a task's q-values do not depend on the tasks beside it", "[explanation]") {
    Realistic data(Signal::coherent, 2);
    std::vector<Cohort>& cohorts = data.simulation.cohorts;
    Random(1).shuffle(cohorts[0].labels);
    const Differences both = find_differences(cohorts, data.knowledge);
    const Differences alone = find_differences(std::vector{cohorts[0]}, data.knowledge);
    CHECK(both.tasks[1].sites[100].is_found());
    for (const auto level : finding_levels)
        CHECK((both.tasks[0].*level)[0].q == Approx((alone.tasks[0].*level)[0].q));
    CHECK(std::abs(both.similarities.at(0).correlation) < 0.2);
}

TEST_CASE_METHOD(Planted, "probes that the cases lack are no finding", "[explanation]") {
    Cohort& cohort = cohorts[0];
    Random random(1);
    random.shuffle(cohort.labels);
    Eigen::MatrixXd values = values_of(cohort.betas);
    for (Index j = 0; j < 100; ++j)
        for (Index i = 0; i < values.rows(); ++i)
            if (cohort.labels[i] == 1 && (j < 50 || random.uniform() < 0.8)) values(i, j) = missing;
    cohort.betas = Betas::view(values, cohort.betas.samples(), cohort.betas.probes());
    const TaskFindings found = find_differences(std::vector{cohort}, knowledge).tasks[0];
    CHECK(found.sites.size() == 250);
    for (const auto level : finding_levels) CHECK_FALSE((found.*level)[0].is_found());
}

TEST_CASE("one locus under many gene names makes no pathway", "[explanation]") {
    Realistic data(Signal::coherent, 0, 1);
    const Cohort& quiet = data.simulation.cohorts[0];
    const Cohort cohort =
        with_logits(quiet, [&](Index i, Index j, double x) { return x + (j < 8 ? quiet.labels[i] : 0); });
    Pathway& family = data.knowledge.pathways[0];
    for (int k = 0; k < 9; ++k) {
        family.genes.emplace_back(concat("UGT1A", k));
        for (Index j = 0; j < 8; ++j)
            data.knowledge.annotation[cohort.betas.probes()[j]].emplace_back(concat("UGT1A", k));
    }
    const Differences found = find_differences(std::vector{cohort}, data.knowledge);
    CHECK(found.tasks[0].genes[8].q < 1e-10);
    CHECK_FALSE(pathway_named(found, 0, family.name).is_found());
}
