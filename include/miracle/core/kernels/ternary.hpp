#pragma once

#include <miracle/core/kernels/dispatch.hpp>

// The product of a matrix of 0, 1 and 2 with a few dozen vectors, by table look-up (the "four Russians"
// method): the 81 sums that four entries can give are made once, and then serve thousands of rows.

namespace miracle::kernels {

/// Four entries make a byte, a + 3 b + 9 c + 27 d, and 32 make a word. The words of all rows for one run of
/// 32 columns lie together.
struct Ternary {
    static constexpr Index word_bytes = 8;
    static constexpr Index word_entries = 32;
    static constexpr Index byte_values = 81;

    Index rows = 0;
    Index words = 0; ///< in a row
    std::vector<std::uint8_t> bytes{};

    Ternary() = default;
    Ternary(Index row_count, Index columns)
        : rows(row_count), words(divide_up(columns, word_entries)), bytes(rows * words * word_bytes) {}

    std::uint8_t* word(Index row, Index k) { return &bytes[(k * rows + row) * word_bytes]; }
    const std::uint8_t* word(Index row, Index k) const { return &bytes[(k * rows + row) * word_bytes]; }
};

namespace detail {
constexpr Index ternary_strip = 16; // floats; a word's eight tables then take 41 kB
constexpr Index ternary_tile = 4096;

/// The sums of 0, 1 or 2 times each of four rows of b.
template <class P>
MIRACLE_KERNEL inline void fill_sums(const float* b, Index b_step, float* table) {
    for (Index lane = 0; lane < ternary_strip; lane += P::size) {
        P::all(0).store(table + lane);
        for (Index row = 0, size = 1; row < 4; ++row, size *= 3) {
            const P x = P::load(b + row * b_step + lane);
            for (Index k = size; k < 3 * size; ++k)
                (P::load(table + (k - size) * ternary_strip + lane) + x)
                    .store(table + k * ternary_strip + lane);
        }
    }
}
} // namespace detail

/// Some rows, and some words of each.
struct TernaryBlock {
    Index first_row;
    Index rows;
    Index first_word;
    Index words;
};

/// c = (a block of `whole`) b, both row-major with `width` columns, a multiple of 16. b has a row for every
/// entry of the block's words.
inline void ternary_product(const Execution& execution, const Ternary& whole, TernaryBlock a, const float* b,
                            Index width, float* c) {
    constexpr Index strip = detail::ternary_strip;
    constexpr Index table_size = Ternary::byte_values * strip;
    const int workers = execution.workers(a.rows * a.words * width);
    const Index tiles = round_up(divide_up(a.rows, detail::ternary_tile), workers);
    parallel_for(workers, tiles * (width / strip), [&](Index item, int) {
        const Index first = a.rows * (item % tiles) / tiles;
        const Index count = a.rows * (item % tiles + 1) / tiles - first;
        const Index column = item / tiles * strip;
        thread_local Buffer<float> scratch(Ternary::word_bytes * table_size + detail::ternary_tile * strip);
        float* const tables = scratch.data();
        float* const sums = tables + Ternary::word_bytes * table_size;
        std::fill_n(sums, count * strip, 0.0F);
        dispatch<float>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
            for (Index k = 0; k < a.words && count > 0; ++k) {
                for (Index t = 0; t < Ternary::word_bytes; ++t)
                    detail::fill_sums<P>(b + (k * Ternary::word_entries + 4 * t) * width + column, width,
                                         tables + t * table_size);
                const std::uint8_t* word = whole.word(a.first_row + first, a.first_word + k);
                for (float *sum = sums, *end = sums + count * strip; sum < end;
                     sum += strip, word += Ternary::word_bytes)
                    unrolled<strip / P::size>([&](Index pack) MIRACLE_KERNEL {
                        const auto at = [&](Index t) MIRACLE_KERNEL {
                            return P::load(tables + t * table_size + word[t] * strip + pack * P::size);
                        };
                        (at(0) + at(1) + at(2) + at(3) + at(4) + at(5) + at(6) + at(7))
                            .add_to(sum + pack * P::size);
                    });
            }
        });
        for (Index r = 0; r < count; ++r)
            std::copy_n(sums + r * strip, strip, c + (first + r) * width + column);
    });
}

} // namespace miracle::kernels
