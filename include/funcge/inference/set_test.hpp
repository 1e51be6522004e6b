#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/basis/integrals.hpp>
#include <funcge/mixed/null_model.hpp>

// Score tests of a few genetic columns against a null model. Nothing that they use is tuned.
namespace funcge::detail {

/// Neighbouring variants, some genes, or a curve's projections on a basis.
struct InputSet {
    MatrixXd values;                 ///< the null model's rows × inputs, centred
    std::vector<double> positions{}; ///< these two for variants only
    std::vector<double> frequencies{};
    MatrixXd adjusting{}; ///< other inputs, whose main effects an interaction's test allows for
};

/// The most inputs that one set may have: its columns must leave the rows most of their freedom.
inline Index set_limit(const NullModel& null) {
    const Index terms = null.z.cols();
    return std::max<Index>(1, std::min({Index{128}, 512 / terms, std::ssize(distinct(null.samples)) / 3,
                                        (null.z.rows() - null.fixed.cols()) / (3 * terms)}));
}

/// One term's evidence in a set. An input that cannot be tested has `missing` values.
struct TermEvidence {
    double p = missing;
    double p_given_scale = missing;
    VectorXd single_p{}; ///< of each input, with all the term's levels
    MatrixXd effects{};  ///< levels × inputs, as are the next two
    MatrixXd errors{};
    MatrixXd level_p{};
    bool is_linked = false; ///< it was tested under a curved link too

    template <class Stream>
    void persist(Stream& stream) {
        stream(p, p_given_scale, single_p, effects, errors, level_p, is_linked);
    }

    /// An interaction must show on every scale. Another scale can raise p only to 0.1, so that λ still says
    /// something.
    void confirm(const TermEvidence& other) {
        const auto larger = [](double a, double b) {
            return is_missing(a) ? a : std::max(a, is_missing(b) ? 0.1 : std::min(b, 0.1));
        };
        p = larger(p, other.p);
        single_p = single_p.binaryExpr(other.single_p, larger);
        level_p = level_p.binaryExpr(other.level_p, larger);
    }

    /// A main effect on any scale is one on all.
    void pool(const TermEvidence& other) {
        const auto either = [](double a, double b) {
            miracle::CombinedP both;
            both.add(a);
            both.add(b);
            return is_missing(a) ? a : both.p();
        };
        p = either(p, other.p);
        single_p = single_p.binaryExpr(other.single_p, either);
        level_p = level_p.binaryExpr(other.level_p, either);
    }

    /// Takes the p-values of a more nearly additive scale, and lets its own confirm them.
    void defer_to(TermEvidence better) {
        better.confirm(*this);
        p = better.p;
        single_p = better.single_p;
        level_p = better.level_p;
    }
};

/// The scores of one term's columns, whose levels vary fastest.
class TermScores {
public:
    /// x and e are whitened, and free of the nuisance. Under the model, e has the variance `spread` and
    /// `freedom` degrees.
    TermScores(MatrixXd x, const VectorXd& e, double spread, double freedom, Index levels,
               const miracle::Tails& tails, const Indices& clusters, double inflation)
        : levels_(levels), scores_(cross_product(x, e)), information_(miracle::symmetric_product(x, x)),
          spread_(spread * inflation) {
        add_reference_level(x);
        widening_ = checked_variances(x, e, freedom, clusters);
        squares_ = cross_product(x, e).cwiseAbs2();
        kept_.setZero(x.cols());
        for (Index c = 0; c < x.cols(); ++c) {
            const double size = x.col(c).norm();
            if (size == 0) continue;
            const double z = std::sqrt(squares_[c] / (spread_ * widening_[c])) / size;
            kept_[c] = (z == 0 ? 1 : std::pow(tails.equivalent(x.col(c) / size, z) / z, 2)) / widening_[c];
        }
    }

