#pragma once

#include <funcge/data/data.hpp>

namespace funcge {

/// Which allele a curve counts. Smoothing adds up neighbouring dosages, so the choice matters. `linked` is
/// the minor allele, except where a closely linked neighbour goes with the other, as in a cross; `alt` is the
/// input's own.
enum class Counted { linked, minor, alt };
inline constexpr std::array<std::string_view, 3> counted_names{"linked", "minor", "alt"};

namespace detail {
/// Which of these columns of minor alleles to turn. Each follows the most closely linked of those just before
/// it, and a chain of them counts minor alleles on the whole.
inline std::vector<bool> turns_by_linkage(const MatrixXd& dosages, const std::vector<double>& positions) {
    constexpr Index reach = 10;
    constexpr double close =
        0.6; // 25 cM in a cross; two minor alleles are this opposed only at frequencies over 0.37
    MatrixXd x = centred_columns(dosages);
    for (auto column : x.colwise()) column /= column.norm() + 1e-9;
    const Indices order = miracle::sorted_order(positions);
    std::vector<bool> turns(order.size());
    Indices chains = sequence(x.cols());
    std::vector<double> leanings(order.size());
    for (Index k = 0; k < x.cols(); ++k) {
        const Index j = order[k];
        double closest = close;
        for (Index earlier = std::max<Index>(0, k - reach); earlier < k; ++earlier)
            if (const double r = x.col(j).dot(x.col(order[earlier])); std::abs(r) >= closest) {
                closest = std::abs(r);
                chains[j] = chains[order[earlier]];
                turns[j] = turns[order[earlier]] != (r < 0);
            }
        leanings[chains[j]] += (turns[j] ? -1 : 1) * (1 - dosages.col(j).mean());
    }
    for (Index j = 0; j < x.cols(); ++j) turns[j] = turns[j] != (leanings[chains[j]] < -1e-9);
    return turns;
}
} // namespace detail

} // namespace funcge
