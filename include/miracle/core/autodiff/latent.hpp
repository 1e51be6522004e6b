#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/autodiff/elementwise.hpp>
#include <miracle/core/statistics/distributions.hpp>

// Operations on an autoencoder's latent layer.

namespace miracle {

namespace detail {
constexpr unsigned noise_bits = 12;

/// Evenly spaced normal quantiles, scaled to variance 1: a draw is one look-up.
template <class T>
const T* normal_table() {
    static const auto table = [] {
        std::vector<double> quantiles(std::size_t{1} << noise_bits);
        for (std::size_t i = 0; i < quantiles.size(); ++i)
            quantiles[i] =
                normal_quantile((static_cast<double>(i) + 0.5) / static_cast<double>(quantiles.size()));
        const double spread = standard_deviation(quantiles);
        Buffer<T> scaled(quantiles.size());
        for (std::size_t i = 0; i < scaled.size(); ++i) scaled[i] = static_cast<T>(quantiles[i] / spread);
        return scaled;
    }();
    return table.data();
}

template <class T>
T* normal_noise(Tape<T>& tape, Index size, Random& random) {
    constexpr Index chunk = 4096;
    T* noise = tape.scratch(size);
    const T* table = normal_table<T>();
    const Random streams(random.bits());
    parallel_for(tape.execution().workers(16 * size), divide_up(size, chunk), [&](Index part, int) {
        Random stream = streams.fork(part);
        for (Index i = part * chunk; i < std::min(size, (part + 1) * chunk); i += 4) {
            const std::uint64_t bits = stream.bits();
            kernels::unrolled<4>(
                [&](unsigned k) { noise[i + k] = table[(bits >> (16 * k)) % (1U << noise_bits)]; });
        }
    });
    return noise;
}

/// Runs kernel<P>(offset, weight) over a block's packs; weight is `scale`, and 0 in the padding.
template <class T, class Kernel>
void for_samples(Tape<T>& tape, Block<T> shape, T scale, const Kernel& kernel) {
    const Index stride = shape.stride();
    T* weights = tape.scratch(stride);
    std::fill(std::fill_n(weights, shape.cols, scale), weights + stride, T{0});
    kernels::for_ranges<T>(tape.execution(), shape.rows, 8 * shape.size(),
                           [&]<class P>(Index begin, Index end) MIRACLE_KERNEL {
                               const Kernel local = kernel;
                               for (Index r = begin; r < end; ++r)
                                   for (Index c = 0; c < stride; c += P::size)
                                       local(r * stride + c, P::load(weights + c));
                           });
}

template <class T>
T reciprocal_count(Var<T> x) {
    return 1 / static_cast<T>(x.rows() * x.cols());
}
} // namespace detail

/// z = μ + σ ε with ε ~ N(0, 1) and σ = exp(log_variance / 2).
template <class T>
Var<T> reparameterise(Tape<T>& tape, Var<T> mean, Var<T> log_variance, Random& random) {
    require_same_shape("reparameterise", mean, log_variance);
    const Index size = mean.block().size();
    const Var<T> z =
        tape.result(mean.rows(), mean.cols(), mean.needs_gradient() || log_variance.needs_gradient());
    T* offset = detail::normal_noise(tape, size, random); // ε, then σ ε
    kernels::for_packs<T>(tape.execution(), size,
                          [offset, mu = mean.block().data, lv = log_variance.block().data,
                           out = z.block().data]<class P>(Index i) MIRACLE_KERNEL {
                              const P scaled = kernels::exp(P::load(lv + i) * T(0.5)) * P::load(offset + i);
                              scaled.store(offset + i);
                              (P::load(mu + i) + scaled).store(out + i);
                          });
    tape.on_backward(z, [&tape, mean, log_variance, offset](Block<T> dz) {
        kernels::for_packs<T>(tape.execution(), dz.size(),
                              [dz, offset, d_mean = tape.adjoint(mean).data,
                               d_lv = tape.adjoint(log_variance).data]<class P>(Index i) MIRACLE_KERNEL {
                                  const P d = P::load(dz.data + i);
                                  d.add_to(d_mean + i);
                                  (d * P::load(offset + i) * T(0.5)).add_to(d_lv + i);
                              });
    });
    return z;
}

/// ½ (μ² + σ² − 1 − log σ²), averaged over all entries.
template <class T>
Var<T> kl_divergence(Tape<T>& tape, Var<T> mean, Var<T> log_variance) {
    require_same_shape("kl_divergence", mean, log_variance);
    const T* mu = mean.block().data;
    const T* lv = log_variance.block().data;
    const T scale = detail::reciprocal_count(mean);
    const Block<T> terms = tape.block(mean.rows(), mean.cols());
    detail::for_samples(tape, terms, scale / 2, [=]<class P>(Index i, const P& weight) MIRACLE_KERNEL {
        const P m = P::load(mu + i);
        const P v = P::load(lv + i);
        ((m * m + kernels::exp(v) - 1 - v) * weight).store(terms.data + i);
    });
    const Var<T> kl = tape.result(1, 1, mean.needs_gradient() || log_variance.needs_gradient());
    kl.block()(0, 0) = Eigen::Map<Vector<T>>(terms.data, terms.size()).sum();
    tape.on_backward(kl, [=, &tape](Block<T> dy) {
        T* d_mean = tape.adjoint(mean).data;
        T* d_lv = tape.adjoint(log_variance).data;
        detail::for_samples(tape, terms, scale * *dy.data,
                            [=]<class P>(Index i, const P& weight) MIRACLE_KERNEL {
                                (P::load(mu + i) * weight).add_to(d_mean + i);
                                ((kernels::exp(P::load(lv + i)) - 1) * weight * T(0.5)).add_to(d_lv + i);
                            });
    });
    return kl;
}

/// The mean of x².
template <class T>
Var<T> mean_square(Tape<T>& tape, Var<T> x) {
    const Var<T> y = tape.result(1, 1, x.needs_gradient());
    y.block()(0, 0) = x.matrix().squaredNorm() * detail::reciprocal_count(x);
    tape.on_backward(y, [&tape, x](Block<T> dy) {
        as_matrix(tape.adjoint(x)) += 2 * *dy.data * detail::reciprocal_count(x) * x.matrix();
    });
    return y;
}

/// The mean of |x|: the L1 penalty on activations.
template <class T>
Var<T> mean_absolute(Tape<T>& tape, Var<T> x) {
    const Var<T> y = tape.result(1, 1, x.needs_gradient());
    double total = 0;
    for (Index r = 0; r < x.rows(); ++r)
        for (const T value : std::span(x.block().row(r), x.cols())) total += std::abs(value);
    y.block()(0, 0) = static_cast<T>(total) * detail::reciprocal_count(x);
    tape.on_backward(y, [&tape, x, values = x.block()](Block<T> dy) {
        const T slope = *dy.data * detail::reciprocal_count(x);
        const Block<T> dx = tape.adjoint(x);
        for (Index r = 0; r < dx.rows; ++r)
            for (Index c = 0; c < dx.cols; ++c)
                dx(r, c) += slope * static_cast<T>((values(r, c) > 0) - (values(r, c) < 0));
    });
    return y;
}

} // namespace miracle
