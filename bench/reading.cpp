#include "speed.hpp"

#include <miracle/io/cohort_files.hpp>

namespace bench {

void add_reading() {
    const char* table = std::getenv("MIRACLE_TABLE");
    if (table == nullptr) return;
    for (const std::string suffix : {"", ".gz"})
        add("read" + suffix, [path = table + suffix](benchmark::State& state, const Execution& execution) {
            report_median(state, 1, [&] {
                benchmark::DoNotOptimize(io::read_betas(path, {.execution = execution}).probe_count());
            });
        });

    // The least that the large step must move: a batch of codes in, and Adam's four arrays in and out.
    add("memory_floor", [](benchmark::State& state, const Execution& execution) {
        constexpr Index batch = 32 * Index{480'000} / 2;
        constexpr Index parameters = 2'350'000;
        Buffer<float> betas(8 * batch, 1.0F);
        Buffer<float> state_of_adam(4 * parameters, 1.0F);
        Index step = 0;
        report_median(state, 50, [&] {
            const float* codes = betas.data() + step++ % 8 * batch;
            kernels::for_ranges<float>(execution, batch / 16, batch,
                                       [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
                                           float sum = 0;
                                           for (Index line = begin; line < end; ++line)
                                               sum += codes[16 * line];
                                           benchmark::DoNotOptimize(sum);
                                       });
            kernels::for_packs<float>(execution, 4 * parameters,
                                      [values = state_of_adam.data()]<class P>(Index i)
                                          MIRACLE_KERNEL { P::all(1).add_to(values + i); });
        });
    });
}

} // namespace bench
