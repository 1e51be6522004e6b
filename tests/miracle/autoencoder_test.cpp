#include "fixtures.hpp"

TEST_CASE("the encoder is the Gaussian conditional, whatever is missing", "[autoencoder]") {
    Random random(1);
    const Eigen::MatrixXd w = random_matrix(3, 600, random) / 4;
    const Eigen::MatrixXf loadings = w.cast<float>();
    SiteProfile profile;
    profile.spread = profile.noise = random_matrix<float>(600, 1, random).array().abs() + 0.5F;
    Observations observed{sequence(590), random_matrix<float>(3, 590, random)};
    profile.beta_mean = profile.beta_slope = Eigen::VectorXf::Constant(600, 0.01F);
    if (GENERATE(false, true)) observed.errors = Eigen::VectorXf::LinSpaced(590, 0, 2);
    observed.values.row(1).head(50).setZero();
    observed.values.row(2).tail(580).setZero();
    const Encoding encoding(loadings, profile, observed);
    for (Index i = 0; i < 3; ++i) {
        Indices seen = observed.sites;
        std::erase_if(seen, [&](Index site) { return observed.values(i, site) == 0; });
        const Eigen::MatrixXd own = w(every, seen);
        Eigen::MatrixXd covariance = cross_product(own, own);
        covariance.diagonal() += encoding.precisions()(seen).cast<double>().cwiseInverse();
        const Eigen::VectorXd x = observed.values(i, seen).cast<double>();
        const Eigen::MatrixXd gain = solve_symmetric(covariance, own.transpose());
        CHECK(largest_difference<float>(encoding.means().row(i), cross_product(x, gain)) < 1e-5);
        CHECK(largest_difference(encoding.covariance(i),
                                 Eigen::MatrixXd::Identity(3, 3) - product(own, gain)) < 1e-5);
        CHECK(encoding.errors()[i] ==
              Approx(x.dot(solve_symmetric(covariance, x).col(0)) / double(x.size())).epsilon(1e-4));
    }
}

TEST_CASE("products with coded columns match a plain matrix on each instruction set", "[autoencoder]") {
    Random random(1);
    const Eigen::MatrixXf values = random_matrix<float>(37, 9, random);
    detail::CodedColumns coded(37, 9);
    for (Index j = 0; j < 9; ++j) coded.set_column(j, values.col(j));
    const std::vector<int> columns{8, 0, 3, 4, 1, 7};
    const Eigen::MatrixXd some = values(every, columns).cast<double>();
    const Eigen::VectorXf v = random_matrix<float>(37, 1, random);
    for (const Execution& execution : every_execution()) {
        CHECK(largest_difference<float>(coded.scatter_times(columns, v, execution.instructions),
                                        product(some, cross_product(some, v.cast<double>()))) < 5e-3);
        CHECK(largest_difference<float>(coded.scatter_times(columns, {}, execution.instructions),
                                        some.rowwise().sum()) < 1e-3);
    }
}

TEST_CASE("the shrinker gives the variance that new samples have along a component", "[autoencoder]") {
    Random random(1);
    std::vector<double> claimed;
    std::vector<double> found;
    for (int trial = 0; trial < 20; ++trial) {
        Eigen::MatrixXd x = random_matrix(100, 400, random);
        x.col(0) *= 3; // a variance of 8 above the noise, along the first site
        const Spectrum spectrum(product_transposed(x, x));
        claimed.push_back(detail::lasting_variance(spectrum.values[0] / 100, 400, 100));
        found.push_back(8 * std::pow(cross_product(x, spectrum.vectors.col(0)).normalized()(0), 2));
    }
    CHECK(mean(claimed) == Approx(mean(found)).epsilon(0.1));
}

TEST_CASE("the nodes are the active pathways and the factor, in a small study or a large one",
          "[autoencoder]") {
    const Active people;
    const auto activity = [](const auto& a) { return a[3]; };
    Cohort cohort = people.draw(GENERATE(150, 1100), 1, activity);
    cohort.loss = SquaredError{};
    const Cohort test = people.draw(100, 2, activity);
    const Embedding found = fit_any({cohort}, people.knowledge, {.stages = {{{1, 1e-3}, {0, 1}, {0, 1}}}})
                                .model.embed(test.betas);
    CHECK(distinct(found.pathways) == Names{"(free 1)", "(free 2)", "P0", "P1", "P2", "P3", "P4", "P5"});
    const auto node = NameIndex(found.pathways).find("P3");
    CHECK(std::abs(correlation(each_of(sequence(100), [&](Index i) { return found.values(0, i, node); }),
                               test.labels)) > 0.95);
}

