#pragma once

#include <funcge/data/follow_up.hpp>
#include <funcge/mixed/covariance.hpp>
#include <funcge/mixed/kinship.hpp>
#include <funcge/mixed/linearisation.hpp>
#include <miracle/core/statistics/association.hpp>
#include <miracle/core/statistics/outcome_scale.hpp>
#include <miracle/core/statistics/tails.hpp>

#include <deque>
#include <map>

namespace funcge {

/// Up to this many rows, kinship is a random effect. Past it, no rows × rows matrix is made: kinship's first
/// axes are covariates, and each test's variance is scaled to what it is over the genome.
inline constexpr Index max_mixed_rows = 5000;

/// What a null model allowed for.
struct NullSummary {
    bool has_kinship = false;
    bool is_mixed = false;    ///< kinship was a random effect
    bool is_rescaled = false; ///< interactions were tested on a second scale too
    std::vector<std::pair<std::string, double>>
        variances{}; ///< each component's share, on average over the rows
};

namespace detail {

/// The rows in a space where the null model's residuals are independent, with variance 1.
class Frame {
public:
    VectorXd residuals;
    miracle::Tails tails;

    Frame() = default;

    /// A column x moves the raw residuals by factors ∘ x. `fixed` are such moves, to be projected out.
    Frame(const Covariance& v, VectorXd factors, const MatrixXd& fixed, const VectorXd& raw,
          const VectorXd& chances)
        : v_(&v), factors_(std::move(factors)), fixed_(v.whiten(fixed)) {
        residuals = fixed_.residuals(v.whiten(raw));
        tails = chances.size() > 0 ? miracle::Tails::of_flags(chances) : miracle::Tails::of_sample(residuals);
    }

    const VectorXd& factors() const { return factors_; }
    double rank() const { return fixed_.rank(); }

    /// Whitened, and without the fixed effects; exactly zero where those leave nothing.
    MatrixXd columns(const MatrixXd& x) const {
        MatrixXd white = v_->whiten(factors_.asDiagonal() * x);
        const VectorXd before = white.colwise().squaredNorm();
        white = fixed_.residuals(std::move(white));
        for (Index c = 0; c < white.cols(); ++c)
            if (white.col(c).squaredNorm() < 1e-10 * before[c]) white.col(c).setZero();
        return white;
    }

private:
    const Covariance* v_ = nullptr;
    VectorXd factors_;
    Projector fixed_;
};

/// The null model on one scale of the outcome. Its frame points into it, so it stays in place.
struct Scale {
    Outcome outcome;
    AnyLoss loss;
    Linearisation fitted;
    double unit; ///< of the residuals, to V's
    Covariance covariance{};
    Frame frame{};
    VectorXd inflations{}; ///< of each column of z's tests

    Scale(const MatrixXd& x, Outcome values, AnyLoss policy)
        : outcome(std::move(values)), loss(std::move(policy)), fitted(x, outcome, loss),
          unit(loss.family().has_dispersion() ? standard_deviation(as_values(fitted.residuals)) + 1e-12 : 1) {
        if (!fitted.converged)
            fail("the model without the tested effect did not converge, so there is no test");
    }
    Scale(const Scale&) = delete;
    Scale& operator=(const Scale&) = delete;
    ~Scale() = default;

    bool is_linear() const { return loss.family().scaling == miracle::OutcomeScaling::standardise; }

    /// Around `fit`, which is on the columns x.
    Frame frame_at(const Linearisation& fit, const MatrixXd& x) const {
        const VectorXd chances = loss.family().range == Range::flag
                                     ? VectorXd(fit.scores.unaryExpr(loss.family().response))
                                     : VectorXd();
        return {covariance, fit.roots / unit, fit.roots.asDiagonal() * x, fit.residuals / unit, chances};
    }
};

} // namespace detail

/// The outcome without the tested genes: the exposures and covariates as fixed effects, and kinship,
/// families, repeated rows and groups as random ones, alone and with each exposure. docs/methods.md gives the
/// reasoning.
class NullModel {
public:
    Indices rows; ///< the complete ones; all else follows them
    Indices samples;
    std::vector<detail::Exposure> exposures;
    MatrixXd z; ///< 1, and the exposures' columns
    MatrixXd fixed;
    Index straight_columns = 0; ///< the first of those: z, and the covariates' products with it
    Indices clusters;           ///< rows that share one are summed when a variance is checked
    double evidence;            ///< the number of outcomes, or of the rarer kind
    double slope;               ///< from the first scale to the outcome's units
    std::deque<detail::Scale>
        scales; ///< the given one, then any on which the outcome may be more nearly additive

