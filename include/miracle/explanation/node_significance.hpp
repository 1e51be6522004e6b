#pragma once

#include <miracle/explanation/findings.hpp>
#include <miracle/explanation/node_scores.hpp>

namespace miracle::detail {

/// Tests one task's sites, genes and pathways. docs/methods.md gives the reasoning.
class NodeSignificance {
public:
    /// `held_out` has one entry per repeat; `untrained` comes from a network that has seen no label.
    NodeSignificance(const Study& study, Index task, const Ontology& nodes,
                     std::vector<const NodeScores*> held_out, const NodeScores& untrained, Index folds,
                     Index resamples, Random random, const Execution& execution)
        : cohort_(study.cohort(task)), nodes_(nodes), rows_(study.rows_of(task, study.all_rows())),
          samples_(study.samples(rows_)), design_(task_setting(study, task, rows_).design(samples_, every)),
          held_out_(std::move(held_out)), untrained_(untrained),
          site_test_(study.labels(rows_), study.is_disease(task), design_, study.units(rows_)),
          test_(study.labels(rows_), study.is_disease(task), design_, study.units(rows_), folds - 1),
          counts_(Eigen::MatrixXd::Zero(std::ssize(rows_), resamples)), execution_(execution) {
        for (Index b = 0; b < resamples; ++b)
            for (const Index row : bootstrap_rows(study.units(rows_), random)) ++counts_(row, b);
    }

    TaskFindings run() {
        TaskFindings findings{cohort_.name, {}, {}, test_sites()};
        findings.genes = test_genes();
        group_genes(findings);
        findings.pathways = test_pathways();
        return findings;
    }

private:
    Index repeats() const { return std::ssize(held_out_); }

    /// A score in each repeat, then their mean, then untrained: the columns of a matrix.
    Eigen::MatrixXd versions(Eigen::MatrixXf NodeScores::*level, Index node) const {
        Eigen::MatrixXd x = Eigen::MatrixXd::Zero(std::ssize(rows_), repeats() + 2);
        for (Index r = 0; r < repeats(); ++r)
            x.col(r) = test_.adjusted((held_out_[r]->*level).col(node).cast<double>());
        for (Index r = 0; r < repeats(); ++r) x.col(repeats()) += x.col(r);
        x.col(repeats() + 1) = test_.adjusted((untrained_.*level).col(node).cast<double>());
        for (Index c = 0; c < x.cols(); ++c) {
            const double size = x.col(c).norm();
            x.col(c) *= size > 1e-6 ? 1 / size : 0;
        }
        return x;
    }

    /// Folds train on each other's labels, which at most doubles the variance of the learned part of
    /// a score. The part that the untrained network already had is unaffected.
    Finding test_node(Index node, const Eigen::MatrixXd& x) const {
        const Eigen::VectorXd mean = x.col(repeats());
        const Eigen::VectorXd untrained = x.col(repeats() + 1);
        const double r = mean.dot(untrained) / (mean.norm() * untrained.norm() + 1e-100);
        const double z = test_.z(mean, 2 - r * r);
        return {node, test_.slope(mean) / std::sqrt(test_.residual_variance(mean) + 1e-100), z,
                two_sided_p(z)};
    }

    /// z moves in proportion to the score statistic, which is linear in the resampling counts.
    double stability(const AssociationTest& test, double z, const Eigen::MatrixXd& by_repeat,
                     const Eigen::VectorXd& mean) const {
        const double whole = test.contributions(mean).sum();
        if (std::abs(whole) < 1e-12) return 0;
        double found = 0;
        for (Index r = 0; r < by_repeat.cols(); ++r) {
            const Eigen::VectorXd shares = test.contributions(by_repeat.col(r));
            for (Index b = r; b < counts_.cols(); b += by_repeat.cols())
                found += std::abs(z) * counts_.col(b).dot(shares) / whole > 1.96 ? 1 : 0;
        }
        return found / static_cast<double>(counts_.cols());
    }

    static Findings without_untested(Findings findings) {
        std::erase_if(findings, [](const Finding& finding) { return finding.node < 0; });
        return findings;
    }

    /// A site's betas less their mean, with 0 for a gap, and how many were measured.
    static std::pair<Eigen::VectorXd, double> deviations(Block<double> betas, Index site) {
        double total = 0;
        double seen = 0;
        for (Index i = 0; i < betas.rows; ++i)
            if (betas(i, site) < missing_above) {
                total += betas(i, site);
                ++seen;
            }
        Eigen::VectorXd x(betas.rows);
        for (Index i = 0; i < betas.rows; ++i)
            x[i] = betas(i, site) < missing_above ? betas(i, site) - total / seen : 0;
        return {std::move(x), seen};
    }

    /// Nothing is learned about a site, so its test uses the betas themselves.
    Findings test_sites() const {
        const Indices probes = NameIndex(cohort_.betas.probes()).find_all(nodes_.sites);
        Findings findings(probes.size(), {-1});
        for_site_blocks(execution_, cohort_.betas, samples_, {probes.begin(), probes.end()},
                        [&](Index first, Block<double> betas) {
                            for (Index j = 0; j < betas.cols; ++j) {
                                auto [x, seen] = deviations(betas, j);
                                if (x.norm() < 1e-7) continue;
                                x = site_test_.adjusted(x);
                                const double z = site_test_.z(x);
                                const double effect = site_test_.slope(x) * static_cast<double>(x.size()) /
                                                      seen; // the filled gaps dilute the slope
                                findings[first + j] = {
                                    first + j, effect, z, two_sided_p(z), 1, stability(site_test_, z, x, x)};
                            }
                        });
        return without_untested(std::move(findings));
    }

