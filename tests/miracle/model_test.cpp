#include "fixtures.hpp"

TEST_CASE("the ontology keeps every site and says what it did", "[miracle]") {
    const Knowledge knowledge{
        {{"s1", {"A", "B"}}, {"s2", {{"b", 0.5F}}}, {"s3", {"C"}}, {"s5", {"D"}}, {"unused", {"E"}}},
        {{"ab", {"a", {"B", 0.25F}}},
         {"copy", {"A", {"B", 0.25F}, "Z"}},
         {"none", {"E"}},
         {"big", {"A", "B", "D"}}}};
    const Names sites{"s1", "s2", "s3", "s4", "s5"};
    const Ontology kept = build_ontology(sites, knowledge, {.max_genes = 2});
    CHECK(kept.sites == sites);
    CHECK(kept.genes == Names{"A", "B", "C", "D"});
    CHECK(kept.pathways == std::vector<Names>{{"ab", "copy"}});
    CHECK(kept.site_gene.coeff(1, 1) == 0.5F);
    CHECK(kept.site_gene.coeff(3, 4) == 1);
    CHECK(kept.pathway_gene.coeff(0, 1) == 0.25F);
    CHECK(kept.pathway_nodes() == 4);
    CHECK(kept.summary.sites_without_gene == 1);
    CHECK(kept.summary.sites_reaching_pathway == 2);
    CHECK(kept.summary.pathways_too_large == 1);
    CHECK(kept.summary.pathways_without_sites == 1);

    const Ontology dropped = build_ontology(sites, knowledge, {.min_genes = 3, .keep_unannotated = false});
    CHECK(dropped.sites == Names{"s1", "s2", "s5"});
    CHECK(dropped.pathway_gene.nonZeros() == 3);
    CHECK(dropped.summary.pathways_too_small == 2);
    CHECK_THROWS_WITH(build_ontology({"x"}, knowledge), mentions("none of the 1 selected sites"));
    CHECK_THROWS_WITH(build_ontology({"s3"}, knowledge), mentions("same gene symbols"));
}

TEST_CASE("the site filter is Student's t-test on the observed betas", "[miracle]") {
    Eigen::MatrixXd values(7, 3);
    values << 0.1, 0.5, 0.3, 0.2, 0.5, 0.9, 0.15, 0.5, missing, 0.4, 0.5, 0.2, 0.35, 0.5, 0.6, 0.6, 0.5, 0.1,
        0.0, 0.0, 0.0;
    const Betas betas =
        Betas::view(values, {"a", "b", "c", "d", "e", "f", "unused"}, {"p", "constant", "gap"});
    const std::vector<double> labels{0, 0, 0, 1, 1, 1};
    const SiteStatistics statistics =
        site_statistics({}, betas, sequence(6), {0, 1, 2, -1}, labels, Eigen::MatrixXd(6, 0));
    // scipy.stats.ttest_ind
    CHECK(statistics.t[0] == Approx(3.6742346));
    CHECK(statistics.p_value(0) == Approx(0.021311641));
    CHECK(statistics.t[2] == Approx(-1.0062306));
    CHECK(statistics.p_value(2) == Approx(0.38843391));
    CHECK(statistics.mean[2] == Approx(0.42));
    CHECK(select_sites({statistics}, 0) == Indices{0, 2});
    CHECK(select_sites({statistics}, 1) == Indices{0});

    // The label's t in numpy.linalg.lstsq of the site on (1, covariate, label).
    const Eigen::MatrixXd covariate = (Eigen::MatrixXd(6, 1) << 30, 52, 41, 60, 35, 70).finished();
    CHECK(site_statistics({}, betas, sequence(6), {0}, labels, covariate).t[0] == Approx(3.8864195));
}

