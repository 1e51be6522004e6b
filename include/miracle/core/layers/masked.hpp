#pragma once

#include <miracle/core/autodiff/tape.hpp>
#include <miracle/core/layers/mask.hpp>
#include <miracle/core/support/random.hpp>

namespace miracle {

/// y = (W ∘ M) x + b for a mask of outputs × inputs, with one weight per edge.
template <class T>
class MaskedLayer {
public:
    Parameter<T> weights;
    Parameter<T> bias;

    /// All parameters start at zero.
    explicit MaskedLayer(const Mask<T>& mask = Mask<T>())
        : weights(mask.edges()), bias(mask.rows()), mask_(mask), transposed_(mask.transposed()),
          weight_of_(mask.transposed_order()) {}

    /// W ~ N(0, 1 / fan-in), whatever the strengths: a weak edge starts weak.
    MaskedLayer(const Mask<T>& mask, Random& random) : MaskedLayer(mask) {
        const int* starts = mask.csr().starts;
        mask.for_each_edge([&](Index edge, Index row, Index) {
            weights.values()[edge] =
                static_cast<T>(random.normal() / std::sqrt(starts[row + 1] - starts[row]));
        });
    }

    const Mask<T>& mask() const { return mask_; }
    Parameters<T> parameters() { return {&weights, &bias}; }

    /// The pattern whose product with the weights is the input gradient.
    kernels::Csr<T> transposed_csr() const {
        kernels::Csr<T> arrays = transposed_.csr();
        arrays.weight_of = weight_of_.data();
        return arrays;
    }

    Var<T> operator()(Tape<T>& tape, Var<T> x) const {
        require(x.rows() == mask_.cols(), "MaskedLayer: ", x.rows(), " inputs for a mask of ", mask_.cols());
        const Var<T> y = tape.result(mask_.rows(), x.cols(),
                                     x.needs_gradient() || tape.tracks(weights) || tape.tracks(bias));
        kernels::csr_product(tape.execution(), mask_.csr(), weights.values().data(), bias.values().data(),
                             x.block(), y.block());
        tape.on_backward(y, [this, &tape, x](Block<T> dy) {
            const Execution& execution = tape.execution();
            if (tape.tracks(weights))
                kernels::csr_weight_gradient(execution, mask_.csr(), dy, x.block(),
                                             weights.gradient().data());
            if (tape.tracks(bias)) kernels::bias_gradient(execution, dy, bias.gradient().data());
            if (!x.needs_gradient()) return;
            const auto [dx, is_new] = tape.claim_adjoint(x);
            if (is_new)
                kernels::csr_product<T>(execution, transposed_csr(), weights.values().data(), nullptr, dy,
                                        dx);
            else kernels::csr_add_product(execution, transposed_csr(), weights.values().data(), dy, dx);
        });
        return y;
    }

private:
    Mask<T> mask_;
    Mask<T> transposed_;
    std::vector<int> weight_of_;
};

} // namespace miracle
