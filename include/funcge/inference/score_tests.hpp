#pragma once

#include <funcge/data/projection.hpp>
#include <funcge/data/sexes.hpp>
#include <funcge/inference/stepwise.hpp>
#include <funcge/mixed/polygenes.hpp>

// Tests of "no effect anywhere" in one region, curve or list of genes.
namespace funcge {

struct TermTest {
    std::string term; ///< "main", or an exposure's name with all its levels
    double p;         ///< for an interaction, of one that no monotone rescaling of the outcome removes
    double p_given_scale = missing;
};

namespace detail {

/// The sexes, if the input is genotypes on X or beside it.
inline std::vector<double> males_for(const Input& input) {
    const auto* calls = std::get_if<Genotypes>(&input);
    const Inheritance inheritance =
        calls != nullptr ? inheritance_of(calls->chromosome, true) : Inheritance::autosomal;
    if (inheritance != Inheritance::x_linked && inheritance != Inheritance::pseudoautosomal) return {};
    SexCalls sexes(calls->dosages.rows());
    for (Index j = 0; j < calls->dosages.cols(); ++j) sexes.add(inheritance, column(calls->dosages, j));
    return sexes.males(calls->is_male);
}

/// An input as the tests see it: variants and genes as they are, and a curve on fixed bases of 8 and 32
/// B-splines.
class TestedInput {
public:
    Study study;

    TestedInput(const Data& data, const Indices& rows, const AnyLoss& loss,
                std::shared_ptr<const Kinship> kinship, const Execution& execution)
        : study(data, rows, loss, {std::move(kinship), execution, males_for(data.input)}) {
        const Indices& samples = study.layout.samples;
        if (const auto* calls = std::get_if<Genotypes>(&data.input)) {
            chromosome_ = calls->chromosome;
            for (const Index j : miracle::sorted_order(miracle::each_of(calls->variants, &Variant::position)))
                variants_.emplace_back(calls->variants[j], column(calls->dosages, j), samples);
            values_.resize(std::ssize(samples), std::ssize(variants_));
            for (Index j = 0; j < values_.cols(); ++j) values_.col(j) = variants_[j].dosages.cast<double>();
        } else if (const auto* genes = std::get_if<Genes>(&data.input)) {
            values_ = Panel::fit(*genes, samples).values(data.input, samples);
            deviations_ = as_vector(miracle::each_of(
                sequence(values_.cols()), [&](Index j) { return standard_deviation(column(values_, j)); }));
            values_ = standardised(values_);
        } else {
            project_curves(data.input);
            return;
        }
        const Index sets = miracle::divide_up(values_.cols(), constants::largest_set);
        for (Index k = 1; k <= sets; ++k) ends_.push_back(k * values_.cols() / sets);
    }

    const MatrixXd& values() const { return values_; }
    /// Of each gene, before it was standardised.
    const VectorXd& deviations() const { return deviations_; }
    std::vector<double> positions() const {
        return miracle::each_of(variants_, [](const CodedVariant& one) { return one.variant.position; });
    }
    /// Whether there is anything for without_polygenes() to take out.
    bool has_polygenes() const { return study.layout.kinship || !study.hidden_columns.empty(); }

    /// For genotypes, it also gives each significant term's loci, and each term's p at every variant.
    std::vector<TermTest> test(const Tester& plain, std::vector<Locus>& loci,
                               std::vector<std::vector<double>>& variant_p) const {
        const std::vector<InputSet> all = sets();
        const auto evidence_of = [&](const Tester& tester, bool has_main_effect) {
            std::vector<SetEvidence> found(all.size());
            miracle::parallel_jobs(study.execution, std::ssize(all),
                                   [&](Index k) { found[k] = tester.test(all[k], has_main_effect); });
            return found;
        };
        const std::vector<SetEvidence> unadjusted = evidence_of(plain, false);
        std::vector<TermTest> tests;
        for (const auto& name : term_names(study)) {
            const Index term = std::ssize(tests);
            const auto [columns, main] =
                term > 0 ? adjusting_columns(plain.scores(), term) : std::pair(MatrixXd(), Index{0});
            miracle::CombinedP p;
            miracle::CombinedP given;
            const std::vector<SetEvidence> adjusted =
                columns.cols() > 0
                    ? evidence_of(Tester(study, columns, main), tests[0].p < constants::main_effect_p)
                    : unadjusted;
            for (const SetEvidence& found : adjusted) {
                p.add(found.terms[term].p);
                given.add(found.terms[term].p_given_scale);
            }
            tests.push_back({name, is_missing(p.p()) ? 1 : p.p(), is_missing(given.p()) ? 1 : given.p()});
            if (variants_.empty()) continue;
            std::vector<TestedSet> tested;
            variant_p.emplace_back();
            for (std::size_t k = 0; k < adjusted.size(); ++k) {
                tested.push_back({0, variants_of(k), &adjusted[k]});
                append(variant_p.back(), adjusted[k].terms[term].single_p);
            }
            if (tests.back().p < 0.05)
                append(loci, Stepwise(plain, tested, term, 0.05)
                                 .loci(name, chromosome_, 0, tests.back().p, positions()));
        }
        return tests;
    }

