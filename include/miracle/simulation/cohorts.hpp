#pragma once

#include <miracle/core/support/execution.hpp>
#include <miracle/data/cohort.hpp>
#include <miracle/ontology/knowledge.hpp>

namespace miracle {

struct KnowledgeShape {
    Index sites = 4000;
    Index genes = 1500;
    Index pathways = 120;
    double genes_per_pathway = 25; ///< the mean of a heavy-tailed distribution
};

/// A random ontology: genes of heavy-tailed size, and a second gene for one site in ten.
inline Knowledge simulate_knowledge(const KnowledgeShape& shape, std::uint64_t seed = 1) {
    require(shape.sites >= 1 && shape.genes >= 1 && shape.pathways >= 1,
            "a simulation needs at least one site, gene and pathway");
    require(shape.sites <= 99'999'999 && shape.genes <= 10'000'000 && shape.pathways <= 1'000'000,
            "a simulation is limited to 99,999,999 sites, 10,000,000 genes and 1,000,000 pathways");
    Random random = Random(seed).fork(0);
    std::vector<double> cumulative(shape.genes);
    double total = 0;
    for (double& share : cumulative) share = total += std::exp(0.8 * random.normal());
    const auto weighted_gene = [&] {
        return "GENE" + std::to_string(1 + (std::ranges::lower_bound(cumulative, total * random.uniform()) -
                                            cumulative.begin()));
    };

    Knowledge knowledge;
    for (Index site = 0; site < shape.sites; ++site) {
        auto& links = knowledge.annotation["cg" + std::to_string(100'000'000 + site).substr(1)];
        links.emplace_back(weighted_gene());
        if (random.uniform() < 0.1) links.emplace_back(weighted_gene());
    }
    Indices genes = sequence(shape.genes);
    for (Index number = 1; number <= shape.pathways; ++number) {
        const Index size = std::min(
            std::max<Index>(5, static_cast<Index>(shape.genes_per_pathway * std::exp(random.normal() - 0.5))),
            shape.genes);
        Pathway& pathway = knowledge.pathways.emplace_back(Pathway{"PATHWAY" + std::to_string(number), {}});
        for (Index k = 0; k < size; ++k) {
            std::swap(genes[k], genes[k + random.below(shape.genes - k)]);
            pathway.genes.emplace_back("GENE" + std::to_string(genes[k] + 1));
        }
    }
    return knowledge;
}

struct SimulationOptions {
    Index cohorts = 4;
    Index samples = 150; ///< per cohort; every second one is a case
    double effect = 0.3; ///< a case's shift at a planted site, in noise standard deviations
    Index shared_pathways = 3;
    Index own_pathways = 1; ///< planted in one cohort only
    std::uint64_t seed = 1;
    Execution execution{};
};

struct Simulation {
    std::vector<Cohort> cohorts;
    Names shared_pathways;
    std::vector<Names> own_pathways; ///< by cohort
};

namespace detail {
/// The pathways as sets of measured genes, which are numbered by their place in `genes`.
struct MeasuredPathways {
    Names genes;
    std::vector<Indices> members;

    explicit MeasuredPathways(const Knowledge& knowledge) {
        for (const auto& [site, links] : knowledge.annotation)
            for (const GeneLink& link : links) genes.push_back(gene_key(link.gene));
        genes = distinct(genes);
        for (const Pathway& pathway : knowledge.pathways) members.push_back(numbers(pathway.genes));
    }

    Indices numbers(const std::vector<GeneLink>& links) const {
        Indices found;
        for (const GeneLink& link : links) {
            const std::string key = gene_key(link.gene);
            const auto at = std::lower_bound(genes.begin(), genes.end(), key);
            if (at != genes.end() && *at == key) found.push_back(at - genes.begin());
        }
        return distinct(found);
    }

    /// For each pathway, how many have a Jaccard index of 0.3 or more with it, itself included.
    Indices near_copies() const {
        std::vector<Indices> pathways_of(genes.size());
        for (Index p = 0; p < std::ssize(members); ++p)
            for (const Index gene : members[p]) pathways_of[gene].push_back(p);
        Indices copies(members.size());
        Indices overlaps(members.size());
        for (Index p = 0; p < std::ssize(members); ++p) {
            Indices touched;
            for (const Index gene : members[p])
                for (const Index other : pathways_of[gene])
                    if (overlaps[other]++ == 0) touched.push_back(other);
            for (const Index other : touched) {
                const Index common = std::exchange(overlaps[other], 0);
                if (10 * common >= 3 * (std::ssize(members[p]) + std::ssize(members[other]) - common))
                    ++copies[p];
            }
        }
        return copies;
    }

