#pragma once

#include <funcge/inference/set_test.hpp>
#include <funcge/mixed/rescaling.hpp>

namespace funcge::detail {

/// An interaction's p from those on the given scale and on the fitted one. A change of scale can turn only a
/// main effect into an interaction, so where there is one, the interaction must show on both.
inline double scale_free_p(double given, double rescaled, double main) {
    if (is_missing(given) || is_missing(rescaled)) return given;
    return !is_missing(main) && main < constants::main_effect_p ? std::max(given, rescaled) : rescaled;
}

/// Tests sets against an outcome's null models: on the given scale and, if a trait is clearly not additive on
/// that, on the scale on which it most nearly is.
class Tester {
public:
    /// The study must outlive it. `leaves_out` prepares for leave_out().
    Tester(const Study& study, bool leaves_out) {
        add(study, study.fixed, study.fitted, leaves_out);
        if (!study.is_linear() || study.exposures.empty()) return;
        if (const Transformation h(study.fixed, study.variance_columns, as_vector(study.outcome.values()));
            h.differs())
            add(study, study.fixed, h.linearised(), leaves_out);
    }

    /// With further fixed effects, which hold an input's own: its main effects come first, and number `main`.
    /// A curved link of all these counts as a scale too. A `whole` model, which has the tested effect as
    /// well, shows the noise without it: it says whether a scale is needed, and gives the tails and a trait's
    /// variances. It must outlive this one.
    Tester(const Study& study, const MatrixXd& columns, Index main, const Tester* whole = nullptr)
        : whole_(whole) {
        MatrixXd fixed = side_by_side(study.fixed, columns);
        Linearisation fit = Linearisation::of(fixed, study.outcome, study.scaling.loss);
        if (whole != nullptr && study.is_linear()) add_with_noise_of(whole->scores(), fixed, std::move(fit));
        else add(study, fixed, std::move(fit), false);
        if (!study.is_linear() || (whole != nullptr && whole->scales_.size() == 1)) return;
        const VectorXd y = as_vector(study.outcome.values());
        const MatrixXd link =
            link_columns(side_by_side(study.fixed.leftCols(study.straight_columns), columns),
                         study.straight_columns + main, y);
        fixed = side_by_side(fixed, link);
        if (const Transformation h(fixed, study.variance_columns, y); h.differs())
            add(study, fixed, h.linearised(), false);
        else if (link.cols() > 0)
            add(study, fixed, Linearisation::of(fixed, study.outcome, study.scaling.loss), false);
    }

    /// On the given scale.
    const Scores& scores() const { return *scales_[0].scores; }

    NullSummary summary() const {
        NullSummary found = scales_[0].null.summary;
        found.converged = found.converged && scales_.back().null.summary.converged;
        found.is_rescaled = scales_.size() > 1;
        return found;
    }

    /// Takes one chromosome out of the kinship, and puts any other back. The variances stay.
    void leave_out(const std::string& chromosome) {
        for (Scale& scale : scales_)
            if (const Index number = scale.null.number_of(chromosome); number != scale.scores->chromosome)
                scale.scores.emplace(scale.null, number);
    }

    SetTest on_given_scale(const InputSet& set) const { return {scores(), tails(0), set}; }

    /// `has_main_effect` if the caller knows that the set has one.
    SetEvidence test(const InputSet& set, bool has_main_effect = false) const {
        SetEvidence found = on_given_scale(set).evidence();
        if (scales_.size() == 1) return found;
        const SetEvidence other = SetTest(*scales_[1].scores, tails(1), set).evidence();
        const auto main = [&](double given, double rescaled) {
            return has_main_effect ? 0 : is_missing(given + rescaled) ? missing : std::min(given, rescaled);
        };
        const Index columns = scores().null.study.z.cols();
        for (Index j = 0; j < set.count; ++j) {
            const double own = main(found.terms[0].single_p[j], other.terms[0].single_p[j]);
            for (std::size_t t = 1; t + 1 < found.terms.size(); ++t) {
                TermEvidence& term = found.terms[t];
                term.least_p[j] = scale_free_p(term.single_p[j], 0, own);
                term.single_p[j] = scale_free_p(term.single_p[j], other.terms[t].single_p[j], own);
            }
            for (Index k = 0; k < std::ssize(found.effects[j]); ++k)
                if (k % columns > 0)
                    found.effects[j][k].p = scale_free_p(found.effects[j][k].p, other.effects[j][k].p, own);
        }
        for (std::size_t t = 1; t + 1 < found.terms.size(); ++t) {
            found.terms[t].p =
                scale_free_p(found.terms[t].p, other.terms[t].p, main(found.terms[0].p, other.terms[0].p));
            found.terms[t].z = other.terms[t].z;
        }
        return found;
    }

private:
    /// Its parts point into each other, so it stays in place.
    struct Scale {
        NullModel null;
        std::optional<Scores> scores;
        ScoreTails tails;

        Scale(const Study& study, const MatrixXd& fixed, Linearisation fit, bool leaves_out,
              const NullModel* like, bool keeps_like = false)
            : null(study, fixed, std::move(fit), leaves_out, like, keeps_like),
              scores(std::in_place, null, -1), tails(*scores) {}
    };

    const ScoreTails& tails(std::size_t scale) const {
        return (whole_ != nullptr ? whole_ : this)->scales_[scale].tails;
    }

    void add(const Study& study, const MatrixXd& fixed, Linearisation fit, bool leaves_out) {
        scales_.emplace_back(study, fixed, std::move(fit), leaves_out,
                             scales_.empty() ? nullptr : &scales_[0].null);
    }

    void add_with_noise_of(const Scores& whole, const MatrixXd& fixed, Linearisation fit) {
        const Linearisation& other = whole.null.fitted;
        fit.residuals.array() *= other.roots.array() / fit.roots.array();
        std::tie(fit.roots, fit.dispersion) = std::tie(other.roots, other.dispersion);
        Scores& own =
            *scales_.emplace_back(whole.null.study, fixed, std::move(fit), false, &whole.null, true).scores;
        own.variance_ratio = whole.variance_ratio;
        own.holds_effect = false;
    }

    const Tester* whole_ = nullptr;
    std::deque<Scale> scales_;
};

inline Names term_names(const Study& study) {
    Names names{"main"};
    for (const Exposure& exposure : study.exposures) names.push_back(exposure.name);
    return names;
}

} // namespace funcge::detail
