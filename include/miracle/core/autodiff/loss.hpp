#pragma once

#include <miracle/core/autodiff/tape.hpp>
#include <miracle/core/statistics/loss.hpp>

namespace miracle {

/// A loss policy on a row of scores. `columns` picks the samples that the targets describe; if it
/// is empty, they describe all.
template <class T, Loss L>
Var<T> apply_loss(Tape<T>& tape, const L& loss, Var<T> scores, const Targets& targets,
                  std::span<const Index> columns = {}) {
    const Index count = columns.empty() ? scores.cols() : std::ssize(columns);
    require(scores.rows() == 1, "apply_loss: scores must be one row, not ", scores.rows());
    require(std::ssize(targets.value) == count, "apply_loss: ", targets.value.size(), " targets for ", count,
            " scores");
    const std::span picked(tape.template scratch<Index>(count), count);
    const std::span values(tape.template scratch<double>(count), count);
    const std::span gradient(tape.template scratch<double>(count), count);
    for (Index i = 0; i < count; ++i) {
        picked[i] = columns.empty() ? i : columns[i];
        require(picked[i] >= 0 && picked[i] < scores.cols(), "apply_loss: no column ", picked[i]);
        values[i] = scores.block()(0, picked[i]);
    }
    const Var<T> y = tape.result(1, 1, scores.needs_gradient());
    y.block()(0, 0) = static_cast<T>(loss.evaluate(values, targets, {.gradient = gradient}));
    tape.on_backward(y, [&tape, scores, picked, gradient](Block<T> dy) {
        T* adjoint = tape.adjoint(scores).data;
        for (std::size_t i = 0; i < picked.size(); ++i)
            adjoint[picked[i]] += *dy.data * static_cast<T>(gradient[i]);
    });
    return y;
}

/// The mean cross-entropy of a softmax over the rows of scores, in some columns. `classes` has each one's
/// row.
template <class T>
Var<T> softmax_cross_entropy(Tape<T>& tape, Var<T> scores, Values classes, std::span<const Index> columns) {
    require(classes.size() == columns.size(), "softmax_cross_entropy: ", classes.size(), " classes for ",
            columns.size(), " columns");
    const Var<T> y = tape.result(1, 1, scores.needs_gradient());
    const Block<T> gradient = tape.block(scores.rows(), scores.cols());
    std::fill_n(gradient.data, gradient.size(), T{0});
    const T share = 1 / static_cast<T>(columns.size());
    Eigen::Map<Vector<T>> own(tape.scratch(scores.rows()), scores.rows());
    T total = 0;
    for (std::size_t i = 0; i < columns.size(); ++i) {
        const auto truth = static_cast<Index>(classes[i]);
        require(columns[i] >= 0 && columns[i] < scores.cols() && truth >= 0 && truth < scores.rows(),
                "softmax_cross_entropy: no class ", truth, " in column ", columns[i]);
        own = scores.matrix().col(columns[i]);
        own.array() -= own.maxCoeff();
        total -= own[truth];
        own = own.array().exp();
        total += std::log(own.sum());
        as_matrix(gradient).col(columns[i]) += share / own.sum() * own;
        gradient(truth, columns[i]) -= share;
    }
    y.block()(0, 0) = share * total;
    tape.on_backward(y, [&tape, scores, gradient](Block<T> dy) {
        as_matrix(tape.adjoint(scores)) += *dy.data * as_matrix(gradient);
    });
    return y;
}

} // namespace miracle
