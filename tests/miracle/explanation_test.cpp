#include "fixtures.hpp"

TEST_CASE("q-values and the partial conjunction follow their definitions", "[explanation]") {
    const std::vector<double> q =
        q_values(std::vector{0.04, 0.001, 0.03, 0.5}); // R's p.adjust(method = "BH")
    CHECK(largest_difference<double>(as_vector(q), Eigen::Vector4d(0.16 / 3, 0.004, 0.16 / 3, 0.5)) < 1e-12);

    const auto findings = [](const std::vector<double>& z) {
        Findings all;
        for (const double value : z) all.push_back({std::ssize(all), value, value, two_sided_p(value)});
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

TEST_CASE("the association test holds its level under groups, covariates and outliers", "[explanation]") {
    Random random(1);
    std::vector<double> labels;
    Indices families;
    Eigen::MatrixXd age(90, 1);
    for (Index i = 0; i < 90; ++i) {
        families.push_back(i / 3);
        labels.push_back(i < 30 ? 1 : 0);
        age(i) = labels[i] + random.normal();
    }
    const AssociationTest careful(labels, true, age, families);
    const AssociationTest naive(labels, true, Eigen::MatrixXd(90, 0), sequence(90));
    std::array<int, 3> rejections{};
    for (int run = 0; run < 1000; ++run) {
        const Eigen::VectorXd shared = random_matrix(30, 1, random);
        Eigen::VectorXd x = 1.5 * age;
        for (Index i = 0; i < 90; ++i) x[i] += shared[i / 3] + 0.3 * std::pow(random.normal(), 3);
        rejections[0] += std::abs(careful.z(careful.adjusted(x))) > 1.96 ? 1 : 0;
        rejections[1] += std::abs(naive.z(naive.adjusted(x))) > 1.96 ? 1 : 0;
        rejections[2] += careful.z(careful.adjusted(x + 3 * as_vector(labels))) > 1.96 ? 1 : 0;
    }
    CHECK(rejections[0] < 70);
    CHECK(rejections[1] > 100);
    CHECK(rejections[2] > 950);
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
        CHECK(own.stability > 0.9);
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
}

TEST_CASE_METHOD(Planted, "attributions add up to the logit, and point at the planted pathways",
                 "[explanation]") {
    const Model<float> model =
        fit_any(cohorts, knowledge,
                {.architecture = {.hidden = GENERATE(Indices{}, Indices{4})}, .ensemble = 2})
            .model;
    const PredictOptions options{.tasks = {"disease2"}, .samples = {1}};
    const Attribution found = attribute(model, cohorts[1].betas, options).at(0);
    CHECK(sigmoid(found.logit) ==
          Approx(model.predict(cohorts[1].betas, options).values(0, 0)).epsilon(1e-5));
    for (const auto* level : {&found.pathways, &found.genes, &found.sites}) {
        double sum = found.baseline;
        for (const auto& share : *level) sum += share.second;
        CHECK(sum == Approx(found.logit).margin(1e-9));
    }
    CHECK(found.pathways.at(simulation.shared_pathways[0]) +
              found.pathways.at(simulation.own_pathways[1][0]) >
          0.2 * (found.logit - found.baseline));
}
