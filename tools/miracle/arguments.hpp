#pragma once

#include "common/command_line.hpp"

#include <miracle/options.hpp>
#include <miracle/simulation.hpp>

namespace tools {

/// What `train` and its relatives read and how they fit.
struct TrainArguments {
    std::vector<Names> cohorts; ///< NAME BETAS [SAMPLES]
    std::string annotation;
    std::string pathways;
    std::string out;

    std::string label = "label";
    Names cases;
    Names controls;
    Names traits; ///< NAME or NAME=COLUMN
    std::string group;
    Names adjust;
    Names categorical;
    bool m_values = false;

    miracle::FitOptions options;
    std::string top_sites = options.top_sites == 0 ? "all" : std::to_string(options.top_sites);
    std::size_t weighting = 0; ///< a position in weighting_names
    std::vector<double> thresholds{0.9};
    // One value for all stages, or one each.
    std::vector<Index> epochs{options.stages[0].epochs, options.stages[1].epochs, options.stages[2].epochs};
    std::vector<double> rates{options.stages[0].rate, options.stages[1].rate, options.stages[2].rate};
    std::vector<double> alpha{miracle::LossWeights{}.alpha};
    std::vector<double> beta{miracle::LossWeights{}.beta};
    std::vector<double> gamma{miracle::LossWeights{}.gamma};

    bool resume = false;
    double checkpoint_seconds = 10;
    double holdout = 0;
    std::string model; ///< to extend
    Index folds = 5;
    Index repeats = 3;
    Names baselines{"ridge"};
    Index resamples = 100;
};

inline constexpr std::array<std::string_view, 6> weighting_names{"uniform",  "pwinval",  "rw",
                                                                 "groupdro", "gradnorm", "mgda"};

struct ApplyArguments {
    std::string model;
    std::string betas;
    std::string samples;
    Names tasks;
    Names wanted_samples; ///< to attribute
    std::string out = "-";
    bool m_values = false;
    double min_coverage = 0.5;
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
void attribute(const ApplyArguments& arguments, Invocation& invocation);
void predict(const ApplyArguments& arguments, Invocation& invocation);
void embed(const ApplyArguments& arguments, Invocation& invocation);
void pack(const ApplyArguments& arguments, Invocation& invocation);
void simulate(const SimulateArguments& arguments, Invocation& invocation);

} // namespace tools
