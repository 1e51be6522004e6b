#pragma once

#include <funcge/data/follow_up.hpp>
#include <funcge/mixed/layout.hpp>
#include <funcge/mixed/linearisation.hpp>
#include <miracle/core/statistics/outcome_scale.hpp>

namespace funcge::detail {

struct StudyOptions {
    std::shared_ptr<const Kinship> kinship{};
    Execution execution{};
    std::vector<double> is_male{}; ///< of each sample, if sex is to be a covariate
    Index most_exact_rows = constants::most_exact_rows;
};

/// One outcome's complete rows, in their layout's order, with all that its null models share.
class Study {
public:
    Execution execution;
    Layout layout;
    miracle::OutcomeScale scaling; ///< has the loss, and the slope from `outcome` to the data's units
    Outcome outcome;
    double evidence; ///< the number of outcomes, or of the rarer kind
    std::vector<Exposure> exposures{};
    MatrixXd z{};                         ///< 1, and the exposures' columns
    VectorXd z_at_origin{};               ///< where the exposures are zero or at their reference
    std::vector<double> between_shares{}; ///< of each exposure's variance, between samples
    MatrixXd terms{}; ///< what a variant is multiplied with: z, and the covariates that go with it
    MatrixXd fixed{};
    Indices hidden_columns{};    ///< those of `fixed` for sex and ancestry, which the data do not name
    Index straight_columns = 0;  ///< the first of `fixed`: z, and the covariates' products with it
    MatrixXd variance_columns{}; ///< the noise's log variance is linear in these, which lie within ±1
    Linearisation fitted{};

    Study(const Data& data, const Indices& wanted, const AnyLoss& loss, const StudyOptions& options)
        : execution(options.execution), layout(data, checked_rows(data, wanted, loss), options.kinship,
                                               term_count(data, wanted), execution, options.most_exact_rows),
          scaling(loss, data.outcome.rows(layout.rows), "the outcome"),
          outcome(scaling.scaled(data.outcome.rows(layout.rows))), evidence(outcome.count()) {
        if (const double ones = miracle::sum(outcome.values()); loss.family().range == Range::flag)
            evidence = std::min(ones, evidence - ones);
        evidence = std::min(evidence, static_cast<double>(layout.size()));

        const Variables given = take_rows(data.exposures, layout.rows);
        const Variables adjusting = take_rows(data.covariates, layout.rows);
        z = MatrixXd::Ones(layout.row_count(), 1);
        z_at_origin.setOnes(1);
        for (const Variable& variable : given) add_exposure(variable);
        Standardisation::fit(as_vector(evenly_spaced(0, 1, z.rows())), {}, given,
                             adjusting); // for its checks
        covariates_ = standardised(
            miracle::Coding::fit(adjusting).encode(adjusting, z.rows(), miracle::Coding::Unseen::refuse));
        fixed = fixed_columns(given, exposures, z, covariates_, evidence);
        straight_columns = z.cols() * (1 + covariates_.cols());
        if (const MatrixXd sex = sex_column(options.is_male); sex.cols() > 0) adjust_for(sex);
        fitted = Linearisation::of(fixed, outcome, scaling.loss);
        // Under a link a random effect is linearised, which fails where whole populations differ in risk.
        if (const MatrixXd axes =
                is_linear() ? MatrixXd() : ancestry_behind(fitted.residuals.cwiseProduct(fitted.roots));
            axes.cols() > 0) {
            adjust_for(axes);
            fitted = Linearisation::of(fixed, outcome, scaling.loss);
        }
        terms = side_by_side(z, exposures_from_covariates());
        set_variance_columns();
    }

    Family family() const { return scaling.loss.family(); }
    bool is_linear() const { return family().scaling == miracle::OutcomeScaling::standardise; }

    /// Each row's sex, centred; no column if the exposures and covariates hold it already.
    MatrixXd sex_column(const std::vector<double>& is_male) const {
        if (is_male.empty()) return {z.rows(), 0};
        const MatrixXd sex = standardised(as_vector(take(take(is_male, layout.samples), layout.sample_of)));
        return sex.leftCols(Projector(side_by_side(z, covariates_)).residuals(sex).squaredNorm() >
                                    0.1 * sex.squaredNorm()
                                ? 1
                                : 0);
    }

private:
    static Indices checked_rows(const Data& data, const Indices& wanted, const AnyLoss& loss) {
        Indices rows = data.complete(wanted);
        miracle::check_outcome(loss.family(), data.outcome.rows(rows), "the outcome");
        check_follow_up(data, rows);
        return rows;
    }

