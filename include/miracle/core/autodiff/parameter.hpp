#pragma once

#include <miracle/core/support/buffer.hpp>
#include <miracle/core/support/eigen.hpp>
#include <miracle/core/support/indices.hpp>

namespace miracle {

template <class T>
using Vector = Eigen::Matrix<T, Eigen::Dynamic, 1>;
template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

/// Trainable values. Backward passes add to the gradient; an optimiser's step clears it.
template <class T>
class Parameter {
public:
    explicit Parameter(Index size = 0) : size_(size), values_(padded<T>(size)) {}

    Index size() const { return size_; }
    Eigen::Map<Vector<T>> values() { return {values_.data(), size_}; }
    Eigen::Map<const Vector<T>> values() const { return {values_.data(), size_}; }

    /// Allocated at first use, so that a model that only predicts holds none.
    Eigen::Map<Vector<T>> gradient() const {
        gradient_.resize(values_.size());
        return {gradient_.data(), size_};
    }
    void release_gradient() { gradient_ = Buffer<T>(); }

    /// A frozen parameter gets no gradient and no update.
    void freeze(bool frozen = true) { frozen_ = frozen; }
    bool is_frozen() const { return frozen_; }

private:
    Index size_;
    Buffer<T> values_;
    mutable Buffer<T> gradient_;
    bool frozen_ = false;
};

template <class T>
using Parameters = std::vector<Parameter<T>*>;

template <class T>
Parameters<T> joined(Parameters<T> first, const Parameters<T>& second) {
    append(first, second);
    return first;
}

} // namespace miracle
