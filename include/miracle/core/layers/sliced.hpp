#pragma once

#include <miracle/core/autodiff/elementwise.hpp>
#include <miracle/core/layers/masked.hpp>
#include <miracle/core/layers/slices.hpp>

// Masked layers whose wide side is too large to hold for a batch. They read it a run at a time, in cache, so
// that only its few loose rows are ever stored.

namespace miracle {

/// read<P>(sample, first, count, out) writes a sample's values at `count` places, both multiples of 16. A
/// sample from samples() on, and a place of padding, have an input of 0 and a missing target. Calls come from
/// several threads, may not throw, and must give the same values until the tape is reset.
template <class Source, class T>
concept PlaceSource = requires(const Source& source, Index index, T* out) {
    { source.samples() } -> std::convertible_to<Index>;
    source.template read<kernels::Pack<T, kernels::Portable>>(index, index, index, out);
};

/// The parameters of a sliced layer, whose weights are in the order of Slices::edge_places.
template <class T>
class SlicedLayer {
public:
    Parameter<T> weights;
    Parameter<T> bias;

    const std::shared_ptr<const Slices<T>>& slices() const { return slices_; }
    const Mask<T>& mask() const { return slices_->mask; }

    T& weight(Index edge) { return weights.values()[slices_->edge_places[edge]]; }
    T weight(Index edge) const { return weights.values()[slices_->edge_places[edge]]; }

protected:
    SlicedLayer(std::shared_ptr<const Slices<T>> slices, Index biases)
        : weights(slices->weights()), bias(biases), slices_(std::move(slices)) {}

    Block<T> loose_block(Tape<T>& tape, Index samples) const {
        return tape.block(slices_->places() - slices_->sliced, samples).slice(0, slices_->loose.rows());
    }

    /// Runs kernel<P>(first row, last row) for each tile of the loose rows.
    template <class Kernel>
    void for_loose_tiles(const Execution& execution, Index samples, const Kernel& kernel) const {
        const Index rows = slices_->loose.rows();
        kernels::for_ranges<T>(execution, divide_up(rows, kernels::tile_places), 8 * rows * samples,
                               [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
                                   for (Index tile = begin; tile < end; ++tile)
                                       kernel.template operator()<P>(
                                           tile * kernels::tile_places,
                                           std::min(rows, (tile + 1) * kernels::tile_places));
                               });
    }

private:
    std::shared_ptr<const Slices<T>> slices_;
};

/// y = (W ∘ M)ᵀ x + b for a mask of inputs × outputs.
template <class T>
class SlicedEncoder : public SlicedLayer<T> {
public:
    using SlicedLayer<T>::weights;
    using SlicedLayer<T>::bias;

    explicit SlicedEncoder(const std::shared_ptr<const Slices<T>>& slices)
        : SlicedLayer<T>(slices, slices->mask.cols()) {}

    /// A copy that takes its input from the tape, in the mask's own order.
    MaskedLayer<T> unsliced() const {
        MaskedLayer<T> layer(this->mask().transposed());
        Index next = 0;
        for (const int edge : this->mask().transposed_order())
            layer.weights.values()[next++] = this->weight(edge);
        layer.bias = bias;
        return layer;
    }

    /// The source must outlive the tape's passes.
    template <PlaceSource<T> Source>
    Var<T> operator()(Tape<T>& tape, const Source& source) const {
        const Slices<T>& order = *this->slices();
        const Execution& execution = tape.execution();
        const Index samples = source.samples();
        const T* w = weights.values().data();
        const Var<T> y = tape.result(order.mask.cols(), samples, tape.tracks(weights) || tape.tracks(bias));
        order.for_groups(execution, samples,
                         [&, out = y.block()]<class P>(Index, kernels::SliceGroup<T> group) MIRACLE_KERNEL {
                             kernels::slice_product<P>(group, source, w, bias.values().data(), out);
                         });
        const Block<T> loose = this->loose_block(tape, samples);
        this->for_loose_tiles(execution, samples, [&]<class P>(Index first, Index last) MIRACLE_KERNEL {
            kernels::read_tile<P>(source, order.sliced + first, loose.slice(first, last));
        });
        if (loose.rows > 0)
            kernels::csr_add_product(execution, order.loose_transposed(), w + order.sliced, loose, y.block());

        tape.on_backward(y, [this, &tape, &order, &source, loose](Block<T> dy) {
            if (tape.tracks(bias)) kernels::bias_gradient(tape.execution(), dy, bias.gradient().data());
            if (!tape.tracks(weights)) return;
            T* gradient = weights.gradient().data();
            order.for_groups(tape.execution(), dy.cols,
                             [&]<class P>(Index, kernels::SliceGroup<T> group) MIRACLE_KERNEL {
                                 kernels::slice_weight_gradient<P>(group, source, dy, gradient);
                             });
            kernels::csr_weight_gradient(tape.execution(), order.loose.csr(), loose, dy,
                                         gradient + order.sliced);
        });
        return y;
    }
};

/// x̂ = sigmoid((W ∘ M) h + b) for a mask of outputs × inputs, fused with its squared error. b is by place.
template <class T>
class SlicedDecoder : public SlicedLayer<T> {
public:
    using SlicedLayer<T>::weights;
    using SlicedLayer<T>::bias;

    explicit SlicedDecoder(const std::shared_ptr<const Slices<T>>& slices)
        : SlicedLayer<T>(slices, slices->places()) {}

    /// A copy that gives the logits of x̂, in the mask's own order.
    MaskedLayer<T> unsliced() const {
        MaskedLayer<T> layer(this->mask());
        for (Index edge = 0; edge < layer.weights.size(); ++edge)
            layer.weights.values()[edge] = this->weight(edge);
        layer.bias.values() = bias.values()(this->slices()->row_places);
        return layer;
    }

