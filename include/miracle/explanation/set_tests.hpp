#pragma once

#include <miracle/explanation/site_pass.hpp>

// Tests of genes and pathways. docs/methods.md gives the reasoning.
namespace miracle::detail {

/// Whether a set of sites differs at all in one view: in a common direction, and in any.
struct SetTest {
    double z = 0;
    double p_mixed = 1;
    std::array<double, 3> common{}; ///< the effect, with the ends of its interval
    std::array<double, 3> mixed{};

    SetTest() = default;

    /// `squares` is a weighted sum of z², under the label and then each flip.
    SetTest(const AssociationTest& test, const Eigen::VectorXd& score, const Eigen::VectorXd& squares,
            double precision) {
        const AssociationTest::Result found = test(score);
        if (found.spread == 0) return;
        z = found.z;
        const Eigen::VectorXd deviations = centred(as_values(squares).subspan(1));
        const double mean = miracle::mean(as_values(squares).subspan(1));
        const double variance = deviations.squaredNorm() / View::flips;
        p_mixed =
            quadratic_tail(squares[0], mean, variance, deviations.dot(deviations.cwiseAbs2()) / View::flips);
        const double excess = squares[0] - mean;
        const double error =
            std::sqrt(variance * (1 + 2 * std::max(0.0, excess) / mean)); // of a non-central χ²
        for (const auto& [k, reach] : {std::pair{0, 0.0}, {1, -1.96}, {2, 1.96}}) {
            common[k] = (found.slope + reach * found.error) / found.spread;
            mixed[k] = std::sqrt(std::max(0.0, excess + reach * error) / (mean * precision));
        }
    }
};

class SetTests {
public:
    /// Both must outlive it.
    SetTests(const SitePass& pass, const Loci& loci, const Execution& execution)
        : pass_(pass), loci_(loci), execution_(execution),
          groups_(pass.views.size(), std::vector<SetTest>(loci.groups)) {
        parallel_jobs(execution, loci.groups, [&](Index group) {
            for (std::size_t v = 0; v < groups_.size() && pass.sizes[group] > 0; ++v) {
                SetTest& test = groups_[v][group] = test_of(v, {{group, 1}});
                if (pass.sizes[group] == 1) test.p_mixed = two_sided_p(test.z);
            }
        });
        rank_loci();
    }

    Findings genes() const {
        Findings findings;
        for (Index gene = 0; gene < loci_.genes; ++gene) {
            if (pass_.sizes[gene] == 0) continue;
            const auto verdicts = each_of(groups_, [&](const auto& view) {
                return Verdict{view[gene], view[gene].z, view[gene].p_mixed};
            });
            findings.push_back(best_of(gene, verdicts, pass_.sizes[gene] > 1));
        }
        return findings;
    }

    Findings pathways() const {
        Findings findings(loci_.pathways.size(), {-1});
        parallel_jobs(execution_, std::ssize(findings), [&](Index p) { findings[p] = test_pathway(p); });
        std::erase_if(findings, [](const Finding& finding) { return finding.node < 0; });
        return findings;
    }

private:
    using Members = std::vector<std::pair<Index, double>>; ///< groups, with their strengths

    /// One view's two tests, as they are to be reported.
    struct Verdict {
        SetTest test;
        double z;
        double p_mixed;
    };

    /// A locus's rank among those with about as many sites: as a normal score of its z, and an exponential
    /// one of its p-value in any direction.
    struct Standing {
        double common = 0;
        double mixed = 1;
    };

    SetTest test_of(std::size_t view, const Members& members) const {
        Eigen::VectorXf score = Eigen::VectorXf::Zero(pass_.scores.rows());
        Eigen::VectorXf squares = Eigen::VectorXf::Zero(1 + View::flips);
        for (const auto& [group, strength] : members) {
            const auto weight = static_cast<float>(strength / std::sqrt(pass_.sizes[group]));
            score += weight * pass_.scores.col(group);
            squares += weight * pass_.views[view].squares.col(group);
        }
        return {pass_.views[view].test, score.cast<double>(), squares.cast<double>(), pass_.precision};
    }

    void rank_loci() {
        Indices loci = loci_.loci;
        std::erase_if(loci, [&](Index group) { return pass_.sizes[group] == 0; });
        loci = take(loci, sorted_order(take(pass_.sizes, loci)));
        const Index count = std::ssize(loci);
        const Index bin_size = std::max<Index>(100, count / 25);
        tested_loci_ = static_cast<double>(count);
        standings_.assign(groups_.size(), std::vector<Standing>(loci_.groups));
        for (Index begin = 0, end = 0; begin < count; begin = end) {
            end = std::min(count, begin + bin_size);
            while (end < count &&
                   (pass_.sizes[loci[end]] == pass_.sizes[loci[end - 1]] || count - end < bin_size))
                ++end;
            const NormalScores scores(end - begin);
            for (std::size_t v = 0; v < groups_.size(); ++v) {
                Eigen::VectorXd common(end - begin);
                Eigen::VectorXd mixed(end - begin);
                for (Index k = begin; k < end; ++k) {
                    common[k - begin] = groups_[v][loci[k]].z;
                    mixed[k - begin] = -std::log(groups_[v][loci[k]].p_mixed);
                }
                common = scores(common);
                mixed = scores(mixed);
                for (Index k = begin; k < end; ++k)
                    standings_[v][loci[k]] = {common[k - begin], -std::log(normal_tail(mixed[k - begin]))};
            }
        }
    }

