#pragma once

#include "common/command_line.hpp"

#include <miracle/explanation/explain.hpp>
#include <miracle/simulation/cohorts.hpp>
#include <miracle/weighting/named.hpp>

namespace tools {

/// What `train` and its relatives read and how they fit.
struct TrainArguments {
    std::vector<Names> cohorts; ///< NAME BETAS [SAMPLES]
    std::string annotation;
    std::string pathways;
    std::string out;
    std::vector<Names> unlabelled;
    std::string positions;

    // Each word is a value for all cohorts, or NAME=value for one.
    std::vector<Names> labels;
    std::vector<Names> cases;
    std::vector<Names> controls;
    std::vector<Names> groups;
    std::vector<Names> adjust;
    std::vector<Names> events;
    Names traits;  ///< NAME or NAME=COLUMN
    Names classes; ///< likewise
    std::string cell_reference;
    std::string known_controls; ///< to evaluate with
    Names categorical;
    Names missing_codes;
    bool m_values = false;

    miracle::FitOptions options;
    std::string top_sites = options.top_sites == 0 ? "all" : std::to_string(options.top_sites);
    std::string activation = "auto";
    std::string weighting = "uniform";
    miracle::PwInVal pwinval;
    // One value for all stages, or one each.
    std::vector<Index> epochs{options.stages[0].epochs, options.stages[1].epochs, options.stages[2].epochs};
    std::vector<double> rates{options.stages[0].rate, options.stages[1].rate, options.stages[2].rate};
    std::vector<double> alpha{miracle::LossWeights{}.alpha};
    std::vector<double> beta{miracle::LossWeights{}.beta};
    std::vector<double> gamma{miracle::LossWeights{}.gamma};

    bool resume = false;
    double checkpoint_seconds = 10;
    double holdout = 0;
    std::string model; ///< to extend or evaluate
    miracle::CvOptions cv;
    Names baselines; ///< empty leaves those of `cv`
};

struct ApplyArguments {
    std::string model;
    std::string betas;
    std::string samples;
    miracle::PredictOptions options;
    std::string controls;
    std::string positions;
    std::string min_coverage = "auto";
    bool top_class = false;
    bool keeps_measured = false;
    miracle::Resolution level = miracle::Resolution::sites;
    Names wanted_samples; ///< to attribute
    std::string out = "-";
    bool m_values = false;
};

struct SimulateArguments {
    std::string out;
    std::string annotation;
    std::string pathways;
    miracle::KnowledgeShape shape;
    miracle::SimulationOptions options;
};

void train(const TrainArguments& arguments, Invocation& invocation);
void cross_validate(const TrainArguments& arguments, Invocation& invocation);
void explain(const TrainArguments& arguments, Invocation& invocation);
void ewas(const TrainArguments& arguments, Invocation& invocation);
void evaluate(const TrainArguments& arguments, Invocation& invocation);
void reconstruct(const ApplyArguments& arguments, Invocation& invocation);
void attribute(const ApplyArguments& arguments, Invocation& invocation);
void predict(const ApplyArguments& arguments, Invocation& invocation);
void embed(const ApplyArguments& arguments, Invocation& invocation);
void pack(const ApplyArguments& arguments, Invocation& invocation);
void simulate(const SimulateArguments& arguments, Invocation& invocation);

} // namespace tools
