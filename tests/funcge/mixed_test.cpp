#include "siblings.hpp"

namespace {
namespace inner = funcge::detail;

MatrixXd inverse_of(const MatrixXd& a) {
    return miracle::Cholesky(a).solve(MatrixXd::Identity(a.rows(), a.rows()));
}

/// Kinship by its definition, from standardised dosages.
MatrixXd plain_kinship(const Siblings& people, const Indices& samples) {
    MatrixXd k = MatrixXd::Zero(std::ssize(samples), std::ssize(samples));
    for (const Genotypes& one : people.chromosomes) {
        const MatrixXd x = inner::rows_of(inner::standardised(one.dosages), samples);
        k += product_transposed(x, x) / 1600;
    }
    return k;
}
} // namespace

TEST_CASE("packed markers multiply as their dosages do", "[mixed]") {
    Siblings people(130);
    const auto kinship = Kinship::of(Genome::of(people.chromosomes));
    const inner::Markers& markers = *kinship->markers();
    const Indices samples = sequence(130);
    const MatrixXd x = random_matrix(130, 32, people.random);
    const MatrixXd wanted = product(plain_kinship(people, samples), x) * 1600;
    for (const Execution& execution : every_execution()) {
        const inner::Tall loadings = markers.loadings(inner::tall(x), samples, markers.run_of(-1), execution);
        const inner::Tall found = markers.scores(loadings, samples, markers.run_of(-1), execution);
        CHECK((inner::doubles(found) - wanted).norm() < 0.005 * wanted.norm());
    }
}

TEST_CASE("the variances maximise the restricted likelihood, and scores are those of least squares",
          "[mixed]") {
    Siblings people(300);
    Data data = people.with(people.polygenic() + people.noise());
    data.exposures.clear();
    const MatrixXd whole = plain_kinship(people, sequence(300));
    const auto given = std::make_shared<const Kinship>(whole.cast<float>().eval());
    const Scan found = scan(data, {.kinship = given, .curves = 0});
    const VectorXd y = miracle::as_vector(data.outcome.values());
    const MatrixXd k = whole / whole.diagonal().mean();

    const auto precision = [&](double share) -> MatrixXd {
        const MatrixXd inverse = inverse_of(share * k + (1 - share) * MatrixXd::Identity(300, 300));
        return inverse - inverse.rowwise().sum().lazyProduct(inverse.colwise().sum()) / inverse.sum();
    };
    const auto deviance = [&](double share) {
        const MatrixXd w =
            miracle::Cholesky(MatrixXd(share * k + (1 - share) * MatrixXd::Identity(300, 300))).whitening();
        return 299 * std::log(y.dot(product(precision(share), y).col(0))) +
               std::log(w.colwise().sum().squaredNorm()) - 2 * w.diagonal().array().log().sum();
    };
    const double share = found.null.variances.at(0).second;
    CHECK(deviance(share) < deviance(share - 0.05));
    CHECK(deviance(share) < deviance(share + 0.05));

    const MatrixXd p = precision(share);
    for (Index j = 0; j < 20; ++j) {
        const VectorXd g = people.chromosomes[0].dosages.col(j);
        const VectorXd image = product(p, g);
        const double information = image.dot(g);
        const double effect = image.dot(y) / information;
        const double noise = (y.dot(product(p, y).col(0)) - effect * effect * information) / 298;
        const VariantEffect& ours = found.variants[j].effects[0];
        CHECK(std::abs(ours.effect) == Approx(std::abs(effect)).margin(1e-3));
        CHECK(ours.se == Approx(std::sqrt(noise / information)).epsilon(0.02));
    }
}

TEST_CASE("conjugate gradients give the tests of the inverted covariance", "[mixed]") {
    Siblings people(1000);
    const Data data =
        people.with(people.polygenic() + 0.6 * people.polygenic().cwiseProduct(people.e) + people.noise());
    const auto kinship = Kinship::of(std::get<Genome>(data.input));
    const auto z_with = [&](Index most_exact_rows) {
        const inner::Study study(data, sequence(1000), SquaredError{}, {kinship, {}, {}, most_exact_rows});
        REQUIRE(study.layout.is_exact == (most_exact_rows > 1000));
        inner::Tester tester(study, true);
        tester.leave_out("8");
        const MatrixXd g = inner::rows_of(people.chromosomes[7].dosages, study.layout.samples);
        const auto effects = tester.test(inner::InputSet::of(centred_columns(g.leftCols(100)))).effects;
        return MatrixXd::NullaryExpr(
                   100, 2, [&](Index j, Index t) { return effects[j][t].effect / effects[j][t].se; })
            .eval();
    };
    const MatrixXd exact = z_with(2000);
    CHECK((z_with(0) - exact).norm() < 0.06 * exact.norm());
}

TEST_CASE("a rare variant's odds ratio is Firth's, and its p is near Fisher's", "[mixed]") {
    // 8 of 20 carriers and 40 of 1,980 others are cases. Firth's estimate adds a half to each cell, and R's
    // fisher.test gives 6.1e-9.
    Genotypes calls{"1", {{1, "A", "G"}}, MatrixXd::Zero(2000, 1)};
    calls.dosages.topRows(20).setOnes();
    std::vector<double> y(2000);
    std::fill_n(y.begin() + 12, 48, 1);
    const VariantEffect found =
        scan({Genome::of({calls}), Outcome(y)}, {.curves = 0}, CrossEntropy{}).variants[0].effects[0];
    CHECK(found.effect == Approx(std::log(8.5 * 1940.5 / (12.5 * 40.5))).epsilon(0.01));
    CHECK(std::log(found.p) == Approx(std::log(6.1e-9)).epsilon(0.1));
    CHECK(2 * miracle::normal_tail(found.effect / found.se) == Approx(found.p).epsilon(1e-3));
}

TEST_CASE("a matrix in another order is refused, and one a little indefinite is taken", "[mixed]") {
    Siblings people(200);
    const Data data = people.with(people.polygenic() + people.noise());
    const auto scan_with = [&](const MatrixXd& k) {
        return scan(data, {.kinship = std::make_shared<const Kinship>(k.cast<float>().eval()), .curves = 0});
    };
    Indices order = sequence(200);
    const MatrixXd k = plain_kinship(people, order);
    CHECK(scan_with(k - 0.3 * MatrixXd::Identity(200, 200)).inflation[0] ==
          Approx(scan_with(k).inflation[0]).margin(0.1));
    for (Index& sample : order) sample = sample * 37 % 200;
    CHECK_THROWS_WITH(scan_with(plain_kinship(people, order)), mentions("another order"));
}
