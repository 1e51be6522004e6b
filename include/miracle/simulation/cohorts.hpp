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

/// What sets cases apart. All but the first lie beneath eight factors, which stand for cell composition and
/// batch.
enum class Signal {
    planted,  ///< 0.3 at every site of the planted pathways, over independent noise
    coherent, ///< 0.16 at those sites
    mixed,    ///< ±0.28 at a random half of them
    sparse,   ///< ±0.85 at 6 shared and 6 own sites, anywhere
    dense,    ///< a shared plus an own vector, each N(0, 0.075²) at a random fifth of the sites
    subtypes  ///< in each case, one of the shared pathways moved by 0.5, up or down
};

inline constexpr std::array<std::string_view, 6> signal_names{"planted", "coherent", "mixed",
                                                              "sparse",  "dense",    "subtypes"};

struct SimulationOptions {
    Index cohorts = 4;
    Index samples = 150;     ///< per cohort; every second one is a case
    double effect = missing; ///< in noise standard deviations; by default the signal's own size
    Index shared_pathways = 3;
    Index own_pathways = 1; ///< planted in one cohort only
    std::uint64_t seed = 1;
    Execution execution{};
    Signal signal = Signal::planted;
    Index test_samples = 0; ///< further ones per cohort

    double effect_size() const {
        return is_missing(effect)
                   ? std::array{0.3, 0.16, 0.28, 0.85, 0.075, 0.5}[static_cast<std::size_t>(signal)]
                   : effect;
    }
};

struct Simulation {
    std::vector<Cohort> cohorts;
    Names shared_pathways;
    std::vector<Names> own_pathways; ///< by cohort
    std::vector<Cohort> test_cohorts{};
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

namespace detail {
/// Draws the effects of a signal that needs no pathway, in units of its size.
inline void add_scattered(Signal signal, Random random, Eigen::VectorXd& effects) {
    for (int k = 0; signal == Signal::sparse && k < 6; ++k)
        effects[random.below(effects.size())] = random.uniform() < 0.5 ? 1 : -1;
    for (Index site = 0; signal == Signal::dense && site < effects.size(); ++site)
        if (random.uniform() < 0.2) effects[site] += random.normal();
}

/// factors × sites. Factor k loads on a random 30% of the sites, with N(0, 0.81 / k).
inline Eigen::MatrixXd factor_loadings(Index factors, Index sites, Random random) {
    Eigen::MatrixXd loadings = Eigen::MatrixXd::Zero(factors, sites);
    for (Index k = 0; k < factors; ++k)
        for (Index site = 0; site < sites; ++site)
            if (random.uniform() < 0.3) loadings(k, site) = 0.9 * random.normal() / std::sqrt(k + 1);
    return loadings;
}
} // namespace detail

/// Cohorts on all annotated sites, with logit(beta) = level + 0.4 (noise + loadings · factors + case ·
/// effect): level ~ N(0, 1.5²) per site, and noise and factors ~ N(0, 1). A site's sign is the same in every
/// cohort.
inline Simulation simulate(const Knowledge& knowledge, const SimulationOptions& options = {}) {
    const Signal signal = options.signal;
    require(options.cohorts >= 1 && options.samples >= 2 && options.test_samples >= 0,
            "a simulation needs a cohort of at least 2 samples");
    require(options.shared_pathways >= (signal == Signal::subtypes ? 1 : 0) && options.own_pathways >= 0 &&
                is_finite(options.effect_size()),
            "a simulation needs a finite effect and counts of 0 or more, and subtypes need a shared pathway");
    Names sites;
    for (const auto& entry : knowledge.annotation) sites.push_back(entry.first);
    sites = distinct(std::move(sites));
    const Index count = std::ssize(sites);
    require(static_cast<double>(options.cohorts) *
                    static_cast<double>(options.samples + options.test_samples) *
                    static_cast<double>(count) <=
                1e10,
            "a simulation is limited to 10 billion betas");

    Random random = Random(options.seed).fork(1);
    const bool is_scattered = signal == Signal::sparse || signal == Signal::dense;
    const Index shared = is_scattered ? 0 : options.shared_pathways;
    const Index own = is_scattered || signal == Signal::subtypes ? 0 : options.own_pathways;
    const detail::MeasuredPathways pathways(knowledge);
    const Indices planted = pathways.plantable(shared + options.cohorts * own, random);
    std::vector<double> levels(count);
    for (double& level : levels) level = 1.5 * random.normal();
    const Eigen::MatrixXd loadings =
        detail::factor_loadings(signal == Signal::planted ? 0 : 8, count, random.fork(~0ULL));
    const auto effects_in = [&](const Indices& active) {
        const std::vector<bool> hit = pathways.sites_in(knowledge.annotation, sites, active);
        Eigen::VectorXd effects(count);
        Random signs = random.fork(~1ULL);
        for (Index site = 0; site < count; ++site)
            effects[site] =
                (signal == Signal::mixed ? std::array{0, 0, 1, -1}[signs.below(4)] : 1) * (hit[site] ? 1 : 0);
        return effects;
    };

    Simulation simulation;
    for (Index k = 0; k < shared; ++k)
        simulation.shared_pathways.push_back(knowledge.pathways[planted[k]].name);
    for (Index c = 0; c < options.cohorts; ++c) {
        Indices active(planted.begin(), planted.begin() + shared);
        Names& names = simulation.own_pathways.emplace_back();
        for (Index k = 0; k < own; ++k)
            names.push_back(knowledge.pathways[active.emplace_back(planted[shared + c * own + k])].name);
        std::vector<Eigen::VectorXd> kinds; // of case
        if (signal != Signal::subtypes) kinds.push_back(effects_in(active));
        for (Index k = 0; signal == Signal::subtypes && k < shared; ++k)
            append<Eigen::VectorXd>(kinds, {effects_in({active[k]}), -effects_in({active[k]})});
        detail::add_scattered(signal, random.fork(~2ULL), kinds[0]);
        detail::add_scattered(signal, random.fork(~3ULL).fork(c), kinds[0]);

        const auto draw = [&](Index first, Index samples) {
            Cohort cohort{concat("disease", c + 1), {}, {}};
            Names ids;
            for (Index i = first; i < first + samples; ++i) {
                ids.push_back(concat(cohort.name, "_", i + 1));
                cohort.labels.push_back(static_cast<double>(i % 2));
            }
            const BetaCodes codes(samples, count);
            parallel_jobs(options.execution, samples, [&](Index i) {
                Random noise = random.fork(c).fork(first + i);
                const Eigen::VectorXd& effects = kinds[noise.fork(0).below(std::ssize(kinds))];
                const double size = options.effect_size() * cohort.labels[i];
                Eigen::VectorXd factors(loadings.rows());
                for (double& factor : factors) factor = noise.normal();
                for (Index site = 0; site < count; ++site) {
                    const double beta = sigmoid(levels[site] + 0.4 * (noise.normal() + size * effects[site] +
                                                                      loadings.col(site).dot(factors)));
                    *codes.at(i, site) = encode_beta(std::round(1e4 * beta) / 1e4);
                }
            });
            cohort.betas = Betas(codes, std::move(ids), sites);
            return cohort;
        };
        simulation.cohorts.push_back(draw(0, options.samples));
        if (options.test_samples > 0)
            simulation.test_cohorts.push_back(draw(options.samples, options.test_samples));
    }
    return simulation;
}

} // namespace miracle
