#pragma once

#include <funcge/data/coded_variant.hpp>
#include <funcge/mixed/kinship.hpp>
#include <funcge/scan/windows.hpp>
#include <miracle/core/support/progress.hpp>
#include <miracle/core/support/shard.hpp>

namespace funcge {

struct ScanOptions {
    double window = 0;             ///< in base pairs; 0 is a round length that holds about 50 variants
    std::vector<Window> regions{}; ///< such as genes, instead of even windows
    double min_frequency = 0.001;  ///< of the minor allele
    double max_missing = 0.2;      ///< the share of a variant's calls
    bool estimates_kinship = true; ///< from the other chromosomes, unless one is given
    std::shared_ptr<const Kinship> kinship{};
    Index curves = 3; ///< how many of the strongest loci get a FuncGE fit
    std::uint64_t seed = 1;
    Execution execution{};
    miracle::ProgressCallback progress{};
    std::shared_ptr<miracle::Shard> shard{}; ///< if set, each chromosome is one of its jobs
    GenotypeCoding coding = GenotypeCoding::additive;

    void validate() const {
        execution.validate();
        require(window == 0 || (is_finite(window) && window >= 1 && regions.empty()),
                "a window is at least 1 long, and does not go with regions");
        require(min_frequency >= 0 && min_frequency <= 0.5, "the least frequency lies from 0 to 0.5, not ",
                min_frequency);
        require(max_missing >= 0 && max_missing < 1,
                "the share of missing calls lies from 0 to below 1, not ", max_missing);
    }
};

} // namespace funcge