TEST_CASE("the paper's network matches finite differences", "[miracle]") {
    const Variant variant = GENERATE(Variant::variational, Variant::plain, Variant::sparse);
    Random random(8);
    Knowledge knowledge =
        simulate_knowledge({.sites = 14, .genes = 8, .pathways = 3, .genes_per_pathway = 3});
    knowledge.pathways[0].genes[0].strength = 0.5;
    const Cohort cohort = simulate(knowledge, {.cohorts = 1, .samples = 5, .shared_pathways = 0}).cohorts[0];
    Eigen::MatrixXd values = values_of(cohort.betas);
    values(2, 3) = missing;
    const Betas betas = Betas::view(values, cohort.betas.samples(), cohort.betas.probes());
    knowledge.annotation.erase(betas.probes()[1]);

    Network<double> network(build_ontology(betas.probes(), knowledge), {.variant = variant, .hidden = {3}});
    network.add_classifier(random);
    network.add_classifier(random);
    Parameters<double> parameters = network.autoencoder_parameters();
    for (auto& classifier : network.classifiers) append(parameters, classifier.parameters());
    randomise(parameters, random);
    Scaling<double> scaling(14, 0);
    std::ranges::fill(scaling.mean, 0.5);
    std::ranges::fill(scaling.factor, 3);

    const Indices sites = sequence(14);
    const SlicedFeed<double> feed({betas, {sites.begin(), sites.end()}, scaling, Eigen::MatrixXd(5, 0)},
                                  network.to_genes.slices());
    Batch<double> batch({});
    batch.draw_dropout(0.3, random);
    for (Index i = 0; i < 5; ++i) batch.add(feed, i, random.bits());
    batch.load();

    check_gradients({}, parameters, [&](Tape<double>& tape, const auto&) {
        Random noise(1);
        const auto [z, penalty] = network.sample(tape, batch.inputs(), noise);
        std::vector<Term<double>> terms{{network.reconstruction_error(tape, z, batch.targets()), 3},
                                        {apply_loss(tape, CrossEntropy{}, network.classifiers[0](tape, z),
                                                    {std::vector{1.0, 0.0}}, Indices{0, 3}),
                                         0.7},
                                        {apply_loss(tape, SquaredError{}, network.classifiers[1](tape, z),
                                                    {std::vector{0.3, -1.0, 2.0}}, Indices{1, 2, 4}),
                                         0.3}};
        if (penalty) terms.push_back({penalty, 0.2});
        return weighted_sum(tape, std::span(terms));
    });
}

TEST_CASE("the node network matches finite differences", "[miracle]") {
    const Variant variant = GENERATE(Variant::variational, Variant::plain, Variant::sparse);
    Random random(3);
    auto network =
        detail::NodeNetwork<double>::untrained(4, {.variant = variant, .hidden = {5, 3}}, {3}, random);
    Parameters<double> parameters;
    for (auto* layer : {&network.to_hidden, &network.to_mean, &network.to_log_variance, &network.shared[0],
                        &network.shared[1], &network.heads[0]})
        append(parameters, layer->parameters());
    randomise(parameters, random);
    const Eigen::MatrixXd spreads = random_matrix(4, 6, random).array().abs() + 0.1;
    check_gradients({random_matrix(4, 6, random)}, parameters, [&](Tape<double>& tape, const auto& means) {
        Random noise(1);
        const auto [z, penalty] = network.sample(tape, {means[0], tape.constant(spreads)}, noise);
        const Var<double> scores = network.heads[0](tape, network.features(tape, z));
        std::vector<Term<double>> terms{
            {mean_square(tape, z), 3},
            {softmax_cross_entropy(tape, scores, std::vector{2.0, 0.0, 1.0}, Indices{0, 3, 5}), 1}};
        if (penalty) terms.push_back({penalty, 0.2});
        return weighted_sum(tape, std::span(terms));
    });
}

TEST_CASE("PWInVal follows its two branches", "[miracle]") {
    Random random(1);
    Eigen::VectorXd gamma(4);
    const TaskStep step{.losses = {},
                        .present = {},
                        .validation_accuracy = Eigen::Vector4d(0.45, 0.9, 0.95, 0.8),
                        .gradients = {}};
    PwInVal{.thresholds = {0.9, 0.9, 0.9, 0.6}}.weigh(step, gamma, random);
    CHECK(gamma.isApprox(Eigen::Vector4d(0.55, 0.1, 0.05, 0.05)));
    CHECK_THROWS_WITH((PwInVal{.thresholds = {0.9, 0.9}}.weigh(step, gamma, random)),
                      mentions("2 thresholds for 4 tasks"));
}

TEST_CASE("betas view Eigen and xtensor matrices, and refuse what is no beta", "[miracle]") {
    const Eigen::MatrixXd by_probe = Eigen::Vector2d(0.25, 0.5);
    CHECK(Betas::view(by_probe.transpose(), {"s"}, {"a", "b"})(0, 1) == 0.5);
    xt::xtensor<float, 2> array{{0.25F, 0.5F}, {0.75F, 1.0F}};
    CHECK(Betas::view(array, {"a", "b"}, {"p", "q"})(1, 0) == 0.75);
    CHECK_THROWS_WITH(Betas::view(array, {"a", "a"}, {"p", "q"}), mentions("more than once: 'a'"));
    CHECK_THROWS_WITH(Betas::view(array, {"a"}, {"p", "q"}), mentions("2 x 2"));
    array(0, 1) = -2;
    CHECK_THROWS_WITH(Betas::view(array, {"a", "b"}, {"p", "q"}), mentions("'a' has -2 at probe 'q'"));
}