TEST_CASE("samples without a label train the autoencoder, from the cohort or from elsewhere",
          "[autoencoder]") {
    const Active people;
    const auto is_case = [](const auto& a) { return a[0] > 0; };
    const Cohort test = people.draw(100, 2, is_case);
    const auto restored = [&](const Study& study) {
        const Model<float> model =
            fit(study, people.knowledge, {.stages = {{{1, 1e-3}, {0, 1}, {0, 1}}}}, AnyWeighting(Uniform{}))
                .model;
        const Eigen::MatrixXd truth = values_of(test.betas);
        const Eigen::MatrixXd found =
            reconstruct(model, thinned(test, 0.3).betas).values.transpose().cast<double>();
        return 1 - (truth - found).squaredNorm() / centred_columns(truth).squaredNorm();
    };
    const std::vector few{people.draw(16, 1, is_case)};
    Cohort partly = people.draw(300, 1, is_case);
    std::fill(partly.labels.begin() + 16, partly.labels.end(), missing);
    const double alone = restored(few);
    CHECK(restored(std::vector{partly}) > alone + 0.1);
    CHECK(restored({few, {people.draw(284, 3, is_case).betas}}) >
          alone + 0.04); // the centre stays that of 16
}

TEST_CASE("a sample with few probes, or with reads, gets a calibrated answer", "[autoencoder]") {
    const Active people;
    const auto is_case = [](const auto& a) { return a[Active::pathways] + 0.5 * a[0] > 0; };
    const Model<float> model = fit_any({people.draw(300, 1, is_case)}, people.knowledge, {}).model;
    const Cohort test = people.draw(600, 2, is_case);
    const auto [share, as_reads, least] = GENERATE(table<double, bool, double>(
        {{0.1, false, 0.93}, {0.01, false, 0.84}, {0.3, true, 0.85}, {0.03, true, 0.6}}));
    const Eigen::VectorXd chances = model.predict(thinned(test, share, as_reads).betas).values;
    CAPTURE(share, as_reads);
    REQUIRE(is_finite(chances.sum()));
    CHECK(auroc(as_values(chances), test.labels) > least);
    CHECK(fit_line(CrossEntropy{}, {test.labels}, chances.unaryExpr(&logit)).slope ==
          Approx(1.1).margin(0.45));
}

TEST_CASE("reads that do not follow the sites are not judged, and a few say little", "[autoencoder]") {
    const Active people;
    const auto is_case = [](const auto& a) { return a[Active::pathways] > 0; };
    const Model<float> model = fit_any({people.draw(100, 1, is_case)}, people.knowledge, {}).model;
    const Cohort test = people.draw(50, 2, is_case);
    const Eigen::MatrixXd reads = values_of(thinned(test, 0.1, true).betas);
    for (const double filler : {0.0, 1.0}) { // in the place of each site without a read
        const Eigen::MatrixXd filled =
            reads.unaryExpr([=](double beta) { return is_missing(beta) ? filler : beta; });
        CHECK(std::ranges::all_of(
            column(model.predict(Betas::view(filled, test.betas.samples(), people.probes)).values, 0),
            is_missing));
    }
    const Eigen::MatrixXd zeros = Eigen::MatrixXd::Zero(1, 3);
    CHECK(model.predict(Betas::view(zeros, {"s"}, take(people.probes, sequence(3)))).values(0) ==
          Approx(0.5).margin(0.2));
}

TEST_CASE("a model of a tiny study judges new samples from that study", "[autoencoder]") {
    const Active people;
    Index drawn = 0;
    const auto in_turn = [&](const auto&) { return drawn++ % 2; };
    const Model<float> model =
        fit_any({people.draw(GENERATE(6, 10), 1, in_turn)}, people.knowledge, {}).model;
    CHECK(std::ranges::count_if(column(model.predict(people.draw(50, 2, in_turn).betas).values, 0),
                                is_missing) <= 5);
}

TEST_CASE("reconstruction may keep what was measured", "[autoencoder]") {
    const Planted data;
    const Model<float> model = fit_any(data.cohorts, data.knowledge, data.quick).model;
    const Betas half = thinned(data.cohorts[0], 0.5).betas;
    const Eigen::MatrixXf restored = reconstruct(model, half).values;
    const Eigen::MatrixXf kept = reconstruct(model, half, Resolution::sites, {}, true).values;
    for (Index site = 0; site < 300; ++site)
        REQUIRE(kept(site, 5) == Approx(is_missing(half(5, site)) ? restored(site, 5) : half(5, site)));
}
