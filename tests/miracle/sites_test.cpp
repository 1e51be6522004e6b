#include "fixtures.hpp"

namespace {
/// Sites 200 bases apart, five to a gene, with logits of the caller's.
struct Array {
    Knowledge knowledge;
    Names probes;
    Random random{1};

    explicit Array(Index sites = 3000) {
        Positions positions;
        for (Index j = 0; j < sites; ++j) {
            knowledge.annotation[probes.emplace_back(concat("cg", 100'000 + j))] = {concat("G", j / 5)};
            positions.add(probes.back(), "1", 1 + 200 * j);
            if (j % 50 == 0) knowledge.pathways.push_back({concat("P", j / 50), {}});
            if (j % 5 == 0) knowledge.pathways.back().genes.emplace_back(concat("G", j / 5));
        }
        knowledge.positions = std::make_shared<const Positions>(std::move(positions));
    }

    Eigen::MatrixXd noise(Index samples) { return 0.2 * random_matrix(samples, std::ssize(probes), random); }

    Cohort cohort(const Eigen::MatrixXd& logits, const std::vector<double>& labels) const {
        const Eigen::MatrixXd betas =
            logits.unaryExpr([](double x) { return is_missing(x) ? x : sigmoid(x); });
        const Names samples = each_of(sequence(betas.rows()), [](Index i) { return concat("s", 1000 + i); });
        return {"d", Betas::view(betas, samples, probes).encoded(), labels};
    }

    TaskFindings test(const Cohort& given) const {
        return find_differences(std::vector{given}, knowledge).tasks[0];
    }
};

std::vector<double> two_groups(Index cases, Index controls) {
    std::vector<double> labels(cases + controls);
    std::fill_n(labels.begin(), cases, 1);
    return labels;
}

double share_below(const Findings& found, double p) {
    return static_cast<double>(std::ranges::count_if(found, [&](const Finding& f) { return f.p < p; })) /
           static_cast<double>(found.size());
}

Index count_found(const Findings& found) { return std::ranges::count_if(found, &Finding::is_found); }
} // namespace

TEST_CASE("a regression with weights, units and gaps is generalised least squares", "[sites]") {
    Random random(1);
    const Eigen::MatrixXd design = random_matrix(12, 2, random); // a covariate and the label
    Eigen::VectorXd x = random_matrix(12, 1, random);
    detail::Dependence dependence({0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 6});
    dependence.correlation = 0.6;
    dependence.roots.head(4).setConstant(2);
    Indices seen = sequence(12);
    std::erase(seen, 1);
    Eigen::MatrixXd covariance(11, 11);
    Eigen::MatrixXd columns(11, 3);
    for (Index a = 0; a < 11; ++a) {
        columns.row(a) << 1, design(seen[a], 0), design(seen[a], 1);
        for (Index b = 0; b < 11; ++b)
            covariance(a, b) = (a == b                                                       ? 1
                                : dependence.unit_of[seen[a]] == dependence.unit_of[seen[b]] ? 0.6
                                                                                             : 0) /
                               dependence.roots[seen[a]] / dependence.roots[seen[b]];
    }
    const Eigen::VectorXd y = x(seen);
    const Eigen::MatrixXd weighted = solve_symmetric(covariance, columns);
    const Eigen::MatrixXd inverse =
        solve_symmetric(cross_product(columns, weighted), Eigen::MatrixXd::Identity(3, 3));
    const Eigen::VectorXd slopes = product(inverse, cross_product(weighted, y));
    const Eigen::VectorXd errors = y - product(columns, slopes);

    x[1] = missing;
    detail::LinearFit fit;
    detail::LinearTest(orthonormal_span(design.col(0)), design.col(1), dependence, Eigen::VectorXd::Ones(12))
        .for_each(x, [&](Index, const detail::LinearTest& own, const Eigen::VectorXd& left) {
            fit = own.fit(left);
        });
    CHECK(fit.degrees == 8);
    CHECK(fit.slope == Approx(slopes[2]));
    CHECK(fit.precision == Approx(1 / inverse(2, 2)));
    CHECK(fit.variance == Approx(errors.dot(solve_symmetric(covariance, errors).col(0)) / 8));
}

TEST_CASE("the sandwich is Welch's variance, and the prior is the one that drew the variances", "[sites]") {
    const detail::Dependence dependence(sequence(8));
    const detail::LinearTest test(orthonormal_span(Eigen::MatrixXd(8, 0)), as_vector(two_groups(3, 5)),
                                  dependence, Eigen::VectorXd::Ones(8));
    const detail::LinearFit fit =
        test.fit(test.residuals(as_vector(std::vector<double>{0, 3, 6, 1, 2, 3, 4, 5})));
    CHECK(fit.own_variance / fit.precision == Approx(9.0 / 3 + 2.5 / 5));

    Random random(1);
    std::vector<detail::LinearFit> fits(4000, {.degrees = 4});
    for (auto& one : fits)
        one.variance = 0.3 * (random_matrix(4, 1, random).squaredNorm() / 4) /
                       (random_matrix(6, 1, random).squaredNorm() / 6);
    const detail::VariancePrior prior(fits, each_of(fits, [&](const auto&) { return random.normal(); }));
    CHECK(prior.degrees == Approx(6).margin(1.1));
    CHECK(prior.variance_at(0) == Approx(0.3).epsilon(0.12));
    for (const auto& [degrees, quantile] :
         {std::pair{1.0, 12.7062}, {3.0, 3.18245}, {4.0, 2.77645}, {30.0, 2.04227}}) // R's qt
        CHECK(t_quantile_975(degrees) == Approx(quantile).epsilon(1e-3));
}

TEST_CASE("null sites keep their level with unequal variances, pairs and gaps", "[sites]") {
    const auto [cases, controls, spread, pairs] =
        GENERATE(std::tuple(3, 3, 1.0, 0), std::tuple(10, 90, 2.5, 0), std::tuple(13, 13, 1.0, 8),
                 std::tuple(6, 6, 1.0, 6));
    Array array;
    Eigen::MatrixXd x = array.noise(cases + controls);
    Indices units = sequence(x.rows());
    std::copy_n(units.begin(), pairs, units.begin() + cases);
    if (pairs > 0) x += 2 * array.noise(x.rows())(units, every).eval();
    x.topRows(cases) *= spread;
    for (Index j = 0; j < 1000; ++j) x(array.random.below(x.rows()), j) = missing;
    Cohort cohort = array.cohort(x, two_groups(cases, controls));
    cohort.groups = each_of(units, [](Index unit) { return concat(unit); });
    const TaskFindings found = array.test(cohort);
    CHECK(share_below(found.sites, 0.05) == Approx(0.05).margin(0.013));
    CHECK(share_below(found.genes, 0.05) < 0.075);
    CHECK(found.variance_ratio == Approx(spread * spread).epsilon(0.1));
    CHECK(found.correlation == Approx(pairs == 0 ? 0 : pairs == cases ? 1 : 0.8).margin(0.03));
    CHECK(found.regions.empty());
}

TEST_CASE("an outlier in a small group, and a few noisy sites, make no finding", "[sites]") {
    Array array;
    Eigen::MatrixXd x = array.noise(308);
    x.topLeftCorner(1, 20).array() += 6;
    x.topRightCorner(8, 100) *= 4;
    const TaskFindings found = array.test(array.cohort(x, two_groups(8, 300)));
    CHECK(count_found(found.sites) <= 1);
    CHECK(found.regions.empty());
}

TEST_CASE("large shifts are found in a small study, with an effect that fits their p", "[sites]") {
    Array array;
    Eigen::MatrixXd x = array.noise(10);
    x.topLeftCorner(5, 10).array() += 2;
    const Findings sites = array.test(array.cohort(x, two_groups(5, 5))).sites;
    for (const Finding& site : std::span(sites).first(10)) {
        CHECK(site.q < 1e-10);
        CHECK(site.effect == Approx(sigmoid(2) - 0.5).margin(0.07));
    }
    for (const Finding& site : sites) {
        REQUIRE((site.effect > 0) == (site.direction == Movement::up));
        if (std::abs(site.p - 0.05) > 1e-4) REQUIRE((site.lower * site.upper > 0) == (site.p < 0.05));
    }
}

TEST_CASE("one gene makes no pathway, however far it moves", "[sites]") {
    Array array;
    array.knowledge.pathways.push_back({"alone", {"G0"}});
    Eigen::MatrixXd x = array.noise(40);
    x.topLeftCorner(20, 5).array() += 3;
    const TaskFindings found = array.test(array.cohort(x, two_groups(20, 20)));
    CHECK(found.genes[0].q < 1e-20);
    CHECK(count_found(found.pathways) == 0);
}

TEST_CASE("a trait's effect is per unit", "[sites]") {
    Array array(500);
    const Eigen::VectorXd ages = Eigen::VectorXd::LinSpaced(100, 20, 80);
    Eigen::MatrixXd x = array.noise(100);
    x.col(0) = x.col(0) / 4 + (0.2 + 0.005 * ages.array()).unaryExpr(&logit).matrix();
    Cohort cohort = array.cohort(x, {ages.begin(), ages.end()});
    cohort.loss = SquaredError{};
    CHECK(array.test(cohort).sites[0].effect == Approx(0.005).epsilon(0.05));
}

TEST_CASE("a run of weak sites is a region, and correlated neighbours or one strong site are none",
          "[sites]") {
    Array array;
    Eigen::MatrixXd x = array.noise(100);
    for (Index j = 1001; j < 3000; ++j) x.col(j) = 0.9 * x.col(j - 1) + 0.44 * x.col(j);
    x.block(0, 100, 50, 10).array() += 0.1;
    x.block(0, 500, 50, 1).array() += 0.6;
    const TaskFindings found = array.test(array.cohort(x, two_groups(50, 50)));
    REQUIRE(found.regions.size() == 1);
    CHECK(found.regions[0].sites.front() == Approx(100).margin(3));
    CHECK(found.regions[0].sites.back() == Approx(109).margin(3));
    CHECK(found.regions[0].effect == Approx(0.025).margin(0.008));
}

TEST_CASE("batches whose means were taken out are too alike", "[sites]") {
    Array array(500);
    Eigen::MatrixXd x = array.noise(96);
    const Variables slides{
        {.name = "slide", .categories = each_of(sequence(96), [](Index i) { return concat("S", i / 8); })}};
    const std::vector<double> labels =
        each_of(sequence(96), [](Index i) { return static_cast<double>(i % 2); });
    CHECK(too_alike_batches(std::vector{array.cohort(x, labels)}, 0, slides).empty());
    for (Index first = 0; first < 96; first += 8)
        x.middleRows(first, 8).rowwise() -= (0.6 * x.middleRows(first, 8).colwise().mean()).eval();
    CHECK(too_alike_batches(std::vector{array.cohort(x, labels)}, 0, slides).at(0).second ==
          Approx(0.16).margin(0.03));
}
