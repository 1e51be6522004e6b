#include "inputs.hpp"

#include <funcge/io/genotypes.hpp>
#include <funcge/io/kinship_files.hpp>

namespace tools {

using namespace funcge;

namespace {
void note_imputed(const MatrixXd& values, std::string_view what, Console& console) {
    const auto gaps = std::count_if(values.data(), values.data() + values.size(), is_missing);
    if (gaps > 0)
        console.note(concat(gaps, " of ", values.size(), " ", what,
                            " are missing, and are filled with the training means"));
}

io::NamedInput genome_in(const InputArguments& arguments, const Invocation& invocation) {
    const auto* given = invocation.given<io::NamedInput>(arguments.genotypes);
    return given != nullptr ? *given : io::open_genome(arguments.genotypes, {{}, arguments.calls_only});
}

io::NamedInput region_in(const InputArguments& arguments, const io::Region& region,
                         const Invocation& invocation) {
    const auto* given = invocation.given<io::NamedInput>(arguments.genotypes);
    if (given == nullptr)
        return io::read_genotypes(arguments.genotypes, region, {arguments.map, arguments.calls_only});
    return {given->path, given->samples, io::detail::by_any_name(region, [&](const io::Region& named) {
                return io::detail::region_of(std::get<Genome>(given->input), given->path, named);
            })};
}

std::shared_ptr<const Kinship> kinship_of(const GivenMatrix& given, const Names& samples) {
    const Indices rows = miracle::NameIndex(given.rows).find_all(samples);
    const Indices columns = miracle::NameIndex(given.columns).find_all(samples);
    return std::make_shared<const Kinship>(
        Eigen::MatrixXf::NullaryExpr(std::ssize(rows), std::ssize(rows), [&](Index i, Index j) {
            return static_cast<float>(rows[i] < 0 || columns[j] < 0 ? missing : given(rows[i], columns[j]));
        }));
}
} // namespace

Invocation& reading(Invocation& invocation, const InputArguments& arguments) {
    if (!arguments.genotypes.empty())
        for (const io::Path& file : io::genotype_files(arguments.genotypes))
            invocation.inputs.push_back(file);
    return invocation;
}

io::NamedInput read_input(const InputArguments& arguments, const Panel& trained, Invocation& invocation) {
    Console& console = invocation.console;
    require(std::ranges::count(Names{arguments.curves, arguments.genotypes, arguments.genes}, "") == 2,
            "give exactly one of --curves, --genotypes and --genes");
    require((arguments.value + arguments.position).empty() || !arguments.curves.empty(),
            "--value and --position go with --curves");
    require(arguments.region.empty() || !arguments.genotypes.empty(), "--region goes with --genotypes");
    if (!arguments.curves.empty())
        return invocation.load<io::NamedInput>(arguments.curves, [&](const std::string& path) {
            return io::read_curves(path, {arguments.value, arguments.position}, console.notes());
        });
    if (!arguments.genes.empty()) {
        auto genes = invocation.load<io::NamedInput>(arguments.genes, io::read_genes);
        note_imputed(std::get<Genes>(genes.input).values, "values", console);
        return genes;
    }
    if (arguments.region.empty() && trained.variants.empty()) {
        require(invocation.given<io::NamedInput>(arguments.genotypes) != nullptr ||
                    io::is_genome(arguments.genotypes),
                "--genotypes needs a --region, or a whole genome as a .bed, VCF or BCF");
        return genome_in(arguments, invocation);
    }
    const io::Region region = arguments.region.empty()
                                  ? io::Region{trained.chromosome, std::ranges::min(trained.positions()),
                                               std::ranges::max(trained.positions())}
                                  : io::Region::parse(arguments.region);
    io::NamedInput genotypes = region_in(arguments, region, invocation);
    const MatrixXd& dosages = std::get<Genotypes>(genotypes.input).dosages;
    console.describe(
        concat("region ", region.text(), ": ", dosages.cols(), " variants, ", dosages.rows(), " samples"));
    note_imputed(dosages, "calls", console);
    return genotypes;
}

Invocation& reading(Invocation& invocation, const FitArguments& arguments) {
    if (!io::is_one_of(arguments.kinship, {"", "genome", "none"}))
        for (const io::Path& file : io::kinship_files(arguments.kinship)) invocation.inputs.push_back(file);
    return reading(invocation, arguments.input);
}

std::shared_ptr<const Kinship> given_kinship(const std::string& choice, const Names& samples,
                                             const Invocation& invocation) {
    if (io::is_one_of(choice, {"", "genome", "none"})) return {};
    const auto* given = invocation.given<GivenMatrix>(choice);
    return given != nullptr ? kinship_of(*given, samples) : io::read_kinship(choice, samples);
}

std::shared_ptr<const Kinship> read_kinship(const std::string& choice, const FitArguments& arguments,
                                            const Names& samples, const Invocation& invocation) {
    if (choice.empty() || choice == "none") return {};
    auto given = given_kinship(choice, samples, invocation);
    const InputArguments& input = arguments.input;
    const bool has_genome =
        !input.genotypes.empty() &&
        (invocation.given<io::NamedInput>(input.genotypes) != nullptr || io::is_genome(input.genotypes));
    require(has_genome || arguments.kinship != "genome",
            "--kinship genome needs --genotypes as a .bed, VCF or BCF");
    if (!has_genome) return given;
    const Genome genome = std::get<Genome>(genome_in(input, invocation).input);
    const auto check_stop = [&](auto&&...) { invocation.execution.check_stop(); };
    if (!given)
        return Kinship::of(genome, input.region.empty() ? "" : io::Region::parse(input.region).chromosome,
                           check_stop);
    given->check_against(genome, check_stop, invocation.execution);
    return given;
}

void note_convergence(const NullSummary& null, Console& console, Names& conclusions) {
    if (null.converged) return;
    console.note(conclusions.emplace_back("REML did not converge, so the variance components are not at "
                                          "their best values and the tests may be off."));
}

std::string kinship_sentence(bool has_kinship, const FitArguments& arguments) {
    if (has_kinship)
        return concat("Relatives were allowed for, by the kinship of ",
                      io::is_one_of(arguments.kinship, {"", "genome"}) ? "the other chromosomes"
                                                                       : arguments.kinship,
                      ".");
    return concat("The samples were taken as unrelated",
                  arguments.group.empty() ? "" : ", but for their groups",
                  "; among relatives, give --kinship.");
}

std::pair<std::vector<io::NamedData>, Names> read_data(const FitArguments& arguments, Invocation& invocation,
                                                       bool is_scan) {
    Console& console = invocation.console;
    require(arguments.landmark.size() <= 1, "--landmark takes one time");
    const Family family = family_named(arguments.family);
    require(family.range == Range::flag || family.range == Range::time ||
                arguments.cases.size() + arguments.controls.size() == 0,
            "--case and --control do not go with --family ", family.name);
    for (const auto& column : arguments.categorical)
        require(std::ranges::count(arguments.exposures, column) +
                            std::ranges::count(arguments.covariates, column) >
                        0 ||
                    !arguments.covar.empty(),
                "--categorical names '", column, "', which is in neither --env nor --adjust");
    auto phenotypes = invocation.load<io::Table>(arguments.input.pheno, io::read_phenotypes);
    const auto listed = [&](const std::string& text) { // a heading may hold a comma itself
        return !is_scan || text.empty() || phenotypes.find(text) >= 0 ? Names{text}
                                                                      : io::split_list(text, ",");
    };
    const Names outcomes = listed(arguments.outcome);
    const Names events = listed(arguments.event);
    require(!outcomes.empty() && distinct(outcomes).size() == outcomes.size(),
            "--outcome names each column once");
    require(arguments.event.empty() || events.size() == outcomes.size(),
            "--event needs a column for each outcome");
    for (const auto& outcome : outcomes) phenotypes.text(outcome); // fails before the long read
    for (const auto& name : arguments.exposures)
        require(name != "main" && (name != "joint" || !is_scan), "an exposure cannot be named '", name,
                "', which the results use");
    io::NamedInput input =
        is_scan ? genome_in(arguments.input, invocation) : read_input(arguments.input, {}, invocation);
    Names samples = input.samples;
    Names covariates = arguments.covariates;
    if (!arguments.covar.empty())
        for (const auto& name : io::add_columns(
                 phenotypes, invocation.load<io::Table>(arguments.covar, io::read_phenotypes), input))
            if (arguments.covariates.empty() && std::ranges::count(arguments.exposures, name) == 0 &&
                name != arguments.group)
                console.describe("adjusting for '" + covariates.emplace_back(name) + "'");
    phenotypes.mark_missing(arguments.missing_codes);
    std::vector<io::NamedData> all;
    for (std::size_t k = 0; k < outcomes.size(); ++k)
        all.push_back(io::join(is_scan ? io::NamedInput(input) : std::exchange(input, {}), phenotypes,
                               {family,
                                outcomes[k],
                                arguments.event.empty() ? "" : events[k],
                                {arguments.cases, arguments.controls},
                                arguments.exposures,
                                covariates,
                                arguments.categorical,
                                arguments.group,
                                arguments.entry},
                               [&](const std::string& text) {
                                   console.note(outcomes.size() > 1 ? outcomes[k] + ": " + text : text);
                               }));
    for (io::NamedData& own : all) {
        const Indices kept = join_episodes(own.data);
        if (kept.size() == own.ids.size()) continue;
        console.describe(concat("joined ", own.ids.size() - kept.size(),
                                " episodes to the next, since nothing changed between them"));
        own.ids = take(own.ids, kept);
        own.table_rows = take(own.table_rows, kept);
    }
    io::NamedData& named = all[0];
    for (const double time : arguments.landmark) {
        console.note(concat(
            "left out ",
            std::ranges::count_if(named.data.outcome.values(), [&](double own) { return own <= time; }),
            " rows that were not followed past the landmark"));
        named.data = at_landmark(std::move(named.data), time);
    }
    for (const auto* variables : {&named.data.exposures, &named.data.covariates})
        for (const Variable& variable : *variables)
            if (variable.is_categorical())
                console.describe(concat("'", variable.name, "' is read as categories"));
    return {std::move(all), std::move(samples)};
}

} // namespace tools