    static Index term_count(const Data& data, const Indices& wanted) {
        return 1 + miracle::Coding::fit(take_rows(data.exposures, data.complete(wanted))).width();
    }

    void add_exposure(const Variable& variable) {
        const Exposure& exposure = exposures.emplace_back(variable);
        z = side_by_side(z, exposure.columns);
        z_at_origin = side_by_side(z_at_origin.transpose(), -exposure.means.transpose()).transpose();
        double between = 0;
        for (Index s = 0; s < layout.size(); ++s) {
            const auto own = exposure.columns.middleRows(
                layout.sample_starts[s], layout.sample_starts[s + 1] - layout.sample_starts[s]);
            between += own.colwise().sum().squaredNorm() / static_cast<double>(own.rows());
        }
        between_shares.push_back(between / exposure.columns.squaredNorm());
    }

    void adjust_for(const MatrixXd& columns) {
        covariates_ = side_by_side(covariates_, columns);
        for (Index k = 0; k < columns.cols() * z.cols(); ++k) hidden_columns.push_back(fixed.cols() + k);
        fixed = side_by_side(fixed, standardised(column_products(columns, z)));
    }

    /// Those of kinship's first axes that go with these centred values.
    MatrixXd ancestry_behind(const VectorXd& values) const {
        if (!layout.kinship) return {z.rows(), 0};
        const MatrixXd axes = standardised(rows_of(
            doubles(layout.kinship->axes().leftCols(std::min<Index>(4, layout.kinship->axes().cols()))),
            layout.sample_of));
        const auto is_unrelated = [&](Index k) {
            const VectorXd parts = axes.col(k).cwiseProduct(values);
            return std::abs(parts.sum()) <= constants::clear_z * parts.norm();
        };
        if (std::ranges::all_of(sequence(axes.cols()), is_unrelated)) return {z.rows(), 0};
        Indices found = layout.kinship->ancestral_axes(axes.cols());
        std::erase_if(found, is_unrelated);
        return columns_of(axes, found);
    }

    /// A variant that interacts with a covariate seems to interact with any exposure that goes with it
    /// (Keller 2014). So the exposures' fitted values are terms too: the canonical variates that are clear.
    MatrixXd exposures_from_covariates() const {
        if (z.cols() == 1 || covariates_.cols() == 0) return {z.rows(), 0};
        const MatrixXd sources = orthonormal(covariates_);
        const MatrixXd across = cross_product(sources, orthonormal(standardised(z.rightCols(z.cols() - 1))));
        const miracle::Spectrum canonical(cross_product(across, across));
        const double chance = std::sqrt(across.rows()) + std::sqrt(across.cols()) + constants::clear_z - 2;
        Indices clear = sequence(across.cols());
        std::erase_if(clear, [&](Index k) { // a covariate that is a function of the exposures is no rival
            return canonical.values[k] * static_cast<double>(z.rows()) < chance * chance ||
                   canonical.values[k] > 0.99;
        });
        return standardised(product(sources, product(across, columns_of(canonical.vectors, clear))));
    }

    void set_variance_columns() {
        MatrixXd columns(z.rows(), 0);
        const auto add_if_room = [&](const MatrixXd& more) {
            if (static_cast<double>(columns.cols() + more.cols()) * constants::outcomes_per_column <=
                static_cast<double>(z.rows()))
                columns = side_by_side(columns, more);
        };
        if (family().has_dispersion()) {
            columns = z.rightCols(z.cols() - 1);
            for (const Exposure& exposure : exposures)
                if (exposure.level_of.empty()) add_if_room(exposure.columns.cwiseAbs2());
            add_if_room(ancestry_behind(miracle::centred(as_values(fitted.residuals.cwiseAbs2()))));
            add_if_room(terms.rightCols(terms.cols() - z.cols()));
        }
        columns = standardised(columns);
        for (auto column : columns.colwise()) column /= column.cwiseAbs().maxCoeff() + 1e-100;
        variance_columns = side_by_side(z.col(0), columns);
    }

    MatrixXd covariates_;
};

} // namespace funcge::detail
