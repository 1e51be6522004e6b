#pragma once

#include "catch.hpp"

#include <miracle/core/autodiff/elementwise.hpp>
#include <miracle/core/layers/mask.hpp>

#include <functional>

using namespace miracle;

/// Every instruction set that this processor has, on one thread and on three.
inline std::vector<Execution> every_execution() {
    std::vector<Execution> all;
    for (const auto set : {InstructionSet::portable, InstructionSet::avx2, InstructionSet::avx512})
        for (const int threads : {1, 3})
            if (is_supported(set))
                all.push_back({.threads = threads, .instructions = set, .parallel_work = 0});
    return all;
}

template <class T = double>
Matrix<T> random_matrix(Index rows, Index cols, Random& random) {
    Matrix<T> matrix(rows, cols);
    for (Index i = 0; i < matrix.size(); ++i) matrix(i) = static_cast<T>(random.normal());
    return matrix;
}

template <class T>
void randomise(const Parameters<T>& parameters, Random& random, double scale = 0.5) {
    for (auto* parameter : parameters)
        for (T& value : parameter->values()) value = static_cast<T>(scale * random.normal());
}

/// The first row, the last row and every fifth are empty.
template <class T>
Mask<T> random_mask(Index rows, Index cols, double density, bool binary, Random& random) {
    SparseMatrix<T> matrix(rows, cols);
    for (Index r = 0; r < rows; ++r) {
        matrix.startVec(r);
        for (Index c = 0; c < cols; ++c)
            if (r % 5 != 0 && r + 1 < rows && random.uniform() < density)
                matrix.insertBack(r, c) = binary ? 1 : static_cast<T>(random.uniform());
    }
    matrix.finalize();
    return Mask<T>(matrix);
}

template <class T>
double largest_difference(const Matrix<T>& a, const Eigen::MatrixXd& b) {
    REQUIRE(a.rows() == b.rows());
    REQUIRE(a.cols() == b.cols());
    double largest = 0;
    for (Index i = 0; i < a.size(); ++i)
        largest = is_finite(a(i)) ? std::max(largest, std::abs(a(i) - b(i))) : 1e300;
    return largest;
}

using Function = std::function<Var<double>(Tape<double>&, const std::vector<Var<double>>&)>;

/// Holds the gradients of a random projection of f, in its inputs and parameters, to central differences.
inline void check_gradients(std::vector<Eigen::MatrixXd> inputs, const Parameters<double>& parameters,
                            const Function& f) {
    Tape<double> tape;
    std::vector<Var<double>> leaves;
    const auto evaluate = [&] {
        tape.reset();
        leaves.clear();
        for (const auto& input : inputs) leaves.push_back(tape.input(input));
        const Var<double> y = f(tape, leaves);
        Random random(99);
        return multiply(tape, y, tape.constant(random_matrix(y.rows(), y.cols(), random)));
    };
    for (auto* parameter : parameters) parameter->gradient().setZero();
    tape.backward(evaluate());
    std::vector<std::pair<double*, Eigen::MatrixXd>> claims;
    for (std::size_t k = 0; k < inputs.size(); ++k)
        claims.emplace_back(inputs[k].data(), tape.gradient(leaves[k]));
    for (auto* parameter : parameters) claims.emplace_back(parameter->values().data(), parameter->gradient());

    constexpr double step = 1e-6;
    double largest = 0;
    for (const auto& [values, gradient] : claims)
        for (Index i = 0; i < gradient.size(); ++i) {
            const double saved = values[i];
            values[i] = saved + step;
            const double above = evaluate().matrix().sum();
            values[i] = saved - step;
            const double below = evaluate().matrix().sum();
            values[i] = saved;
            REQUIRE(gradient(i) == Approx((above - below) / (2 * step)).epsilon(1e-5).margin(2e-8));
            largest = std::max(largest, std::abs(gradient(i)));
        }
    REQUIRE(largest > 1e-5);
}
