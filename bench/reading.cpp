#include "speed.hpp"

#include <miracle/io/cohort_files.hpp>

namespace bench {

void add_reading() {
    const char* table = std::getenv("MIRACLE_TABLE");
    if (table == nullptr) return;
    for (const std::string suffix : {"", ".gz"})
        add("read" + suffix, [path = table + suffix](benchmark::State& state, const Execution& execution) {
            repeat(state, [&] {
                benchmark::DoNotOptimize(io::read_betas(path, {.execution = execution}).probe_count());
            });
        });
}

} // namespace bench
