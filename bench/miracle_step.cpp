// The autoencoder's step, without the evidence layers that the peer lacks, at the PyTorch peer's shapes and
// with its classifier.

#include "speed.hpp"

#include <miracle/miracle.hpp>

namespace bench {

namespace {

/// The peer's graph: each site's first gene in the order of the sites, and a second at random for
/// one site in ten. With `shuffled`, the first genes are in no order either, as on a real array.
Knowledge peer_graph(const KnowledgeShape& shape, bool shuffled) {
    Knowledge knowledge = simulate_knowledge(shape);
    if (shuffled) return knowledge;
    Names sites;
    Names genes;
    for (const auto& [site, links] : knowledge.annotation) {
        sites.push_back(site);
        genes.push_back(links[0].gene);
    }
    std::ranges::sort(sites);
    std::ranges::sort(genes);
    for (std::size_t k = 0; k < sites.size(); ++k) knowledge.annotation[sites[k]][0].gene = genes[k];
    return knowledge;
}

void time_step(benchmark::State& state, const Execution& execution, const KnowledgeShape& shape,
               bool shuffled) {
    const Knowledge knowledge = peer_graph(shape, shuffled);
    const Study study(simulate(knowledge, {.cohorts = 1, .samples = 256, .shared_pathways = 0}).cohorts);
    const FitOptions options{.ontology = {.max_genes = shape.genes},
                             .architecture = {.hidden = {32}},
                             .start = Start::informed,
                             .execution = execution};
    Random random(1);
    detail::MemberBuilder<float> ensemble(study, study.all_rows(), options);
    auto prepared = ensemble.prepare(knowledge, {study.all_rows(), {}}, random);
    TrainingStep<float, AnyWeighting> trainer(prepared.member.network, prepared.data, options, Uniform{},
                                              random);
    trainer.begin_stage(options.stages[0].rate, false);
    Index count = 0;
    const auto next_step = [&] {
        if (count % trainer.steps_per_epoch() == 0) trainer.begin_epoch();
        benchmark::DoNotOptimize(trainer.step(count++ % trainer.steps_per_epoch(), {}));
    };
    report_median(state, shape.sites > 100'000 ? 100 : 500, next_step);
    state.counters["site_gene_edges"] = static_cast<double>(prepared.member.ontology->site_gene.nonZeros());
    state.counters["gene_pathway_edges"] =
        static_cast<double>(prepared.member.ontology->pathway_gene.nonZeros());
}

} // namespace

void add_miracle_steps() {
    const auto add_step = [](const std::string& label, KnowledgeShape shape, bool shuffled) {
        add(label, [=](benchmark::State& state, const Execution& execution) {
            time_step(state, execution, shape, shuffled);
        });
    };
    add_step("miracle_large", {480'000, 20'000, 3'000, 80}, false);
    add_step("miracle_shuffled", {480'000, 20'000, 3'000, 80}, true);
    add_step("miracle_small", {20'000, 8'000, 1'500, 80}, false);
}

} // namespace bench
