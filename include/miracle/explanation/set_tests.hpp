#pragma once

#include <miracle/explanation/site_pass.hpp>

// Tests of genes and pathways. docs/methods.md gives the reasoning.
namespace miracle::detail {

/// Whether a set of sites differs at all in one view: in a common direction, as limma's fry asks, and in any.
struct SetTest {
    double z = 0;
    double p_mixed = 1;
    std::array<double, 3> common{}; ///< the effect, with the ends of its interval
    std::array<double, 3> mixed{};
    double balance = 0; ///< from −1 if all the signal is downward, to 1

    double mean = 0; ///< of Σ z² under the rotations
    double variance = 0;

    SetTest() = default;

    /// Only the common direction, from the samples' whitened scores.
    SetTest(const LinearTest& test, const Eigen::VectorXd& score) {
        const LinearFit fit = test.fit(projected_out(test.nuisance(), score));
        const ModeratedT t(fit, 0, 0, 1);
        const double spread = std::sqrt(fit.variance) + 1e-10;
        if (fit.degrees > 0)
            common = {t.slope / spread, (t.slope - t.reach()) / spread, (t.slope + t.reach()) / spread};
        z = t.z;
    }

    /// `squares` is a weighted sum of z² under the label and then each rotation, and `signed_squares` that of
    /// z |z|.
    /// `parts` are the tests of its loci, if it has several, with their weights.
    void add_mixed(const Eigen::VectorXd& squares, double signed_squares, double precision,
                   const std::vector<std::pair<const SetTest*, double>>& parts) {
        const Eigen::VectorXd deviations = centred(as_values(squares).subspan(1));
        mean = miracle::mean(as_values(squares).subspan(1)) + 1e-100;
        variance = deviations.squaredNorm() / constants::rotations + 1e-100;
        p_mixed = parts.empty()
                      ? quadratic_tail(squares[0], mean, variance,
                                       deviations.dot(deviations.cwiseAbs2()) / constants::rotations)
                      : tail_of_parts(squares[0], parts);
        const double excess = squares[0] - mean;
        const double error =
            std::sqrt(variance * (1 + 2 * std::max(0.0, excess) / mean)); // of a non-central χ²
        for (const auto& [k, reach] : {std::pair{0, 0.0}, {1, -1.96}, {2, 1.96}})
            mixed[k] = std::sqrt(std::max(0.0, excess + reach * error) / (mean * precision));
        balance = signed_squares / std::max({excess, std::abs(signed_squares), 1e-100});
    }

private:
    /// Each locus is a scaled χ² with its own moments. Whatever variance their correlation adds is put into
    /// one more, on one degree, which gives it the heaviest tail that it can have.
    double tail_of_parts(double squares, const std::vector<std::pair<const SetTest*, double>>& parts) const {
        Eigen::ArrayXd scales = Eigen::ArrayXd::Zero(std::ssize(parts) + 1);
        Eigen::ArrayXd degrees = Eigen::ArrayXd::Ones(scales.size());
        for (Index k = 1; const auto& [part, weight] : parts) {
            scales[k] = weight * part->variance / (2 * part->mean);
            degrees[k++] = 2 * part->mean * part->mean / part->variance;
        }
        scales[0] = std::sqrt(std::max(0.0, variance / 2 - (degrees * scales.square()).sum()));
        return chi_squared_mixture_tail(squares + scales[0], scales, degrees);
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
                if (pass.sizes[group] > 1) continue;
                test.z = pass.views[v].site_z(pass.last_sites[group], 0);
                test.p_mixed = two_sided_p(test.z);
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
        std::vector<Members> all;
        Indices nodes;
        for (Index p = 0; p < std::ssize(loci_.pathways); ++p) {
            Members members = loci_.pathways[p];
            std::erase_if(members, [&](const auto& member) { return pass_.sizes[member.first] == 0; });
            if (members.empty()) continue;
            all.push_back(std::move(members));
            nodes.push_back(p);
        }
        const std::vector<double> weights = weights_by_variance(all);
        Findings findings(all.size(), {-1});
        parallel_jobs(execution_, std::ssize(all),
                      [&](Index k) { findings[k] = test_pathway(nodes[k], all[k], weights[k]); });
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
        const View& own = pass_.views[view];
        Eigen::VectorXf score = Eigen::VectorXf::Zero(pass_.scores.rows());
        Eigen::VectorXf squares = Eigen::VectorXf::Zero(own.squares.rows());
        double signed_squares = 0;
        std::vector<std::pair<const SetTest*, double>> parts;
        for (const auto& [group, strength] : members) {
            const auto weight = static_cast<float>(strength / std::sqrt(pass_.sizes[group]));
            score += weight * pass_.scores.col(group);
            squares += weight * own.squares.col(group);
            signed_squares += weight * own.balances[group];
            if (members.size() > 1) parts.emplace_back(&groups_[view][group], strength);
        }
        SetTest test(own.test, score.cast<double>());
        test.add_mixed(squares.cast<double>(), signed_squares, pass_.views[0].test.precision(), parts);
        return test;
    }

