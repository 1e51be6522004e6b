#pragma once

#include <funcge/loss/survival.hpp>
#include <funcge/predictor.hpp>
#include <funcge/projection.hpp>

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
    /// A level of an exposure or covariate that training never saw is refused by default.
    miracle::Coding::Unseen unseen_levels = miracle::Coding::Unseen::refuse;
    Execution execution{};
};

/// A fitted FuncGE or ScalarGE model. Its const functions may run concurrently.
struct Model {
    Family family = Family::gaussian;
    Projection projection;
    Standardisation standardisation;
    Predictor predictor;
    double outcome_mean = 0; ///< a trait is fitted in standard units
    double outcome_scale = 1;
    BaselineHazard baseline{}; ///< Cox only
    Effects effects{};
    std::vector<double> positions{}; ///< where the curves are reported

    /// For each row: the mean, the logit or the log hazard; `missing` where Data::gap gives a reason.
    VectorXd scores(const Data& data, const PredictOptions& options = {}) const {
        const Indices asked = options.rows.empty() ? sequence(data.rows()) : options.rows;
        const Indices rows = data.usable(asked, false);
        const Design design = standardisation.apply(
            projection(data.input, data.samples_of(rows), options.execution), take_rows(data.exposures, rows),
            take_rows(data.covariates, rows), options.unseen_levels);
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
            if (family == Family::binary && !is_missing(value)) value = miracle::sigmoid(value);
        return values;
    }

    /// rows × times: the probability of no event until then.
    MatrixXd survival(const Data& data, const std::vector<double>& times,
                      const PredictOptions& options = {}) const {
        require(family == Family::cox, "only a Cox model has survival curves");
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
        return outer_product(basis_values(*projection.basis, at), effects.coefficients);
    }

    /// positions or genes × terms.
    MatrixXd reported_effects() const {
        return projection.basis ? curves(positions) : MatrixXd(effects.coefficients.transpose());
    }
};

/// Undoes the centring and scaling of a design's coefficients.
inline Effects in_data_units(const Model& model, const VectorXd& coefficients) {
    const Standardisation& scaling = model.standardisation;
    const Index terms = scaling.exposure_scales.size() + 1;
    const Index covariates = scaling.covariate_scales.size();
    // Rows are 1 and the exposures; columns are 1, the covariates and the inputs.
    MatrixXd table = model.outcome_scale *
                     Eigen::Map<const MatrixXd>(coefficients.data(), terms, coefficients.size() / terms);
    const VectorXd exposure_means = scaling.exposures.means();
    const VectorXd covariate_means = scaling.covariates.means();
    for (Index k = 1; k < terms; ++k) {
        table.row(k) /= scaling.exposure_scales[k - 1];
        table.row(0) -= exposure_means[k - 1] * table.row(k);
    }
    for (Index c = 0; c + 1 < table.cols(); ++c) {
        table.col(c + 1) /=
            c < covariates ? scaling.covariate_scales[c] : scaling.input_scales[c - covariates];
        table.col(0) -=
            (c < covariates ? covariate_means[c] : scaling.input_means[c - covariates]) * table.col(c + 1);
    }
    table(0, 0) += model.outcome_mean;
    table = (table.array().abs() < 1e-90).select(0, table); // of constant columns

    Effects effects{scaling.exposures.column_names(),
                    table.rightCols(scaling.input_means.size()),
                    {"intercept"},
                    Eigen::Map<const VectorXd>(table.data(), terms * (covariates + 1))};
    effects.scalar_names.insert(effects.scalar_names.end(), effects.terms.begin(), effects.terms.end());
    for (const auto& covariate : scaling.covariates.column_names()) {
        effects.scalar_names.push_back(covariate);
        for (const auto& exposure : effects.terms)
            effects.scalar_names.push_back(concat(covariate, ":", exposure));
    }
    effects.terms.insert(effects.terms.begin(), "main");
    return effects;
}

} // namespace funcge