    TermEvidence evidence(const InputSet& set, double unit) const {
        const Index inputs = set.values.cols();
        const MatrixXd blank = MatrixXd::Constant(levels_, inputs, missing);
        TermEvidence found{missing, missing, blank.row(0), blank, blank, blank};
        miracle::CombinedP singles;
        MatrixXd among_levels = MatrixXd::Zero(levels_, levels_);
        for (Index j = 0; j < inputs; ++j) {
            const MatrixXd own = information_.block(j * levels_, j * levels_, levels_, levels_);
            if (own.trace() == 0) continue;
            among_levels += own;
            const MatrixXd inverse = solve_symmetric(own + 1e-6 * MatrixXd(own.diagonal().asDiagonal()),
                                                     MatrixXd::Identity(levels_, levels_));
            const VectorXd effects = product(inverse, scores_.segment(j * levels_, levels_));
            const double kept = kept_share(VectorXd::Unit(inputs, j));
            found.single_p[j] = std::max(
                1e-300,
                miracle::chi_squared_tail(kept * effects.dot(scores_.segment(j * levels_, levels_)) / spread_,
                                          std::max(1.0, std::round(product(inverse, own).trace()))));
            singles.add(found.single_p[j]);
            for (Index k = 0; k < levels_; ++k) {
                if (own(k, k) == 0) continue;
                const double error = std::sqrt(spread_ * inverse(k, k));
                found.effects(k, j) = unit * effects[k];
                found.errors(k, j) = unit * error * std::sqrt(widening_[j * levels_ + k]);
                found.level_p(k, j) =
                    miracle::two_sided_p(effects[k] / error * std::sqrt(kept_[j * levels_ + k]));
            }
        }
        if (is_missing(singles.p())) return found;
        const std::vector<Kernel> forms = inputs > 1 ? kernels(set) : std::vector<Kernel>{};
        const MatrixXd level_weights = solve_symmetric(among_levels, MatrixXd::Identity(levels_, levels_));
        miracle::CombinedP all;
        all.add(singles.p());
        for (const Kernel& kernel : forms) all.add(form_p(kernel.matrix, level_weights), kernel.weight);
        found.p = found.p_given_scale = all.p();
        return found;
    }

private:
    struct Kernel {
        MatrixXd matrix;
        double weight; ///< of its test, where the single columns' have 1 together
    };

    /// Appends each input's column for it, so that no check depends on which level sorts first.
    void add_reference_level(MatrixXd& x) const {
        if (levels_ == 1) return;
        MatrixXd reference = MatrixXd::Zero(x.rows(), x.cols() / levels_);
        for (Index c = 0; c < x.cols(); ++c) reference.col(c / levels_) -= x.col(c);
        x = side_by_side(x, reference);
    }

    /// How many times the model's variance each score has, by its clusters' own squares. Those are believed
    /// as far as they are many; otherwise the set's usual ratio is. A variance is never lowered.
    static VectorXd checked_variances(const MatrixXd& x, VectorXd e, double freedom,
                                      const Indices& clusters) {
        constexpr double prior_variance = 0.1; // of the true ratio
        e = Projector(x(every, clear_columns(x, e, 8, 16)))
                .residuals(e); // a sure effect is no unequal variance
        const double usual = e.squaredNorm() / freedom;
        const double kurtosis =
            std::max(2.0, e.array().square().square().sum() / (freedom * usual * usual + 1e-300) - 1);
        const bool has_clusters = distinct(clusters).size() < clusters.size();
        std::vector<double> ratios(x.cols(), 1);
        VectorXd noise = VectorXd::Ones(x.cols());
        VectorXd sums(std::ranges::max(clusters) + 1);
        for (Index c = 0; c < x.cols(); ++c) {
            const double size = x.col(c).squaredNorm();
            if (size == 0) continue;
            VectorXd parts = x.col(c).cwiseProduct(e);
            if (has_clusters) {
                sums.setZero();
                for (Index i = 0; i < e.size(); ++i) sums[clusters[i]] += parts[i];
                parts = sums;
            }
            ratios[c] = parts.squaredNorm() / (size * usual + 1e-300);
            noise[c] = kurtosis * x.col(c).cwiseAbs2().squaredNorm() / (size * size);
        }
        const double centre = x.cols() >= 5 ? std::max(1.0, miracle::median(ratios)) : 1;
        const Eigen::ArrayXd believed =
            centre + (as_vector(ratios).array() - centre) * prior_variance / (prior_variance + noise.array());
        // Where the ratio is precise, an excess within its own error is none.
        const Eigen::ArrayXd errors = noise.array().sqrt();
        return (believed - errors.min(0.01 / errors)).max(1);
    }

    /// What the checks leave of Σ weightⱼ · (input j's squared scores).
    double kept_share(const VectorXd& weights) const {
        double kept = 0;
        double all = 1e-300;
        for (Index c = 0; c < squares_.size(); ++c) {
            const double part = weights[c < scores_.size() ? c / levels_ : c - scores_.size()] * squares_[c];
            all += part;
            kept += part * kept_[c];
        }
        return kept / all;
    }

