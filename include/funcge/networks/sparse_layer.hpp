#pragma once

#include <funcge/support/vocabulary.hpp>
#include <miracle/core/layers/dense.hpp>

namespace funcge {

/// The diagonal layer b over constant inputs x, fused with the dense layer behind it:
/// y = W (b ∘ x) + c. With M = dy xᵀ, dW = M ∘ b and db = Σ M ∘ W, so no input gradient is needed.
/// Inputs that have dropped out cost nothing.
template <class T>
class SparseLayer {
public:
    miracle::Parameter<T> scales; ///< b, which starts at 1

    /// `x` is rows × inputs.
    explicit SparseLayer(const MatrixXd& x)
        : scales(x.cols()), rows_(x.rows()), inputs_(x.cols() * miracle::padded<T>(x.rows())),
          active_(sequence(x.cols())) {
        scales.values().setOnes();
        for (Index c = 0; c < x.cols(); ++c) std::ranges::copy(column(x, c), block(inputs_, x.cols()).row(c));
    }

    Index active_inputs() const { return std::ssize(active_); }

    /// Leaves out the inputs whose scale is zero, which then get no gradient; or takes all back.
    void skip_zeros(bool skip) {
        active_.clear();
        for (Index i = 0; i < scales.size(); ++i)
            if (!skip || scales.values()[i] != 0) active_.push_back(i);
        if (active_inputs() == scales.size()) return;
        kept_.resize(inputs_.size());
        const Index stride = miracle::padded<T>(rows_);
        for (Index k = 0; k < active_inputs(); ++k)
            std::copy_n(&inputs_[active_[k] * stride], stride, &kept_[k * stride]);
    }

    miracle::Var<T> operator()(miracle::Tape<T>& tape, const miracle::DenseLayer<T>& dense) {
        require(dense.inputs() == scales.size(), "SparseLayer: ", scales.size(), " inputs for a layer of ",
                dense.inputs());
        const Index width = active_inputs();
        const miracle::Block<T> x = block(width == scales.size() ? inputs_ : kept_, width);
        const int workers = tape.execution().workers(8 * width * dense.outputs());
        T* scaled = tape.scratch(dense.outputs() * width);
        miracle::parallel_for(workers, dense.outputs(), [&](Index r, int) {
            const T* w = dense.weights.values().data() + r * scales.size();
            const T* b = scales.values().data();
            for (Index k = 0; k < width; ++k) scaled[r * width + k] = w[active_[k]] * b[active_[k]];
        });
        const miracle::Var<T> y =
            tape.result(dense.outputs(), rows_, tape.tracks(dense.weights) || tape.tracks(scales));

        miracle::kernels::dense_forward(tape.execution(), scaled, dense.bias.values().data(), x, y.block());

        tape.on_backward(y, [=, this, &tape, &dense](miracle::Block<T> dy) {
            T* m = scaled; // only the forward pass reads it
            miracle::kernels::fill_zero(tape.execution(), m, dy.rows * width);
            miracle::kernels::dense_weight_gradient(tape.execution(), dy, x, m);
            if (tape.tracks(dense.bias))
                miracle::kernels::bias_gradient(tape.execution(), dy, dense.bias.gradient().data());
            T* dw = tape.tracks(dense.weights) ? dense.weights.gradient().data() : nullptr;
            T* db = tape.tracks(scales) ? scales.gradient().data() : nullptr;
            const T* w = dense.weights.values().data();
            const T* b = scales.values().data();
            miracle::parallel_for(workers, workers, [&](Index share, int) {
                const Index begin = width * share / workers;
                const Index end = width * (share + 1) / workers;
                for (Index r = 0, size = scales.size(); r < dy.rows; ++r) {
                    for (Index k = begin; dw != nullptr && k < end; ++k)
                        dw[r * size + active_[k]] += m[r * width + k] * b[active_[k]];
                    for (Index k = begin; db != nullptr && k < end; ++k)
                        db[active_[k]] += m[r * width + k] * w[r * size + active_[k]];
                }
            });
        });
        return y;
    }

private:
    miracle::Block<T> block(miracle::Buffer<T>& values, Index inputs) const {
        return {values.data(), inputs, rows_};
    }

    Index rows_;
    miracle::Buffer<T> inputs_;
    miracle::Buffer<T> kept_; ///< the active inputs, if not all are
    Indices active_;
};

} // namespace funcge
