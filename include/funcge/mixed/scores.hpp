#pragma once

#include <funcge/mixed/null_model.hpp>

namespace funcge::detail {

/// A null model without one chromosome, as the tests of that chromosome's variants need it. A variant g has
/// the scores gᵀ residuals, and with C its near information, the information C^½ information_ratio C^½ and
/// the variance C^½ variance_ratio C^½.
class Scores {
public:
    const NullModel& null;
    Index chromosome;
    NearPrecision near;
    Information information;
    Tall residuals{}; ///< samples × terms: P y times each term, summed over the sample's rows
    MatrixXd information_ratio{};
    MatrixXd variance_ratio{};
    double freedom;           ///< of that variance
    bool holds_effect = true; ///< that variance was measured with the tested effect in the residuals

    /// The model must outlive it.
    Scores(const NullModel& model, Index without)
        : null(model), chromosome(without), near(model.near_without(without)),
          information(without < 0 ? model.information()
                                  : Information(model.study, near, model.terms, &model.information())),
          freedom(model.freedom()) {
        const Layout& layout = null.study.layout;
        const Execution& execution = null.study.execution;
        const Index terms = null.terms.cols();
        const Tall sums =
            collect(widened(null.residuals_without(without, near)), null.terms, layout.sample_of, execution);
        residuals = spaced_columns(sums, 0, lanes, terms);

        // The sandwich estimator, once for all variants: these residuals' products over what the model
        // expects.
        const MatrixXd squares = summed_products(residuals, residuals, terms);
        const MatrixXd root = matrix_power(null.exact_ratio, 0.5);
        MatrixXd dispersion = sandwich(
            product(matrix_power(null.exact_ratio, -0.5), matrix_power(information.of_typical(), -0.5, 1e-3)),
            squares);
        if (freedom < 3 * static_cast<double>(terms)) { // too few samples for more than its mean
            dispersion = dispersion.diagonal().mean() * MatrixXd::Identity(terms, terms);
            freedom = static_cast<double>(null.fixed.rows() - null.fixed.cols());
        }
        information_ratio = sandwich(null.marker_roots.asDiagonal(), null.exact_ratio);
        variance_ratio = sandwich(null.marker_roots.asDiagonal() * root,
                                  matrix_power(dispersion, 1, constants::least_dispersion));
    }
};

} // namespace funcge::detail
