// MIRACLE's step and its site layers, on a network that training has prepared.

#include "masks.hpp"
#include "speed.hpp"

#include <miracle/miracle.hpp>

namespace bench {

namespace {

/// The PyTorch peer's network. The sites' genes are in no order, as on a real array.
struct Prepared {
    Knowledge knowledge;
    Study study;
    Indices rows = study.all_rows();
    FitOptions options;
    Random random{1};
    detail::PublishedSetting setting{study, rows, knowledge, options};
    detail::PublishedTrainee<float> trainee{setting, {rows, {}}, random};

    Prepared(const KnowledgeShape& shape, const Execution& execution)
        : knowledge(simulate_knowledge(shape)),
          study(simulate(knowledge, {.cohorts = 1, .samples = 256, .shared_pathways = 0}).cohorts),
          options{.ontology = {.max_genes = shape.genes},
                  .architecture = {.hidden = {32}},
                  .start = Start::informed,
                  .execution = execution} {}

    /// Google Benchmark calls a benchmark several times, so the last is kept.
    static Prepared& of(const KnowledgeShape& shape, const Execution& execution) {
        static std::unique_ptr<Prepared> last;
        if (!last || last->options.execution.threads != execution.threads ||
            last->options.execution.instructions != execution.instructions ||
            std::ssize(last->study.sites()) != shape.sites) {
            last.reset();
            last = std::make_unique<Prepared>(shape, execution);
        }
        return *last;
    }
};

void time_step(benchmark::State& state, Prepared& prepared) {
    detail::TrainingStep<float> trainer(prepared.trainee, prepared.options, Uniform{}, prepared.random);
    trainer.begin_stage(prepared.options.stages[0].rate, false);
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
    Prepared& prepared = Prepared::of(large_shape, execution);
    const Network<float>& network = prepared.trainee.member->network;
    const auto& data = prepared.trainee.data[0];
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
    const auto add_step = [](const std::string& label, KnowledgeShape shape) {
        add(label, [=](benchmark::State& state, const Execution& execution) {
            time_step(state, Prepared::of(shape, execution));
        });
    };
    add_step("miracle_large", large_shape);
    for (const auto& kind : {std::pair{"sites/encoder", Pass::encoder},
                             {"sites/encoder_and_gradient", Pass::encoder_and_gradient},
                             {"sites/decoder_and_gradients", Pass::decoder_and_gradients}})
        add(kind.first, [=](benchmark::State& state, const Execution& execution) {
            time_site_layer(state, execution, kind.second);
        });
    add_step("miracle_small", small_shape);
}

} // namespace bench
