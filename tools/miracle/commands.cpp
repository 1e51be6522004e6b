#include "arguments.hpp"

namespace tools {
namespace {

void declare_m_values(Options& options, bool& m_values) {
    options.flag("--m-values", m_values, "The input holds M-values; convert them");
}

void declare_positions(Options& options, std::string& path) {
    options.input("--positions FILE", path,
                  "Each probe's chr and position, for regions and to read sequencing");
}

void declare_holdout(Options& options, TrainArguments& a) {
    options.group("Validation");
    options.add("--holdout SHARE", a.holdout,
                "Set about this share of samples aside, and score the model on them");
}

void declare_labels(Options& options, TrainArguments& a) {
    options.group("Data; NAME=... gives an option to one cohort, and may be repeated");
    options
        .repeated("--cohort NAME BETAS [SAMPLES]", a.cohorts,
                  "A task with its betas and sample sheet; repeat for each, or for each file of one")
        .required();
    options.directory(a.out, "Where the results go");
    options.repeated("--label [NAME=]COLUMN", a.labels,
                     "The sample sheets' column to predict; label by default");
    options.repeated("--case [NAME=]A,B", a.cases, "The labels that mark a case, if they are not 0 and 1");
    options.repeated("--control [NAME=]A,B", a.controls,
                     "The labels that mark a control; any others are left out");
    options.add("--trait NAME[=COLUMN]", a.traits, "Cohorts whose label is a number, such as age");
    options.add(
        "--classes NAME[=COLUMN]", a.classes,
        "Cohorts whose label has several classes; three or more words, each in five samples, need no option");
    options.repeated("--event [NAME=]COLUMN", a.events,
                     "For survival: the label is a time, and this is 1 for an event");
    options.repeated("--group [NAME=]COLUMN", a.groups,
                     "Keep samples with the same value on one side of every split");
    declare_m_values(options, a.m_values);
    declare_positions(options, a.positions);
}

void declare_cohorts(Options& options, TrainArguments& a) {
    declare_labels(options, a);
    options.repeated("--adjust [NAME=]A,B", a.adjust, "Columns to regress out of every site");

    options.add("--missing A,B", a.missing_codes, "Codes for a gap in the sample sheets, such as -9");
    options.add("--categorical A,B", a.categorical, "Columns whose numbers are only names");
    options.input("--cell-reference FILE", a.cell_reference,
                  "Betas of pure cell types: estimate their fractions, and adjust for them");
}

void declare_data(Options& options, TrainArguments& a) {
    declare_cohorts(options, a);
    options.repeated("--unlabelled BETAS", a.unlabelled,
                     "More samples for the autoencoder; repeat for each file");
}

void declare_controls(Options& options, std::string& path) {
    options.input("--controls FILE", path,
                  "Ids of known controls in the new study, one to a line, to anchor the model on");
}

void declare_evaluate(Options& options, TrainArguments& a) {
    declare_labels(options, a);
    options
        .input("--model FILE", a.model,
               "A model.miracle; a cohort is scored by the task of its name, or the only one")
        .required();
    declare_controls(options, a.known_controls);
}

void declare_ontology(Options& options, TrainArguments& a) {
    miracle::OntologyOptions& o = a.options.ontology;
    options.input("--annotation FILE", a.annotation, "Each probe's genes").required();
    options.input("--pathways FILE", a.pathways, "Gene sets in GMT form").required();
    options.add("--min-genes N", o.min_genes, "The fewest measured genes in a pathway");
    options.add("--max-genes N", o.max_genes, "The most measured genes in a pathway");
    options.flag("--drop-unannotated", o.keep_unannotated, "Drop sites that reach no pathway", false);
}

void declare_ewas(Options& options, TrainArguments& a) {
    declare_cohorts(options, a);
    options.group("Genes and pathways");
    declare_ontology(options, a);
}

void declare_model(Options& options, TrainArguments& a) {
    miracle::FitOptions& o = a.options;
    options.group("Model");
    declare_ontology(options, a);
    options.add("--top-sites N|all", a.top_sites,
                "Sites that the paper's t-test keeps per cohort, for the paper's network");
    options.choice("--variant NAME", o.architecture.variant, miracle::variant_names,
                   "The kind of autoencoder");
    static const std::vector<std::string_view> activations = [] {
        std::vector<std::string_view> all{"auto"};
        all.insert(all.end(), miracle::activation_names.begin(), miracle::activation_names.end());
        return all;
    }();
    options.choice("--activation NAME", a.activation, activations,
                   "auto is silu, and tanh in the paper's network");
    options.choice("--start NAME", o.start, miracle::start_names,
                   "prior is the default model; the others are the paper's network");
    options.add("--ensemble N", o.ensemble,
                "Networks for each validation fold, or the paper's in all; 0 is 1, or 5");
    options.flag("--no-site-rules", o.site_rules, "Blend only the classifier and the outlier rule", false);
}

void declare_training(Options& options, TrainArguments& a) {
    miracle::FitOptions& o = a.options;
    options.group("Training");
    options.add("--hidden N,M", o.architecture.hidden,
                "The classifiers' hidden layers; by default 32, and none in the paper's network");
    options.choice("--weighting NAME", a.weighting, miracle::weighting_names, "How tasks are weighted");
    options.add("--thresholds S", a.pwinval.thresholds,
                "PWInVal's accuracy threshold, for all tasks or for each");
    options.add("--epochs A,B,C", a.epochs, "The most epochs in each stage");
    options.add("--rates A,B,C", a.rates, "Each stage's learning rate");
    options.add("--alpha A,B,C", a.alpha, "The weight of reconstruction, for all stages or for each");
    options.add("--beta A,B,C", a.beta, "The weight of the KL or L1 term, likewise");
    options.add("--gamma A,B,C", a.gamma, "The weight of the tasks' losses, likewise");
    options.add("--batch N", o.batch, "Samples per step");
    options.add("--dropout P", o.dropout,
                "The share of a step's samples with hidden sites, or in the paper's network of their sites");
    options.add("--decay L", o.classifier_decay, "The strength of the classifiers' penalties");
    options.add("--variance-shrinkage W", o.variance_shrinkage,
                "The median variance's weight in each site's scaling");
    options.add("--validation-folds K", o.validation_folds,
                "Each network validates on 1/K of the training samples");
    options.flag("--resume", a.resume, "Take up an interrupted run from its checkpoints");
    options.add("--checkpoint-every SECONDS", a.checkpoint_seconds,
                "How often a network in training is saved");
    options.add("--patience N", o.patience, "Epochs without improvement that end a stage");
    options.flag("--no-early-stop", o.early_stop, "Run every epoch and keep the last weights", false);
}

void declare_train(Options& options, TrainArguments& a) {
    declare_data(options, a);
    declare_holdout(options, a);
    declare_model(options, a);
    declare_training(options, a);
}

void declare_extend(Options& options, TrainArguments& a) {
    declare_data(options, a);
    options.input("--model FILE", a.model, "The model.miracle to add the cohorts' tasks to").required();
    declare_holdout(options, a);
    declare_training(options, a);
}

void declare_cv(Options& options, TrainArguments& a) {
    declare_data(options, a);
    options.group("Validation");
    options.shards("fold");
    options.add("--folds K", a.cv.folds, "Folds");
    options.add("--repeats R", a.cv.repeats, "Repeats, each with other folds");
    for (const auto baseline : a.cv.baselines) a.baselines.emplace_back(name(baseline));
    options.add("--baselines A,B", a.baselines,
                "Any of ridge, elastic_net, single_task, random_ontology, no_decoder, untrained, no_masking "
                "and no_site_rule, or none");
    declare_model(options, a);
    declare_training(options, a);
}

void declare_explain(Options& options, TrainArguments& a) {
    a.cv = miracle::ExplainOptions{}.cv;
    declare_cv(options, a);
}

void declare_apply(Options& options, ApplyArguments& a) {
    options.input("--model FILE", a.model, "A model.miracle").required();
    options.input("--betas FILE", a.betas, "The samples' betas").required();
    options.input("--samples FILE", a.samples, "A sheet with the covariates of an adjusted model");
    declare_controls(options, a.controls);
    options.add("--task NAME", a.options.tasks, "Only these tasks");
    options.add("--out FILE", a.out, "The table to write; - is standard output");
    options.add("--min-coverage SHARE", a.min_coverage,
                "Refuse a sample with less of the model's sites; auto is 0, or 0.5 for the paper's network "
                "and older models");
    declare_positions(options, a.positions);
    declare_m_values(options, a.m_values);
}

void declare_predict(Options& options, ApplyArguments& a) {
    declare_apply(options, a);
    options.flag("--no-abstain", a.options.abstains,
                 "Give a sample that cannot be judged its task's neutral value, not NA", false);
    options.flag("--top-class", a.top_class, "Add a column with each label's most probable class");
}

void declare_attribute(Options& options, ApplyArguments& a) {
    declare_apply(options, a);
    options.add("--sample ID", a.wanted_samples, "The samples to explain").required();
}

void declare_reconstruct(Options& options, ApplyArguments& a) {
    declare_apply(options, a);
    options.choice("--level NAME", a.level, miracle::resolution_names, "What to restore");
    options.flag("--keep-measured", a.keeps_measured, "Restore only the gaps, and keep the measured betas");
}

void declare_pack(Options& options, ApplyArguments& a) {
    options.input("--betas FILE", a.betas, "A table of betas").required();
    options.add("--out FILE", a.out, "The packed file, which every command takes in its place").required();
    declare_m_values(options, a.m_values);
}

void declare_simulate(Options& options, SimulateArguments& a) {
    options.directory(a.out, "Where the files go");
    options.add("--cohorts N", a.options.cohorts, "Diseases");
    options.add("--samples N", a.options.samples, "Samples per cohort, half of them cases");
    options.add("--test-samples N", a.options.test_samples,
                "Further samples per cohort, in files of their own");
    options.choice("--signal NAME", a.options.signal, miracle::signal_names, "What sets cases apart");
    options.add("--effect D", a.options.effect,
                "Its size in standard deviations; by default the signal's own");
    options.add("--shared N", a.options.shared_pathways, "Pathways planted in every cohort");
    options.add("--own N", a.options.own_pathways, "Pathways planted in each cohort alone");
    options.group("A random ontology");
    options.add("--sites N", a.shape.sites, "Sites");
    options.add("--genes N", a.shape.genes, "Genes");
    options.add("--pathway-count N", a.shape.pathways, "Pathways");
    options.add("--pathway-size N", a.shape.genes_per_pathway, "Their mean number of genes");
    options.group("Or a real one");
    options.input("--annotation FILE", a.annotation, "Each probe's genes");
    options.input("--pathways FILE", a.pathways, "Gene sets in GMT form");
}

} // namespace

std::vector<Command> miracle_commands() {
    return {
        command("train", "Fit a model to one or more cohorts", declare_train, tools::train),
        command("cv", "Cross-validate it beside baselines", declare_cv, tools::cross_validate),
        command("ewas", "Test sites, regions, genes and pathways, without a model", declare_ewas,
                tools::ewas),
        command("explain", "The same tests, with each pathway's share in a model's predictions",
                declare_explain, tools::explain),
        command("extend", "Add tasks to a saved model", declare_extend, tools::train),
        command("evaluate", "Score a saved model on labelled cohorts", declare_evaluate, tools::evaluate),
        command("predict", "Give each sample a probability per task", declare_predict, tools::predict),
        command("embed", "Give each sample a value per node of the autoencoder", declare_apply, tools::embed),
        command("reconstruct", "Restore sites or genes from the nodes", declare_reconstruct,
                tools::reconstruct),
        command("attribute", "Split a sample's logit among pathways, genes and sites", declare_attribute,
                tools::attribute),
        command("pack", "Convert a table of betas to a file that is memory-mapped", declare_pack,
                tools::pack),
        command("simulate", "Write cohorts with planted pathways", declare_simulate, tools::simulate)};
}

} // namespace tools