    /// Against as many random loci from the same bins, drawn without replacement: a z, and a p-value in any
    /// direction.
    std::pair<double, double> against_others(std::size_t view, const Members& members,
                                             Index without = -1) const {
        double common = 0;
        double mixed = 0;
        double weights = 0;
        double squares = 0;
        for (const auto& [group, strength] : members) {
            if (group == without) continue;
            common += strength * standings_[view][group].common;
            mixed += strength * standings_[view][group].mixed;
            weights += strength;
            squares += strength * strength;
        }
        const double variance = squares - weights * weights / tested_loci_;
        if (variance < 1e-9) return {0, 1};
        return {common / std::sqrt(variance),
                std::max(1e-300,
                         chi_squared_tail(2 * mixed * weights / variance, 2 * weights * weights / variance))};
    }

    /// A pathway must differ, must stand out among other genes, and must still do so without its strongest
    /// locus.
    Finding test_pathway(Index p) const {
        Members members = loci_.pathways[p];
        std::erase_if(members, [&](const auto& member) { return pass_.sizes[member.first] == 0; });
        if (members.empty()) return {-1};
        // Leaving out the best is itself biased, so that test needs only half the digits, and can hold p no
        // higher than 0.05.
        const auto floor_from = [](double p_without) { return std::min(0.05, 20 * p_without * p_without); };
        std::vector<Verdict> verdicts;
        double p_difference = 1;
        for (std::size_t v = 0; v < groups_.size(); ++v) {
            const SetTest test = test_of(v, members);
            const auto [z, p_mixed] = against_others(v, members);
            const auto strongest = [&](const auto& standing) {
                return std::ranges::max(members, {},
                                        [&](const auto& member) {
                                            return member.second * standing(standings_[v][member.first]);
                                        })
                    .first;
            };
            const double sign = std::copysign(1.0, z);
            const double z_without =
                against_others(v, members, strongest([&](const Standing& s) { return sign * s.common; }))
                    .first;
            const double mixed_without =
                against_others(v, members, strongest([](const Standing& s) { return s.mixed; })).second;
            const double common = std::max({two_sided_p(z), two_sided_p(std::max(0.0, sign * test.z)),
                                            floor_from(two_sided_p(std::max(0.0, sign * z_without)))});
            verdicts.push_back({test, sign * two_sided_z(common),
                                std::max({p_mixed, test.p_mixed, floor_from(mixed_without)})});
            p_difference = std::min({p_difference, two_sided_p(test.z), test.p_mixed});
        }
        Finding finding = best_of(p, verdicts, true);
        finding.difference = verdicts[0].test.common[0];
        finding.p_difference = smallest_of(p_difference, 2 * static_cast<double>(verdicts.size()));
        return finding;
    }

    static Finding best_of(Index node, const std::vector<Verdict>& verdicts, bool may_mix) {
        const auto views = static_cast<double>(verdicts.size());
        const Verdict& common =
            *std::ranges::max_element(verdicts, {}, [](const Verdict& v) { return std::abs(v.z); });
        const Verdict& mixed = *std::ranges::min_element(verdicts, {}, &Verdict::p_mixed);
        Finding finding{.node = node,
                        .z_common =
                            std::copysign(two_sided_z(smallest_of(two_sided_p(common.z), views)), common.z)};
        if (may_mix) finding.p_mixed = smallest_of(mixed.p_mixed, views);
        // Sites that move together raise both statistics, so the mixed one must have twice the digits.
        finding.combine(may_mix && mixed.p_mixed < std::pow(two_sided_p(common.z), 2));
        const auto& [effect, lower, upper] =
            finding.direction == Movement::mixed ? mixed.test.mixed : common.test.common;
        std::tie(finding.effect, finding.lower, finding.upper) = std::tuple(effect, lower, upper);
        return finding;
    }

    const SitePass& pass_;
    const Loci& loci_;
    Execution execution_;
    std::vector<std::vector<SetTest>> groups_; ///< by view, as are the standings
    std::vector<std::vector<Standing>> standings_;
    double tested_loci_ = 0;
};

} // namespace miracle::detail
