#pragma once

#include <miracle/core/algebra/vectors.hpp>
#include <miracle/core/kernels/dense.hpp>

namespace miracle::detail {

/// A matrix R of standardised values in 16 bits each, since products with its scattered columns wait on
/// memory.
class CodedColumns {
public:
    /// Values are cut off here, so that a few outliers make no component.
    static constexpr float reach = 4;

    CodedColumns() = default;
    CodedColumns(Index rows, Index cols)
        : rows_(rows), step_(padded<Code>(rows)), codes_((cols + 1) * step_, zero) {}

    Index rows() const { return rows_; }

    Eigen::VectorXf column(Index j) const { return (codes(j).cast<float>() - zero) * unit; }

    /// Different columns may be set at the same time.
    void set_column(Index j, const Eigen::VectorXf& values) {
        Code* const out = &codes_[j * step_];
        const Eigen::ArrayXi codes =
            (values.array().max(-reach).min(reach) * (1 / unit) + (zero + 0.5F)).cast<int>();
        std::copy_n(codes.data(), rows_, out);
    }

    /// R Rᵀ v on some columns, or without a v their sum.
    Eigen::VectorXf scatter_times(const std::vector<int>& columns, const Eigen::VectorXf& v,
                                  InstructionSet set) const {
        Eigen::VectorXf padded_v = Eigen::VectorXf::Zero(step_);
        padded_v.head(v.size()) = v;
        Eigen::VectorXf image = Eigen::VectorXf::Zero(step_);
        kernels::dispatch<float>(set, [&]<class P>() MIRACLE_KERNEL {
            for (std::size_t first = 0; first < columns.size(); first += together)
                add_columns<P>(std::span(columns).subspan(first), v.size() > 0 ? padded_v.data() : nullptr,
                               image.data());
        });
        return image.head(rows_) * (v.size() > 0 ? unit * unit : unit);
    }

private:
    using Code = std::uint16_t;
    static constexpr Code zero = 32'768;
    static constexpr float unit = reach / (zero - 1);
    static constexpr int together = 4;

    Eigen::Map<const Eigen::Array<Code, -1, 1>> codes(Index j) const { return {&codes_[j * step_], rows_}; }

    /// The first few of `columns`. The last column of all is zero, and fills them up.
    template <class P>
    MIRACLE_KERNEL void add_columns(std::span<const int> columns, const float* v, float* image) const {
        std::array<const Code*, std::size_t{2} * together> at{};
        for (std::size_t k = 0; k < at.size(); ++k)
            at[k] = k < columns.size() ? &codes_[columns[k] * step_] : &codes_.back() + 1 - step_;
        const auto load = [&](int k, Index i) MIRACLE_KERNEL {
            P values;
            kernels::widen(values, at[k] + i);
            return values - float{zero};
        };
        std::array<P, together> weights;
        kernels::unrolled<together>([&](int k) MIRACLE_KERNEL { weights[k] = P::all(0); });
        for (Index i = 0; v != nullptr && i < step_; i += P::size)
            kernels::unrolled<together>(
                [&](int k) MIRACLE_KERNEL { kernels::add_product(weights[k], load(k, i), P::load(v + i)); });
        kernels::unrolled<together>([&](int k) MIRACLE_KERNEL {
            weights[k] = P::all(v != nullptr ? kernels::lane_sum(weights[k]) : 1);
        });
        for (Index i = 0; i < step_; i += P::size) {
            P sum = P::load(image + i);
            kernels::unrolled<together>([&](int k) MIRACLE_KERNEL {
                __builtin_prefetch(at[together + k] + i);
                kernels::add_product(sum, weights[k], load(k, i));
            });
            sum.store(image + i);
        }
    }

    Index rows_ = 0;
    Index step_ = 0;
    Buffer<Code> codes_;
};

} // namespace miracle::detail