    /// The mean of (x̂ − x)² over the targets that are not missing. All gradients come from the same pass, and
    /// backward only scales them.
    template <PlaceSource<T> Source>
    Var<T> squared_error(Tape<T>& tape, Var<T> h, const Source& targets) const {
        const Slices<T>& order = *this->slices();
        const Execution& execution = tape.execution();
        require(h.rows() == order.mask.cols() && h.cols() == targets.samples(),
                "SlicedDecoder: the input and targets do not fit a mask of ", order.mask.rows(), " x ",
                order.mask.cols());
        const Var<T> error =
            tape.result(1, 1, h.needs_gradient() || tape.tracks(weights) || tape.tracks(bias));
        const kernels::DecoderArrays<T> arrays{weights.values().data(), bias.values().data(),
                                               zeros(tape, weights.size()), zeros(tape, bias.size())};
        const Block<T> d_input = tape.block(h.rows(), h.cols());
        const Index parts = order.groups() + divide_up(order.loose.rows(), kernels::tile_places);
        T* const totals = zeros(tape, 2 * parts);
        const auto tally = [totals](Index part, const auto& found) MIRACLE_KERNEL {
            totals[2 * part] += kernels::lane_sum(found.squares);
            totals[2 * part + 1] += kernels::lane_sum(found.observed);
        };

        order.for_groups(
            execution, h.cols(),
            [&, input = h.block()]<class P>(Index number, kernels::SliceGroup<T> group) MIRACLE_KERNEL {
                tally(number, kernels::slice_error<P>(group, targets, arrays, input, d_input));
            });
        const Block<T> slopes = this->loose_block(tape, h.cols());
        this->for_loose_tiles(execution, h.cols(),
                              [&, input = h.block()]<class P>(Index first, Index last) MIRACLE_KERNEL {
                                  tally(order.groups() + first / kernels::tile_places,
                                        loose_error<P>(targets, arrays, input, slopes, first, last));
                              });
        if (slopes.rows > 0)
            kernels::csr_add_product(execution, order.loose_transposed(), arrays.weights + order.sliced,
                                     slopes, d_input);

        const auto [squares, observed] = [&] {
            std::array<double, 2> sums{};
            for (Index k = 0; k < 2 * parts; ++k) sums[k % 2] += totals[k];
            return sums;
        }();
        const double share = observed > 0 ? 1 / observed : 0;
        error.block()(0, 0) = static_cast<T>(squares * share);
        tape.on_backward(error, [=, this, &tape](Block<T> dy) {
            const auto factor = static_cast<T>(2 * share * *dy.data);
            if (tape.tracks(weights))
                detail::add_scaled(tape.execution(), factor, arrays.d_weights, weights.size(),
                                   weights.gradient().data());
            if (tape.tracks(bias))
                detail::add_scaled(tape.execution(), factor, arrays.d_bias, bias.size(),
                                   bias.gradient().data());
            if (!h.needs_gradient()) return;
            const auto [dh, is_new] = tape.claim_adjoint(h);
            detail::add_scaled(tape.execution(), factor, d_input.data, dh.size(), dh.data, is_new);
        });
        return error;
    }

private:
    static T* zeros(Tape<T>& tape, Index size) {
        T* values = tape.scratch(size);
        kernels::fill_zero(tape.execution(), values, padded<T>(size));
        return values;
    }

    /// Leaves the slopes of loose rows [first, last) in `slopes`, and adds to their parameters' gradients.
    template <class P, class Source>
    MIRACLE_KERNEL kernels::SigmoidError<P> loose_error(const Source& targets,
                                                        kernels::DecoderArrays<T> arrays, Block<T> h,
                                                        Block<T> slopes, Index first, Index last) const {
        using Error = kernels::SigmoidError<P>;
        const Slices<T>& order = *this->slices();
        const kernels::Csr<T> csr = order.loose.csr();
        const Index stride = slopes.stride();
        alignas(line_bytes) std::array<T, kernels::tile_places * kernels::strip_samples> room;
        for (Index edge = csr.starts[first]; edge < csr.starts[last]; ++edge)
            kernels::prefetch_strip<2>(h.row(csr.columns[edge]));
        std::fill(slopes.row(last), slopes.row(round_up(last, Error::count)), T{0});
        Error error;
        for (Index sample = 0; sample < stride; sample += kernels::strip_samples) {
            const Block<T> tile{room.data(), last - first, std::min(kernels::strip_samples, stride - sample)};
            kernels::read_tile<P>(targets, order.sliced + first, tile, sample);
            if (sample == 0)
                kernels::gather_rows<P, kernels::Write::assign>(
                    csr, first, last, arrays.weights + order.sliced, arrays.bias + order.sliced, h, slopes);
            for (Index row = 0; row < tile.rows; row += Error::count)
                for (Index c = 0; c < tile.cols; c += P::size) {
                    T* const logits = slopes.row(first + row) + sample + c;
                    std::array<P, Error::count> d;
                    kernels::unrolled<Error::count>([&](Index k) MIRACLE_KERNEL {
                        d[k] = P::load(logits + k * stride) * Error::to_exponent;
                    });
                    error.to_slopes(d, tile.row(row) + c, tile.cols);
                    kernels::unrolled<Error::count>([&](Index k)
                                                        MIRACLE_KERNEL { d[k].store(logits + k * stride); });
                }
        }
        kernels::row_sums<P>(slopes.slice(first, last), arrays.d_bias + order.sliced + first);
        kernels::row_products<P>(csr, first, last, slopes, h, arrays.d_weights + order.sliced);
        return error;
    }
};

} // namespace miracle