    NullModel(const Data& data, const Indices& wanted, const AnyLoss& loss,
              std::shared_ptr<const Kinship> kinship, const Execution& execution, bool rescales = true)
        : rows(data.complete(wanted)), samples(data.samples_of(rows)), z(MatrixXd::Ones(std::ssize(rows), 1)),
          clusters(samples), units_(data.units(rows)), kinship_(std::move(kinship)), execution_(execution) {
        const Outcome outcome = data.outcome.rows(rows);
        const miracle::OutcomeScale scaling(loss, outcome, "the outcome");
        check_follow_up(data, rows);
        slope = scaling.slope;
        const double ones = miracle::sum(outcome.values());
        evidence = std::min(loss.family().range == Range::flag ? std::min(ones, outcome.count() - ones)
                                                               : outcome.count(),
                            static_cast<double>(distinct(samples).size()));
        set_fixed_effects(data);
        scales.emplace_back(fixed, scaling.scaled(outcome), scaling.loss);
        if (is_mixed() && !scales[0].is_linear()) adjust_for_ancestry();
        if (rescales && scales[0].is_linear() && !exposures.empty()) add_other_scales(outcome.values());
        if (is_mixed()) all_markers_ = kinship_->among(samples, execution);
        // A given matrix is the user's whole model of relatedness.
        if (is_mixed() && kinship_->markers() > 0) families_ = detail::families_in(all_markers_);
        for (detail::Scale& scale : scales) fit(scale);
    }
    NullModel(const NullModel&) = delete;
    NullModel& operator=(const NullModel&) = delete;
    ~NullModel() = default;

    bool is_mixed() const { return kinship_ && std::ssize(rows) <= max_mixed_rows; }

    /// Takes one chromosome out of the kinship, and puts any other back. A mixed model's variances stay.
    void leave_out(const std::string& chromosome) {
        const bool leaves = (is_mixed() || std::ranges::count(behind_axes_, chromosome) > 0) &&
                            kinship_->can_leave_out(chromosome);
        if (!std::exchange(has_left_out_, leaves) && !leaves) return;
        if (!is_mixed()) {
            set_axes(leaves ? kinship_->axes(axis_count(), chromosome) : all_axes_);
            for (const detail::Scale& scale : std::exchange(scales, {}))
                fit(scales.emplace_back(fixed, scale.outcome, scale.loss));
            return;
        }
        const auto others = normalised(
            leaves ? Eigen::MatrixXf(all_markers_ - kinship_->among(samples, execution_, chromosome))
                   : all_markers_);
        for (detail::Scale& scale : scales) {
            scale.covariance.kinship = others;
            scale.covariance.factor(execution_);
            scale.frame = scale.frame_at(scale.fitted, fixed);
        }
    }

    /// Each row's predicted polygenic score on the first scale, with the columns x as further fixed effects.
    VectorXd polygenic_scores(const MatrixXd& x) const {
        const detail::Scale& scale = scales[0];
        const detail::Covariance& v = scale.covariance;
        const VectorXd& factors = scale.frame.factors();
        const detail::Projector all(v.whiten(factors.asDiagonal() * detail::side_by_side(fixed, x)));
        const VectorXd white =
            v.whiten(factors.cwiseProduct(scale.fitted.scores) + scale.fitted.residuals / scale.unit);
        VectorXd sums =
            product(fixed.rightCols(axis_columns_),
                    all.coefficients(white).middleRows(fixed.cols() - axis_columns_, axis_columns_));
        const VectorXd weights = v.unwhiten(all.residuals(white));
        for (const detail::Component& c : v.components)
            if (c.is_kinship) sums += c.variance * v.times(c, weights).cwiseQuotient(factors);
        return sums;
    }

    NullSummary summary() const {
        const detail::Covariance& v = scales[0].covariance;
        NullSummary found{kinship_ != nullptr, is_mixed(), scales.size() > 1};
        const double total = v.diagonal().mean();
        for (const detail::Component& c : v.components)
            found.variances.emplace_back(c.name, c.variance * c.weights.cwiseAbs2().mean() / total);
        found.variances.emplace_back("residual", v.noise().mean() / total);
        return found;
    }

private:
    static constexpr Index kinship_axes = 16;
    static constexpr Index most_own_variances = 8; ///< with more levels, they share one

