#include "support/numerics.hpp"

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/core/statistics/components.hpp>
#include <miracle/core/statistics/curves.hpp>
#include <miracle/core/support/result_table.hpp>

TEST_CASE("Cholesky solves and whitens, across its panels", "[algebra]") {
    Random random(1);
    const Index size = GENERATE(1, 32, 75);
    const Eigen::MatrixXd x = random_matrix(2 * size, size, random);
    const Eigen::MatrixXd a = cross_product(x, x);
    const Cholesky factor(a);
    for (const Index columns : {1, 3}) {
        const Eigen::MatrixXd b = random_matrix(size, columns, random);
        CHECK(product(a, factor.solve(b)).isApprox(b, 1e-8));
    }
    CHECK(cross_product(factor.whitening(), product(a, factor.whitening())).isIdentity(1e-8));
}

TEST_CASE("Cholesky refuses what is not positive", "[algebra]") {
    Eigen::MatrixXd a = Eigen::MatrixXd::Identity(2, 2);
    a(1, 1) = 0;
    CHECK(Cholesky(a).solve(Eigen::Vector2d(3, 0)).isApprox(Eigen::Vector2d(3, 0), 1e-9));
    a(0, 1) = a(1, 0) = 0.1;
    for (const double entry : {0.0, -1.0, missing}) {
        a(1, 1) = entry;
        CHECK_THROWS_AS(Cholesky(a), DataError);
    }
}

TEST_CASE("principal components find the axes of a cross", "[algebra]") {
    const Eigen::MatrixXd x = (Eigen::MatrixXd(4, 2) << 5, 6, 5, 4, 8, 5, 2, 5).finished();
    const Eigen::MatrixXd expected = (Eigen::MatrixXd(4, 2) << 0, 1, 0, 1, 3, 0, 3, 0).finished();
    CHECK(principal_components(x, 2).cwiseAbs().isApprox(expected));
}

TEST_CASE("the curves are those worked by hand", "[algebra]") {
    const Points roc = roc_curve(std::vector{0.1, 0.4, 0.4, 0.8}, std::vector{0.0, 0.0, 1.0, 1.0});
    CHECK(roc.x == std::vector{1.0, 0.5, 0.0, 0.0});
    CHECK(roc.y == std::vector{1.0, 1.0, 0.5, 0.0});
    const Points survival = kaplan_meier(Outcome({3, 1, 2, 2}, {1, 1, 0, 1}));
    CHECK(survival.x == std::vector{0.0, 1.0, 2.0, 3.0});
    CHECK(as_vector(survival.y).isApprox(Eigen::Vector4d(1, 0.75, 0.5, 0)));
}

TEST_CASE("a result table keeps its columns' types", "[algebra]") {
    ResultTable table({"name", "rank", "a", "b"});
    table.add_row("x", 1, std::vector{0.5, 2.0});
    CHECK(table.text("name") == Names{"x"});
    CHECK(table.counts("rank") == Indices{1});
    CHECK(table.numbers("b") == std::vector{2.0});
    CHECK_THROWS_WITH(table.numbers("c"), mentions("no column 'c'"));
}

TEST_CASE("the leading eigenvalues of a large matrix are those of the whole decomposition", "[algebra]") {
    Random random(1);
    const Index rank = GENERATE(0, 7, 400);
    Eigen::MatrixXd x = random_matrix(300, rank, random);
    for (Index k = 0; k < std::min<Index>(rank, 12); ++k) x.col(k) *= 3 + static_cast<double>(k);
    const Eigen::MatrixXd moments = symmetric_product(x.transpose(), x.transpose());
    REQUIRE(largest_difference(moments, x * x.transpose()) < 1e-9);
    const Spectrum whole(moments);
    const Spectrum leading = Spectrum::leading(moments, 12);
    REQUIRE(leading.values.size() < 100);
    CHECK(largest_difference<double>(leading.values.head(12), whole.values.head(12)) < 1e-6);
    for (Index k = 0; k < std::min<Index>(rank, 12); ++k)
        CHECK(std::abs(leading.vectors.col(k).dot(whole.vectors.col(k))) == Approx(1).margin(1e-8));
}
