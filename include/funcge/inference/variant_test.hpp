#pragma once

#include <funcge/inference/refit.hpp>
#include <funcge/inference/score_tails.hpp>

namespace funcge {

/// One variant's effect on one column: in the outcome's units, or as a log odds, rate or hazard ratio.
struct VariantEffect {
    double effect = missing;
    double se = missing;
    double p = missing;
    double p_given_scale = missing; ///< goes with the effect and its standard error
    /// For an interaction: the effect where the exposures are zero or at their reference, from the same fit.
    double main_effect = missing;
    double main_se = missing;
    double covariance = missing; ///< of the two
};

namespace detail {

/// The score tests of one variant, gene or other column, with its effects. The main effect is tested alone,
/// and each exposure's interaction given everything else.
class VariantTest {
public:
    struct Term {
        VectorXd z; ///< independent and normal, under the null
        double freedom;
        double kept = 1;              ///< the share of the statistic that the tails leave
        double residual_variance = 1; ///< of a trait, once the variant is fitted
        double residual_freedom = 1;
        double p = missing;
        double widening = 1; ///< of the fitted effects' variance, so that their intervals go with p
    };

    std::vector<Term> terms;            ///< the main effect, each exposure and, if there are any, all jointly
    std::vector<VariantEffect> effects; ///< by code, and within it by column of z
    std::optional<Coefficients> all;    ///< of the fit with every interaction

    /// `calls` gives the samples × codes, which few variants need. The scores and the near information are
    /// those of each term and code.
    VariantTest(const Scores& model, const ScoreTails& tails, const std::function<MatrixXd()>& calls,
                Index codes, const VectorXd& scores, const MatrixXd& information, double size)
        : model_(model), null_(model.null), study_(model.null.study), tails_(tails), calls_(calls),
          codes_(codes), size_(size) {
        effects.resize(codes * study_.z.cols());
        const Estimate alone =
            Estimate::of(model, codes, scores.head(codes), information.topLeftCorner(codes, codes), size);
        const Coefficients main = coefficients(alone);
        const Wald main_wald(main, 0, codes);
        const std::vector<double> main_kept = add_term(main_wald, 0, 1, main_wald, 0);
        std::optional<Refit::Point> point;
        if (needs_refit(alone, terms[0].z.cwiseAbs().maxCoeff())) point = refit().fit(alone);
        all = point ? coefficients(refit().around(*point, alone)) : main;
        for (Index code = 0; code < codes; ++code) quote(code, 0, main, *all, main_kept[code]);
        set_widening(terms[0], Wald(*all, 0, codes));
        if (study_.exposures.empty()) return;

        const Estimate whole = Estimate::of(model, codes, scores, information, size);
        if (point) refitted_ = point->scores;
        const Estimate stepped = point ? refit().around(*point, whole) : whole;
        const Coefficients tested = coefficients(stepped);
        const Wald everything(tested, 0, scores.size());
        const Indices ends = null_.term_ends();
        std::vector<double> kept;
        for (std::size_t t = 1; t < ends.size(); ++t)
            append(kept, add_term(Wald(tested, codes * ends[t - 1], codes * (ends[t] - ends[t - 1])),
                                  ends[t - 1], ends[t] - ends[t - 1], everything, std::ssize(terms)));
        const Eigen::ArrayXd z = (tested.effects.array() / tested.covariance.diagonal().array().sqrt())
                                     .segment(codes, std::ssize(kept));
        Estimate change = stepped;
        if (point) change.effects.head(codes) -= point->effects;
        all = needs_refit(change, (z * as_vector(kept).array().sqrt()).abs().maxCoeff())
                  ? coefficients(refit().around(refit().fit(whole), whole))
                  : tested;
        for (Index k = codes; k < codes * ends.back(); ++k)
            quote(k % codes, k / codes, tested, *all, kept[k - codes]);
        for (std::size_t t = 1; t < ends.size(); ++t)
            set_widening(terms[t], Wald(*all, codes * ends[t - 1], codes * (ends[t] - ends[t - 1])));
        add_joint(main_wald, whole, information, tested);
    }

private:
    Coefficients coefficients(const Estimate& estimate) const {
        return {estimate, null_.basis, codes_, size_};
    }

    const MatrixXd& g() {
        if (g_.size() == 0) g_ = calls_();
        return g_;
    }

    const Refit& refit() { return refit_ ? *refit_ : refit_.emplace(null_, g()); }

    bool needs_refit(const Estimate& step, double z) {
        return !study_.is_linear() && z > constants::ordinary_z &&
               Refit::step_error(null_, g(), step.effects) > constants::refit_error;
    }

    /// Tests `width` columns of z. Returns the share of each coefficient's z² that the tails leave. For
    /// several levels that comes from each level's score against the rest, whichever is the reference.
    std::vector<double> add_term(const Wald& wald, Index first, Index width, const Wald& everything,
                                 Index term) {
        const VectorXd scores = product(wald.whitening, wald.z);
        std::vector<double> kept(scores.size());
        double before = 1e-100;
        double after = 1e-100;
        const auto squares = [&](Index code, Index column, double score, double variance) {
            const double z = score / std::sqrt(variance);
            const double share =
                std::abs(z) > constants::ordinary_z ? tails_.kept(g().col(code), column, z, refitted_) : 1;
            before += z * z;
            after += z * z * share;
            return Eigen::Array2d(z * z * share + 1e-100, z * z + 1e-100);
        };
        for (Index code = 0; code < codes_; ++code) {
            const VectorXd others = on_code(VectorXd::Ones(width), code, codes_, scores.size());
            const Eigen::Array2d reference =
                width == 1 ? Eigen::Array2d::Zero().eval()
                           : squares(code, tails_.reference_of(term - 1), -scores.dot(others),
                                     cross_product(wald.whitening, others).squaredNorm());
            for (Index k = code; k < scores.size(); k += codes_) {
                const Eigen::Array2d both = reference + squares(code, first + k / codes_, scores[k],
                                                                wald.whitening.row(k).squaredNorm());
                kept[k] = both[0] / both[1];
            }
        }
        // What the other terms explain leaves this one's residuals too, as far as it is tested between
        // samples.
        const double between = term == 0 ? 0 : study_.between_shares[term - 1];
        const double explained =
            wald.z.squaredNorm() + between * (everything.z.squaredNorm() - wald.z.squaredNorm());
        conclude({wald.z * std::sqrt(after / before), wald.freedom, after / before}, explained,
                 wald.freedom + between * (everything.freedom - wald.freedom));
        return kept;
    }

