#include "speed.hpp"

int main(int argc, char** argv) try {
    bench::add_kernels();
    bench::add_miracle_steps();
    bench::add_funcge_steps();
    bench::add_reading();
    bench::add_calls();
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
