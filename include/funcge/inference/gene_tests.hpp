#pragma once

#include <funcge/inference/tester.hpp>
#include <funcge/mixed/polygenes.hpp>

namespace funcge::detail {

/// Each gene's effects on the columns of z, given the clear effects of the other genes. `values` are the
/// study's samples × genes, standardised, and `plain` has no genes.
inline std::vector<std::vector<VariantEffect>> test_genes(const Tester& plain, const MatrixXd& values) {
    const Study& study = plain.scores().null.study;
    const Index terms = study.z.cols();
    const MatrixXd x = column_products(rows_of(values, study.layout.sample_of), study.z);
    Indices clear; // an interaction brings its main effect
    const auto given_all_but = [&](Index gene, std::optional<Tester>& room,
                                   const Tester* whole) -> const Tester& {
        Indices columns = clear;
        std::erase_if(columns, [&](Index c) { return c / terms == gene; });
        const auto interactions =
            std::ranges::stable_partition(columns, [&](Index c) { return c % terms == 0; });
        return columns.empty() ? plain
                               : room.emplace(study, standardised(columns_of(x, columns)),
                                              interactions.begin() - columns.begin(), whole);
    };
    std::optional<Tester> room;
    const Tester* tester = &plain;
    const auto search = [&](const std::function<bool(Index)>& is_candidate, double margin) {
        Indices candidates = sequence(x.cols());
        std::erase_if(candidates, std::not_fn(is_candidate));
        if (candidates.empty()) return;
        const Indices more = clear_columns(tester->scores(), columns_of(x, candidates),
                                           most_adjusting(study) - std::ssize(clear), 0, margin);
        const Indices before = clear;
        append(clear, take(candidates, more));
        append(clear, miracle::each_of(clear, [&](Index c) { return c - c % terms; }));
        clear = distinct(clear);
        if (clear != before) tester = &given_all_but(-1, room, nullptr);
    };
    // The interactions of genes with a main effect are few, so they need less evidence, and enter before
    // their proxies.
    const auto follows_main = [&](Index c) {
        return c % terms > 0 && std::ranges::binary_search(clear, c - c % terms);
    };
    const auto is_main = [&](Index c) { return c % terms == 0; };
    const auto forget = [&](const std::function<bool(Index)>& is_dropped) {
        if (std::erase_if(clear, is_dropped) > 0) tester = &given_all_but(-1, room, nullptr);
    };
    // Until the interactions are fitted they are noise that lets proxies in, so each kind is chosen again
    // given the other.
    for (int round = 0; round < (terms > 1 ? 2 : 1); ++round) {
        forget(is_main);
        search(is_main, 2);
        forget(std::not_fn(is_main));
        search(follows_main, 0);
        search([](Index) { return true; }, 2);
        search(follows_main, 0);
    }

    std::vector<std::vector<VariantEffect>> found(values.cols());
    constexpr Index run = 2 * lanes;
    miracle::parallel_jobs(study.execution, miracle::divide_up(values.cols(), run), [&](Index k) {
        const MatrixXd some = values.middleCols(k * run, std::min(run, values.cols() - k * run));
        std::ranges::move(tester->test(InputSet::of(some)).effects, found.begin() + k * run);
    });
    const Indices genes = distinct(miracle::each_of(clear, [&](Index c) { return c / terms; }));
    miracle::parallel_jobs(study.execution, std::ssize(genes), [&](Index k) {
        std::optional<Tester> own;
        found[genes[k]] = given_all_but(genes[k], own, tester)
                              .test(InputSet::of(MatrixXd(values.col(genes[k]))))
                              .effects[0];
    });
    return found;
}

} // namespace funcge::detail
