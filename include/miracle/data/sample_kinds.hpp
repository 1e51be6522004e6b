#pragma once

#include <miracle/data/betas.hpp>

namespace miracle {

/// Whether a sample's betas are shares of a few reads: it has depths, or most of its values other than 0 are
/// ratios of small counts. Zeros count only if there is nothing else, since some pipelines write a failed
/// probe so.
inline bool is_sequenced(const Betas& betas, Index sample) {
    constexpr int most_reads = 16; // such ratios are about 1 in 100 of all values with four decimals
    constexpr Index enough = 200;
    static const std::vector<bool> is_ratio = [] {
        constexpr int rounding = 3; // codes, as four decimals leave a ratio
        std::vector<bool> codes(missing_code);
        for (int reads = 1; reads <= most_reads; ++reads)
            for (int count = 1; count <= reads; ++count)
                std::fill_n(codes.begin() + encode_beta(1.0 * count / reads) - rounding, 2 * rounding + 1,
                            true);
        return codes;
    }();
    if (betas.depths() != nullptr) return true;
    Index values = 0;
    Index ratios = 0;
    bool has_zero = false;
    for (Index probe = 0; probe < betas.probe_count() && values < enough; ++probe) {
        const double beta = betas(sample, probe);
        has_zero = has_zero || beta == 0;
        if (is_missing(beta) || beta == 0) continue;
        ++values;
        ratios += is_ratio[encode_beta(beta)] ? 1 : 0;
    }
    return values > 0 ? 2 * ratios > values : has_zero;
}

/// Failed arrays: samples with less than half as many betas as the fullest, judged on the first
/// probes of each block.
inline std::vector<bool> mostly_missing(const Betas& betas) {
    const Index per_block = betas.probe_count() > 10 * BetaCodes::block_probes ? 32 : BetaCodes::block_probes;
    Indices counts(betas.sample_count());
    for (Index first = 0; first < betas.probe_count(); first += BetaCodes::block_probes) {
        for (Index i = 0; i < betas.sample_count(); ++i)
            for (Index probe = first; probe < std::min(first + per_block, betas.probe_count()); ++probe)
                counts[i] += is_missing(betas(i, probe)) ? 0 : 1;
        betas.release(first, first);
    }
    const Index most = counts.empty() ? 0 : std::ranges::max(counts);
    std::vector<bool> is_sparse;
    for (const Index count : counts) is_sparse.push_back(2 * count < most);
    return is_sparse;
}

} // namespace miracle
