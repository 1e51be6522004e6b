#include "support/catch.hpp"

#include <miracle/core/statistics/calibration.hpp>
#include <miracle/core/statistics/folds.hpp>

#include <rapidcheck.h>

using namespace miracle;

TEST_CASE("distributions match SciPy", "[statistics]") {
    CHECK(t_two_sided(2.5, 7) == Approx(0.04099221858575287).epsilon(1e-9));
    CHECK(normal_quantile(0.975) == Approx(1.959963984540054).epsilon(1e-12));
    CHECK(chi_squared_mixture_tail(30, Eigen::Array2d(1, 1), Eigen::Array2d(1, 3)) ==
          Approx(4.894437128e-6).epsilon(0.02));
    // 2 χ²₂ + χ²₂ has the tail 2 exp(−x / 4) − exp(−x / 2).
    CHECK(chi_squared_mixture_tail(40, Eigen::Array2d(2, 1), Eigen::Array2d(2, 2)) ==
          Approx(2 * std::exp(-10) - std::exp(-20)).epsilon(0.06));
    CHECK(normal_tail(3) == Approx(0.0013498980316300933).epsilon(1e-12));
}

TEST_CASE("combined p-values keep their level, however many there are", "[statistics]") {
    const int count = GENERATE(1, 4, 100);
    Random random(1);
    int rejected = 0;
    for (int run = 0; run < 10'000; ++run) {
        CombinedP combined;
        for (int k = 0; k < count; ++k) combined.add(random.uniform());
        rejected += combined.p() < 0.05 ? 1 : 0;
    }
    CHECK(rejected > 420);
    CHECK(rejected < 600);
}

TEST_CASE("the AUROC is the share of correctly ordered pairs", "[statistics]") {
    CHECK(rc::check([](const std::vector<std::pair<signed char, bool>>& samples) {
        std::vector<double> scores{0, 0};
        std::vector<double> labels{0, 1};
        for (const auto& [score, label] : samples) {
            scores.push_back(score % 4);
            labels.push_back(label ? 1 : 0);
        }
        double right = 0;
        double pairs = 0;
        for (std::size_t i = 0; i < scores.size(); ++i)
            for (std::size_t j = 0; j < scores.size(); ++j)
                if (labels[i] > labels[j]) {
                    right += (scores[i] > scores[j] ? 1 : 0) + (scores[i] == scores[j] ? 0.5 : 0);
                    ++pairs;
                }
        return std::abs(auroc(scores, labels) - right / pairs) < 1e-12;
    }));
    CHECK(is_missing(auroc(std::vector{0.1, 0.2}, std::vector{1.0, 1.0})));
}

TEST_CASE("folds keep units whole and spread each stratum evenly", "[statistics]") {
    const int seed = GENERATE(range(0, 20));
    Random random(seed);
    Indices strata;
    Names people;
    Names slides;
    for (Index row = 0; row < 62; ++row) {
        strata.push_back(row < 9 ? 1 : 0);
        people.push_back(std::to_string(random.below(90)));
        slides.push_back(row % 4 == 0 ? std::to_string(random.below(10)) : "");
    }
    const Indices single = assign_folds(sequence(62), strata, 5, random);
    Units units(62);
    units.link(people);
    units.link(slides);
    const Indices grouped = assign_folds(units.numbers(), strata, 5, random);
    for (Index fold = 0; fold < 5; ++fold) {
        const auto cases = std::count(single.begin(), single.begin() + 9, fold);
        CHECK((cases == 1 || cases == 2));
        CHECK(std::ranges::count(single, fold) >= 12);
        CHECK(std::ranges::count(grouped, fold) > 0);
    }
    for (Index i = 0; i < 62; ++i)
        for (Index j = 0; j < i; ++j)
            if (people[i] == people[j] || (!slides[i].empty() && slides[i] == slides[j]))
                REQUIRE(grouped[i] == grouped[j]);
    CHECK_THROWS_WITH(assign_folds({0, 0, 1}, {0, 1, 0}, 3, random), mentions("3 folds from 2"));
}

TEST_CASE("calibration recovers a logistic model and never reverses a ranking", "[statistics]") {
    Random random(4);
    std::vector<double> scores;
    std::vector<double> labels;
    for (int i = 0; i < 3000; ++i) {
        scores.push_back(random.normal());
        labels.push_back(random.uniform() < sigmoid(-1 + 2.5 * scores.back()) ? 1 : 0);
    }
    CHECK(calibrate(scores, labels).slope == Approx(2.5).margin(0.25));
    CHECK(calibrate(scores, labels).intercept == Approx(-1).margin(0.15));
    for (double& score : scores) score = -score;
    CHECK(calibrate(scores, labels).slope > 0);
    CHECK(calibrate(scores, labels).slope < 0.05);
}
