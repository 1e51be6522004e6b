#pragma once

#include <miracle/core/autodiff/arena.hpp>
#include <miracle/core/autodiff/parameter.hpp>
#include <miracle/core/kernels/dispatch.hpp>

#include <concepts>

namespace miracle {

/// A block without its padding, as an Eigen expression.
template <class T>
auto as_matrix(Block<T> block) {
    using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    return Eigen::Map<Rows, Eigen::Unaligned, Eigen::OuterStride<>>(block.data, block.rows, block.cols,
                                                                    Eigen::OuterStride<>(block.stride()));
}

template <std::floating_point T>
class Tape;

/// A matrix of features × samples on a tape; valid until the tape is reset.
template <class T>
class Var {
public:
    Var() = default;

    Block<T> block() const { return node_->value; }
    Index rows() const { return block().rows; }
    Index cols() const { return block().cols; }
    auto matrix() const { return as_matrix(node().value); }
    T scalar() const { return *node().value.data; }
    bool needs_gradient() const { return node().needs_gradient; }

    /// A copy, row by row.
    std::vector<double> values() const {
        const Block<T> value = node().value;
        std::vector<double> copy(value.rows * value.cols);
        for (Index r = 0; r < value.rows; ++r)
            std::copy_n(value.row(r), value.cols, copy.data() + r * value.cols);
        return copy;
    }

    explicit operator bool() const { return node_ != nullptr; }

private:
    friend class Tape<T>;

    struct Node {
        Block<T> value;
        bool needs_gradient;
        Node* previous;
        T* adjoint = nullptr;
        Index pass = -1; ///< the backward pass that the adjoint belongs to
        const void* closure = nullptr;
        void (*backward)(const void*, Block<T>) = nullptr;
    };

    Var(Node* node, const Index& resets) : node_(node), resets_(&resets), made_at_(resets) {}

    /// Every operation asks its operands whether they need a gradient, and so passes through here.
    Node& node() const {
        require(node_ != nullptr && *resets_ == made_at_, "a variable is empty, or its tape has been reset");
        return *node_;
    }

    Node* node_ = nullptr;
    const Index* resets_ = nullptr;
    Index made_at_ = 0;
};

/// Reverse-mode differentiation. An operation makes a result, fills it, and says how its adjoint
/// flows back:
///
///     Var<T> y = tape.result(x.rows(), x.cols(), x.needs_gradient());
///     y.matrix() = x.matrix().array().square();
///     tape.on_backward(y, [&tape, x](Block<T> dy) {
///         as_matrix(tape.adjoint(x)) += 2 * x.matrix().cwiseProduct(as_matrix(dy));
///     });
///
/// In a block's padding, values must stay finite and adjoints zero; writing through matrix() and
/// as_matrix() sees to both. A tape belongs to one thread, and layers must outlive its passes.
template <std::floating_point T>
class Tape {
    using Node = typename Var<T>::Node;

public:
    explicit Tape(const Execution& execution = {}) : execution_(execution) { execution.validate(); }
    Tape(const Tape&) = delete;
    Tape& operator=(const Tape&) = delete;
    ~Tape() = default;

    const Execution& execution() const { return execution_; }

    /// Forgets every variable and keeps the memory.
    void reset() {
        arena_.rewind();
        last_ = nullptr;
        ++resets_;
    }

    /// With false, operations treat all parameters as frozen and never write to a model.
    void track_parameters(bool track) { tracks_parameters_ = track; }
    bool tracks(const Parameter<T>& parameter) const { return tracks_parameters_ && !parameter.is_frozen(); }

    /// Copies the values, which must be finite.
    template <class Derived>
    Var<T> constant(const Eigen::MatrixBase<Derived>& values) {
        const Var<T> copy = result(values.rows(), values.cols(), false);
        copy.matrix() = values.template cast<T>();
        require(is_finite(Eigen::Map<Vector<T>>(copy.block().data, copy.block().size()).sum()),
                "a tape cannot take a missing or infinite value; impute it first");
        return copy;
    }

