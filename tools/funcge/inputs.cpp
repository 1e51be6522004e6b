#include "inputs.hpp"

#include <funcge/io/genotypes.hpp>

namespace tools {

using namespace funcge;

namespace {
void note_imputed(const MatrixXd& values, std::string_view what, Console& console) {
    const auto gaps = std::count_if(values.data(), values.data() + values.size(), is_missing);
    if (gaps > 0)
        console.note(concat(gaps, " of ", values.size(), " ", what,
                            " are missing, and are filled with the training means"));
}
} // namespace

Invocation& reading(Invocation& invocation, const InputArguments& arguments) {
    if (!arguments.genotypes.empty())
        for (const io::Path& file : io::genotype_files(arguments.genotypes))
            invocation.inputs.push_back(file);
    return invocation;
}

io::NamedInput read_input(const InputArguments& arguments, const Panel& trained, Console& console) {
    require(std::ranges::count(Names{arguments.curves, arguments.genotypes, arguments.genes}, "") == 2,
            "give exactly one of --curves, --genotypes and --genes");
    require((arguments.value + arguments.position).empty() || !arguments.curves.empty(),
            "--value and --position go with --curves");
    require(arguments.region.empty() || !arguments.genotypes.empty(), "--region goes with --genotypes");
    if (!arguments.curves.empty())
        return io::read_curves(arguments.curves, {arguments.value, arguments.position}, console.notes());
    if (!arguments.genes.empty()) {
        io::NamedInput genes = io::read_genes(arguments.genes);
        note_imputed(std::get<Genes>(genes.input).values, "values", console);
        return genes;
    }
    require(!arguments.region.empty() || !trained.variants.empty(), "--genotypes needs a --region");
    const io::Region region = arguments.region.empty()
                                  ? io::Region{trained.chromosome, std::ranges::min(trained.positions()),
                                               std::ranges::max(trained.positions())}
                                  : io::Region::parse(arguments.region);
    io::NamedInput genotypes =
        io::read_genotypes(arguments.genotypes, region, {arguments.map, arguments.calls_only});
    const MatrixXd& dosages = std::get<Genotypes>(genotypes.input).dosages;
    console.note(
        concat("region ", region.text(), ": ", dosages.cols(), " variants, ", dosages.rows(), " samples"));
    note_imputed(dosages, "calls", console);
    return genotypes;
}

io::NamedData read_data(const FitArguments& arguments, Console& console) {
    const Family family = family_named(arguments.family);
    require(family.range == Range::flag || family.range == Range::time ||
                arguments.cases.size() + arguments.controls.size() == 0,
            "--case and --control do not go with --family ", family.name);
    for (const auto& column : arguments.categorical)
        require(std::ranges::count(arguments.exposures, column) +
                        std::ranges::count(arguments.covariates, column) >
                    0,
                "--categorical names '", column, "', which is in neither --env nor --adjust");
    const io::Table phenotypes = io::read_phenotypes(arguments.input.pheno);
    phenotypes.text(arguments.outcome); // fails before the long read
    require(std::ranges::count(arguments.exposures, "main") == 0,
            "an exposure cannot be named 'main', which the results use");
    io::NamedData named = io::join(read_input(arguments.input, {}, console), phenotypes,
                                   {family,
                                    arguments.outcome,
                                    arguments.event,
                                    {arguments.cases, arguments.controls},
                                    arguments.exposures,
                                    arguments.covariates,
                                    arguments.categorical,
                                    arguments.group},
                                   console.notes());
    for (const auto* variables : {&named.data.exposures, &named.data.covariates})
        for (const Variable& variable : *variables)
            if (variable.is_categorical())
                console.note(concat("'", variable.name, "' is read as categories"));
    return named;
}

} // namespace tools
