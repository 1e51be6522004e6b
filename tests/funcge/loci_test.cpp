#include "siblings.hpp"

#include <funcge/io/model_file.hpp>

#include "support/files.hpp"

namespace {
/// An intercross, with variants 2 cM apart that all count one parent's allele.
std::vector<Genotypes> intercross(Index samples, Random& random) {
    std::vector<Genotypes> chromosomes;
    for (int c = 1; c <= 4; ++c) {
        Genotypes& one = chromosomes.emplace_back(Genotypes{concat(c), {}, MatrixXd::Zero(samples, 90)});
        for (Index j = 0; j < 90; ++j)
            one.variants.push_back({2e6 * static_cast<double>(j + 1), "G", "A", concat("v", c, "_", j)});
        for (Index gamete = 0; gamete < 2 * samples; ++gamete) {
            bool has_it = random.uniform() < 0.5;
            for (Index j = 0; j < 90; ++j)
                one.dosages(gamete / 2, j) += (has_it = has_it != (random.uniform() < 0.02)) ? 1 : 0;
        }
    }
    return chromosomes;
}

struct Cross {
    Random random{1};
    std::vector<Genotypes> chromosomes = intercross(1200, random);
    VectorXd e = random_matrix(1200, 1, random);
    const MatrixXd& g = chromosomes[0].dosages;

    Data with(const Input& input, VectorXd y) {
        y += random_matrix(1200, 1, random);
        return {input, Outcome({y.begin(), y.end()}), {{"e", {e.begin(), e.end()}}}};
    }
};
} // namespace

TEST_CASE_METHOD(Cross, "linked loci are told apart, each with the effect of a joint fit", "[loci]") {
    const bool interacts = GENERATE(false, true);
    const VectorXd sum = 0.4 * (g.col(15) - g.col(45) + g.col(75)).array() - 0.4;
    const VectorXd y = interacts ? VectorXd(sum.cwiseProduct(e)) : sum;
    const bool is_scan = GENERATE(false, true);
    std::vector<Locus> loci =
        is_scan
            ? scan(with(Genome::of(chromosomes), y), {.curves = 0}).loci
            : funcge::explain(with(chromosomes[0], y), {.basis_sizes = {8}, .forms = {Form::linear}}).loci;
    std::erase_if(loci, [&](const Locus& locus) { return locus.term != (interacts ? "e" : "main"); });
    REQUIRE(loci.size() == 3);
    for (const Index j : {15, 45, 75}) {
        const auto locus = std::ranges::find_if(
            loci, [&](const Locus& one) { return one.range.contains(2e6 * static_cast<double>(j + 1)); });
        REQUIRE(locus != loci.end());
        CHECK(locus->range.length() < 40e6);
        CHECK(locus->effects[0].effect * (locus->lead.counted == "G" ? 1 : -1) ==
              Approx(j == 45 ? -0.4 : 0.4).margin(0.12));
        CHECK(locus->effects[1].p > locus->p);
    }
}

TEST_CASE_METHOD(Cross, "one strong locus stays one", "[loci]") {
    CHECK(scan(with(Genome::of(chromosomes), 2 * g.col(40)), {.curves = 0}).loci.size() == 1);
}

TEST_CASE_METHOD(Cross, "a cross's curve counts one parent's allele, however the file does", "[loci]") {
    const auto alleles = [](const Genotypes& calls, Counted counted) {
        return miracle::each_of(Panel::fit(calls, sequence(1200), counted).variants, &Variant::counted);
    };
    const Names linked = alleles(chromosomes[0], Counted::linked);
    CHECK(distinct(linked).size() == 1);
    CHECK(distinct(alleles(chromosomes[0], Counted::minor)).size() == 2);
    for (Index j = 0; j < 90; j += 3) {
        std::swap(chromosomes[0].variants[j].counted, chromosomes[0].variants[j].other);
        chromosomes[0].dosages.col(j) = 2 - g.col(j).array();
    }
    CHECK(alleles(chromosomes[0], Counted::linked) == linked);
    CHECK(alleles(chromosomes[0], Counted::alt)[3] == "A");
}

TEST_CASE_METHOD(Cross, "a whole genome predicts nearly as the truth does, also from its file", "[loci]") {
    const auto score_of = [&](const std::vector<Genotypes>& all) -> VectorXd {
        return 0.8 * all[0].dosages.col(20) + 0.6 * all[1].dosages.col(50).cwiseProduct(e) +
               1.5 * all[2].dosages.rowwise().mean() + 0.5 * e;
    };
    const bool is_binary = GENERATE(false, true);
    Data data = with(Genome::of(chromosomes), score_of(chromosomes));
    if (is_binary)
        data.outcome = Outcome(miracle::each_of(score_of(chromosomes), [&](double score) {
            return random.uniform() < miracle::sigmoid(score - 2.3) ? 1.0 : 0.0;
        }));
    const Fit fitted = fit_genome(data, is_binary ? AnyLoss(CrossEntropy{}) : AnyLoss(SquaredError{}));
    std::vector<Genotypes> others = intercross(1200, random);
    const VectorXd truth = score_of(others).array() - (is_binary ? 2.3 : 0);
    std::ranges::reverse(others);
    std::swap(others[3].variants[20].counted, others[3].variants[20].other);
    others[3].dosages.col(20) = 2 - others[3].dosages.col(20).array();
    data.input = Genome::of(others);
    const Scratch scratch;
    funcge::io::save_model(fitted.model, scratch / "model");
    const VectorXd scores = funcge::io::load_model(scratch / "model").scores(data);
    CHECK(miracle::mean_squared_error(as_values(scores), as_values(truth)) < (is_binary ? 0.35 : 0.06));
    others.pop_back();
    data.input = Genome::of(others);
    CHECK_THROWS_WITH(fitted.model.scores(data), mentions("lack the model's chromosomes"));
}
