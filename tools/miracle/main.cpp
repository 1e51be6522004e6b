#include "common/command_line.hpp"

int main(int argc, char** argv) {
    return tools::run_program(
        "miracle", "Predicts diseases from DNA methylation through a site-gene-pathway autoencoder.",
        tools::miracle_commands(), std::span(argv, argc));
}
