#pragma once

#include "common/command_line.hpp"

#include <funcge/options.hpp>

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

enum class BasisKind { bspline, fourier, wavelet, monomial, power, exponential };
inline constexpr std::array<std::string_view, 6> basis_names{"bspline",  "fourier", "wavelet",
                                                             "monomial", "power",   "exponential"};

enum class ApproximationKind { linear, quadratic };
inline constexpr std::array<std::string_view, 2> approximation_names{"linear", "quadratic"};

/// What `fit` and its relatives read and how they fit.
struct FitArguments {
    InputArguments input;
    std::string out;
    miracle::Family family = miracle::Family::gaussian;
    std::string outcome;
    std::string event;
    Names cases;
    Names controls;
    Names exposures;
    Names covariates;
    Names categorical;
    std::string group;

    funcge::FitOptions options;
    BasisKind basis = BasisKind::bspline;
    std::vector<Index> degree; ///< one, or none
    int moments = 1;
    std::vector<double> knots;
    std::vector<double> exponents;

    Names forms;
    ApproximationKind approximation = ApproximationKind::linear;
    funcge::Ties ties = funcge::Ties::efron;
    Index folds = 5;
    Index resamples = 60;
    double level = 0.95;
};

struct PredictArguments {
    InputArguments input;
    std::string model;
    std::string out = "-";
    std::vector<double> times;
};

enum class DesignKind { curves, genes };
inline constexpr std::array<std::string_view, 2> design_names{"curves", "genes"};

struct SimulateArguments {
    std::string out;
    DesignKind design = DesignKind::curves;
    miracle::Family family = miracle::Family::gaussian;
    Index samples = 500;
    Index test_samples = 1000;
    Index genes = 500;
    bool softplus = false;
    double noise = 0.1;
    double interactions = 1;
};

void fit(const FitArguments& arguments, Invocation& invocation);
void cross_validate(const FitArguments& arguments, Invocation& invocation);
void explain(const FitArguments& arguments, Invocation& invocation);
void predict(const PredictArguments& arguments, Invocation& invocation);
void simulate(const SimulateArguments& arguments, Invocation& invocation);

} // namespace tools
