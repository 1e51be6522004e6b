#pragma once

#include <funcge/data/follow_up.hpp>
#include <funcge/networks/model.hpp>
#include <miracle/core/statistics/folds.hpp>
#include <miracle/core/statistics/outcome_scale.hpp>

namespace funcge {

/// The usable rows of some data, checked, and ready to be set up as a linear problem on any basis.
class TrainingSample {
public:
    /// The data must outlive it.
    TrainingSample(const Data& data, const Indices& rows, AnyLoss loss, Counted counted = Counted::linked)
        : data_(data), loss_(std::move(loss)), rows_(data.complete(rows)),
          outcome_(data.outcome.rows(rows_)) {
        scale_outcome();
        check_follow_up(data, rows_);
        Indices samples = data.samples_of(rows_);
        std::vector<bool> is_counted(sample_count(data.input));
        std::erase_if(samples, [&](Index sample) {
            const bool repeats = is_counted[sample];
            is_counted[sample] = true;
            return repeats;
        });
        if (outcome_.entries().empty()) // episodes repeat no event
            independent_share_ = static_cast<double>(samples.size()) / static_cast<double>(rows_.size());
        if (const auto* genes = std::get_if<Genes>(&data.input))
            blank_.projection.panel = Panel::fit(*genes, samples);
        if (const auto* calls = std::get_if<Genotypes>(&data.input))
            blank_.projection.panel = Panel::fit(*calls, samples, counted);
        if (is_functional()) find_positions();
        blank_.measure = data.measure;
        blank_.needs_whole_curves = is_functional() && std::ranges::none_of(samples, [&](Index sample) {
                                        return blank_.is_short(data.input, sample);
                                    });
    }

    const Indices& rows() const { return rows_; }
    bool is_functional() const {
        return !std::holds_alternative<Genes>(data_.input) && !std::holds_alternative<Genome>(data_.input);
    }
    Interval domain() const { return {blank_.positions.front(), blank_.positions.back()}; }

    /// Where the input was measured.
    const std::vector<double>& positions() const { return blank_.positions; }

    /// The most basis functions that the input can tell apart.
    Index resolution() const { return resolution_; }

    /// Each of rows()' unit: rows of one sample or one group share it.
    Indices units() const { return data_.units(rows_); }

    /// Each of rows()' fold, stratified by class or event.
    Indices folds(Index count, Random random) const {
        const std::vector<double>& flags = classes();
        const Indices strata = flags.empty() ? Indices(rows_.size()) : Indices(flags.begin(), flags.end());
        return miracle::assign_folds(units(), strata, count, random);
    }

    struct Setup {
        Model model; ///< still without a predictor
        LinearProblem problem;
    };

    Setup on(std::optional<AnyBasis> basis, const Execution& execution) const {
        require(!std::holds_alternative<Genome>(data_.input),
                "curves need one region's genotypes; fit_genome takes a whole genome");
        Model model = blank_;
        VectorXd norms;
        MatrixXd rough;
        if (basis) {
            norms = function_sizes(*basis);
            rough = normalised(norms.cwiseInverse().asDiagonal() * roughness(*basis, 2) *
                               norms.cwiseInverse().asDiagonal());
        }
        model.projection.basis = std::move(basis);
        const MatrixXd u = model.projection(data_.input, data_.samples_of(rows_), execution);
        const Variables exposures = take_rows(data_.exposures, rows_);
        const Variables covariates = take_rows(data_.covariates, rows_);
        model.standardisation = Standardisation::fit(u, norms, exposures, covariates);
        Design design =
            model.standardisation.apply(u, exposures, covariates, miracle::Coding::Unseen::refuse);
        if (rough.size() > 0 && design.size() > max_curve_coefficients)
            fail(design.inputs(), " basis functions for ", design.terms(), " curves are past the limit of ",
                 max_curve_coefficients, " coefficients");
        return {std::move(model),
                {std::move(design), outcome_, loss_, std::move(rough), {}, independent_share_}};
    }

private:
    static constexpr Index max_curve_coefficients = 6000;

    /// What the ridge measures each basis function against: its L2 norm, which penalises ∫ β². In a
    /// short series that would all but mute the first and last points, so there it is ∫ |ψ|.
    VectorXd function_sizes(const AnyBasis& basis) const {
        const Quadrature rule = product_rule(basis, basis);
        const MatrixXd values = basis_values(basis, rule.nodes);
        VectorXd sizes(values.cols());
        const double power = resolution_ <= short_series ? 1 : 2;
        for (Index j = 0; j < values.cols(); ++j) {
            double integral = 0;
            for (Index i = 0; i < values.rows(); ++i)
                if (values(i, j) != 0) integral += rule.weights[i] * std::pow(std::abs(values(i, j)), power);
            sizes[j] = std::max(1e-100, std::pow(integral, 1 / power));
        }
        return sizes;
    }

    /// The class or the event flag of each row; empty for other outcomes.
    const std::vector<double>& classes() const {
        return loss_.family().range == Range::flag ? outcome_.values() : outcome_.events();
    }

    void scale_outcome() {
        const miracle::OutcomeScale scale(loss_, outcome_, "the outcome");
        const auto ones = std::ranges::count(classes(), 1.0);
        const bool is_flag = loss_.family().range == Range::flag;
        if (ones == 1 || (is_flag && outcome_.size() - ones == 1))
            fail("a single ", is_flag ? "case or control" : "event", " is too little to fit");
        blank_.family = loss_.family();
        blank_.outcome_mean = scale.intercept;
        blank_.outcome_scale = scale.slope;
        outcome_ = scale.scaled(outcome_);
        loss_ = scale.loss;
    }

    /// Curves are reported at the measured positions, unless those are too few or too irregular.
    void find_positions() {
        std::vector<double> measured = measured_positions(data_.input);
        if (measured.size() < 2)
            fail("a curve needs at least two positions, and the input has ", measured.size());
        resolution_ = funcge::resolution(data_.input);
        const bool is_grid = !std::holds_alternative<Sequences>(data_.input) || measured.size() <= 1000;
        blank_.positions =
            measured.size() > 2 && is_grid ? measured : evenly_spaced(measured.front(), measured.back(), 201);
    }

    const Data& data_;
    AnyLoss loss_;
    Indices rows_;
    Outcome outcome_;
    Model blank_;
    Index resolution_ = 0;
    double independent_share_ = 1;
};

} // namespace funcge