    void set_fixed_effects(const Data& data) {
        const Variables given = take_rows(data.exposures, rows);
        const Variables adjusting = take_rows(data.covariates, rows);
        for (const Variable& variable : given)
            z = detail::side_by_side(z, exposures.emplace_back(variable).columns);
        Standardisation::fit(as_vector(evenly_spaced(0, 1, z.rows())), {}, given,
                             adjusting); // for its checks
        const MatrixXd covariates =
            miracle::Coding::fit(adjusting).encode(adjusting, z.rows(), miracle::Coding::Unseen::refuse);
        fixed = detail::fixed_columns(given, exposures, z, covariates, evidence);
        straight_columns = z.cols() * (1 + covariates.cols());
        if (!kinship_) return;
        require(kinship_->samples() == sample_count(data.input), "the kinship has ", kinship_->samples(),
                " samples, and the input ", sample_count(data.input));
        if (const auto lacking = std::ranges::count_if(distinct(samples),
                                                       [&](Index sample) { return !kinship_->has(sample); });
            lacking > 0)
            fail("the kinship matrix lacks ", lacking, " of the samples in use");
        if (is_mixed()) return;
        all_axes_ = kinship_->axes(axis_count());
        behind_axes_ = kinship_->chromosomes_behind(all_axes_);
        set_axes(all_axes_);
    }

    void add_other_scales(Values y) {
        if (auto rescaled = detail::additive_scale(fixed, variance_columns(), as_vector(y));
            !rescaled.empty())
            scales.emplace_back(fixed, Outcome(std::move(rescaled)), SquaredError{});
        if (auto flags = detail::off_the_pile(y); !flags.empty())
            scales.emplace_back(fixed, Outcome(std::move(flags)), CrossEntropy{});
    }

    /// Under a link a random effect is linearised, which fails where whole populations differ in risk. Such
    /// axes of the kinship become covariates.
    void adjust_for_ancestry() {
        const auto most = static_cast<Index>(evidence / 20) / z.cols();
        if (most == 0) return;
        const MatrixXd axes = kinship_->axes(std::min<Index>(most, 4));
        const VectorXd gaps = scales[0].fitted.residuals.cwiseProduct(scales[0].fitted.roots);
        Indices telling = sequence(axes.cols());
        std::erase_if(telling, [&](Index k) {
            const VectorXd parts = detail::standardised(axes(samples, k)).cwiseProduct(gaps);
            return std::abs(parts.sum()) <= 4 * parts.norm() ||
                   !kinship_->chromosomes_behind(axes.col(k)).empty();
        });
        if (telling.empty()) return;
        set_axes(axes(every, telling));
        ancestry_ = detail::standardised(axes(samples, telling));
        scales.emplace_back(fixed, scales[0].outcome, scales[0].loss);
        scales.pop_front();
    }

    Index axis_count() const { return std::clamp<Index>(4 * kinship_axes / z.cols(), 2, kinship_axes); }

    void set_axes(const MatrixXd& axes) {
        share_of_axes_ =
            cross_product(axes, kinship_->times(axes)).trace() / static_cast<double>(axes.rows());
        fixed = detail::side_by_side(fixed.leftCols(fixed.cols() - axis_columns_),
                                     detail::standardised(detail::column_products(axes(samples, every), z)));
        axis_columns_ = axes.cols() * z.cols();
    }

    MatrixXd variance_columns() const {
        return detail::side_by_side(z.col(0), detail::standardised(z.rightCols(z.cols() - 1)));
    }

    static std::shared_ptr<const Eigen::MatrixXf> normalised(const Eigen::MatrixXf& k) {
        if (!is_finite(k.sum()) || k.diagonal().mean() <= 0)
            fail("the kinship matrix has gaps, or a diagonal that is not positive");
        return std::make_shared<const Eigen::MatrixXf>(k / k.diagonal().mean());
    }

    /// One kind of likeness: alone, within each level, and as a slope on each number.
    void add_components(detail::Covariance& v, const std::string& name, const Indices& keys,
                        const VectorXd& roots) const {
        const bool is_kinship = name == "kinship";
        const auto add = [&](const std::string& full_name, const Indices& own, const VectorXd& weights) {
            Indices used;
            for (Index i = 0; i < weights.size(); ++i)
                if (weights[i] != 0) used.push_back(own[i]);
            if (distinct(used).size() < used.size())
                v.components.push_back({full_name, is_kinship, own, weights.cwiseProduct(roots)});
        };
        add(name, keys, VectorXd::Ones(roots.size()));
        for (const detail::Exposure& exposure : exposures) {
            const Index levels = std::ssize(exposure.settings);
            if (exposure.level_of.empty()) {
                // A slope needs the exposure to vary within a sample or a group.
                std::vector<std::pair<Index, double>> pairs(keys.size());
                for (Index i = 0; i < roots.size(); ++i) pairs[i] = {keys[i], exposure.columns(i)};
                if (distinct(pairs).size() > distinct(keys).size())
                    add(name + ":" + exposure.name, keys, detail::standardised(exposure.columns));
            } else if (levels > most_own_variances) {
                Indices crossed = keys;
                for (std::size_t i = 0; i < keys.size(); ++i)
                    crossed[i] = keys[i] * levels + exposure.level_of[i];
                add(name + ":" + exposure.name, crossed, VectorXd::Ones(roots.size()));
            } else {
                for (Index level = 0; level < levels; ++level)
                    add(name + ":" + exposure.settings[level], keys,
                        VectorXd::NullaryExpr(roots.size(), [&](Index i) {
                            return exposure.level_of[i] == level ? 1.0 : 0.0;
                        }));
            }
        }
    }

