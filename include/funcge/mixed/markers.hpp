#pragma once

#include <funcge/data/data.hpp>
#include <funcge/mixed/tall.hpp>
#include <miracle/core/kernels/ternary.hpp>

namespace funcge::detail {

/// G: samples × markers of standardised whole calls, in half a byte each.
class Markers {
    using Ternary = miracle::kernels::Ternary;

public:
    /// One marker's calls. A dosage is rounded, and a gap takes the call nearest to the mean.
    struct Column {
        std::string chromosome;
        Variant variant;
        std::vector<std::uint8_t> bytes;
        float mean = 0;
        float deviation = 0;

        Column(std::string name, Variant named, Values dosages, double usual)
            : chromosome(std::move(name)), variant(std::move(named)),
              bytes(miracle::divide_up(std::ssize(dosages), Ternary::word_entries) * Ternary::word_bytes) {
            constexpr std::array places{1, 3, 9, 27};
            Index sum = 0;
            Index squares = 0;
            for (std::size_t i = 0; i < dosages.size(); ++i) {
                const double dosage = is_missing(dosages[i]) ? usual : dosages[i];
                const Index call = Index{dosage > 0.5} + Index{dosage >= 1.5};
                bytes[i / 4] += call * places[i % 4];
                sum += call;
                squares += call * call;
            }
            const auto count = static_cast<double>(dosages.size());
            const double centre = static_cast<double>(sum) / count;
            mean = static_cast<float>(centre);
            deviation = static_cast<float>(std::sqrt(static_cast<double>(squares) / count - centre * centre));
        }
    };

    Names chromosomes;
    Indices chromosome_of; ///< each marker's, among those
    Indices counts;        ///< of each one's markers
    std::vector<Variant> variants;

    Markers(std::vector<Column> columns, Index samples)
        : by_marker_(std::ssize(columns), samples), by_sample_(samples, std::ssize(columns)),
          means_(Eigen::VectorXf::Zero(by_sample_.words * Ternary::word_entries)), scales_(means_) {
        constexpr std::array places{1, 3, 9, 27};
        std::vector<std::array<std::uint8_t, 4>> combined(by_marker_.words * Ternary::word_bytes);
        for (Index j = 0; j < count(); ++j) {
            const Column column = std::move(columns[j]);
            chromosome_of.push_back(std::ranges::find(chromosomes, column.chromosome) - chromosomes.begin());
            if (chromosome_of[j] == std::ssize(chromosomes)) chromosomes.push_back(column.chromosome);
            variants.push_back(column.variant);
            counts.resize(chromosomes.size());
            ++counts[chromosome_of[j]];
            means_[j] = column.mean;
            scales_[j] = 1 / column.deviation;
            for (Index k = 0; k < by_marker_.words; ++k)
                std::copy_n(&column.bytes[k * Ternary::word_bytes], Ternary::word_bytes,
                            by_marker_.word(j, k));
            for (std::size_t b = 0; b < combined.size(); ++b) // four samples at once; no byte overflows
                combined[b] = std::bit_cast<std::array<std::uint8_t, 4>>(
                    (j % 4 == 0 ? 0 : std::bit_cast<std::uint32_t>(combined[b])) +
                    places[j % 4] * std::bit_cast<std::uint32_t>(digits<std::uint8_t>[column.bytes[b]]));
            for (Index i = 0; i < samples && (j % 4 == 3 || j + 1 == count()); ++i)
                by_sample_.word(i, j / Ternary::word_entries)[j % Ternary::word_entries / 4] =
                    combined[i / 4][i % 4];
        }
    }

    Index count() const { return by_marker_.rows; }
    Index samples() const { return by_sample_.rows; }

    double mean(Index marker) const { return means_[marker]; }
    double scale(Index marker) const { return scales_[marker]; }

    /// An entry of G.
    double value(Index sample, Index marker) const {
        const std::uint8_t byte =
            by_marker_.word(marker, sample / Ternary::word_entries)[sample % Ternary::word_entries / 4];
        return scale(marker) * (digits<float>[byte][sample % 4] - mean(marker));
    }

    /// A run of markers that starts on a word.
    struct Run {
        Index first;
        Index count;
    };

    /// The run that holds one chromosome or, for −1, all.
    Run run_of(Index chromosome) const {
        if (chromosome < 0) return {0, count()};
        const Index first = std::ranges::find(chromosome_of, chromosome) - chromosome_of.begin();
        const Index end =
            chromosome_of.rend() - std::find(chromosome_of.rbegin(), chromosome_of.rend(), chromosome);
        return {first - first % Ternary::word_entries, end - first + first % Ternary::word_entries};
    }

