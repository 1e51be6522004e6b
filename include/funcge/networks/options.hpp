#pragma once

#include <funcge/support/vocabulary.hpp>
#include <miracle/core/layers/dense.hpp>

namespace funcge {

enum class Form {
    linear,   ///< score = η, the penalised linear predictor
    index,    ///< score = g(η), with g a small network: the paper's model equation
    network,  ///< score = η + a network on the selected inputs
    published ///< the paper's algorithm: a sparse layer and dense layers, trained together
};

inline constexpr std::array<std::string_view, 4> form_names{"linear", "index", "network", "published"};
constexpr std::string_view name(Form form) { return form_names[static_cast<std::size_t>(form)]; }

enum class Optimiser { adam, descent };
inline constexpr std::array<std::string_view, 2> optimiser_names{"adam", "descent"};

struct NetworkOptions {
    std::vector<Index> hidden{16};
    miracle::Activation activation = miracle::Activation::tanh;
    Optimiser optimiser = Optimiser::adam; ///< of the dense layers; the sparse one takes plain steps
    double sparse_rate = 0.01;             ///< α₁
    double dense_rate = 0.01;              ///< α₂
    std::vector<double> frobenius{};       ///< λ of the dense layers' penalty
    int max_steps = 3200;
    double tolerance = 1e-5; ///< converged once no parameter moves further in a step
};

} // namespace funcge