    /// For variants: effects that are smooth along the chromosome, and effects of rare ones. For other
    /// inputs: effects along their main axes of variation, and along any axis.
    std::vector<Kernel> kernels(const InputSet& set) const {
        const Index inputs = set.values.cols();
        const MatrixXd identity = MatrixXd::Identity(inputs, inputs);
        if (set.positions.empty()) {
            const MatrixXd gram = cross_product(set.values, set.values);
            return {{identity, 1},
                    {solve_symmetric(gram + 0.01 * gram.diagonal().mean() * identity, identity), 1}};
        }
        std::vector<Kernel> found;
        if (const auto [from, to] = std::ranges::minmax(set.positions); to > from) {
            const MatrixXd psi = basis_values(BSplines{}({from, to}, inputs / 4), set.positions);
            found.push_back(
                {product_transposed(psi, psi), 0.1}); // seldom wins: linked variants differ in sign
        }
        // The square of SKAT's Beta(1, 25) density. It counts in full once half of the variants are rare.
        const Eigen::ArrayXd frequencies = as_vector(set.frequencies);
        if (const Index rare = (frequencies < 0.05).count(); rare > 1)
            found.push_back({VectorXd((1 - frequencies).pow(48)).asDiagonal(),
                             std::min(1.0, 2 * static_cast<double>(rare) / static_cast<double>(inputs))});
        return found;
    }

    /// Of sᵀ (kernel ⊗ level_weights) s.
    double form_p(const MatrixXd& kernel, const MatrixXd& level_weights) const {
        MatrixXd a(scores_.size(), scores_.size());
        for (Index j = 0; j < kernel.cols(); ++j)
            for (Index i = 0; i < kernel.rows(); ++i)
                a.block(i * levels_, j * levels_, levels_, levels_) = kernel(i, j) * level_weights;
        const MatrixXd b = product(a, information_);
        const MatrixXd square = product(b, b);
        return miracle::quadratic_tail(
            kept_share(kernel.diagonal()) * scores_.dot(product(a, scores_).col(0)) / spread_, b.trace(),
            2 * square.trace(), 8 * square.cwiseProduct(b.transpose()).sum());
    }

    Index levels_;
    VectorXd scores_;
    MatrixXd information_;
    double spread_;
    VectorXd squares_; ///< of the scores, and then of the reference level's; the next two follow them
    VectorXd widening_;
    VectorXd kept_; ///< the share of each z² that the widening and the tails leave
};

/// One set on one scale.
class ScaleTest {
public:
    /// All must outlive it.
    ScaleTest(const NullModel& null, const Scale& scale, const InputSet& set)
        : null_(null), scale_(scale), set_(set), raw_(set.values) {
        starts_.push_back(0);
        for (const Exposure& exposure : null.exposures) {
            starts_.push_back(raw_.cols());
            raw_ = side_by_side(raw_, column_products(set.values, exposure.columns));
        }
        starts_.push_back(raw_.cols());
        if (!null.exposures.empty()) raw_ = side_by_side(raw_, set.adjusting);
        white_ = scale.frame.columns(raw_);
    }

    TermEvidence main() const { return evidence(scale_.frame, white_, 0, {}); }

    /// Given the main effects and the other exposures' interactions.
    TermEvidence interaction(Index term) const {
        const Indices nuisance = all_but(term);
        // Under a link, a strong effect leaves the null model's neighbourhood, so it is fitted first.
        const Indices strong =
            scale_.is_linear() ? Indices{}
                               : take(nuisance, clear_columns(white_(every, nuisance), scale_.frame.residuals,
                                                              1 + static_cast<Index>(null_.evidence / 10)));
        if (strong.empty()) return evidence(scale_.frame, white_, term, nuisance);
        const MatrixXd x = side_by_side(null_.fixed, standardised(raw_(every, strong)));
        const Frame frame = scale_.frame_at(Linearisation(x, scale_.outcome, scale_.loss), x);
        return evidence(frame, frame.columns(raw_), term, nuisance);
    }

