#pragma once

#include "common/command_line.hpp"

#include <funcge/funcge.hpp>

namespace tools {

struct InputArguments {
    std::string curves;
    std::string value;
    std::string position;
    std::string genotypes;
    std::string region;
    std::string map;
    bool calls_only = false;
    std::string genes;
    std::string pheno;
};

/// What `fit` and its relatives read and how they fit.
struct FitArguments {
    InputArguments input;
    std::string out;
    std::string family = "gaussian";
    std::string outcome;
    std::string event;
    Names cases;
    Names controls;
    Names exposures;
    Names covariates;
    Names categorical;
    Names missing_codes;
    std::string group;
    std::string covar;
    std::string entry;
    std::vector<double> landmark; ///< one, or none
    std::string kinship;          ///< a file, "genome" or "none"
    std::string regions;
    funcge::ScanOptions scan;
    bool writes_summaries = false;

    funcge::FitOptions options;
    funcge::NamedBases bases;
    std::vector<Index> degree; ///< one, or none

    Names forms;
    std::string approximation = "linear";
    funcge::Ties ties = funcge::Ties::efron;
    funcge::CvOptions cv;
    funcge::ExplainOptions explanation;
};

struct PredictArguments {
    InputArguments input;
    std::string model;
    std::string out = "-";
    std::vector<double> times;
};

enum class DesignKind { curves, genes };
inline constexpr std::array<std::string_view, 2> design_names{"curves", "genes"};

struct DesignArguments {
    std::string out;
    DesignKind design = DesignKind::curves;
    std::string family = "gaussian";
    funcge::SimulationOptions options; ///< its samples are those for training
    Index test_samples = 1000;
};

void fit(const FitArguments& arguments, Invocation& invocation);
void cross_validate(const FitArguments& arguments, Invocation& invocation);
void explain(const FitArguments& arguments, Invocation& invocation);
void scan(const FitArguments& arguments, Invocation& invocation);
void predict(const PredictArguments& arguments, Invocation& invocation);
void simulate(const DesignArguments& arguments, Invocation& invocation);

} // namespace tools
