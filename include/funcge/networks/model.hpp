#pragma once

#include <funcge/data/projection.hpp>
#include <funcge/data/standardisation.hpp>
#include <funcge/networks/predictor.hpp>

namespace funcge {

/// The model's effects in the data's own units: the score is about
/// Σ γ_k z_k + ∫ X β₀ + Σ z_k ∫ X β_k + the covariates' terms. β₀ thus holds where every exposure is 0,
/// or at its first level.
struct Effects {
    Names terms;           ///< "main", then each exposure's column
    MatrixXd coefficients; ///< terms × inputs: θ on the basis, or each gene's effect
    Names scalar_names;    ///< "intercept", exposures, covariates and their products
    VectorXd scalars;
};

struct PredictOptions {
    Indices rows{}; ///< empty: all
    /// By default, a level that training never saw is refused, and so are data in another unit or on a
    /// shorter range.
    miracle::Coding::Unseen unseen_levels = miracle::Coding::Unseen::refuse;
    Execution execution{};
};

/// A fitted FuncGE or ScalarGE model. Its const functions may run concurrently.
struct Model {
    Family family = Family::gaussian;
    Projection projection;
    Standardisation standardisation;
    Predictor predictor;
    double outcome_mean = 0; ///< these two undo the family's scaling of the outcome
    double outcome_scale = 1;
    miracle::BaselineHazard baseline{}; ///< Cox only
    Effects effects{};
    std::vector<double> positions{}; ///< where the curves are reported
    std::string measure{};           ///< see Data
    bool needs_whole_curves = false; ///< every curve in training reached both ends

    /// For each row: the mean, the logit or the log hazard; `missing` where Data::gap gives a reason.
    VectorXd scores(const Data& data, const PredictOptions& options = {}) const {
        const Indices asked = options.rows.empty() ? sequence(data.rows()) : options.rows;
        const Indices rows = data.usable(asked, false);
        const Design design = design_of(data, rows, options);
        if (options.unseen_levels == miracle::Coding::Unseen::refuse)
            require_like_training(data, rows, design);
        const VectorXd found = predictor.scores(design);
        VectorXd all = VectorXd::Constant(std::ssize(asked), missing);
        for (Index i = 0, next = 0; i < all.size() && next < found.size(); ++i)
            if (asked[i] == rows[next]) all[i] = outcome_mean + outcome_scale * found[next++];
        return all;
    }

    /// The mean, the probability or the log hazard, in the order of the rows.
    VectorXd predict(const Data& data, const PredictOptions& options = {}) const {
        VectorXd values = scores(data, options);
        for (double& value : values)
            if (!is_missing(value)) value = family.response(value);
        return values;
    }

    /// rows × times: the probability of no event until then.
    MatrixXd survival(const Data& data, const std::vector<double>& times,
                      const PredictOptions& options = {}) const {
        require(family.range == Range::time, "only a Cox model has survival curves");
        const VectorXd hazards = scores(data, options);
        MatrixXd curves(hazards.size(), std::ssize(times));
        for (Index t = 0; t < curves.cols(); ++t)
            for (Index i = 0; i < curves.rows(); ++i)
                curves(i, t) = is_missing(hazards[i]) ? missing : baseline.survival(hazards[i], times[t]);
        return curves;
    }

    /// positions × terms: each β_k(t).
    MatrixXd curves(Values at) const {
        if (!projection.basis) throw std::invalid_argument("a model of scalar genes has no curves");
        return product_transposed(basis_values(*projection.basis, at), effects.coefficients);
    }

    /// The first of effects.scalars that means something: a log hazard has no intercept.
    Index first_scalar() const { return family.range == Range::time ? 1 : 0; }

    /// For complete rows, in the data's units: the linear score that `effects` describe, and its genetic
    /// part.
    std::pair<VectorXd, VectorXd> linear_parts(const Data& data, const Indices& rows,
                                               const Execution& execution = {}) const {
        const Design design = design_of(data, rows, {.execution = execution});
        const VectorXd b = outcome_scale * predictor.effective_coefficients(design);
        const VectorXd all = design.times(b);
        return {all, all - product(design.base, b.head(design.base.cols()))};
    }

