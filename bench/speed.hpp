#pragma once

#include <miracle/core/support/execution.hpp>

#include <benchmark/benchmark.h>

#include <chrono>
#include <functional>

namespace bench {

using namespace miracle;

/// Registers run(state, execution) as NAME/SET for each vector instruction set of this processor.
template <class Run>
void add(const std::string& label, const Run& run) {
    for (const auto set : {InstructionSet::avx512, InstructionSet::avx2, InstructionSet::portable}) {
        if (!is_supported(set) || (set == InstructionSet::portable && set != widest_instruction_set()))
            continue;
        benchmark::RegisterBenchmark(concat(label, "/", name(set)).c_str(), [=](benchmark::State& state) {
            run(state, Execution{.instructions = set});
        })->UseRealTime();
    }
}

/// Reports the median time of `count` calls as the counter median_ms.
inline void report_median(benchmark::State& state, int count, const std::function<void()>& work) {
    std::vector<double> seconds;
    for ([[maybe_unused]] auto round : state)
        for (int call = 0; call < count; ++call) {
            const auto start = std::chrono::steady_clock::now();
            work();
            seconds.push_back(
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        }
    std::ranges::sort(seconds);
    state.counters["median_ms"] = 1e3 * seconds[seconds.size() / 2];
}

void add_funcge_steps();
void add_reading();
void add_kernels();
void add_miracle_steps();

} // namespace bench
