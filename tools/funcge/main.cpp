#include "common/command_line.hpp"

#include <malloc.h>

int main(int argc, char** argv) {
#ifdef __GLIBC__
    // Keeps freed matrices for the next ones. Mapping each afresh would take a fifth of a large fit's time.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 1 << 30);
#endif
    return tools::run_program("funcge", "Finds where along the genome genes and environment interact.",
                              tools::funcge_commands(), std::span(argv, argc));
}
