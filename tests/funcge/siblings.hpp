#pragma once

#include "support/numerics.hpp"

#include <funcge/funcge.hpp>

using namespace funcge;

/// Families of ten full siblings, on eight chromosomes of 200 unlinked variants.
struct Siblings {
    Index samples;
    Random random{1};
    std::vector<Genotypes> chromosomes{};
    VectorXd e = random_matrix(samples, 1, random);

    explicit Siblings(Index count = 400) : samples(count) {
        for (int c = 1; c <= 8; ++c) {
            Genotypes& one = chromosomes.emplace_back(Genotypes{concat(c), {}, MatrixXd(samples, 200)});
            std::array<double, 4> parents{};
            for (Index j = 0; j < 200; ++j) {
                one.variants.push_back(
                    {1000.0 * static_cast<double>(j + 1), "A", "G", concat("v", c, "_", j)});
                for (Index i = 0; i < samples; ++i) {
                    for (double& allele : parents)
                        allele = i % 10 > 0 ? allele : random.uniform() < 0.3 ? 1 : 0;
                    one.dosages(i, j) = parents[random.below(2)] + parents[2 + random.below(2)];
                }
            }
        }
    }

    /// From the first four chromosomes, with variance 1.
    VectorXd polygenic() {
        VectorXd score = VectorXd::Zero(samples);
        for (int c = 0; c < 4; ++c) score += product(chromosomes[c].dosages, random_matrix(200, 1, random));
        return funcge::detail::standardised(score);
    }

    VectorXd noise() { return random_matrix(samples, 1, random); }

    Data with(const VectorXd& y) const {
        return {Genome::of(chromosomes), Outcome({y.begin(), y.end()}), {{"e", {e.begin(), e.end()}}}};
    }
};
