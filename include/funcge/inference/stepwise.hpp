#pragma once

#include <funcge/inference/loci.hpp>

#include <map>

namespace funcge::detail {

/// Variants that were tested together.
struct TestedSet {
    Index window;
    std::vector<const CodedVariant*> variants;
    const SetEvidence* evidence;
};

/// One term's loci on one chromosome, by forward selection in which every locus is placed again given the
/// others (Zeng et al. 1999). The conditional tests come from the variants' z and their correlations, as in
/// GCTA-COJO.
class Stepwise {
public:
    /// All must outlive it. A locus needs its window's combined p below `limit`.
    Stepwise(const Tester& tester, const std::vector<TestedSet>& sets, Index term, double limit)
        : tester_(tester), scores_(tester.scores()), term_(term) {
        for (const TestedSet& set : sets) add(set);
        if (candidates_.empty()) return;
        const auto most = static_cast<std::size_t>(
            std::min(constants::most_loci, scores_.freedom / (10.0 * static_cast<double>(z_[0].cols()))));
        for (std::size_t step = 0; step < 2 * most && chosen_.size() < most; ++step) {
            const std::vector<double> p = given(chosen_).p;
            const std::map<Index, double> windows = by_window(p);
            const auto [window, combined] =
                *std::ranges::min_element(windows, {}, [](const auto& entry) { return entry.second; });
            if (combined >= limit) break;
            const Indices before = distinct(chosen_);
            chosen_.push_back(best_in(window, p));
            settle(limit);
            if (distinct(chosen_) == before) break;
        }
    }

    /// `window` passed its own test with `p_window`, so it has a locus even if no single variant would make
    /// one. `positions` are those of all the tested variants, also of any that the sets lack.
    std::vector<Locus> loci(const std::string& name, const std::string& chromosome, Index window,
                            double p_window, const std::vector<double>& positions) {
        if (std::ranges::count(candidates_, window, &Candidate::window) == 0) return {};
        if (chosen_.empty()) chosen_ = {best_in(window, given({}).p)};
        std::vector<Locus> found;
        for (std::size_t k = 0; k < chosen_.size(); ++k) {
            const Index j = chosen_[k];
            const Indices others = without(k);
            const Conditional own = given(others);
            const CodedVariant lead = adjusted(j, others, own);
            Locus& locus = found.emplace_back(Locus{
                name,
                chromosome,
                lead.variant,
                peak_range(miracle::each_of(candidates_,
                                            [](const Candidate& one) { return one.calls->variant.position; }),
                           own.p, positions),
                own.p[j],
                0,
                {},
                others.empty() ? p_window : by_window(own.p)[candidates_[j].window]});
            locus.range = {std::min(locus.range.from, lead.variant.position),
                           std::max(locus.range.to, lead.variant.position)};
            quote_effects(locus, tester_, InputSet::of({&lead}, std::ssize(z_)), term_, own.noise);
        }
        return found;
    }

    /// The set that holds the lead of the locus with this number.
    const SetEvidence* set_of(std::size_t locus) const { return candidates_[chosen_[locus]].evidence; }

private:
    struct Candidate {
        const CodedVariant* calls;
        const SetEvidence* evidence;
        Index window;
        double p;       ///< alone
        double least_p; ///< that the rule on the outcome's scale allows
    };

    struct Conditional {
        std::vector<double> p;
        std::vector<MatrixXd> slopes{}; ///< by code, candidates × others: of each one's z on theirs
        double noise = 1;               ///< the share of a trait's variance that the others leave
    };

    void add(const TestedSet& set) {
        const TermEvidence& own = set.evidence->terms[term_];
        const Index count = std::ssize(set.variants);
        const Index codes = std::ssize(own.information) / count;
        const Index width = std::ssize(own.z) / (count * codes);
        z_.resize(codes, MatrixXd(0, width));
        roots_.resize(codes);
        for (Index j = 0; j < count; ++j) {
            if (is_missing(own.single_p[j])) continue;
            const Index row = std::ssize(candidates_);
            candidates_.push_back(
                {set.variants[j], set.evidence, set.window, own.single_p[j], own.least_p[j]});
            for (Index code = 0; code < codes; ++code) {
                if (row == z_[code].rows()) z_[code].conservativeResize(2 * row + count, width);
                for (Index k = 0; k < width; ++k) z_[code](row, k) = own.z[(j * width + k) * codes + code];
                roots_[code].push_back(std::sqrt(std::max(0.0, own.information[j * codes + code])) + 1e-10);
            }
        }
    }

    Indices without(std::size_t k) const {
        Indices others = chosen_;
        others.erase(others.begin() + static_cast<Index>(k));
        return others;
    }

    /// Of every candidate's z with one's.
    const VectorXd& correlations(Index with, Index code) {
        const auto [place, is_new] = correlations_.try_emplace({with, code}, candidates_.size());
        if (!is_new) return place->second;
        const Index samples = candidates_[with].calls->dosages.size();
        const auto calls = [&](Index j) {
            return Eigen::Map<const Eigen::VectorXf>(candidates_[j].calls->code(code), samples);
        };
        const Indices ends = scores_.null.term_ends();
        const Eigen::VectorXf image =
            scores_.information.times(calls(with), term_ == 0 ? 0 : ends[term_ - 1], ends[term_]);
        for (Index j = 0; j < place->second.size(); ++j)
            place->second[j] = calls(j).dot(image) / (roots_[code][j] * roots_[code][with]);
        place->second[with] = 1;
        return place->second;
    }

