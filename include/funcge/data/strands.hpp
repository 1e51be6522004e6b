#pragma once

#include <funcge/data/data.hpp>

// A/T and C/G variants look the same on either strand, so only their frequencies and their neighbours can
// tell.
namespace funcge {

/// The neighbour that says most about a variant, and their correlation.
struct StrandAnchor {
    Index neighbour = -1;
    double correlation = 0;
};

namespace detail {
inline std::string complement(const std::string& allele) {
    const std::size_t k =
        allele.size() == 1 ? std::string_view("ACGT").find(allele[0]) : std::string_view::npos;
    return k == std::string_view::npos ? "?" : std::string(1, "TGCA"[k]);
}

inline bool is_palindromic(const Variant& variant) { return complement(variant.counted) == variant.other; }

/// Of two columns, among the rows that have both; 0 if either is constant there.
inline double dosage_correlation(Values a, Values b) {
    std::array<std::vector<double>, 2> seen;
    for (std::size_t i = 0; i < a.size(); ++i)
        if (!is_missing(a[i] + b[i])) {
            seen[0].push_back(a[i]);
            seen[1].push_back(b[i]);
        }
    if (seen[0].size() < 3) return 0;
    const VectorXd x = miracle::centred(seen[0]);
    const VectorXd y = miracle::centred(seen[1]);
    return x.dot(y) / (x.norm() * y.norm() + 1e-9);
}

/// `dosages` are samples × variants. Only palindromic variants get an anchor, and none is anchored on
/// another.
inline std::vector<StrandAnchor> strand_anchors(const std::vector<Variant>& variants,
                                                const MatrixXd& dosages) {
    constexpr Index reach = 15;
    std::vector<StrandAnchor> anchors(variants.size());
    for (Index j = 0; j < dosages.cols(); ++j)
        for (Index k = std::max<Index>(0, j - reach);
             is_palindromic(variants[j]) && k < std::min(dosages.cols(), j + reach + 1); ++k)
            if (const double r = is_palindromic(variants[k])
                                     ? 0
                                     : dosage_correlation(column(dosages, j), column(dosages, k));
                std::abs(r) > std::max(0.3, std::abs(anchors[j].correlation)))
                anchors[j] = {k, r};
    return anchors;
}

/// The log likelihood ratio of "as given" against "the other strand". Populations differ, so no number of
/// samples counts for more than ten on frequency, or fifty on correlation.
inline double strand_evidence(double trained_mean, double mean, double trained_correlation,
                              double correlation, double samples) {
    const double frequency = std::clamp(trained_mean / 2, 0.01, 0.99);
    return 2 * std::min(samples, 10.0) * miracle::logit(frequency) * (mean - 1) +
           2 * std::min(samples - 1, 50.0) * trained_correlation * correlation;
}
} // namespace detail

} // namespace funcge
