#include "masks.hpp"
#include "speed.hpp"

#include <miracle/core/algebra/cholesky.hpp>
#include <miracle/core/autodiff/elementwise.hpp>
#include <miracle/core/layers/masked.hpp>

namespace bench {

namespace {
enum class Product { forward, input_gradient, weight_gradient };

void time_product(benchmark::State& state, const Execution& execution, Product product) {
    static const Mask<float> mask(pathway_mask());
    Random random(1);
    const MaskedLayer<float> layer(mask, random);
    Buffer<float> inputs(layer.mask().cols() * batch_size, 0.5F);
    Buffer<float> outputs(layer.mask().rows() * batch_size, 0.5F);
    const Block<float> x{inputs.data(), layer.mask().cols(), batch_size};
    const Block<float> y{outputs.data(), layer.mask().rows(), batch_size};
    const float* weights = layer.weights.values().data();
    for ([[maybe_unused]] auto step : state) {
        if (product == Product::forward)
            kernels::csr_product(execution, layer.mask().csr(), weights, layer.bias.values().data(), x, y);
        if (product == Product::input_gradient)
            kernels::csr_add_product(execution, layer.transposed_csr(), weights, y, x);
        if (product == Product::weight_gradient)
            kernels::csr_weight_gradient(execution, layer.mask().csr(), y, x,
                                         layer.weights.gradient().data());
        benchmark::ClobberMemory();
    }
}

/// Records and reverses a hundred operations on one number each, which leaves the tape's own cost.
void time_tape(benchmark::State& state) {
    Tape<float> tape;
    const Eigen::MatrixXf one = Eigen::MatrixXf::Ones(1, 1);
    repeat(state, [&] {
        tape.reset();
        Var<float> x = tape.input(one);
        for (int node = 0; node < 100; ++node) x = activate(tape, Activation::relu, x);
        tape.backward(x);
    });
}

/// Our dense routines beside Eigen's, as a user's build without -march has them. Both use one thread.
void add_dense(Index size) {
    const auto time = [size](const std::string& label, Eigen::MatrixXd (*work)(const Eigen::MatrixXd&)) {
        benchmark::RegisterBenchmark(concat(label, "/", size).c_str(), [=](benchmark::State& state) {
            Eigen::setNbThreads(1);
            const Eigen::MatrixXd a = Eigen::MatrixXd::Identity(size, size).array() + 0.5;
            for ([[maybe_unused]] auto step : state) benchmark::DoNotOptimize(work(a));
        })->Unit(benchmark::kMicrosecond);
    };
    using Dense = Eigen::MatrixXd;
    time("dense_product/ours", [](const Dense& a) { return product(a, a); });
    time("dense_product/eigen", [](const Dense& a) -> Dense { return a * a; });
    time("cholesky/ours", [](const Dense& a) { return Cholesky(a).solve(a.col(0)); });
    time("cholesky/eigen", [](const Dense& a) -> Dense { return a.llt().solve(a.col(0)); });
}
} // namespace

void add_kernels() {
    for (const Index size : {100, 1000}) add_dense(size);
    benchmark::RegisterBenchmark("tape/100_nodes", time_tape)->Unit(benchmark::kMicrosecond);
    for (const auto& kind : {std::pair{"/forward", Product::forward},
                             {"/input_gradient", Product::input_gradient},
                             {"/weight_gradient", Product::weight_gradient}})
        add(concat("pathways", kind.first), [=](benchmark::State& state, const Execution& execution) {
            time_product(state, execution, kind.second);
        });
}

} // namespace bench
