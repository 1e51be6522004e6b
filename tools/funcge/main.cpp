#include "common/command_line.hpp"

int main(int argc, char** argv) {
    return tools::run_program("funcge", "Finds where along the genome genes and environment interact.",
                              tools::funcge_commands(), std::span(argv, argc));
}