    /// The outcome without its polygenic part, which is predicted with the input's clear effects held out of
    /// it.
    Outcome without_polygenes(const Scores& scores, const Outcome& outcome) const {
        const MatrixXd x = column_products(rows_of(values_, study.layout.sample_of), study.z);
        return detail::without_polygenes(scores, outcome, columns_of(x, clear_columns(scores, x, 20)));
    }

private:
    void project_curves(const Input& input) {
        const std::vector<double> measured = measured_positions(input);
        const Index finest = resolution(input);
        values_.resize(study.layout.size(), 0);
        for (const Index size : distinct(Indices{std::min<Index>(8, finest), std::min<Index>(32, finest)})) {
            if (size > 8 && static_cast<double>(size * study.z.cols()) > study.evidence / 2) break;
            const MatrixXd u =
                centred_columns(Projection{{}, BSplines{}({measured.front(), measured.back()}, size)}(
                    input, study.layout.samples, study.execution));
            values_ =
                side_by_side(values_, u * (std::sqrt(static_cast<double>(u.size())) / (u.norm() + 1e-100)));
            ends_.push_back(values_.cols());
        }
    }

    /// Of one set; none if the input is not genotypes.
    std::vector<const CodedVariant*> variants_of(std::size_t set) const {
        std::vector<const CodedVariant*> own;
        for (Index j = set == 0 ? 0 : ends_[set - 1]; j < ends_[set] && !variants_.empty(); ++j)
            own.push_back(&variants_[j]);
        return own;
    }

    /// Inputs other than variants come twice: as they are, and as standardised principal components.
    std::vector<InputSet> sets() const {
        std::vector<InputSet> all;
        for (std::size_t k = 0; k < ends_.size(); ++k) {
            const Index first = k == 0 ? 0 : ends_[k - 1];
            const MatrixXd x = values_.middleCols(first, ends_[k] - first);
            all.push_back(variants_.empty() ? InputSet::of(x) : InputSet::of(variants_of(k), 1));
            if (!variants_.empty()) continue;
            const MatrixXd components = product(x, miracle::Spectrum(cross_product(x, x)).whitening(1e-3));
            if (components.cols() > 1) all.push_back(InputSet::of(components));
        }
        return all;
    }

    /// The input's clear main effects, or all of them if they are few, with their number; and then its clear
    /// interactions with other exposures. A variant with gaps is none of them: where it is missing, its
    /// neighbours would stand in for it.
    std::pair<MatrixXd, Index> adjusting_columns(const Scores& scores, Index term) const {
        Indices whole = sequence(values_.cols());
        std::erase_if(whole, [&](Index j) { return !variants_.empty() && variants_[j].has_gaps(); });
        const Indices ends = scores.null.term_ends();
        Indices others = sequence(study.z.cols());
        others.erase(others.begin() + ends[term - 1], others.begin() + ends[term]);
        const MatrixXd x = column_products(columns_of(study.z, others),
                                           rows_of(columns_of(values_, whole), study.layout.sample_of));
        if (x.cols() == 0) return {x, 0};
        const Index most = most_adjusting(study);
        Indices clear = distinct(clear_columns(scores, x, most));
        // Under a curved link a faint main effect that is left out would pass for an interaction.
        if (!clear.empty() && clear[0] < std::ssize(whole) && std::ssize(whole) <= most)
            append(clear, sequence(std::ssize(whole)));
        clear = distinct(clear);
        return {standardised(columns_of(x, clear)),
                std::ranges::lower_bound(clear, std::ssize(whole)) - clear.begin()};
    }

    VectorXd deviations_;
    MatrixXd values_; ///< the study's samples × inputs, centred
    std::string chromosome_;
    std::vector<CodedVariant> variants_;
    Indices ends_; ///< of each set, in `values_`
};

} // namespace detail

/// The main effect, and each exposure's interaction given everything else. The kinship should not come from
/// the tested region.
inline std::vector<TermTest> test_terms(const Data& data, const AnyLoss& loss = SquaredError{},
                                        std::shared_ptr<const Kinship> kinship = {},
                                        const Execution& execution = {}) {
    const detail::TestedInput input(data, sequence(data.rows()), loss, std::move(kinship), execution);
    std::vector<Locus> loci;
    std::vector<std::vector<double>> variant_p;
    return input.test(detail::Tester(input.study, false), loci, variant_p);
}

/// The data with the polygenic part of these rows' outcomes taken out, so that a fit finds the input's own
/// effects.
inline Data allowing_for(std::shared_ptr<const Kinship> kinship, Data data, const Indices& rows,
                         const AnyLoss& loss = SquaredError{}, const Execution& execution = {}) {
    if (!kinship && detail::males_for(data.input).empty()) return data;
    const detail::TestedInput input(data, rows, loss, std::move(kinship), execution);
    const detail::NullModel null(input.study, input.study.fixed, input.study.fitted, false);
    data.outcome = input.without_polygenes(detail::Scores(null, -1), data.outcome);
    return data;
}

} // namespace funcge