    /// The same for y = h(effects without this interaction), if h explains something that no interaction can.
    std::optional<TermEvidence> under_link(Index term) const {
        constexpr double clear = 2.5; // the z of h's fit beside all the interactions
        constexpr double most_noise =
            0.1; // with more, h is poorly known, and the rescaled outcome is the better judge
        const Indices nuisance = all_but(term);
        const VectorXd y = as_vector(scale_.outcome.values());
        const MatrixXd straight = null_.fixed.leftCols(null_.straight_columns);
        const MatrixXd x = side_by_side(straight, raw_(every, nuisance));
        if (Projector(side_by_side(null_.fixed, x)).residuals(y).squaredNorm() >
            2 * most_noise * y.squaredNorm())
            return {};
        const SplineLink link = SplineLink::fit(x, straight.cols() + starts_[1], y);
        if ((y - link.fitted).squaredNorm() > most_noise * y.squaredNorm()) return {};
        const Projector all(side_by_side(null_.fixed, raw_));
        const VectorXd left = all.residuals(y);
        const VectorXd bend = all.residuals(link.fitted);
        if (bend.dot(left) <=
            clear * bend.cwiseProduct(left - bend.dot(left) / (bend.squaredNorm() + 1e-100) * bend).norm())
            return {};

        const VectorXd& factors = scale_.frame.factors();
        const Frame frame(scale_.covariance, factors.cwiseProduct(link.slopes),
                          factors.asDiagonal() *
                              side_by_side(link.spline, link.slopes.asDiagonal() * null_.fixed),
                          factors.cwiseProduct(y - link.fitted), {});
        return evidence(frame, frame.columns(raw_), term, nuisance);
    }

private:
    Indices all_but(Index term) const {
        Indices others = sequence(raw_.cols());
        others.erase(others.begin() + starts_[term], others.begin() + starts_[term + 1]);
        return others;
    }

    TermEvidence evidence(const Frame& frame, const MatrixXd& white, Index term,
                          const Indices& nuisance) const {
        const Projector others(white(every, nuisance));
        MatrixXd x = others.residuals(white.middleCols(starts_[term], starts_[term + 1] - starts_[term]));
        for (Index c = 0; c < x.cols(); ++c)
            if (x.col(c).squaredNorm() < 1e-7 * white.col(starts_[term] + c).squaredNorm())
                x.col(c).setZero();
        const VectorXd e = others.residuals(frame.residuals);
        // The null model's residuals have variance 1, so their squares count the rows' freedom.
        const double freedom = scale_.frame.residuals.squaredNorm();
        const double found = e.squaredNorm() / std::max(freedom / 4, freedom - others.rank() - frame.rank() +
                                                                         scale_.frame.rank());
        double spread = scale_.loss.family().has_dispersion() ? found : std::max(1.0, found);
        // Survival's weights are right only on average, so each fitted column adds to a score's variance.
        if (scale_.loss.family().range == Range::time)
            spread *= 1 + (others.rank() + frame.rank()) / null_.evidence;
        const Index inputs = set_.values.cols();
        const Index levels = x.cols() / inputs;
        return TermScores(x, e, spread + 1e-100, scale_.frame.rank() + freedom, levels, frame.tails,
                          null_.clusters, scale_.inflations.segment(starts_[term] / inputs, levels).mean())
            .evidence(set_, null_.slope);
    }

    const NullModel& null_;
    const Scale& scale_;
    const InputSet& set_;
    MatrixXd raw_;   ///< the inputs, their products with each exposure, and the adjusting ones
    Indices starts_; ///< of each term there
    MatrixXd white_;
};

/// The main effect, then each exposure's interaction.
inline std::vector<TermEvidence> test_set(const NullModel& null, const InputSet& set) {
    const ScaleTest given(null, null.scales[0], set);
    std::vector<TermEvidence> terms{given.main()};
    std::deque<ScaleTest> others;
    for (std::size_t k = 1; k < null.scales.size(); ++k)
        terms[0].pool(others.emplace_back(null, null.scales[k], set).main());
    for (Index term = 1; term <= std::ssize(null.exposures); ++term) {
        TermEvidence& found = terms.emplace_back(given.interaction(term));
        for (std::size_t k = 0; k < others.size(); ++k)
            if (null.scales[k + 1].is_linear()) found.defer_to(others[k].interaction(term));
            else found.confirm(others[k].interaction(term));
        if (null.scales[0].is_linear() && !is_missing(found.p) && found.p < 0.1)
            if (const auto linked = given.under_link(term)) {
                found.confirm(*linked);
                found.is_linked = true;
            }
    }
    return terms;
}

} // namespace funcge::detail
