#pragma once

#include <miracle/core/support/execution.hpp>

#include <benchmark/benchmark.h>

namespace bench {

using namespace miracle;

/// Registers run(state, execution) as NAME/SET for each vector instruction set of this processor.
template <class Run>
void add(const std::string& label, const Run& run) {
    for (const auto set : {InstructionSet::avx512, InstructionSet::avx2, InstructionSet::portable}) {
        if (!is_supported(set) || (set == InstructionSet::portable && set != widest_instruction_set()))
            continue;
        benchmark::RegisterBenchmark(
            concat(label, "/", name(set)).c_str(),
            [=](benchmark::State& state) { run(state, Execution{.instructions = set}); })
            ->UseRealTime()
            ->Unit(benchmark::kMicrosecond);
    }
}

template <class Work>
void repeat(benchmark::State& state, const Work& work) {
    for ([[maybe_unused]] auto call : state) {
        work();
        benchmark::ClobberMemory();
    }
}

void add_calls();
void add_funcge_steps();
void add_reading();
void add_kernels();
void add_miracle_steps();

} // namespace bench