    /// Each sample's weighted mean of the loci's mean logits.
    Eigen::VectorXd mean_logits(const Members& members) const {
        Eigen::VectorXf total = Eigen::VectorXf::Zero(pass_.logits.rows());
        double strengths = 1e-100;
        for (const auto& [group, strength] : members) {
            total += static_cast<float>(strength / static_cast<double>(pass_.sizes[group])) *
                     pass_.logits.col(group);
            strengths += strength;
        }
        return total.cast<double>() / strengths;
    }

    /// Weights of mean 1 that fall with the square of a pathway's rank by variance. The label does not enter,
    /// and such a variance is independent of a t test under the null (Bourgon et al. 2010).
    /// The most variable locus is left out, so that one gene cannot earn a pathway its weight.
    std::vector<double> weights_by_variance(const std::vector<Members>& pathways) const {
        Members genome;
        for (const Index group : loci_.loci)
            if (pass_.sizes[group] > 0) genome.emplace_back(group, 1);
        const Eigen::VectorXd usual = mean_logits(genome);
        const Eigen::VectorXf variances = pass_.logits.colwise().squaredNorm().transpose().cwiseQuotient(
            as_vector(std::vector<double>(pass_.sizes.begin(), pass_.sizes.end())).cast<float>().cwiseAbs2());
        const Indices order = sorted_order(each_of(pathways, [&](Members members) {
            members.erase(std::ranges::max_element(
                members, {}, [&](const auto& member) { return variances[member.first]; }));
            return -static_cast<double>(members.size()) * (mean_logits(members) - usual).squaredNorm();
        }));
        std::vector<double> weights(order.size());
        for (std::size_t rank = 0; rank < order.size(); ++rank) weights[order[rank]] = std::pow(rank + 1, -2);
        const double average = mean(weights);
        for (double& weight : weights) weight /= average;
        return weights;
    }

    void rank_loci() {
        Indices loci = loci_.loci;
        std::erase_if(loci, [&](Index group) { return pass_.sizes[group] == 0; });
        loci = take(loci, sorted_order(take(pass_.sizes, loci)));
        const Index count = std::ssize(loci);
        const Index bin_size = std::max(constants::least_peers, count / 25);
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

    /// Against as many random loci from the same bins, drawn without replacement: van der Waerden's z, and
    /// the p-value in any direction of the CERNO test (Zyla et al. 2019).
    std::pair<double, double> against_others(std::size_t view, const Members& members) const {
        double common = 0;
        double mixed = 0;
        double weights = 0;
        double squares = 0;
        for (const auto& [group, strength] : members) {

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

    /// A pathway must differ, and must stand out among other genes, so each test's p is the larger of those
    /// two. The common direction is tested once more on the logits as they are, with the weight that their
    /// variance gives.
    Finding test_pathway(Index node, const Members& members, double weight) const {
        const auto lesser = [](double competitive, double own) {
            return std::copysign(competitive * own > 0 ? std::min(std::abs(competitive), std::abs(own)) : 0,
                                 own);
        };
        std::vector<Verdict> verdicts;
        double p_difference = 1;
        for (std::size_t v = 0; v < groups_.size(); ++v) {
            const SetTest test = test_of(v, members);
            const auto [z, p_mixed] = against_others(v, members);
            verdicts.push_back({test, lesser(z, test.z), std::max(p_mixed, test.p_mixed)});
            p_difference = std::min({p_difference, two_sided_p(test.z), test.p_mixed});
        }
        Finding finding = best_of(node, verdicts, true);
        finding.difference = verdicts[0].test.common[0];
        finding.p_difference = smallest_of(p_difference, 2 * static_cast<double>(verdicts.size()));

        const SetTest plain(pass_.views[0].test, mean_logits(members));
        const double z = lesser(against_others(0, members).first, plain.z);
        const double even = 1 - constants::weighted_share;
        const double weighted = two_sided_p(z) / (constants::weighted_share * weight);
        finding.weight = even + constants::weighted_share * weight;
        if (weighted < finding.p / even && z != 0) {
            finding.direction = z < 0 ? Movement::down : Movement::up;
            finding.set_effect(plain.common);
        }
        finding.p = std::min(1.0, finding.weight *
                                      std::min(finding.p / even, weighted)); // Bonferroni's rule, weighted
        if (finding.p == 1) finding.weight = even;
        finding.z = (finding.direction == Movement::down ? -1 : 1) * two_sided_z(finding.p);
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

        const bool is_one_way =
            std::copysign(1.0, common.z) * mixed.test.balance > 1 - 2 * constants::least_opposed;
        finding.combine(may_mix && finding.p_mixed < two_sided_p(finding.z_common) && !is_one_way);
        finding.set_effect(finding.direction == Movement::mixed ? mixed.test.mixed : common.test.common);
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