    Conditional given(const Indices& others) {
        Conditional found{miracle::each_of(candidates_, &Candidate::p)};
        if (others.empty()) return found;
        const bool is_trait = scores_.null.study.is_linear();
        const Index count = std::ssize(candidates_);
        const Index width = z_[0].cols();
        VectorXd squares = VectorXd::Zero(count);
        for (Index code = 0; code < std::ssize(z_); ++code) {
            MatrixXd r(count, std::ssize(others));
            for (Index k = 0; k < r.cols(); ++k) r.col(k) = correlations(others[k], code);
            const MatrixXd inverse = matrix_power(rows_of(r, others), -1, 0.01);
            const MatrixXd theirs = rows_of(z_[code], others);
            const MatrixXd& slopes = found.slopes.emplace_back(product(r, inverse));
            MatrixXd left = z_[code].topRows(count) - product(slopes, theirs);
            if (is_trait) {
                const MatrixXd noise = MatrixXd::Identity(width, width) -
                                       sandwich(theirs.transpose(), inverse) / scores_.freedom;
                left = product(left, matrix_power(noise, -0.5, 0.01));
                if (code == 0) found.noise = std::max(0.01, noise.diagonal().mean());
            }
            const Eigen::ArrayXd own = 1 - slopes.cwiseProduct(r).rowwise().sum().array();
            squares.array() +=
                (own > constants::least_own_variance).select(left.rowwise().squaredNorm().array() / own, 0);
        }
        const auto degrees = static_cast<double>(width * std::ssize(z_));
        const double freedom = std::max(1.0, scores_.freedom - degrees - static_cast<double>(others.size()));
        for (Index j = 0; j < count; ++j) {
            const double noise = std::max(0.01 * scores_.freedom, scores_.freedom - squares[j]) / freedom;
            found.p[j] = std::max({1e-300, candidates_[j].least_p,
                                   is_trait ? miracle::f_tail(squares[j] / degrees / noise, degrees, freedom)
                                            : miracle::chi_squared_tail(squares[j], degrees)});
        }
        return found;
    }

    /// A variant that is too close to another locus to be tested has a p of 1, and does not count.
    std::map<Index, double> by_window(const std::vector<double>& p) const {
        std::map<Index, miracle::CombinedP> combined;
        for (std::size_t j = 0; j < p.size(); ++j)
            combined[candidates_[j].window].add(p[j] < 1 ? p[j] : missing);
        std::map<Index, double> found;
        for (const auto& [window, all] : combined) found[window] = is_missing(all.p()) ? 1 : all.p();
        return found;
    }

    Index best_in(Index window, const std::vector<double>& p) const {
        return std::ranges::min(sequence(std::ssize(p)), {}, [&](Index j) {
            return std::tuple(candidates_[j].window != window, p[j], -size_of(j));
        });
    }

    /// Orders p-values that underflow.
    double size_of(Index j) const { return z_[0].row(j).squaredNorm(); }

    /// Moves each locus to its best place given the others until none moves, and drops those that then fail.
    void settle(double limit) {
        constexpr int most_rounds = 10;
        bool has_changed = true;
        for (int round = 0; has_changed && round < most_rounds; ++round) {
            has_changed = false;
            std::vector<double> combined;
            for (std::size_t k = 0; k < chosen_.size(); ++k) {
                const std::vector<double> p = given(without(k)).p;
                const Index best = std::ranges::min_element(p) - p.begin();
                if (p[best] < p[chosen_[k]]) std::tie(chosen_[k], has_changed) = std::pair(best, true);
                combined.push_back(by_window(p)[candidates_[chosen_[k]].window]);
            }
            const auto weakest = std::ranges::max_element(combined);
            if (has_changed || chosen_.size() == 1 || *weakest < limit) continue;
            chosen_.erase(chosen_.begin() + (weakest - combined.begin()));
            has_changed = true;
        }
    }

    /// A variant less its regression on the others, so that its own effect is that of a joint fit.
    CodedVariant adjusted(Index j, const Indices& others, const Conditional& conditional) const {
        CodedVariant lead = *candidates_[j].calls;
        for (Index code = 0; code < std::ssize(z_); ++code)
            for (Index k = 0; k < std::ssize(others); ++k) {
                const auto slope = static_cast<float>(conditional.slopes[code](j, k) * roots_[code][j] /
                                                      roots_[code][others[k]]);
                Eigen::Map<Eigen::VectorXf>(lead.codes.size() > 0 ? &lead.codes(0, code)
                                                                  : lead.dosages.data(),
                                            lead.dosages.size()) -=
                    slope * Eigen::Map<const Eigen::VectorXf>(candidates_[others[k]].calls->code(code),
                                                              lead.dosages.size());
            }
        return lead;
    }

    const Tester& tester_;
    const Scores& scores_;
    Index term_;
    std::vector<Candidate> candidates_;
    std::vector<MatrixXd> z_; ///< by code: at least a row for each candidate × the term's columns
    std::vector<std::vector<double>> roots_; ///< by code: of each candidate's information
    std::map<std::pair<Index, Index>, VectorXd> correlations_;
    Indices chosen_;
};

} // namespace funcge::detail