    /// `explained` is the sum of squares that the fit takes from the residuals, with `used` degrees of
    /// freedom.
    void conclude(Term term, double explained, double used) {
        term.residual_freedom = std::max(1.0, model_.freedom - used);
        if (study_.is_linear() && model_.holds_effect)
            term.residual_variance =
                std::max(model_.freedom - explained, 0.01 * model_.freedom) / term.residual_freedom;
        if (term.freedom > 0)
            term.p = tail(term, term.z.squaredNorm() / term.residual_variance, term.freedom);
        terms.push_back(std::move(term));
    }

    static void set_widening(Term& term, const Wald& fitted) {
        term.widening =
            term.residual_variance *
            (term.z.norm() > constants::ordinary_z ? fitted.z.squaredNorm() / term.z.squaredNorm() : 1);
    }

    /// From the F distribution for a trait, and otherwise from χ².
    double tail(const Term& term, double statistic, double freedom) const {
        return std::max(1e-300, study_.is_linear()
                                    ? miracle::f_tail(statistic / freedom, freedom, term.residual_freedom)
                                    : miracle::chi_squared_tail(statistic, freedom));
    }

    /// The standard error is the one at which the effect has the score test's p, as in SAIGE and regenie.
    void quote(Index code, Index column, const Coefficients& tested, const Coefficients& fitted,
               double kept) {
        const Index k = column * codes_ + code;
        if (!tested.knows(k)) return;
        const Indices ends = null_.term_ends();
        const Term& term = terms[std::ranges::upper_bound(ends, column) - ends.begin()];
        const double variance = tested.covariance(k, k) * term.residual_variance / kept;
        const double z = tested.effects[k] / std::sqrt(variance);
        const bool is_refitted = std::abs(z) > constants::ordinary_z && fitted.effects[k] * z > 0;
        const Coefficients& found = is_refitted ? fitted : tested;
        const double slope = study_.scaling.slope;
        VariantEffect& effect = effects[code * study_.z.cols() + column];
        effect.effect = slope * found.effects[k];
        effect.se = is_refitted ? effect.effect / z : slope * std::sqrt(variance);
        effect.p = effect.p_given_scale = tail(term, z * z, 1);
        if (column == 0) return;
        const VectorXd origin = on_code(study_.z_at_origin, code, codes_, found.effects.size());
        const double main_variance = found.variance_of(origin);
        if (is_missing(main_variance)) return;
        // The tails widen the main effect's error as far as it is the interaction's.
        const double regression = found.covariance.col(k).dot(origin) / found.covariance(k, k);
        effect.main_effect = slope * origin.dot(found.effects);
        effect.covariance = regression * effect.se * effect.se;
        effect.main_se =
            std::sqrt(regression * effect.covariance +
                      slope * slope * term.residual_variance *
                          std::max(0.0, main_variance - regression * regression * found.covariance(k, k)));
    }

    /// The main effect, and then the interactions less their regression on it.
    void add_joint(const Wald& main, const Estimate& whole, const MatrixXd& information,
                   const Coefficients& tested) {
        const Index count = codes_ * (study_.z.cols() - 1);
        const Wald others(tested, codes_, count);
        double before = 1e-100;
        double after = 1e-100;
        for (std::size_t t = 1; t < terms.size(); ++t) {
            after += terms[t].z.squaredNorm();
            before += terms[t].z.squaredNorm() / terms[t].kept;
        }
        const MatrixXd alone =
            null_.basis(0, 0) *
            product(matrix_power(information.topLeftCorner(codes_, codes_), -1), information.topRows(codes_));
        const MatrixXd across = product_transposed(
            product(alone, whole.covariance), for_each_code(null_.basis, codes_).middleRows(codes_, count));
        const Wald unmoved = refitted_.size() > 0 ? Wald(coefficients(whole), codes_, count) : others;
        const MatrixXd correlations = cross_product(main.whitening, product(across, unmoved.whitening));
        // (I − rᵀ r)^−½ = I + rᵀ (s + s²)⁻¹ r, with s² = I − r rᵀ
        const MatrixXd s = matrix_power(
            MatrixXd::Identity(codes_, codes_) - product_transposed(correlations, correlations), 0.5, 0.01);
        const VectorXd left = others.z * std::sqrt(after / before) - cross_product(correlations, terms[0].z);
        VectorXd z(codes_ + count);
        z << terms[0].z, left + cross_product(correlations, solve_symmetric(s + product(s, s),
                                                                            product(correlations, left)));
        conclude({z, main.freedom + others.freedom}, z.squaredNorm(), main.freedom + others.freedom);
    }

    const Scores& model_;
    const NullModel& null_;
    const Study& study_;
    const ScoreTails& tails_;
    std::function<MatrixXd()> calls_;
    Index codes_;
    double size_;
    MatrixXd g_;
    std::optional<Refit> refit_;
    VectorXd refitted_; ///< the rows' scores with the main effect, if that was refitted
};

} // namespace detail
} // namespace funcge