    /// positions, genes or a whole genome's variants × terms.
    MatrixXd reported_effects() const {
        if (!projection.genome.empty())
            return product_transposed(projection.genome.weights, effects.coefficients);
        return projection.basis ? curves(positions) : MatrixXd(effects.coefficients.transpose());
    }

    /// Whether a sample's curve stops short of the model's range.
    bool is_short(const Input& input, Index sample) const {
        const double length = measured_span(input, sample).length();
        return !is_missing(length) && length < 0.995 * (positions.back() - positions.front());
    }

private:
    Design design_of(const Data& data, const Indices& rows, const PredictOptions& options) const {
        return standardisation.apply(projection(data.input, data.samples_of(rows), options.execution),
                                     take_rows(data.exposures, rows), take_rows(data.covariates, rows),
                                     options.unseen_levels);
    }

    void require_like_training(const Data& data, const Indices& rows, const Design& design) const {
        constexpr double far = 6; // standard deviations
        standardisation.exposures.require_like_training(take_rows(data.exposures, rows));
        standardisation.covariates.require_like_training(take_rows(data.covariates, rows));
        if (!measure.empty() && !data.measure.empty() && measure != data.measure)
            fail("the model was trained on curves of '", measure, "', not '", data.measure,
                 "'; if they are the same, rename the column");
        for (const Index sample : needs_whole_curves ? data.samples_of(rows) : Indices{})
            if (const Interval span = measured_span(data.input, sample); is_short(data.input, sample))
                fail("the curve of sample number ", sample + 1, " runs only from ", span.from, " to ",
                     span.to, ", and all those in training ran from ", positions.front(), " to ",
                     positions.back(), "; fit the model again on the shorter range");
        const VectorXd sizes = design.u.rowwise().norm() / std::sqrt(static_cast<double>(design.inputs()));
        if (const double usual = miracle::median({sizes.begin(), sizes.end()});
            rows.size() >= 5 && projection.panel.variants.empty() && usual > far)
            fail("the input lies about ", std::round(usual),
                 " standard deviations from that in training; give it in the same unit");
    }
};

/// Undoes the centring and scaling of a design's coefficients.
inline Effects in_data_units(const Model& model, const VectorXd& coefficients) {
    const Standardisation& scaling = model.standardisation;
    const Index terms = scaling.exposure_scales.size() + 1;
    const Index covariates = scaling.covariate_scales.size();
    // Rows are 1 and the exposures; columns are 1, the covariates and the inputs.
    MatrixXd table(terms, coefficients.size() / terms);
    for (Index i = 0; i < table.size(); ++i) table(i) = model.outcome_scale * coefficients[i];
    const VectorXd exposure_means = scaling.exposures.means();
    const VectorXd covariate_means = scaling.covariates.means();
    for (Index c = 0; c < table.cols(); ++c) {
        for (Index k = 1; k < terms; ++k) {
            table(k, c) /= scaling.exposure_scales[k - 1];
            table(0, c) -= exposure_means[k - 1] * table(k, c);
        }
        const Index input = c - 1 - covariates;
        for (Index k = 0; c > 0 && k < terms; ++k) {
            table(k, c) /= input < 0 ? scaling.covariate_scales[c - 1] : scaling.input_scales[input];
            table(k, 0) -= (input < 0 ? covariate_means[c - 1] : scaling.input_means[input]) * table(k, c);
        }
    }
    table(0, 0) += model.outcome_mean;
    for (double& effect : std::span(table.data(), table.size()))
        if (std::abs(effect) < 1e-80 * model.outcome_scale) effect = 0; // of constant columns

    Effects effects{scaling.exposures.column_names(),
                    table.rightCols(scaling.input_means.size()),
                    {"intercept"},
                    table.leftCols(covariates + 1).reshaped()};
    append(effects.scalar_names, effects.terms);
    for (const auto& covariate : scaling.covariates.column_names()) {
        effects.scalar_names.push_back(covariate);
        for (const auto& exposure : effects.terms)
            effects.scalar_names.push_back(concat(covariate, ":", exposure));
    }
    effects.terms.insert(effects.terms.begin(), "main");
    return effects;
}

} // namespace funcge