    /// Pathways without a gene in common. Those of 30 to 60 genes and with few near-copies come first.
    Indices plantable(Index count, Random& random) const {
        const Indices copies = near_copies();
        std::vector<std::pair<double, double>> preference(members.size());
        for (std::size_t p = 0; p < members.size(); ++p) {
            const auto size = static_cast<double>(members[p].size());
            preference[p] = {std::max({30 - size, size - 60, 0.0}),
                             static_cast<double>(std::max<Index>(copies[p], 3)) + random.uniform()};
        }
        Indices planted;
        std::vector<bool> taken(genes.size());
        for (const Index p : sorted_order(preference)) {
            if (std::ssize(planted) == count) break;
            if (members[p].empty() || any_marked(members[p], taken)) continue;
            for (const Index gene : members[p]) taken[gene] = true;
            planted.push_back(p);
        }
        if (std::ssize(planted) < count)
            fail("found only ", planted.size(), " pathways without genes in common, but ", count,
                 " are to be planted; use more genes and pathways, or plant fewer");
        random.shuffle(planted);
        return planted;
    }

    /// Whether each site has a gene in one of the pathways.
    std::vector<bool> sites_in(const Annotation& annotation, const Names& sites,
                               const Indices& pathways) const {
        std::vector<bool> inside(genes.size());
        for (const Index p : pathways)
            for (const Index gene : members[p]) inside[gene] = true;
        std::vector<bool> hit(sites.size());
        for (std::size_t s = 0; s < sites.size(); ++s)
            hit[s] = any_marked(numbers(annotation.at(sites[s])), inside);
        return hit;
    }

    static bool any_marked(const Indices& positions, const std::vector<bool>& marks) {
        return std::ranges::any_of(positions, [&](Index k) { return marks[k]; });
    }
};
} // namespace detail

/// Cohorts on all annotated sites, with logit(beta) = level + 0.4 (noise + effect · case · hit):
/// level ~ N(0, 1.5²) per site, noise ~ N(0, 1), and hit marks the planted pathways' sites.
inline Simulation simulate(const Knowledge& knowledge, const SimulationOptions& options = {}) {
    require(options.cohorts >= 1 && options.samples >= 2,
            "a simulation needs a cohort of at least 2 samples");
    require(options.shared_pathways >= 0 && options.own_pathways >= 0 && is_finite(options.effect),
            "a simulation needs a finite effect and counts of 0 or more");
    Names sites;
    for (const auto& entry : knowledge.annotation) sites.push_back(entry.first);
    sites = distinct(std::move(sites));
    require(static_cast<double>(options.cohorts) * static_cast<double>(options.samples) *
                    static_cast<double>(sites.size()) <=
                1e10,
            "a simulation is limited to 10 billion betas");
    Random random = Random(options.seed).fork(1);
    const detail::MeasuredPathways pathways(knowledge);
    const Indices planted =
        pathways.plantable(options.shared_pathways + options.cohorts * options.own_pathways, random);
    std::vector<double> levels(sites.size());
    for (double& level : levels) level = 1.5 * random.normal();

    Simulation simulation;
    const Indices shared(planted.begin(), planted.begin() + options.shared_pathways);
    for (const Index p : shared) simulation.shared_pathways.push_back(knowledge.pathways[p].name);
    for (Index c = 0; c < options.cohorts; ++c) {
        Indices active = shared;
        Names& own = simulation.own_pathways.emplace_back();
        for (Index k = 0; k < options.own_pathways; ++k) {
            active.push_back(planted[options.shared_pathways + c * options.own_pathways + k]);
            own.push_back(knowledge.pathways[active.back()].name);
        }
        const std::vector<bool> hit = pathways.sites_in(knowledge.annotation, sites, active);
        const std::string name = "disease" + std::to_string(c + 1);
        Names samples;
        std::vector<double> labels;
        for (Index i = 0; i < options.samples; ++i) {
            samples.push_back(concat(name, "_", i + 1));
            labels.push_back(static_cast<double>(i % 2));
        }
        const BetaCodes codes(options.samples, std::ssize(sites));
        parallel_jobs(options.execution, options.samples, [&](Index i) {
            Random noise = random.fork(c).fork(i);
            for (Index site = 0; site < std::ssize(sites); ++site) {
                const double beta = sigmoid(
                    levels[site] + 0.4 * (noise.normal() + (hit[site] ? options.effect * labels[i] : 0)));
                *codes.at(i, site) = encode_beta(std::round(1e4 * beta) / 1e4);
            }
        });
        simulation.cohorts.push_back({name, Betas(codes, std::move(samples), sites), std::move(labels)});
    }
    return simulation;
}

} // namespace miracle
