// MIRACLE's step and its site layers, on a network that training has prepared.

#include "masks.hpp"
#include "speed.hpp"

#include <miracle/miracle.hpp>

namespace bench {

namespace {

/// The sites' genes are in no order, as on a real array. Without the prior, this is the PyTorch peer's
/// network.
struct Prepared {
    Knowledge knowledge;
    Study study;
    FitOptions options;
    Random random{1};
    detail::Prepared<float> network;

    Prepared(const KnowledgeShape& shape, Start start)
        : knowledge(simulate_knowledge(shape)),
          study(simulate(knowledge, {.cohorts = 1, .samples = 256, .shared_pathways = 0}).cohorts),
          options{.ontology = {.max_genes = shape.genes},
                  .architecture = {.hidden = start == Start::prior ? Indices{} : Indices{32}},
                  .start = start},
          network(detail::MemberBuilder<float>(study, study.all_rows(), options)
                      .prepare(knowledge, {study.all_rows(), {}}, random)) {}

    /// Google Benchmark calls a benchmark several times, so the last is kept.
    static Prepared& of(const KnowledgeShape& shape, Start start) {
        static std::unique_ptr<Prepared> last;
        if (!last || last->options.start != start || std::ssize(last->study.sites()) != shape.sites) {
            last.reset();
            last = std::make_unique<Prepared>(shape, start);
        }
        return *last;
    }
};

void time_step(benchmark::State& state, const Execution& execution, Prepared& prepared) {
    FitOptions options = prepared.options;
    options.execution = execution;
    TrainingStep<float, AnyWeighting> trainer(prepared.network.member.network, prepared.network.data, options,
                                              Uniform{}, prepared.random);
    trainer.begin_stage(options.stages[0].rate, false);
    Index count = 0;
    const auto next_step = [&] {
        if (count % trainer.steps_per_epoch() == 0) trainer.begin_epoch();
        benchmark::DoNotOptimize(trainer.step(count++ % trainer.steps_per_epoch(), {}));
    };
    next_step(); // the peer's first steps are not timed either
    repeat(state, next_step);
}

enum class Pass { encoder, encoder_and_gradient, decoder_and_gradients };

void time_site_layer(benchmark::State& state, const Execution& execution, Pass pass) {
    Prepared& prepared = Prepared::of(large_shape, Start::informed);
    const Network<float>& network = prepared.network.member.network;
    const TaskData<float>& data = prepared.network.data[0];
    Buffer<float> genes(network.to_genes.bias.size() * batch_size, 0.5F);
    Tape<float> tape(execution);
    Batch<float> batch(execution);
    batch.draw_dropout(prepared.options.dropout, prepared.random);
    Index next = 0;
    repeat(state, [&] {
        batch.clear();
        for (Index i = 0; i < batch_size; ++i)
            batch.add(data.feed, data.training[next++ % std::ssize(data.training)], prepared.random.bits());
        batch.load();
        tape.reset();
        const Var<float> result =
            pass == Pass::decoder_and_gradients
                ? network.to_sites.squared_error(
                      tape, tape.view({genes.data(), network.to_genes.bias.size(), batch_size}),
                      batch.targets())
                : network.to_genes(tape, batch.inputs());
        if (pass != Pass::encoder) tape.backward(result);
    });
}

} // namespace

void add_miracle_steps() {
    const auto add_step = [](const std::string& label, KnowledgeShape shape, Start start) {
        add(label, [=](benchmark::State& state, const Execution& execution) {
            time_step(state, execution, Prepared::of(shape, start));
        });
    };
    add_step("miracle_large", large_shape, Start::informed);
    for (const auto& kind : {std::pair{"sites/encoder", Pass::encoder},
                             {"sites/encoder_and_gradient", Pass::encoder_and_gradient},
                             {"sites/decoder_and_gradients", Pass::decoder_and_gradients}})
        add(kind.first, [=](benchmark::State& state, const Execution& execution) {
            time_site_layer(state, execution, kind.second);
        });
    add_step("miracle_large_prior", large_shape, Start::prior);
    add_step("miracle_small", small_shape, Start::informed);
}

} // namespace bench
