#pragma once

#include <funcge/data/data.hpp>

namespace funcge {

/// How copies of the minor allele act. `genotypic` has the additive effect and the heterozygotes' deviation.
enum class GenotypeCoding { additive, dominant, recessive, genotypic };
inline constexpr std::array<std::string_view, 4> genotype_coding_names{"additive", "dominant", "recessive",
                                                                       "genotypic"};

namespace detail {

inline Index code_count(GenotypeCoding coding) { return coding == GenotypeCoding::genotypic ? 2 : 1; }

/// One variant among some samples. It counts their minor allele; at a tie, the one that sorts first.
struct CodedVariant {
    Variant variant;
    double frequency = 0;
    Index called = 0;
    Eigen::VectorXf dosages; ///< less their mean, with 0 in the gaps
    Eigen::MatrixXf codes{}; ///< likewise, unless the coding is additive

    CodedVariant(Variant named, Values all, const Indices& samples,
                 GenotypeCoding coding = GenotypeCoding::additive)
        : variant(std::move(named)), dosages(samples.size()) {
        double total = 0;
        for (Index i = 0; i < dosages.size(); ++i) {
            const double dosage = all[samples[i]];
            dosages[i] = static_cast<float>(dosage);
            if (is_missing(dosage)) continue;
            total += dosage;
            ++called;
        }
        const double centre = called > 0 ? total / static_cast<double>(called) : 0;
        const bool flips = std::abs(centre - 1) < 1e-9 ? variant.other < variant.counted : centre > 1;
        if (flips) std::swap(variant.counted, variant.other);
        if (flips) dosages = 2 - dosages.array();
        frequency = std::min(centre, 2 - centre) / 2;
        const auto usual = static_cast<float>(2 * frequency);
        dosages.array() -= usual;
        for (Index i = 0; has_gaps() && i < dosages.size(); ++i)
            if (is_missing(all[samples[i]])) dosages[i] = 0;
        if (coding == GenotypeCoding::additive || called == 0) return;

        const Eigen::ArrayXf copies = dosages.array() + usual;
        const Eigen::ArrayXf is_called = Eigen::ArrayXf::NullaryExpr(
            copies.size(), [&](Index i) { return is_missing(all[samples[i]]) ? 0.0F : 1.0F; });
        Eigen::ArrayXf code = (copies - 1).max(0);
        if (coding != GenotypeCoding::recessive)
            code = copies - (coding == GenotypeCoding::dominant ? 1 : 2) * code;
        code = is_called * (code - (code * is_called).sum() / static_cast<float>(called));
        codes.resize(code.size(), code_count(coding));
        codes.col(0) = dosages;
        // Fisher's deviation is orthogonal to the additive part, which so keeps its meaning.
        if (codes.cols() == 2)
            code -= dosages.array() * (dosages.dot(code.matrix()) / (dosages.squaredNorm() + 1e-30F));
        if (code.matrix().squaredNorm() < 1e-6F * dosages.squaredNorm()) code.setZero();
        codes.rightCols(1) = code;
    }

    bool has_gaps() const { return called < dosages.size(); }
    double missing_share() const {
        return 1 - static_cast<double>(called) / static_cast<double>(dosages.size());
    }
    const float* code(Index k) const { return codes.size() > 0 ? &codes(0, k) : dosages.data(); }
};

} // namespace detail
} // namespace funcge
