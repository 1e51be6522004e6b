#pragma once

#include <funcge/data/projection.hpp>
#include <funcge/inference/loci.hpp>

// Tests of "no effect anywhere" in one region, curve or list of genes.
namespace funcge {

struct TermTest {
    std::string term; ///< "main", or an exposure's name with all its levels
    double p;         ///< for an interaction, of one that no monotone rescaling of the outcome removes
    double p_given_scale = missing;
};

namespace detail {

inline Names term_names(const NullModel& null) {
    Names names{"main"};
    for (const Exposure& exposure : null.exposures) names.push_back(exposure.name);
    return names;
}

/// An input as the tests see it: variants and genes as they are, and a curve on fixed bases of 8 and 32
/// B-splines.
class TestedInput {
public:
    MatrixXd values; ///< the null model's rows × columns, centred

    TestedInput(const Data& data, const NullModel& null, const Execution& execution) : null_(null) {
        const Index limit = set_limit(null);
        if (const auto* calls = std::get_if<Genotypes>(&data.input)) {
            chromosome_ = calls->chromosome;
            const std::vector<double> positions = miracle::each_of(calls->variants, &Variant::position);
            const Indices counted = distinct(null.samples);
            for (const Index j : miracle::sorted_order(positions))
                variants_.emplace_back(calls->variants[j], column(calls->dosages, j), counted);
            values.resize(null.z.rows(), std::ssize(variants_));
            for (Index j = 0; j < values.cols(); ++j)
                values.col(j) = variants_[j].dosages(null.samples).cast<double>();
        } else if (const auto* genes = std::get_if<Genes>(&data.input)) {
            values =
                standardised(Panel::fit(*genes, distinct(null.samples)).values(data.input, null.samples));
        } else {
            is_curve_ = true;
            const std::vector<double> measured = measured_positions(data.input);
            const Index finest = resolution(data.input);
            values.resize(null.z.rows(), 0);
            for (const Index size :
                 distinct(Indices{std::min<Index>(8, finest), std::min<Index>(32, finest)})) {
                if (size > 8 &&
                    (size > limit || static_cast<double>(size * null.z.cols()) > null.evidence / 2))
                    break;
                const MatrixXd u =
                    centred_columns(Projection{{}, BSplines{}({measured.front(), measured.back()}, size)}(
                        data.input, null.samples, execution));
                values = side_by_side(values,
                                      u * (std::sqrt(static_cast<double>(u.size())) / (u.norm() + 1e-100)));
                ends_.push_back(values.cols());
            }
            return;
        }
        const Index sets = miracle::divide_up(values.cols(), limit);
        for (Index k = 1; k <= sets; ++k) ends_.push_back(k * values.cols() / sets);
        if (sets > 1 && !null.exposures.empty())
            strong_ = clear_columns(null.scales[0].frame.columns(values), null.scales[0].frame.residuals,
                                    std::min(100, static_cast<int>(null.evidence / 6)));
    }

    /// Also gives each significant term's locus, if the input is genotypes.
    std::vector<TermTest> test(std::vector<Locus>& loci, const Execution& execution) const {
        std::vector<std::vector<TermEvidence>> found(ends_.size());
        miracle::parallel_jobs(execution, std::ssize(ends_),
                               [&](Index k) { found[k] = test_set(null_, set(k)); });
        std::vector<TermTest> tests;
        for (const auto& name : term_names(null_)) {
            const Index term = std::ssize(tests);
            miracle::CombinedP p;
            miracle::CombinedP given;
            std::vector<double> singles;
            // A curve's sets are one input, so a link that shows on one basis is there on both.
            const bool is_linked = is_curve_ && std::ranges::any_of(found, [&](const auto& terms) {
                                       return terms[term].is_linked;
                                   });
            for (const auto& terms : found) {
                if (!is_linked || terms[term].is_linked) p.add(terms[term].p);
                given.add(terms[term].p_given_scale);
                for (const double single : terms[term].single_p)
                    singles.push_back(is_missing(single) ? 1 : single);
            }
            tests.push_back({name, is_missing(p.p()) ? 1 : p.p(), is_missing(given.p()) ? 1 : given.p()});
            if (variants_.empty() || tests.back().p >= 0.05) continue;
            const auto positions =
                miracle::each_of(variants_, [](const CentredVariant& one) { return one.variant.position; });
            const Index lead = miracle::sorted_order(singles)[0];
            quote_effects(loci.emplace_back(Locus{name,
                                                  chromosome_,
                                                  variants_[lead].variant,
                                                  peak_range(positions, singles),
                                                  tests.back().p,
                                                  0,
                                                  {}}),
                          null_, values.col(lead), term);
        }
        return tests;
    }

    /// For each column of z: how many times a fit understates an effect's error if it takes the polygenic
    /// part as known.
    VectorXd widening() const {
        const VectorXd polygenic = null_.polygenic_scores(MatrixXd());
        const Scale& scale = null_.scales[0];
        const VectorXd& factors = scale.frame.factors();
        const Projector fixed(factors.asDiagonal() * null_.fixed);
        Indices some;
        for (Index j = 0; j < values.cols(); j += miracle::divide_up(values.cols(), 64)) some.push_back(j);
        const double left =
            scale.loss.family().has_dispersion()
                ? fixed.residuals(scale.fitted.residuals / scale.unit - factors.cwiseProduct(polygenic))
                      .cwiseAbs2()
                      .mean()
                : 1;
        VectorXd ratios(null_.z.cols());
        for (Index k = 0; k < ratios.size(); ++k) {
            const MatrixXd x = column_products(values(every, some), null_.z.col(k));
            ratios[k] = scale.inflations[k] * fixed.residuals(factors.asDiagonal() * x).squaredNorm() /
                        (left * scale.frame.columns(x).squaredNorm() + 1e-100);
        }
        return ratios.cwiseMax(1).cwiseSqrt();
    }

private:
    InputSet set(Index k) const {
        const Index first = k == 0 ? 0 : ends_[k - 1];
        InputSet found{values.middleCols(first, ends_[k] - first), {}, {}, values(every, strong_)};
        for (Index j = first; j < ends_[k] && !variants_.empty(); ++j) {
            found.positions.push_back(variants_[j].variant.position);
            found.frequencies.push_back(variants_[j].frequency);
        }
        return found;
    }

    const NullModel& null_;
    bool is_curve_ = false;
    std::string chromosome_;
    std::vector<CentredVariant> variants_;
    Indices ends_;   ///< of each set, in `values`
    Indices strong_; ///< the columns with clear main effects
};

} // namespace detail

/// The main effect, and each exposure's interaction given everything else. The kinship should not come from
/// the tested region.
inline std::vector<TermTest> test_terms(const Data& data, const AnyLoss& loss = SquaredError{},
                                        std::shared_ptr<const Kinship> kinship = {},
                                        const Execution& execution = {}) {
    const NullModel null(data, sequence(data.rows()), loss, std::move(kinship), execution);
    std::vector<Locus> loci;
    return detail::TestedInput(data, null, execution).test(loci, execution);
}

/// The data with the polygenic part of these rows' outcomes taken out, so that a fit finds the input's own
/// effects.
inline Data allowing_for(std::shared_ptr<const Kinship> kinship, Data data, const Indices& rows,
                         const AnyLoss& loss = SquaredError{}, const Execution& execution = {}) {
    if (!kinship) return data;
    const NullModel null(data, rows, loss, std::move(kinship), execution, false);
    data.outcome =
        detail::without_polygenes(null, data.outcome, detail::TestedInput(data, null, execution).values);
    return data;
}

} // namespace funcge
