#pragma once

#include <miracle/data/cohort.hpp>

// One task from several files of betas.
namespace miracle {

/// The covariate that says which file a sample came from. A model finds a new sample's by itself.
inline constexpr const char* source_covariate = "(file)";

/// The variables of several tables, one below another. Where a table lacks one, it has gaps.
inline Variables stacked(const std::vector<Variables>& tables, const Indices& rows) {
    Variables whole;
    for (const Variables& table : tables)
        for (const Variable& variable : table) {
            if (std::ranges::count(whole, variable.name, &Variable::name) > 0) continue;
            Variable& all = whole.emplace_back(Variable{variable.name});
            bool has_categories = false;
            for (std::size_t k = 0; k < tables.size(); ++k) {
                const auto part = std::ranges::find(tables[k], variable.name, &Variable::name);
                const bool is_there = part != tables[k].end();
                const bool is_number = is_there && !part->is_categorical();
                has_categories = has_categories || (is_there && !is_number);
                for (Index row = 0; row < rows[k]; ++row) {
                    const bool has_value = is_there && !part->has_gap(row);
                    all.numbers.push_back(is_number ? part->numbers[row] : missing);
                    all.categories.push_back(!has_value  ? ""
                                             : is_number ? concat(part->numbers[row])
                                                         : part->categories[row]);
                }
            }
            if (has_categories) all.numbers.clear();
            else all.categories.clear();
        }
    return whole;
}

/// Joins cohorts of one name, on the union of their probes. Each is centred by itself, through
/// source_covariate. A sample in several keeps them on one side of every split.
inline Cohort merged_sources(const std::vector<Cohort>& parts) {
    Cohort whole{parts[0].name, {}, {}, parts[0].loss, {}, {}, {}, parts[0].cells, parts[0].class_of};
    Names probes;
    Names samples;
    Indices sizes;
    std::vector<Variables> covariates;
    for (const Cohort& part : parts) {
        require(part.loss.family() == whole.loss.family(), "the cohorts named '", part.name,
                "' differ in their family");
        append(probes, part.betas.probes());
        append(samples, part.betas.samples());
        append(whole.labels, part.labels);
        append(whole.events, part.events);
        append(whole.groups, part.groups.empty() ? part.betas.samples() : part.groups);
        sizes.push_back(part.betas.sample_count());
        covariates.emplace_back(part.covariates)
            .push_back({.name = source_covariate, .categories = Names(sizes.back(), concat(sizes.size()))});
    }
    whole.covariates = stacked(covariates, sizes);
    probes = distinct(std::move(probes));

    const Names given = samples;
    const NameIndex first_sample(given);
    const NameIndex site_of(probes);
    const BetaCodes codes(std::ssize(samples), std::ssize(probes));
    Index row = 0;
    for (std::size_t k = 0; k < parts.size(); ++k) {
        const Betas& betas = parts[k].betas;
        const Indices sites = site_of.find_all(betas.probes());
        for (Index sample = 0; sample < betas.sample_count(); ++sample, ++row) {
            for (Index probe = 0; probe < betas.probe_count(); ++probe)
                if (const double beta = betas(sample, probe); !is_missing(beta))
                    *codes.at(row, sites[probe]) = encode_beta(beta);
            const Index first = first_sample.find(given[row]);
            if (first == row) continue;
            samples[row] += concat(" (file ", k + 1, ")");
            if (whole.groups[first].empty()) whole.groups[first] = given[row];
            whole.groups[row] = whole.groups[first];
        }
    }
    whole.betas = Betas(codes, std::move(samples), std::move(probes));
    return whole;
}

} // namespace miracle
