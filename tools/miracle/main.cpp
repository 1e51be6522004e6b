#include "common/command_line.hpp"

#include <malloc.h>

int main(int argc, char** argv) {
#ifdef __GLIBC__
    // Large arrays go back to the system when freed. In the heap, their alignment would leave a third of it
    // as holes.
    mallopt(M_MMAP_THRESHOLD, 2 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
    return tools::run_program(
        "miracle", "Predicts diseases from DNA methylation through a site-gene-pathway autoencoder.",
        tools::miracle_commands(), std::span(argv, argc));
}
