// The three products of a masked layer in Eigen, with the transposed matrix ready-made.

#include "masks.hpp"

#include <benchmark/benchmark.h>

namespace bench {
namespace {

using Rows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

void sparse_product(benchmark::State& state, const SparseMatrix<float>& weights, bool add) {
    const Rows x = Rows::Constant(weights.cols(), batch_size, 0.5F);
    Rows y = Rows::Zero(weights.rows(), batch_size);
    for ([[maybe_unused]] auto step : state) {
        if (add) y.noalias() += weights * x;
        else y.noalias() = weights * x;
        benchmark::DoNotOptimize(y.data());
    }
}

/// Eigen has no product sampled at a pattern, so this takes its dot product edge by edge.
void weight_gradient(benchmark::State& state, SparseMatrix<float> gradient) {
    const Rows x = Rows::Constant(gradient.cols(), batch_size, 0.5F);
    const Rows dy = Rows::Constant(gradient.rows(), batch_size, 0.5F);
    for ([[maybe_unused]] auto step : state) {
#pragma omp parallel for schedule(dynamic, 64)
        for (Index r = 0; r < gradient.rows(); ++r)
            for (SparseMatrix<float>::InnerIterator edge(gradient, r); edge; ++edge)
                edge.valueRef() += dy.row(r).dot(x.row(edge.col()));
        benchmark::DoNotOptimize(gradient.valuePtr());
    }
}

} // namespace
} // namespace bench

int main(int argc, char** argv) try {
    using namespace bench;
    const SparseMatrix<float> mask = pathway_mask();
    for (auto* timed :
         {benchmark::RegisterBenchmark("pathways/forward/eigen", sparse_product, mask, false),
          benchmark::RegisterBenchmark("pathways/input_gradient/eigen", sparse_product,
                                       SparseMatrix<float>(mask.transpose()), true),
          benchmark::RegisterBenchmark("pathways/weight_gradient/eigen", weight_gradient, mask)})
        timed->UseRealTime()->Unit(benchmark::kMicrosecond);
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
