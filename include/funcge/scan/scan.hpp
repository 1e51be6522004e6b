#pragma once

#include <funcge/scan/scanner.hpp>
#include <funcge/tuning/fit.hpp>

namespace funcge {

namespace detail {
/// Reads the genome once, for its census and for the kinship or the check of a given one.
inline std::shared_ptr<const Kinship> survey(const Genome& genome, const ScanOptions& options,
                                             Census& census) {
    const auto count = [&](const std::string& chromosome, const Variant& variant,
                           const Genome::Reader& read) {
        options.execution.check_stop();
        census.add(chromosome, variant, read);
    };
    if (options.kinship) {
        options.kinship->check_against(genome, count, options.execution);
        return options.kinship;
    }
    if (!options.estimates_kinship) {
        genome.for_each(count);
        return {};
    }
    const auto kinship = Kinship::of(genome, "", count);
    return census.chromosomes.size() > 1 ? kinship : nullptr;
}

inline void add_curves(Scan& result, const std::vector<Data>& locus_data, const ScanOptions& options,
                       const AnyLoss& loss) {
    const Index terms = std::ssize(result.columns) / code_count(options.coding);
    for (Index k = 0; k < std::ssize(locus_data); ++k) {
        const auto* calls = std::get_if<Genotypes>(&locus_data[k].input);
        if (calls == nullptr) continue;
        const FitOptions quick{.basis_sizes = {std::clamp<Index>(std::ssize(calls->variants) / 4, 4,
                                                                 std::max<Index>(4, 48 / terms))},
                               .forms = {Form::linear},
                               .seed = options.seed,
                               .execution = options.execution};
        result.curves.push_back({k, funcge::fit(locus_data[k], quick, loss).model});
    }
}
} // namespace detail

/// Scans for several outcomes in one pass over the genotypes. Each has its own rows and variables, and all
/// have the first one's Genome.
inline std::vector<Scan> scan_outcomes(const std::vector<Data>& outcomes, const ScanOptions& options = {},
                                       const AnyLoss& loss = SquaredError{}) {
    options.validate();
    require(!outcomes.empty(), "a scan needs an outcome");
    for (const Data& data : outcomes) {
        require(std::holds_alternative<Genome>(data.input) &&
                    sample_count(data.input) == sample_count(outcomes[0].input),
                "a scan needs one Genome as its input");
        data.complete(sequence(data.rows())); // fails before the long read
    }
    const auto& genome = std::get<Genome>(outcomes[0].input);
    const Names wanted = distinct(miracle::each_of(options.regions, &Window::chromosome));
    detail::Census census(genome.samples, [&](const std::string& chromosome) {
        return wanted.empty() || std::ranges::any_of(wanted, [&](const auto& own) {
                   return is_same_chromosome(own, chromosome);
               });
    });
    const auto kinship = detail::survey(genome, options, census);

    std::deque<detail::Scanner> scanners;
    for (const Data& data : outcomes)
        scanners.emplace_back(data, loss, kinship, options, census, std::ssize(scanners));
    miracle::ProgressMeter meter(options.progress, census.variants);
    std::vector<double> dosages(genome.samples);
    Index unreported = 0;
    genome.for_each([&](const std::string& chromosome, const Variant& variant, const Genome::Reader& read) {
        options.execution.check_stop();
        bool is_read = false;
        for (detail::Scanner& scanner : scanners)
            scanner.add(chromosome, variant, [&]() -> Values {
                if (!std::exchange(is_read, true)) read(dosages);
                return dosages;
            });
        if (++unreported == detail::constants::largest_set)
            meter.advance(static_cast<double>(std::exchange(unreported, 0)));
    });
    std::vector<Scan> results;
    for (detail::Scanner& scanner : scanners) {
        auto [result, locus_data] = scanner.finish();
        detail::add_curves(results.emplace_back(std::move(result)), locus_data, options, loss);
    }
    if (unreported > 0) meter.advance(static_cast<double>(unreported));
    return results;
}

/// Tests every window of a Genome for main effects and for each exposure's interactions.
inline Scan scan(const Data& data, const ScanOptions& options = {}, const AnyLoss& loss = SquaredError{}) {
    return std::move(scan_outcomes({data}, options, loss)[0]);
}

} // namespace funcge
