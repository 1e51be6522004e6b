#pragma once

#include <funcge/basis/basis.hpp>
#include <funcge/data/chromosomes.hpp>
#include <funcge/family/families.hpp>

#include <memory>
#include <variant>

namespace funcge {

/// Values at positions that all samples share; `missing` marks a gap.
struct Curves {
    std::vector<double> positions;
    MatrixXd values; ///< samples × positions
};

/// One sample's values at its own positions.
struct Sequence {
    std::vector<double> positions;
    std::vector<double> values;
};
using Sequences = std::vector<Sequence>;

/// X(t) = coefficients · basis(t).
struct Expansions {
    AnyBasis basis;
    MatrixXd coefficients; ///< samples × basis functions
};

struct Callables {
    Interval domain;
    std::vector<std::function<double(double)>> functions;
};

struct Variant {
    double position;
    std::string counted; ///< the allele that a dosage counts; "0" if unknown
    std::string other;
    std::string id{};
};

/// Dosages from 0 to 2 along one chromosome; `missing` marks a failed call.
struct Genotypes {
    std::string chromosome;
    std::vector<Variant> variants;
    MatrixXd dosages;              ///< samples × variants
    std::vector<double> is_male{}; ///< as in a Genome
};

/// Scalar inputs, which make the model ScalarGE.
struct Genes {
    Names names;
    MatrixXd values; ///< samples × genes
};

/// Genotypes on any number of chromosomes, which need not fit in memory. It is the input of a scan.
struct Genome {
    /// Writes the variant's dosage for each sample; valid during the visit.
    using Reader = std::function<void(std::span<double>)>;
    using Visitor = std::function<void(const std::string& chromosome, const Variant&, const Reader&)>;

    Index samples;
    std::function<void(const Visitor&)> for_each; ///< goes through the variants, chromosome by chromosome
    /// 1, 0 or `missing` for each sample, for X and Y. Where it is not given, the calls tell.
    std::vector<double> is_male{};

    static Genome of(std::vector<Genotypes> chromosomes) {
        require(!chromosomes.empty(), "a genome needs a chromosome");
        const Index samples = chromosomes[0].dosages.rows();
        for (const Genotypes& one : chromosomes)
            require(one.dosages.rows() == samples && one.dosages.cols() == std::ssize(one.variants),
                    "chromosome ", one.chromosome,
                    " needs a row for each sample and a column for each variant");
        std::vector<double> is_male;
        for (const Genotypes& one : chromosomes)
            if (!one.is_male.empty()) is_male = one.is_male;
        return {
            samples,
            [all = std::make_shared<std::vector<Genotypes>>(std::move(chromosomes))](const Visitor& visit) {
                for (const Genotypes& one : *all)
                    for (Index j = 0; j < one.dosages.cols(); ++j)
                        visit(one.chromosome, one.variants[j], [&](std::span<double> out) {
                            std::ranges::copy(column(one.dosages, j), out.begin());
                        });
            },
            is_male};
    }
};

using Input = std::variant<Curves, Sequences, Expansions, Callables, Genotypes, Genes, Genome>;

/// Copies an xtensor array, or any other with shape() and (row, column), for the structs above.
template <class Array>
MatrixXd to_matrix(const Array& array) {
    require(array.shape().size() == 2, "the array has ", array.shape().size(), " axes, not 2");
    MatrixXd matrix(array.shape()[0], array.shape()[1]);
    for (Index r = 0; r < matrix.rows(); ++r)
        for (Index c = 0; c < matrix.cols(); ++c) matrix(r, c) = array(r, c);
    return matrix;
}

/// Likewise for an array of one axis, such as positions, an outcome or an exposure.
template <class Array>
std::vector<double> to_vector(const Array& array) {
    require(array.shape().size() == 1, "the array has ", array.shape().size(), " axes, not 1");
    return std::vector<double>(array.begin(), array.end());
}

namespace detail {
/// An input's values as samples × columns, with the number of columns that its labels call for.
/// Sequences and callables have none.
inline std::pair<const MatrixXd*, Index> table_of(const Input& input) {
    if (const auto* x = std::get_if<Curves>(&input)) return {&x->values, std::ssize(x->positions)};
    if (const auto* x = std::get_if<Expansions>(&input)) return {&x->coefficients, x->basis.size()};
    if (const auto* x = std::get_if<Genotypes>(&input)) return {&x->dosages, std::ssize(x->variants)};
    if (const auto* x = std::get_if<Genes>(&input)) return {&x->values, std::ssize(x->names)};
    return {};
}
} // namespace detail

inline Index sample_count(const Input& input) {
    if (const auto* sequences = std::get_if<Sequences>(&input)) return std::ssize(*sequences);
    if (const auto* callables = std::get_if<Callables>(&input)) return std::ssize(callables->functions);
    if (const auto* genome = std::get_if<Genome>(&input)) return genome->samples;
    return detail::table_of(input).first->rows();
}

/// Whether enough was measured in the sample: half of the positions or genes that all samples share,
/// or any point of a sequence of its own.
inline bool is_measured(const Input& input, Index sample) {
    if (const auto* sequences = std::get_if<Sequences>(&input))
        return !std::ranges::all_of((*sequences)[sample].values, is_missing);
    const MatrixXd* values = detail::table_of(input).first;
    if (values == nullptr || std::holds_alternative<Expansions>(input)) return true;
    Index gaps = 0;
    for (Index c = 0; c < values->cols(); ++c) gaps += is_missing((*values)(sample, c)) ? 1 : 0;
    return 2 * gaps <= values->cols();
}

/// Where a sample's curve has values; `missing` ends for an input whose samples cannot differ in that.
inline Interval measured_span(const Input& input, Index sample) {
    Interval span{missing, missing};
    const auto consider = [&](double position, double value) {
        if (is_missing(value)) return;
        span = is_missing(span.from) ? Interval{position, position}
                                     : Interval{std::min(span.from, position), std::max(span.to, position)};
    };
    if (const auto* curves = std::get_if<Curves>(&input))
        for (Index c = 0; c < curves->values.cols(); ++c)
            consider(curves->positions[c], curves->values(sample, c));
    if (const auto* sequences = std::get_if<Sequences>(&input))
        for (std::size_t k = 0; k < (*sequences)[sample].values.size(); ++k)
            consider((*sequences)[sample].positions[k], (*sequences)[sample].values[k]);
    return span;
}

/// Everything but `input` has one entry per row. A sample may have several rows.
struct Data {
    Input input;
    Outcome outcome{};      ///< not needed for prediction
    Variables exposures{};  ///< interact with the input
    Variables covariates{}; ///< adjust, and interact with the exposures
    Indices samples{};      ///< each row's sample in `input`; empty if row i is sample i
    Names groups{};         ///< rows of a group, like rows of a sample, share every fold
    std::string measure{};  ///< what a curve measures, if known; a model refuses another

