#pragma once

#include <miracle/core/autodiff/parameter.hpp>
#include <miracle/core/kernels/csr.hpp>

#include <Eigen/SparseCore>

#include <memory>
#include <span>

namespace miracle {

template <class T>
using SparseMatrix = Eigen::SparseMatrix<T, Eigen::RowMajor>;

/// The edges of a layer, with strengths in [0, 1]. Copies share one immutable matrix.
template <class T>
class Mask {
public:
    explicit Mask(SparseMatrix<T> matrix = {}) {
        auto edges = std::make_shared<Edges>();
        matrix.makeCompressed();
        edges->matrix.swap(matrix);
        for (const T strength : std::span(edges->matrix.valuePtr(), edges->matrix.nonZeros())) {
            require(is_finite(strength) && strength >= 0 && strength <= 1,
                    "a mask's strengths must lie in [0, 1], not ", strength);
            edges->is_binary = edges->is_binary && strength == 1;
        }

        edges_ = std::move(edges);
    }

    const SparseMatrix<T>& matrix() const { return edges_->matrix; }
    Index rows() const { return matrix().rows(); }
    Index cols() const { return matrix().cols(); }
    Index edges() const { return matrix().nonZeros(); }

    /// The matrix's own arrays.
    kernels::Csr<T> csr() const {
        return {rows(), matrix().outerIndexPtr(), matrix().innerIndexPtr(),
                edges_->is_binary ? nullptr : matrix().valuePtr()};
    }

    Mask transposed() const { return Mask(matrix().transpose()); }

    /// For each edge of transposed(), its position in this mask.
    std::vector<int> transposed_order() const {
        const int* columns = matrix().innerIndexPtr();
        std::vector<int> next(cols() + 1);
        for (Index e = 0; e < edges(); ++e) ++next[columns[e] + 1];
        for (Index c = 0; c < cols(); ++c) next[c + 1] += next[c];
        std::vector<int> order(edges());
        for (int e = 0; e < edges(); ++e) order[next[columns[e]]++] = e;
        return order;
    }

    /// Calls visit(edge, row, column) for each edge in order.
    template <class Visit>
    void for_each_edge(const Visit& visit) const {
        const kernels::Csr<T> arrays = csr();
        for (Index row = 0; row < rows(); ++row)
            for (Index e = arrays.starts[row]; e < arrays.starts[row + 1]; ++e)
                visit(e, row, Index{arrays.columns[e]});
    }

private:
    struct Edges {
        SparseMatrix<T> matrix;

        bool is_binary = true;
    };
    std::shared_ptr<const Edges> edges_;
};

} // namespace miracle
