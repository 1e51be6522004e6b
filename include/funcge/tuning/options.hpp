#pragma once

#include <funcge/data/orientation.hpp>
#include <funcge/networks/options.hpp>
#include <funcge/penalty/mcp.hpp>
#include <funcge/solvers/problem.hpp>
#include <funcge/tuning/thresholds.hpp>
#include <miracle/core/support/progress.hpp>

namespace funcge {

/// An empty list is tuned on the training data; one value sets it; several are a grid.
struct FitOptions {
    std::vector<Index> basis_sizes{};
    std::vector<double> ridges{};
    std::vector<double> smoothness{};
    std::vector<double> interaction_shrinkage{}; ///< how many times harder those two press on interactions
    std::vector<double> lambdas{};               ///< λ₂; 0 selects everything
    std::vector<double> lambda_ratios{};         ///< λ₁ / λ₂; published as √(q + 1)
    std::vector<double> concavities{};           ///< MCP's s
    std::vector<Form> forms{};                   ///< by default linear, index and network
    NetworkOptions network{};

    Index folds = 5; ///< for tuning
    std::uint64_t seed = 1;
    Execution execution{};
    miracle::ProgressCallback progress{};
    Counted counted = Counted::linked;

    void validate() const {
        execution.validate();
        miracle::validate_hidden(network.hidden);
        const auto require_at_least = [](const std::vector<double>& values, double least,
                                         std::string_view what) {
            for (const double value : values)
                require(is_finite(value) && value >= least, what, " cannot be ", value);
        };
        require_at_least(ridges, 0, "a ridge penalty");
        require_at_least(smoothness, 0, "smoothness");
        require_at_least(interaction_shrinkage, 1e-12, "the interactions' shrinkage");
        require_at_least(lambdas, 0, "lambda");
        require_at_least(lambda_ratios, 1e-12, "the ratio of the lambdas");
        require_at_least(concavities, 1e-12, "the concavity s");
        require_at_least(network.frobenius, 0, "the Frobenius penalty");
        require_at_least({network.sparse_rate, network.dense_rate}, 1e-12, "a learning rate");
        require_at_least({network.tolerance}, 0, "the tolerance");
        for (const Index size : basis_sizes) validate_basis({}, size);
        require(network.max_steps >= 1, "at least one step is needed, not ", network.max_steps);
        require(folds >= 2 && folds <= 100, "tuning needs 2 to 100 folds, not ", folds);
    }
};

/// What tuning chose.
struct Choice {
    Index basis_size = 0; ///< 0 for genes
    Shrinkage shrinkage{};
    double lambda = 0; ///< λ₂; 0 without selection
    double lambda_ratio = 1;
    double concavity = 3;
    Form form = Form::linear;
    double frobenius = 0;
    int steps = 0;           ///< of the network
    bool under_link = false; ///< the shrinkage and the selection were tuned with the index form's g in place

    Mcp mcp() const { return {lambda_ratio * lambda, lambda, concavity}; }
};

/// One setting that tuning tried.
struct Trial {
    Choice choice;
    /// Cross-validated, but under the link g saw every row; for a trait, relative to its variance.
    double loss;
    double selected; ///< genetic coefficients that are not zero, averaged over the folds
};

} // namespace funcge