    Index rows() const { return samples.empty() ? sample_count(input) : std::ssize(samples); }
    Indices samples_of(const Indices& positions) const {
        return samples.empty() ? positions : take(samples, positions);
    }

    /// Each of these rows' unit: rows of one sample or one group share it.
    Indices units(const Indices& positions) const {
        miracle::Units linked(std::ssize(positions));
        Names keys;
        for (const Index sample : samples_of(positions)) keys.push_back(std::to_string(sample));
        linked.link(keys);
        if (!groups.empty()) linked.link(take(groups, positions));
        return linked.numbers();
    }

    /// The usable rows, of which fitting needs ten.
    Indices complete(const Indices& positions) const {
        Indices kept = usable(positions, true);
        if (kept.size() < 10)
            fail("only ", kept.size(), " of ", positions.size(),
                 " rows are complete, and at least 10 are needed",
                 kept.size() < positions.size()
                     ? "; one has " + gap(*std::ranges::mismatch(positions, kept).in1, true)
                     : "");
        return kept;
    }

    /// Why a row cannot be used, or nothing.
    std::string gap(Index row, bool needs_outcome) const {
        if (needs_outcome && outcome.has_gap(row)) return "no outcome";
        for (const auto* variables : {&exposures, &covariates})
            for (const Variable& variable : *variables)
                if (variable.has_gap(row)) return "no value of '" + variable.name + "'";
        return is_measured(input, samples.empty() ? row : samples[row]) ? "" : "too few measured values";
    }

    Indices usable(Indices positions, bool needs_outcome) const {
        validate(needs_outcome);
        for (const Index row : positions) require(row >= 0 && row < rows(), "there is no row ", row);
        std::erase_if(positions, [&](Index row) { return !gap(row, needs_outcome).empty(); });
        return positions;
    }

    void validate(bool needs_outcome) const {
        if (const auto [values, labels] = detail::table_of(input); values != nullptr)
            require(values->cols() == labels && labels > 0, "the input has ", values->cols(), " columns for ",
                    labels, " positions or names; it needs a row for each sample");
        const auto require_length = [&](Index length, std::string_view what) {
            require(length == rows(), what, " has ", length, " values for ", rows(), " rows");
        };
        if (needs_outcome) require_length(outcome.size(), "the outcome");
        if (!groups.empty()) require_length(std::ssize(groups), "the grouping");
        Names names;
        for (const auto* variables : {&exposures, &covariates})
            for (const Variable& variable : *variables)
                require_length(variable.size(), names.emplace_back(variable.name));
        require(distinct(names).size() == names.size(), "a variable is given twice among ",
                examples(names, 20));
        for (const Index sample : samples)
            require(sample >= 0 && sample < sample_count(input), "there is no sample ", sample);

        if (const auto* sequences = std::get_if<Sequences>(&input))
            for (const Sequence& one : *sequences)
                require(one.positions.size() == one.values.size(),
                        "a sequence's positions and values differ in number");
    }
};

} // namespace funcge
