#include "siblings.hpp"

namespace {
/// The share of the last four chromosomes' variants with p < 0.05.
double false_share(const Scan& found, Index column) {
    const auto is_false = [&](const ScannedVariant& one) { return one.effects[column].p < 0.05; };
    return static_cast<double>(std::count_if(found.variants.begin() + 800, found.variants.end(), is_false)) /
           800;
}
} // namespace

TEST_CASE("kinship keeps the level of main effects and of interactions among relatives", "[scan]") {
    const bool is_large = GENERATE(false, true);
    Siblings families(is_large ? funcge::detail::constants::most_exact_rows + 500 : 400);
    const Data data = families.with(families.polygenic() + families.polygenic().cwiseProduct(families.e) +
                                    0.5 * families.noise());
    const Scan careful = scan(data, {.window = 10'000, .curves = 0});
    const Scan naive = scan(data, {.window = 10'000, .estimates_kinship = false, .curves = 0});
    CHECK(careful.null.converged);
    for (Index column = 0; column < 2; ++column) {
        CHECK(false_share(careful, column) == Approx(0.05).margin(0.025));
        CHECK(false_share(naive, column) > 0.1);
    }
}

TEST_CASE("what siblings share beyond their genes makes no finding", "[scan]") {
    Siblings families(1000);
    const VectorXd homes = families.noise();
    VectorXd y = families.noise();
    for (Index i = 0; i < y.size(); ++i) y[i] += 1.5 * homes[i / 10];
    const Scan found = scan(families.with(y), {.curves = 0});
    CHECK(found.inflation[0] < 1.12);
    const auto& variances = found.null.variances;
    const auto family = std::ranges::find(variances, "family", &std::pair<std::string, double>::first);
    REQUIRE(family != variances.end());
    CHECK(family->second == Approx(2.25 / 3.25).margin(0.1));
}

TEST_CASE("populations that differ in risk and in exposure make no interaction", "[scan]") {
    Siblings people(1200);
    Random& random = people.random;
    const Index minority = 300;
    for (Genotypes& chromosome : people.chromosomes)
        for (auto variant : chromosome.dosages.colwise()) {
            const std::array frequency{0.1 + 0.5 * random.uniform(), 0.1 + 0.5 * random.uniform()};
            for (Index i = 0; i < variant.size(); ++i) {
                const double own = frequency[i < minority ? 0 : 1];
                variant[i] = (random.uniform() < own ? 1 : 0) + (random.uniform() < own ? 1 : 0);
            }
        }
    people.e.head(minority).array() += 1.5;
    const VectorXd y = VectorXd::NullaryExpr(
        people.samples, [&](Index i) { return random.uniform() < (i < minority ? 0.4 : 0.03) ? 1.0 : 0.0; });
    CHECK(scan(people.with(y), {.curves = 0}, CrossEntropy{}).inflation[1] < 1.15);
}

TEST_CASE("in a large study a long block of linked variants is not taken for ancestry", "[scan]") {
    Siblings families(funcge::detail::constants::most_exact_rows + 500);
    MatrixXd& dosages = families.chromosomes[5].dosages;
    const VectorXd g = dosages.col(0);
    dosages.leftCols(40).colwise() = g;
    const Scan found = scan(families.with(0.3 * g + families.noise()), {.curves = 0});
    CHECK(found.variants[1000].effects[0].effect == Approx(0.3).margin(0.07));
    CHECK(found.variants[1000].effects[0].p < 1e-15);
}

TEST_CASE("follow-up that differs by exposure keeps the level of a survival scan", "[scan]") {
    Siblings families(1500);
    std::vector<double> times;
    std::vector<double> events;
    for (double& e : families.e) {
        e = families.random.uniform() < 0.7 ? 1 : 0;
        const double time = -10 * std::log(1 - families.random.uniform());
        times.push_back(std::min(time, (e == 1 ? 0.75 : 10) * (1 + families.random.uniform())));
        events.push_back(time == times.back() ? 1 : 0);
    }
    Data data = families.with(families.noise());
    data.outcome = Outcome(times, events);
    CHECK(scan(data, {.curves = 0}, Cox{}).inflation[1] == Approx(1).margin(0.2));
}

TEST_CASE("an interaction's test is the same whichever level sorts first", "[scan]") {
    Siblings families;
    const Genotypes& region = families.chromosomes[0];
    VectorXd y = families.noise();
    y.head(20) = 3 * y.head(20) + 2 * region.dosages.col(3).head(20);
    Data data = families.with(y);
    data.input =
        Genotypes{"1", {region.variants.begin(), region.variants.begin() + 10}, region.dosages.leftCols(10)};
    const auto p_with = [&](const char* rare) {
        data.exposures = {{.name = "e", .categories = miracle::each_of(sequence(400), [&](Index i) {
                                            return std::string(i < 20 ? rare : i % 2 == 0 ? "m" : "n");
                                        })}};
        return test_terms(data)[1].p;
    };
    CHECK(std::log(p_with("a")) == Approx(std::log(p_with("z"))).epsilon(0.05));
}

TEST_CASE("effects are quoted at values that a skewed exposure takes", "[scan]") {
    const funcge::detail::Exposure packs({"packs", miracle::each_of(sequence(101), [](Index i) {
                                              return i < 50 ? 0.0 : std::pow(static_cast<double>(i - 50), 2);
                                          })});
    CHECK(packs.settings == Names{"packs=0", "packs=1160"});
}

TEST_CASE("a scan finds a variant's interaction and quotes it, with any number of threads", "[scan]") {
    Siblings families;
    const VectorXd g = families.chromosomes[6].dosages.col(77);
    const Data data =
        families.with(0.5 * families.polygenic() + 0.7 * g.cwiseProduct(families.e) + families.noise());
    const Scan found = scan(data, {.execution = {.threads = 1}});
    CHECK(found.window == 50'000);
    const Locus& locus = found.loci.at(0);
    CHECK(locus.term == "e");
    CHECK(locus.lead.id == "v7_77");
    CHECK(locus.range.length() <= 2000);
    CHECK(Interval{locus.effects[0].lower, locus.effects[0].upper}.contains(0.7));
    CHECK(locus.effects[2].effect - locus.effects[1].effect ==
          Approx(2 * locus.effects[0].effect).epsilon(0.15));
    CHECK(found.curves.at(0).model.projection.panel.chromosome == "7");
    CHECK(windows_table(scan(data, {.execution = {.threads = 3}})).numbers("p") ==
          windows_table(found).numbers("p"));
    const Scan genes = scan(
        data, {.regions = {{"7", 70'000, 80'000, "A"}, {"7", 75'000, 90'000, "B"}, {"8", 1, 9000, "C"}}});
    CHECK(genes.variants.size() == 30);
    CHECK(windows_table(genes).counts("variants") == Indices{11, 11, 11, 16, 16, 16, 9, 9, 9});
}

TEST_CASE("a variant that interacts with a covariate shows no interaction with an exposure", "[scan]") {
    Siblings people(1500);
    const VectorXd c = people.noise();
    people.e += c;
    Data data = people.with(0.6 * people.chromosomes[7].dosages.col(0).cwiseProduct(c) + people.noise());
    const auto p = [&] { return scan(data, {.curves = 0}).variants[1400].effects[1].p; };
    CHECK(p() < 1e-8);
    data.covariates = {{"c", {c.begin(), c.end()}}};
    CHECK(p() > 0.01);
}

TEST_CASE("an overdominant locus needs the genotypic coding", "[scan]") {
    Siblings people(600);
    const Eigen::ArrayXd g = people.chromosomes[7].dosages.col(0);
    const Eigen::ArrayXd mixed = (g == 1).cast<double>();
    const Data data = people.with(Eigen::ArrayXd(mixed - 0.4 * g).matrix() + people.noise());
    const auto found = [&](GenotypeCoding coding) {
        return scan(data, {.curves = 0, .coding = coding}).variants[1400];
    };
    CHECK(found(GenotypeCoding::additive).p_joint > 1e-3);
    const ScannedVariant both = found(GenotypeCoding::genotypic);
    CHECK(both.p_joint < 1e-10);
    CHECK(both.effects[2].effect == Approx(1).margin(3 * both.effects[2].se));
    const VariantEffect recessive = found(GenotypeCoding::recessive).effects[0];
    CHECK(recessive.effect < -3 * recessive.se);
}

TEST_CASE("outcomes that share a pass get what each gets alone", "[scan]") {
    Siblings people;
    VectorXd gapped = people.polygenic() + people.noise();
    gapped.head(55).setConstant(missing);
    const std::vector outcomes{people.with(people.noise()), people.with(gapped)};
    const std::vector<Scan> together = scan_outcomes(outcomes, {.curves = 0});
    for (std::size_t k = 0; k < 2; ++k)
        CHECK(variants_table(together[k]).numbers("p") ==
              variants_table(scan(outcomes[k], {.curves = 0})).numbers("p"));
}

TEST_CASE("a trait that differs by sex has no locus on X, and Y is tested in males", "[scan]") {
    Siblings people(800);
    Genotypes& x = people.chromosomes[6];
    Genotypes& y = people.chromosomes[7];
    x.chromosome = "X";
    y.chromosome = "Y";
    VectorXd trait = people.noise();
    for (Index i = 0; i < people.samples; ++i) {
        const bool is_male = i % 2 == 0;
        for (Index j = 0; j < 200; ++j) {
            // Calls of some variants go with the sex, as where X has a copy on Y.
            if (is_male) x.dosages(i, j) = people.random.uniform() < (j < 20 ? 0.45 : 0.3) ? 2 : 0;
            y.dosages(i, j) = !is_male ? missing : people.random.uniform() < 0.3 ? 2 : 0;
        }
        trait[i] += is_male ? 6 + y.dosages(i, 5) : 0;
    }
    const Scan found = scan(people.with(trait), {.curves = 0});
    for (Index j = 1200; j < 1220; ++j) CHECK(found.variants[j].effects[0].p > 1e-3);
    CHECK(found.variants[1405].samples == 400);
    CHECK(found.variants[1405].effects[0].effect == Approx(1).margin(0.2));
}

TEST_CASE("the tail for a rare variant with few cases is near the binomial one", "[scan]") {
    // 7 cases among 20 carriers, each with a chance of 0.05: R's pbinom gives 3.4e-5, and the normal tail
    // 7e-10.
    const auto tails = miracle::Tails::of_flags(VectorXd::Constant(20, 0.05));
    const double p = 2 * miracle::normal_tail(tails.equivalent(
                             Eigen::ArrayXd::Constant(20, 1 / std::sqrt(20.0)), 6 / std::sqrt(0.95)));
    CHECK(p > 1e-5);
    CHECK(p < 1e-4);
}

TEST_CASE("a curved exposure, an outlying one, a skewed trait and a floor make no interaction", "[scan]") {
    Siblings families;
    const Genotypes& region = families.chromosomes[0];
    const VectorXd g = funcge::detail::standardised(region.dosages.col(5));
    VectorXd y = families.noise();
    const int design = GENERATE(0, 1, 2, 3);
    if (design == 0) y += (families.e += g).cwiseAbs2();
    if (design == 1) families.e[0] = 999;
    if (design == 2) y = (0.6 * (y + families.e + g)).array().exp();
    if (design == 3) y = (y + families.e + g).cwiseMax(0.3);
    Data data = families.with(y);
    data.input =
        Genotypes{"1", {region.variants.begin(), region.variants.begin() + 10}, region.dosages.leftCols(10)};
    const TermTest found = test_terms(data)[1];
    CHECK(found.p > 0.05);
    CHECK((found.p_given_scale < 0.05) == (design >= 2));
}