    static std::vector<Indices> blocks_of(const Indices& keys) {
        std::map<Index, Indices> members;
        for (Index i = 0; i < std::ssize(keys); ++i) members[keys[i]].push_back(i);
        std::vector<Indices> blocks;
        for (auto& [key, own] : members)
            if (own.size() > 1) blocks.push_back(std::move(own));
        return blocks;
    }

    /// Whether a variance for what families share beyond their genes can be told.
    bool has_families() const {
        constexpr std::size_t fewest_relatives = 30;
        return !families_.empty() &&
               distinct(families_).size() + fewest_relatives <= distinct(samples).size() &&
               std::ranges::all_of(blocks_of(families_),
                                   [&](const Indices& family) { return 2 * family.size() <= rows.size(); });
    }

    void fit(detail::Scale& scale) {
        detail::Covariance& v = scale.covariance;
        const bool has_dispersion = scale.loss.family().has_dispersion();
        const VectorXd roots = scale.fitted.roots / std::sqrt(scale.fitted.roots.cwiseAbs2().mean());
        v.z = has_dispersion ? variance_columns() : MatrixXd(z.col(0));
        if (has_dispersion && ancestry_.size() > 0) v.z = detail::side_by_side(v.z, ancestry_);
        v.blocks = blocks_of(is_mixed() ? Indices(rows.size()) : units_);
        const bool are_units_small = std::ranges::all_of(
            v.blocks, [](const Indices& block) { return std::ssize(block) <= max_mixed_rows; });
        if (is_mixed()) v.kinship = normalised(all_markers_);
        if (is_mixed()) add_components(v, "kinship", Indices(rows.size()), roots);
        if (has_families()) add_components(v, "family", families_, roots);
        if (are_units_small) add_components(v, "sample", samples, roots);
        if (are_units_small && distinct(units_).size() < distinct(samples).size())
            add_components(v, "group", units_, roots);
        if (!are_units_small) std::tie(v.blocks, clusters) = std::pair(std::vector<Indices>{}, units_);
        detail::fit_covariance(v, roots.asDiagonal() * fixed, scale.fitted.residuals / scale.unit,
                               execution_);
        // Without dispersion the residuals' size is known, and V gives only their correlations.
        if (!has_dispersion) scale.unit = 1 / std::sqrt(v.diagonal().mean());
        scale.frame = scale.frame_at(scale.fitted, fixed);
        scale.inflations.setOnes(z.cols());
        if (kinship_ && !is_mixed()) measure_inflations(scale);
    }

    /// How many times its variance among unrelated samples a score has over the genome.
    void measure_inflations(detail::Scale& scale) const {
        const detail::Covariance& v = scale.covariance;
        const VectorXd weights = v.unwhiten(scale.frame.residuals).cwiseProduct(scale.frame.factors());
        const VectorXd precisions = scale.frame.factors().cwiseAbs2().cwiseQuotient(v.diagonal());
        for (Index k = 0; k < z.cols(); ++k) {
            const double centre =
                k == 0 ? 0 : precisions.dot(z.col(k)) / precisions.sum(); // given the main effect
            VectorXd sums = VectorXd::Zero(kinship_->samples());
            for (Index i = 0; i < z.rows(); ++i) sums[samples[i]] += weights[i] * (z(i, k) - centre);
            scale.inflations[k] = std::max(1.0, kinship_->variance_of(sums) /
                                                    (sums.squaredNorm() * std::max(0.1, 1 - share_of_axes_)));
        }
    }

    Indices units_;
    std::shared_ptr<const Kinship> kinship_;
    Execution execution_;
    Eigen::MatrixXf all_markers_;
    Indices families_;
    MatrixXd ancestry_; ///< the axes that adjust a mixed model
    MatrixXd all_axes_;
    Names behind_axes_; ///< the chromosomes that need axes of their own
    bool has_left_out_ = false;
    Index axis_columns_ = 0; ///< the last of `fixed`
    double share_of_axes_ = 0;
};

} // namespace funcge
