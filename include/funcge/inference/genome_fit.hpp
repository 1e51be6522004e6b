#pragma once

#include <funcge/mixed/polygenes.hpp>
#include <funcge/tuning/fit_record.hpp>

#include <deque>

// Prediction from a whole genome, by a multi-locus mixed model (Segura et al. 2012).
namespace funcge {

namespace detail {

/// Clear loci as fixed effects, and the best linear unbiased prediction of all markers' other effects.
class MarkerEffects {
public:
    MatrixXd weights; ///< markers × columns of z: per standardised marker, on the scaled outcome
    bool converged = true;

    explicit MarkerEffects(const Study& study)
        : study_(study), markers_(*study.layout.kinship->markers()), scales_(study.z.cols()) {
        constexpr int rounds = 5; // the polygenic part hides loci until the larger ones have left it
        for (Index k = 0; k < scales_.size(); ++k)
            scales_[k] = k == 0 ? 1 : 1 / standard_deviation(column(study.z, k));
        std::deque<NullModel> models;
        MatrixXd fixed = study.fixed;
        for (int round = 0;; ++round) {
            const NullModel* const like = models.empty() ? nullptr : &models.back();
            const NullModel& null = models.emplace_back(
                study, fixed, Linearisation::of(fixed, study.outcome, study.scaling.loss), false, like);
            if (models.size() > 1) models.pop_front();
            const Scores scores(null, -1);
            const Tall residuals = widened(null.residuals_without(-1, scores.near));
            const MatrixXd along = loadings(null, residuals);
            const std::vector<Effect> candidates = strongest(along);
            const Indices clear = round == rounds ? Indices{}
                                                  : clear_columns(scores, columns(candidates),
                                                                  most_adjusting(study) - std::ssize(loci_),
                                                                  markers_.count() * scales_.size(), 0);
            if (clear.empty()) {
                conclude(null, fixed, residuals, along);
                return;
            }
            append(loci_, take(candidates, clear));
            fixed = side_by_side(study.fixed, columns(loci_));
        }
    }

private:
    struct Effect {
        Index marker;
        Index term;
    };

    /// markers × terms: Gᵀ (z ∘ P y)
    MatrixXd loadings(const NullModel& null, const Tall& residuals) const {
        const Tall sums = collect(residuals, null.covariance.z, study_.layout.sample_of, study_.execution);
        return doubles(markers_
                           .loadings(widened(spaced_columns(sums, 0, lanes, scales_.size())),
                                     study_.layout.samples, markers_.run_of(-1), study_.execution)
                           .leftCols(scales_.size()));
    }

    /// The largest score in each run of neighbouring markers.
    std::vector<Effect> strongest(const MatrixXd& along) const {
        const Index runs = std::clamp<Index>(constants::most_candidates / along.cols(), 1, along.rows());
        std::vector<Effect> found;
        for (Index term = 0; term < along.cols(); ++term)
            for (Index run = 0; run < runs; ++run) {
                const Index first = run * along.rows() / runs;
                Index best = 0;
                along.col(term)
                    .segment(first, (run + 1) * along.rows() / runs - first)
                    .cwiseAbs()
                    .maxCoeff(&best);
                found.push_back({first + best, term});
            }
        return found;
    }

    MatrixXd columns(const std::vector<Effect>& effects) const {
        MatrixXd x(study_.z.rows(), std::ssize(effects));
        for (Index c = 0; c < x.cols(); ++c)
            for (Index i = 0; i < x.rows(); ++i)
                x(i, c) =
                    markers_.value(study_.layout.samples[study_.layout.sample_of[i]], effects[c].marker) *
                    study_.z(i, effects[c].term) * scales_[effects[c].term];
        return x;
    }

    void conclude(const NullModel& null, const MatrixXd& fixed, const Tall& residuals,
                  const MatrixXd& along) {
        const VectorXd& roots = null.fitted.roots;
        weights = product(along, null.covariance.sources[0].covariance) /
                  (static_cast<double>(markers_.count()) * std::sqrt(roots.cwiseAbs2().mean()));
        // What V P y leaves of the residuals is the change that the covariance makes in the fixed effects.
        const VectorXd left = null.fitted.residuals - doubles(null.covariance.times(residuals, {}).col(0));
        const VectorXd effects =
            (null.fitted.coefficients + Projector(roots.asDiagonal() * fixed).coefficients(left))
                .tail(std::ssize(loci_));
        for (Index k = 0; k < effects.size(); ++k) weights(loci_[k].marker, loci_[k].term) += effects[k];
        weights *= scales_.asDiagonal();
        converged = null.summary.converged;
    }

