#pragma once

#include <funcge/data/data.hpp>

namespace funcge::detail {

/// Tells the sexes from calls on X and Y, for samples whose file does not give theirs.
class SexCalls {
public:
    explicit SexCalls(Index samples) : tallies_(samples) {}

    void add(Inheritance inheritance, Values dosages) {
        constexpr double least_frequency = 0.05; // rarer variants say little
        constexpr double sure = 0.1; // a dosage this near to a whole number is a call, as in PLINK
        double total = 0;
        double seen = 0;
        for (std::size_t i = 0; i < dosages.size(); ++i) {
            if (is_missing(dosages[i])) continue;
            total += dosages[i];
            ++seen;
            tallies_[i].y_calls += inheritance == Inheritance::y_linked ? 1 : 0;
        }
        const double frequency = total / std::max(1.0, 2 * seen);
        if (inheritance != Inheritance::x_linked || std::min(frequency, 1 - frequency) < least_frequency)
            return;
        for (std::size_t i = 0; i < dosages.size(); ++i) {
            if (is_missing(dosages[i])) continue;
            Tally& tally = tallies_[i];
            tally.expected_mixed += 2 * frequency * (1 - frequency);
            tally.expected_double += frequency * frequency;
            tally.mixed += std::abs(dosages[i] - 1) < sure ? 1 : 0;
            tally.has_double = tally.has_double || dosages[i] > 1 + sure;
        }
    }

    /// 1 for a male and 0 for a female. Without a declared sex, a male has an inbreeding coefficient above
    /// 0.8 on X, as for PLINK's --check-sex, or else calls on Y.
    std::vector<double> males(std::vector<double> declared) const {
        constexpr double unlikely = 5; // a diploid sample has no homozygote with a chance of exp(−expected)
        declared.resize(tallies_.size(), missing);
        std::size_t doubtful = 0;
        for (std::size_t i = 0; i < declared.size(); ++i) {
            const Tally& tally = tallies_[i];
            if (!is_missing(declared[i])) continue;
            const bool is_male =
                tally.expected_mixed > 0 ? tally.mixed < 0.2 * tally.expected_mixed : has_y(i);
            declared[i] = is_male ? 1 : 0;
            doubtful += !is_male && !tally.has_double && tally.expected_double > unlikely ? 1 : 0;
        }
        if (10 * doubtful > declared.size())
            fail("on chromosome X, ", doubtful,
                 " samples have no dosage above 1, so their ploidy cannot be known; count a male's allele "
                 "as 2, or give the sexes in a .fam file");
        return declared;
    }

    bool has_y(std::size_t sample) const { return tallies_[sample].y_calls > 0; }

private:
    struct Tally {
        double mixed = 0; ///< heterozygous calls on X
        double expected_mixed = 0;
        double expected_double = 0;
        bool has_double = false;
        Index y_calls = 0;
    };

    std::vector<Tally> tallies_;
};

} // namespace funcge::detail