    /// Gᵀ x for a run, where x has a row for each of these samples.
    Tall loadings(const Tall& x, const Indices& of, Run run, const Execution& execution) const {
        Tall all = Tall::Zero(by_marker_.words * Ternary::word_entries, x.cols());
        Eigen::RowVectorXd totals = Eigen::RowVectorXd::Zero(x.cols());
        for (Index i = 0; i < x.rows(); ++i) totals += (all.row(of[i]) = x.row(i)).cast<double>();
        Tall sums(run.count, x.cols());
        ternary_product(execution, by_marker_, {run.first, run.count, 0, by_marker_.words}, all.data(),
                        x.cols(), sums.data());
        const Eigen::RowVectorXf total = totals.cast<float>();
        for (Index j = 0; j < run.count; ++j)
            sums.row(j) = scales_[run.first + j] * (sums.row(j) - means_[run.first + j] * total);
        return sums;
    }

    /// G u for a run, and for these samples.
    Tall scores(const Tall& u, const Indices& of, Run run, const Execution& execution) const {
        const Index words = miracle::divide_up(run.count, Ternary::word_entries);
        Tall scaled = Tall::Zero(words * Ternary::word_entries, u.cols());
        Eigen::RowVectorXd totals = Eigen::RowVectorXd::Zero(u.cols());
        for (Index j = 0; j < run.count; ++j)
            totals +=
                (means_[run.first + j] * (scaled.row(j) = scales_[run.first + j] * u.row(j))).cast<double>();
        Tall all(samples(), u.cols());
        ternary_product(execution, by_sample_, {0, samples(), run.first / Ternary::word_entries, words},
                        scaled.data(), u.cols(), all.data());
        const Eigen::RowVectorXf total = totals.cast<float>();
        Tall some(std::ssize(of), u.cols());
        for (Index i = 0; i < some.rows(); ++i) some.row(i) = all.row(of[i]) - total;
        return some;
    }

    /// Adds G times the markers' weights, for these samples, to x. Its columns stand for the markers from
    /// `first` on; both that and their number are multiples of 32.
    void add_columns(std::span<const Index> of, Index first, const Eigen::VectorXf& weights,
                     Eigen::Ref<Tall> x) const {
        for (Index c = 0; c < x.cols() && first + c < count(); c += Ternary::word_entries) {
            using Word = Eigen::Array<float, 1, Ternary::word_entries>;
            const Index j = first + c;
            Word factors = Word::Zero();
            for (Index k = 0; k < std::min(factors.size(), count() - j); ++k)
                factors[k] = weights[j + k] * scales_[j + k];
            const Word means = Eigen::Map<const Word>(&means_[j]);
            for (Index i = 0; i < x.rows(); ++i) {
                const std::uint8_t* word = by_sample_.word(of[i], j / Ternary::word_entries);
                Word calls;
                for (Index b = 0; b < Ternary::word_bytes; ++b)
                    std::ranges::copy(digits<float>[word[b]], &calls[4 * b]);
                Eigen::Map<Word>(&x(i, c)) += (calls - means) * factors;
            }
        }
    }

    /// Σ m mᵀ among these samples, over the markers of one chromosome or, for −1, of all.
    Tall sum_of_products(const Indices& of, Index chromosome, const Execution& execution) const {
        constexpr Index run = 512;
        Eigen::VectorXf weights(count());
        for (Index j = 0; j < count(); ++j)
            weights[j] = chromosome < 0 || chromosome_of[j] == chromosome ? 1 : 0;
        const Run own = run_of(chromosome);
        const Index end = own.first + own.count;
        Tall sums = Tall::Zero(std::ssize(of), std::ssize(of));
        for (Index first = own.first; first < end; first += run) {
            execution.check_stop();
            Tall x =
                Tall::Zero(sums.rows(), std::min(run, miracle::round_up(end - first, Ternary::word_entries)));
            add_columns(of, first, weights, x);
            miracle::kernels::add_dense_product<float>(
                {.threads = 1, .instructions = execution.instructions}, {x.data(), x.cols(), 1},
                {x.data(), 1, x.cols()}, {x.rows(), x.rows(), x.cols(), true}, sums.data(), sums.cols());
        }
        return sums.selfadjointView<Eigen::Upper>();
    }

private:
    /// The four calls in each byte.
    template <class T>
    static constexpr auto digits = [] {
        std::array<std::array<T, 4>, Ternary::byte_values> all{};
        for (int byte = 0; byte < Ternary::byte_values; ++byte)
            for (int k = 0, rest = byte; k < 4; ++k, rest /= 3) all[byte][k] = static_cast<T>(rest % 3);
        return all;
    }();

    Ternary by_marker_;
    Ternary by_sample_;
    Eigen::VectorXf means_; ///< this and the next run to the end of a word
    Eigen::VectorXf scales_;
};

} // namespace funcge::detail