    Findings test_genes() {
        genes_.resize(nodes_.genes.size());
        Findings findings(genes_.size(), {-1});
        parallel_jobs(execution_, std::ssize(genes_), [&](Index g) {
            const Eigen::MatrixXd x = versions(&NodeScores::genes, g);
            if (x.col(repeats()).isZero(0)) return;
            findings[g] = test_node(g, x);
            findings[g].stability = stability(test_, findings[g].z, x.leftCols(repeats()), x.col(repeats()));
            genes_[g].scores = x.cast<float>();
        });
        return without_untested(std::move(findings));
    }

    /// Puts the genes in bins by their number of probes, and sets each against its own bin.
    void group_genes(const TaskFindings& findings) {
        constexpr Index bin_size = 100;
        Indices probes(nodes_.gene_nodes());
        for (const Finding& site : findings.sites)
            for (SparseMatrix<float>::InnerIterator edge(nodes_.site_gene, site.node); edge; ++edge)
                ++probes[edge.col()];
        Indices sizes;
        for (const Finding& gene : findings.genes) sizes.push_back(probes[gene.node]);
        const Findings genes = take(findings.genes, sorted_order(sizes));
        for (Index begin = 0, end = 0; begin < std::ssize(genes); begin = end) {
            end = std::ssize(genes) - begin < 2 * bin_size ? std::ssize(genes) : begin + bin_size;
            while (end < std::ssize(genes) && (probes[genes[end].node] == probes[genes[end - 1].node] ||
                                               std::ssize(genes) - end < bin_size / 2))
                ++end;
            const std::span bin(genes.begin() + begin, genes.begin() + end);
            std::vector<double> z;
            Eigen::MatrixXf mean = Eigen::MatrixXf::Zero(std::ssize(rows_), repeats() + 2);
            for (const Finding& gene : bin) {
                z.push_back(gene.z);
                mean += genes_[gene.node].scores / static_cast<float>(bin.size());
            }
            const Eigen::VectorXd standing = NormalScores(std::ssize(z))(z);
            Bin& summary = bins_.emplace_back(Bin{static_cast<double>(bin.size()), 0});
            for (std::size_t k = 0; k < bin.size(); ++k) {
                Gene& gene = genes_[bin[k].node];
                gene = {gene.scores - mean, std::ssize(bins_) - 1, standing[Index(k)]};
                summary.variance +=
                    test_.residual_variance(gene.scores.col(repeats()).cast<double>()) / summary.size;
            }
        }
    }

    Finding test_pathway(Index p) const {
        Eigen::MatrixXd contrast = Eigen::MatrixXd::Zero(std::ssize(rows_), repeats() + 2);
        std::map<Index, std::pair<double, double>> weights; // by bin: Σ w, Σ w²
        double standing = 0;
        for (SparseMatrix<float>::InnerIterator edge(nodes_.pathway_gene, p); edge; ++edge) {
            const Gene& gene = genes_[edge.col()];
            if (gene.bin < 0) continue;
            contrast += edge.value() * gene.scores.cast<double>();
            standing += edge.value() * gene.standing;
            weights[gene.bin].first += edge.value();
            weights[gene.bin].second += edge.value() * edge.value();
        }
        if (weights.empty()) return {-1};
        // The variances that random genes from the same bins would give, drawn without replacement.
        double standing_variance = 0;
        double independent_variance = 0;
        for (const auto& [bin, sums] : weights) {
            const double spread = (sums.second - sums.first * sums.first / bins_[bin].size) *
                                  bins_[bin].size / std::max(1.0, bins_[bin].size - 1);
            standing_variance += spread;
            independent_variance += spread * bins_[bin].variance;
        }
        Finding finding{p};
        if (standing_variance > 1e-9) {
            finding = test_node(p, contrast);
            const double correlation_factor = std::max(1.0, test_.residual_variance(contrast.col(repeats())) /
                                                                (independent_variance + 1e-100));
            const double competitive = standing / std::sqrt(standing_variance * correlation_factor);
            finding.z = competitive * finding.z > 0
                            ? std::copysign(std::min(std::abs(competitive), std::abs(finding.z)), finding.z)
                            : 0;
            finding.p = two_sided_p(finding.z);
            finding.stability =
                stability(test_, finding.z, contrast.leftCols(repeats()), contrast.col(repeats()));
        }
        const Finding own = test_node(p, versions(&NodeScores::pathways, p));
        finding.difference = own.effect;
        finding.p_difference = own.p;
        return finding;
    }

    Findings test_pathways() const {
        Findings findings(nodes_.pathways.size(), {-1});
        parallel_jobs(execution_, std::ssize(findings), [&](Index p) { findings[p] = test_pathway(p); });
        return without_untested(std::move(findings));
    }

    struct Gene {
        Eigen::MatrixXf scores; ///< versions(), less their mean in its bin
        Index bin = -1;
        double standing = 0; ///< the normal score of its z within the bin
    };
    struct Bin {
        double size;
        double variance; ///< of a gene's score
    };

    const Cohort& cohort_;
    const Ontology& nodes_;
    Indices rows_;
    Indices samples_;
    Eigen::MatrixXd design_;
    std::vector<const NodeScores*> held_out_;
    const NodeScores& untrained_;
    AssociationTest site_test_;
    AssociationTest test_;
    Eigen::MatrixXd counts_; ///< samples × resamples
    Execution execution_;
    std::vector<Gene> genes_;
    std::vector<Bin> bins_;
};

} // namespace miracle::detail
