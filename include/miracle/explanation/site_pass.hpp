#pragma once

#include <miracle/autoencoder/sample_space.hpp>
#include <miracle/explanation/findings.hpp>
#include <miracle/explanation/loci.hpp>
#include <miracle/training/task_setting.hpp>

namespace miracle::detail {

/// One way to look at a task: given its covariates, or given the factors too. The factors are found without
/// the label, so both are valid; the second gains power where they are noise, and the first keeps a disease
/// that is itself a factor.
struct View {
    static constexpr Index flips = 500;
    static constexpr Index kept_flips = 20;

    AssociationTest test;
    Eigen::MatrixXf
        squares{}; ///< (1 + flips) × groups: Σ z² of a group's sites, under the label and under each flip
    Eigen::MatrixXf site_z{}; ///< sites × (1 + kept_flips): z itself
};

/// One pass over a task's betas: it tests each site, and adds the sites up by gene and by locus.
class SitePass {
public:
    Findings sites;
    std::vector<View> views;
    Eigen::MatrixXf scores; ///< samples × groups: the sum of a group's sites' normal scores
    Indices sizes;          ///< each group's tested sites
    double precision;       ///< the z² of an effect of one standard deviation

    /// `probes` are the ontology's sites in the task's betas, and `logits` their statistics without
    /// covariates.
    SitePass(const Study& study, Index task, const std::vector<int>& probes, const SiteStatistics& logits,
             const Loci& loci, Random random, const Execution& execution)
        : sizes(loci.groups), betas_(study.cohort(task).betas),
          setting_(task_setting(study, task, study.all_rows())) {
        const Outcome outcome = setting_.scale.scaled(study.outcome(setting_.rows));
        const Eigen::VectorXd label = study.is_disease(task) ? as_vector(outcome.values())
                                                             : working_label(setting_.scale.loss, outcome);
        const Indices units = study.units(setting_.rows);
        views.push_back({{as_values(label), setting_.nuisance, units}});
        precision = projected_out(views[0].test.nuisance(), label).squaredNorm();
        if (const Eigen::MatrixXd all = with_factors(probes, logits, execution);
            all.cols() > setting_.nuisance.cols())
            views.push_back({{as_values(label), all, units}});

        for (View& view : views) {
            Eigen::MatrixXd columns(label.size(), 1 + View::flips + view.test.nuisance().cols());
            columns << view.test.flipped_labels(View::flips, random.fork(0)), view.test.nuisance();
            columns_.emplace_back(columns.cast<float>());
            view.squares.setZero(1 + View::flips, loci.groups);
            view.site_z.setZero(std::ssize(probes), 1 + View::kept_flips);
        }
        scores.setZero(label.size(), loci.groups);
        // Tiles are worked on side by side, and then added in order, so that no thread count changes a sum.
        constexpr Index stretch = 64 * tile_rows;
        for (Index start = 0; start < std::ssize(probes); start += stretch) {
            const std::vector<int> part(probes.begin() + start,
                                        probes.begin() + std::min(start + stretch, std::ssize(probes)));
            std::vector<Tile> tiles(divide_up(std::ssize(part), tile_rows));
            for_site_blocks(execution, betas_, setting_.samples, part, [&](Index first, Block<double> x) {
                tiles[first / tile_rows] = test_tile(start + first, x, random.fork(1).fork(start + first));
            });
            for (const Tile& tile : tiles) add(tile, loci);
        }
    }

private:
    /// Its tested sites, with a column for each in the matrices.
    struct Tile {
        Findings sites;
        Eigen::MatrixXf scores;
        std::vector<Eigen::MatrixXf> z; ///< by view
    };

    Eigen::MatrixXd with_factors(const std::vector<int>& probes, const SiteStatistics& logits,
                                 const Execution& execution) const {
        const Scaling<float> scaling(logits, 1, true);
        const Feed<float> feed(betas_, probes, scaling, Eigen::MatrixXd(betas_.sample_count(), 0));
        const SampleSpace space(SiteMatrix(feed, setting_.samples, execution), execution);
        const Eigen::MatrixXd& nuisance = views[0].test.nuisance();
        const Factors factors(space, projected_out(nuisance, space.coordinates),
                              static_cast<double>(nuisance.rows() - nuisance.cols()),
                              std::ssize(probes) - std::ranges::count(logits.spread, 0.0F));
        Eigen::MatrixXd all = setting_.nuisance;
        all.conservativeResize(Eigen::NoChange, all.cols() + factors.count());
        all.rightCols(factors.count()) = factors.scores;
        return all;
    }

    Tile test_tile(Index first, Block<double> betas, Random random) const {
        Tile tile{{}, Eigen::MatrixXf(betas.rows, betas.cols), {}};
        Eigen::VectorXd x(betas.rows);
        for (Index j = 0; j < betas.cols; ++j) {
            for (Index i = 0; i < betas.rows; ++i) x[i] = betas(i, j) < missing_above ? betas(i, j) : missing;
            const AssociationTest::Result found = views[0].test(x);
            if (found.spread == 0) continue;
            // A constant in the gaps would carry whatever decided who has them. Noise carries nothing.
            for (Index i = 0; i < betas.rows; ++i)
                tile.scores(i, std::ssize(tile.sites)) =
                    static_cast<float>(is_missing(x[i]) ? random.normal() : found.scores[i]);
            tile.sites
                .emplace_back(Finding{.node = first + j,
                                      .effect = found.slope,
                                      .lower = found.slope - 1.96 * found.error,
                                      .upper = found.slope + 1.96 * found.error,
                                      .z_common = found.z})
                .combine(false);
        }
        tile.scores.conservativeResize(Eigen::NoChange, std::ssize(tile.sites));
        for (const Eigen::MatrixXf& columns : columns_) {
            Eigen::MatrixXf& z = tile.z.emplace_back(single::cross_product(columns, tile.scores));
            const Index rank = z.rows() - 1 - View::flips;
            for (Index j = 0; j < z.cols(); ++j)
                z.col(j) /= std::sqrt(
                    std::max(1e-3F, tile.scores.col(j).squaredNorm() - z.col(j).tail(rank).squaredNorm()) /
                    static_cast<float>(betas.rows - rank));
        }
        return tile;
    }

    void add(const Tile& tile, const Loci& loci) {
        append(sites, tile.sites);
        for (Index j = 0; j < std::ssize(tile.sites); ++j) {
            const Index site = tile.sites[j].node;
            for (const int group : loci.groups_of_site[site]) {
                ++sizes[group];
                scores.col(group) += tile.scores.col(j);
                for (std::size_t v = 0; v < views.size(); ++v)
                    views[v].squares.col(group) += tile.z[v].col(j).head(1 + View::flips).cwiseAbs2();
            }
            for (std::size_t v = 0; v < views.size(); ++v)
                for (Index b = 0; b <= View::kept_flips; ++b) views[v].site_z(site, b) = tile.z[v](b, j);
        }
    }

    const Betas& betas_;
    TaskSetting setting_;
    std::vector<Eigen::MatrixXf> columns_; ///< by view: the label, its flips and the nuisance
};

} // namespace miracle::detail
