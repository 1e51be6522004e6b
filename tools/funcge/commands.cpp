#include "arguments.hpp"

namespace tools {
namespace {

void declare_input(Options& options, InputArguments& a) {
    options.group("Input, one of");
    options.input("--curves FILE", a.curves, "A wide table with positions in the header, or a long one");
    options.add("--value COLUMN", a.value, "The long table's column of values");
    options.add("--position COLUMN", a.position, "The long table's column of positions");
    options.input("--genotypes FILE", a.genotypes, "PLINK .bed or .raw, VCF or BCF");
    options.add("--region CHR[:FROM-TO]", a.region,
                "The genotypes to read; without it, fit and cv use the whole genome");
    options.input("--map FILE", a.map, "A .bim or .map with a .raw file's positions");
    options.flag("--calls-only", a.calls_only, "Use a VCF's GT although it has DS");
    options.input("--genes FILE", a.genes, "A table of samples by scalar genes");
    options.group("Data");
}

void declare_tuning(Options& options, FitArguments& a) {
    funcge::FitOptions& o = a.options;
    options.group("Tuning: left out, each is chosen on the training data; a list is a grid");
    options.add("--basis-size N", o.basis_sizes, "Basis functions");
    options.add("--lambda L", o.lambdas, "The interactions' MCP penalty; 0 selects everything");
    options.add("--lambda-ratio R", o.lambda_ratios, "The group penalty over --lambda");
    options.add("--concavity S", o.concavities, "MCP's s");
    options.add("--ridge L", o.ridges, "The ridge penalty");
    options.add("--smoothness L", o.smoothness, "The roughness penalty");
    options.add("--interaction-shrinkage W", o.interaction_shrinkage,
                "How many times harder those two press on interactions");
    options.add("--form NAME", a.forms, "linear, index, network or published");
    options.add("--frobenius L", o.network.frobenius, "The penalty on the dense layers");

    options.group("Method");
    options.add("--tuning-folds K", o.folds, "Folds for tuning");

    options.choice("--approximation NAME", a.approximation, funcge::approximation_names,
                   "Of the MCP; only linear gives exact zeros");
    options.choice("--ties NAME", a.ties, miracle::ties_names, "Tied times in the Cox loss");
    options.choice("--basis NAME", a.bases.kind, funcge::basis_names, "The kind of basis");
    options.add("--degree D", a.degree, "Of B-splines; by default 3, and 1 for up to 16 positions");
    options.add("--knots A,B", a.bases.knots, "Interior knots of B-splines, instead of even ones");
    options.add("--moments M", a.bases.wavelets.moments, "Vanishing moments of wavelets; 1 is Haar");
    options.add("--exponents A,B", a.bases.exponents,
                "Powers or exponential rates, of the position scaled to [0, 1]");
    options.add("--hidden N,M", o.network.hidden, "The dense layers' widths");
    options.choice("--activation NAME", o.network.activation, miracle::activation_names, "Between them");
    options.choice("--optimiser NAME", o.network.optimiser, funcge::optimiser_names, "Of the dense layers");
    options.add("--sparse-rate A", o.network.sparse_rate, "The sparse layer's learning rate");
    options.add("--dense-rate A", o.network.dense_rate, "The dense layers' learning rate");
    options.add("--steps N", o.network.max_steps, "The most steps that a network takes");
    options.add("--tolerance T", o.network.tolerance, "It has converged once no parameter moves further");
}

void declare_phenotypes(Options& options, FitArguments& a, bool is_scan = false) {
    options.input("--pheno FILE", a.input.pheno, "Sample ids, outcomes, exposures and covariates").required();
    options
        .add(is_scan ? "--outcome A,B" : "--outcome COLUMN", a.outcome,
             is_scan ? "The trait, the class or the time; several share one pass"
                     : "The trait, the class or the time")
        .required();
    options.choice("--family NAME", a.family, miracle::family_names, "The kind of outcome").required();
    options.directory(a.out, "Where the results go");
    options.add("--event COLUMN", a.event, "For cox: 1 for an event, 0 if censored");
    options.add("--case VALUE", a.cases, "The values that mark a case or an event, if not 1");
    options.add("--control VALUE", a.controls, "The values that mark the opposite; any others are left out");
    options.add("--env A,B", a.exposures, "Exposures, which interact with the genes");
    options.add("--adjust C,D", a.covariates, "Covariates, which interact only with the exposures");
    options.add("--missing A,B", a.missing_codes, "Codes for a gap among the phenotypes, such as -9");
    options.add("--categorical A,B", a.categorical, "Columns whose numbers are only names");
    options.add("--group COLUMN", a.group, "Rows with the same value are related, and share a fold");
    options.input("--covar FILE", a.covar, "More columns, a row per sample; without --adjust, all adjust");
    options.add("--entry COLUMN", a.entry, "For cox: the time after which a row is at risk");
    options.input("--kinship FILE|genome|none", a.kinship,
                  "A GCTA, GEMMA or PLINK matrix, or by default the other chromosomes");
}

void declare_data(Options& options, FitArguments& a) {
    declare_input(options, a.input);
    declare_phenotypes(options, a);
    options.choice(
        "--counted NAME", a.options.counted, funcge::counted_names,
        "The allele that a curve counts; linked is the minor one, turned where close neighbours disagree");
    options.add("--landmark T", a.landmark,
                "For cox: use curves up to T, and the rows still followed after it");
}

void declare_scan(Options& options, FitArguments& a) {
    options.input("--genotypes FILE", a.input.genotypes, "PLINK .bed, VCF or BCF").required();
    options.flag("--calls-only", a.input.calls_only, "Use a VCF's GT although it has DS");
    declare_phenotypes(options, a, true);
    options.choice("--coding NAME", a.scan.coding, funcge::genotype_coding_names,
                   "How copies of the minor allele act");
    options.flag("--summary-statistics", a.writes_summaries,
                 "Also write a file for each term, for METAL, LocusZoom and LDSC");
    options.add("--window BP", a.scan.window, "The windows' length; 0 holds about 50 variants");
    options.input("--regions BED", a.regions, "Test these, such as genes, instead of even windows");
    options.add("--min-frequency F", a.scan.min_frequency, "Leave out variants with a rarer minor allele");
    options.add("--max-missing F", a.scan.max_missing,
                "Leave out variants with a larger share of missing calls");
    options.shards("chromosome");
}

void declare_fit(Options& options, FitArguments& a) {
    declare_data(options, a);
    declare_tuning(options, a);
}

void declare_cv(Options& options, FitArguments& a) {
    declare_data(options, a);
    options.add("--folds K", a.cv.folds, "Folds");
    options.flag("--no-baselines", a.cv.baselines,
                 "Leave out the models without genes and without interactions", false);
    declare_tuning(options, a);
}

void declare_explain(Options& options, FitArguments& a) {
    declare_data(options, a);
    options.add("--level P", a.explanation.level,
                "The confidence of bands and intervals, and of what counts as supported");
    declare_tuning(options, a);
}

void declare_predict(Options& options, PredictArguments& a) {
    declare_input(options, a.input);
    options.input("--model FILE", a.model, "A model.funcge").required();
    options.input("--pheno FILE", a.input.pheno, "The rows to predict, with their exposures and covariates");
    options.add("--times A,B", a.times, "For cox: add the probability of surviving to these times");
    options.add("--out FILE", a.out, "The table to write; - is standard output");
}

void declare_simulate(Options& options, DesignArguments& a) {
    options.directory(a.out, "Where the files go");
    options.choice("--design NAME", a.design, design_names, "Functional or scalar inputs");
    options.choice("--family NAME", a.family, miracle::family_names, "The kind of outcome");
    options.add("--samples N", a.options.samples, "Samples in pheno.tsv");
    options.add("--test-samples N", a.test_samples, "Further samples, in test.tsv");
    options.add("--gene-count N", a.options.genes, "Genes of the scalar design");
    options.flag("--softplus", a.options.softplus, "Pass the linear predictor through softplus");
    options.add("--noise SD", a.options.noise, "Of a trait");
    options.add("--interactions W", a.options.interactions, "Scales the interactions; 0 removes them");
}

} // namespace

std::vector<Command> funcge_commands() {
    return {command("scan", "Test every window of the genome", declare_scan, tools::scan),
            command("fit", "Fit a model and report its effects", declare_fit, tools::fit),
            command("cv", "Cross-validate the whole procedure", declare_cv, tools::cross_validate),
            command("explain", "Fit, with confidence bands and tests", declare_explain, tools::explain),
            command("predict", "Apply a saved model", declare_predict, tools::predict),
            command("simulate", "Write data with known effects", declare_simulate, tools::simulate)};
}

} // namespace tools