    /// A constant that is not copied. It must outlive the tape's passes.
    Var<T> view(Block<T> values) { return add_node(values, false); }

    /// A leaf whose gradient() is wanted.
    template <class Derived>
    Var<T> input(const Eigen::MatrixBase<Derived>& values) {
        const Var<T> leaf = constant(values);
        leaf.node_->needs_gradient = true;
        return leaf;
    }

    /// An operation's output, for the operation to fill.
    Var<T> result(Index rows, Index cols, bool needs_gradient) {
        const Block<T> value = block(rows, cols);
        if (const Index padding = value.stride() - cols; padding > 0)
            for (Index r = 0; r < rows; ++r) std::fill_n(value.row(r) + cols, padding, T{0});
        return add_node(value, needs_gradient);
    }

    /// `step` gets the result's adjoint and adds to those of its operands. It runs once in every
    /// pass that reaches the result, and never if the result needs no gradient.
    template <std::invocable<Block<T>> Step>
    void on_backward(Var<T> result, const Step& step) {
        static_assert(std::is_trivially_destructible_v<Step>,
                      "a backward step is never destroyed: keep its arrays in tape.scratch()");
        if (!result.needs_gradient()) return;
        result.node_->closure = new (arena_.allocate<Step>(1)) Step(step);
        result.node_->backward = [](const void* closure, Block<T> adjoint) {
            (*static_cast<const Step*>(closure))(adjoint);
        };
    }

    /// The adjoint of `x` in the current pass, zero at first use.
    Block<T> adjoint(Var<T> x) {
        const auto [block, is_new] = claim_adjoint(x);
        if (is_new) kernels::fill_zero(execution_, block.data, block.size());
        return block;
    }

    /// The same without the zeroing: if the flag says that this is its first use, the caller must
    /// overwrite all of it instead of adding to it.
    std::pair<Block<T>, bool> claim_adjoint(Var<T> x) {
        Node& node = x.node();
        if (node.adjoint == nullptr) node.adjoint = arena_.allocate<T>(node.value.size());
        return {{node.adjoint, x.rows(), x.cols()}, std::exchange(node.pass, pass_) != pass_};
    }

    /// Differentiates the sum of root's entries. May be repeated, from any variable: adjoints
    /// start afresh each time, while parameters' gradients add up.
    void backward(Var<T> root) {
        ++pass_;
        const Block<T> seed = adjoint(root);
        for (Index r = 0; r < seed.rows; ++r) std::fill_n(seed.row(r), seed.cols, T{1});
        for (Node* node = root.node_; node != nullptr; node = node->previous)
            if (node->pass == pass_ && node->backward != nullptr)
                node->backward(node->closure, {node->adjoint, node->value.rows, node->value.cols});
    }

    /// The last pass's gradient with respect to `x`.
    Matrix<T> gradient(Var<T> x) {
        require(x.needs_gradient(), "gradient: the variable is a constant; make it with input()");
        return as_matrix(adjoint(x));
    }

    /// Uninitialised memory that lasts until the tape is reset.
    template <class U = T>
    U* scratch(Index count) {
        return arena_.allocate<U>(count);
    }
    Block<T> block(Index rows, Index cols) { return {scratch(rows * padded<T>(cols)), rows, cols}; }

private:
    Var<T> add_node(Block<T> value, bool needs_gradient) {
        last_ = new (arena_.allocate<Node>(1)) Node{value, needs_gradient, last_};
        return Var<T>(last_, resets_);
    }

    Execution execution_;
    Arena arena_;
    Node* last_ = nullptr;
    Index resets_ = 0;
    Index pass_ = 0;
    bool tracks_parameters_ = true;
};

template <class T>
void require_same_shape(std::string_view operation, Var<T> a, Var<T> b) {
    require(a.rows() == b.rows() && a.cols() == b.cols(), operation, ": shapes ", a.rows(), " x ", a.cols(),
            " and ", b.rows(), " x ", b.cols(), " differ");
}

} // namespace miracle