    const Study& study_;
    const Markers& markers_;
    VectorXd scales_; ///< that standardise z
    std::vector<Effect> loci_;
};

inline GenomeScores scores_of(const Markers& markers, const MatrixXd& weights) {
    GenomeScores scores{{}, weights};
    for (Index j = 0; j < markers.count(); ++j) {
        const std::string& chromosome = markers.chromosomes[markers.chromosome_of[j]];
        if (scores.empty() || scores.chromosomes.back().chromosome != chromosome)
            scores.chromosomes.push_back({chromosome, {}, {}, {}});
        Panel& panel = scores.chromosomes.back();
        panel.variants.push_back(markers.variants[j]);
        panel.means.push_back(markers.mean(j));
        panel.anchors.emplace_back();
        scores.weights.row(j) *= markers.scale(j);
    }
    return scores;
}

/// A model whose inputs are one genetic score for each term. Without `has_genes` they are zero.
inline Fit fit_scores(const Data& data, const Indices& rows, const AnyLoss& loss,
                      const std::shared_ptr<const Kinship>& kinship, const Execution& execution,
                      bool has_genes = true) {
    if (!kinship || kinship->markers() == nullptr)
        fail("a fit to a whole genome needs its own markers: at least ", constants::least_markers,
             " common variants on the autosomes");
    const Markers& markers = *kinship->markers();
    const Study study(data, rows, loss, {has_genes ? kinship : nullptr, execution});
    const Layout& layout = study.layout;
    const Index terms = study.z.cols();
    Fit fit{{.family = loss.family(),
             .projection = {},
             .standardisation = {},
             .predictor = {},
             .outcome_mean = study.scaling.intercept,
             .outcome_scale = study.scaling.slope},
            {},
            {},
            distinct(layout.rows),
            true};
    MatrixXd weights = MatrixXd::Zero(markers.count(), terms);
    if (has_genes) {
        const MarkerEffects effects(study);
        std::tie(weights, fit.converged) = std::pair(effects.weights, effects.converged);
    }
    Model& model = fit.model;
    model.projection.genome = scores_of(markers, weights);
    const Variables exposures = take_rows(data.exposures, layout.rows);
    const Variables covariates = take_rows(data.covariates, layout.rows);
    Standardisation& scaling = model.standardisation =
        Standardisation::fit(as_vector(evenly_spaced(0, 1, layout.row_count())), {}, exposures, covariates);
    scaling.input_means.setZero(terms);
    scaling.input_scales.setOnes(terms);
    const Tall scores = markers.scores(widened(tall(weights)), layout.samples, markers.run_of(-1), execution);
    const Design design = scaling.apply(rows_of(doubles(scores.leftCols(terms)), layout.sample_of), exposures,
                                        covariates, miracle::Coding::Unseen::refuse);

    VectorXd b = VectorXd::Zero(design.size());
    for (Index k = 0; k < terms; ++k) b[design.position(k, k)] = k == 0 ? 1 : scaling.exposure_scales[k - 1];
    const VectorXd genetic = design.times(b);
    const VectorXd rest = as_vector(study.outcome.values()) - genetic;
    const LinearProblem base{{design.base, MatrixXd(design.rows(), 0), design.z.leftCols(1)},
                             study.is_linear()
                                 ? Outcome({rest.begin(), rest.end()})
                                 : Outcome(study.outcome).with_offsets({genetic.begin(), genetic.end()}),
                             study.scaling.loss,
                             {}};
    b.head(design.base.cols()) = RidgeSolver(base).solve(1e-10).coefficients;
    model.predictor = {Form::linear, b};
    model.effects = in_data_units(model, b);
    if (model.family.range == Range::time)
        model.baseline =
            miracle::BaselineHazard::estimate(as_values(design.times(b)), study.outcome, loss.ties());
    return fit;
}

} // namespace detail

/// Fits data whose input is a Genome, for prediction. `kinship` is Kinship::of that genome, if it is at hand.
inline Fit fit_genome(const Data& data, const AnyLoss& loss = SquaredError{}, const Execution& execution = {},
                      std::shared_ptr<const Kinship> kinship = {}) {
    require(std::holds_alternative<Genome>(data.input), "fit_genome needs a Genome as its input");
    if (!kinship) kinship = Kinship::of(std::get<Genome>(data.input));
    return detail::fit_scores(data, sequence(data.rows()), loss, kinship, execution);
}

} // namespace funcge
