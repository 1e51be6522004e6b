#pragma once

#include <miracle/autoencoder/sample_space.hpp>
#include <miracle/rules/label.hpp>

namespace miracle {

/// The scale on which a trait without negative values is linear in the sites: logarithmic up to a knot and
/// linear from there, as Horvath (2013) took age to be.
struct TraitLink {
    double knot = 0;   ///< 0 leaves the trait as it is
    double offset = 0; ///< added before the logarithm
    bool is_non_negative = false;

    double operator()(double trait) const {
        return knot == 0 || trait >= knot
                   ? trait
                   : knot + (knot + offset) * std::log((trait + offset) / (knot + offset));
    }

    double inverse(double link) const {
        const double trait = knot == 0 || link >= knot
                                 ? link
                                 : (knot + offset) * std::exp((link - knot) / (knot + offset)) - offset;
        return is_non_negative ? std::max(0.0, trait) : trait;
    }
};

namespace detail {
/// The link under which ridge regression has the least held-out absolute error. `data` holds the trait
/// itself.
inline TraitLink choose_link(const SampleSpace& space, const RuleData& data, const Execution& execution) {
    // In means of the trait. Horvath's knot and offset are about 1/2 and 1/40 of a mean age.
    constexpr std::array knots{0.0, 0.35, 0.5, 0.7, 1.0, 2.0, 8.0};
    constexpr double offset = 0.025;
    constexpr std::array penalties{3.0, 0.3, 0.03}; // relative to a sample's mean squared length
    const Values trait = data.label.outcome().values();
    if (as_vector(trait).minCoeff() < 0) return {};
    const auto links = each_of(knots, [&](double knot) {
        return TraitLink{knot * mean(trait), offset * mean(trait), true};
    });
    Eigen::MatrixXd linked(std::ssize(trait), std::ssize(links));
    for (Index k = 0; k < linked.cols(); ++k) linked.col(k) = as_vector(trait).unaryExpr(links[k]);

    const Eigen::MatrixXd z = data.within_strata(space.coordinates);
    std::vector<Eigen::MatrixXd> errors(data.folds, Eigen::MatrixXd::Zero(penalties.size(), linked.cols()));
    parallel_jobs(execution, data.folds, [&](Index f) {
        const Split split = data.split(f);
        const Eigen::MatrixXd own = centred_columns(z(split.kept, every));
        const Eigen::MatrixXd others =
            z(split.held_out, every).rowwise() - z(split.kept, every).colwise().mean().eval();
        const Eigen::MatrixXd moments = symmetric_product(own, own);
        const Eigen::MatrixXd products = cross_product(own, linked(split.kept, every));
        for (Index p = 0; p < std::ssize(penalties); ++p) {
            Eigen::MatrixXd system = moments;
            system.diagonal().array() +=
                penalties[p] * moments.trace() / static_cast<double>(own.rows()) + 1e-9;
            const Eigen::MatrixXd found = product(others, solve_symmetric(system, products));
            for (Index k = 0; k < found.cols(); ++k) {
                const double centre = linked(split.kept, k).mean();
                for (Index i = 0; i < found.rows(); ++i)
                    errors[f](p, k) +=
                        std::abs(links[k].inverse(centre + found(i, k)) - trait[split.held_out[i]]);
            }
        }
    });
    for (Index f = 1; f < data.folds; ++f) errors[0] += errors[f];
    Index best = 0;
    errors[0].colwise().minCoeff().minCoeff(&best);
    return links[best];
}
} // namespace detail

} // namespace miracle
