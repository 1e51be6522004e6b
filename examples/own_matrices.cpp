// Cross-validates MIRACLE on Eigen matrices that you already hold, beside the ridge baseline.

#include <miracle/miracle.hpp>

#include <cmath>
#include <cstdio>
#include <exception>
#include <string>
#include <vector>

namespace {

using miracle::Index;

constexpr Index sample_count = 100, probe_count = 120, probes_per_gene = 3, probes_per_pathway = 15;

miracle::Names numbered_names(const std::string& prefix, Index count) {
    miracle::Names names;
    for (Index i = 0; i < count; ++i) names.push_back(prefix + std::to_string(i));
    return names;
}

miracle::Knowledge block_knowledge(const miracle::Names& probes) {
    miracle::Knowledge knowledge;
    for (Index p = 0; p < probe_count; ++p) {
        const std::string gene = "GENE" + std::to_string(p / probes_per_gene);
        knowledge.annotation[probes[p]] = {gene};
        if (p % probes_per_pathway == 0) knowledge.pathways.push_back({"pathway of " + gene, {}});
        if (p % probes_per_gene == 0) knowledge.pathways.back().genes.push_back(gene);
    }
    return knowledge;
}

Eigen::MatrixXd planted_betas(const std::vector<double>& labels, Index pathway, miracle::Random& random) {
    Eigen::MatrixXd betas(sample_count, probe_count);
    for (Index i = 0; i < sample_count; ++i)
        for (Index p = 0; p < probe_count; ++p) {
            const double shift = p / probes_per_pathway == pathway ? 0.4 * labels[i] : 0.0;
            const double beta = 1 / (1 + std::exp(-shift - 0.5 * random.normal()));
            betas(i, p) = random.uniform() < 0.01 ? miracle::missing : beta;
        }
    return betas;
}

} // namespace

int main() try {
    miracle::Random random(1);
    const auto probes = numbered_names("cg", probe_count);
    std::vector<double> labels;
    for (Index i = 0; i < sample_count; ++i) labels.push_back(i % 2);

    // Named, because a view does not copy its matrix.
    const Eigen::MatrixXd asthma = planted_betas(labels, 0, random);
    const Eigen::MatrixXd lupus = planted_betas(labels, 1, random);

    // The prefixes differ, because samples with one name are one person.
    const std::vector<miracle::Cohort> cohorts{
        {"asthma", miracle::Betas::view(asthma, numbered_names("A", sample_count), probes), labels},
        {"lupus", miracle::Betas::view(lupus, numbered_names("L", sample_count), probes), labels}};

    const auto result = miracle::cross_validate(cohorts, block_knowledge(probes));

    bool learned = true;
    for (const auto& task : result.tasks) {
        for (std::size_t m = 0; m < result.methods.size(); ++m) {
            const auto& scores = task.methods[m];
            std::printf("%-7s %-8s AUROC %.2f (%.2f to %.2f)\n", task.name.c_str(), result.methods[m].c_str(),
                        scores.auroc, scores.auroc_lower, scores.auroc_upper);
        }
        learned = learned && task.methods[0].auroc > 0.75;
    }
    return learned ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
