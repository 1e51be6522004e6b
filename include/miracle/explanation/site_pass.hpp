#pragma once

#include <miracle/autoencoder/sample_space.hpp>
#include <miracle/explanation/findings.hpp>
#include <miracle/explanation/loci.hpp>
#include <miracle/explanation/site_model.hpp>

namespace miracle::detail {

/// One way to look at a task: given its covariates, or given the factors too. The factors are found without
/// the label, so both are valid; the second gains power where they are noise, and the first keeps a disease
/// that is itself a factor.
struct View : SiteModel::Adjusted {
    Eigen::MatrixXf columns{};  ///< the label, its rotations and the nuisance, all whitened
    Eigen::MatrixXf squares{};  ///< (1 + rotations) × groups: Σ z² of a group's sites under each label
    Eigen::VectorXf balances{}; ///< Σ z |z| of a group's sites
    Eigen::MatrixXf site_z{};   ///< sites × (1 + kept rotations)
};

/// One pass over a task's betas: it tests each site, and adds the sites up by gene and by locus.
class SitePass {
public:
    Findings sites;
    std::vector<View> views;
    Eigen::MatrixXf scores; ///< samples × groups: the sum of a group's sites' standardised residuals
    Eigen::MatrixXf logits; ///< and that of the residuals as they are
    Indices sizes;          ///< each group's tested sites
    Indices last_sites;     ///< and one of them

    /// `statistics` are those of the model's sites' logits, without covariates. The model must outlive the
    /// pass.
    SitePass(const SiteModel& model, const SiteStatistics& statistics, const Loci& loci, Random random,
             const Execution& execution)
        : sizes(loci.groups), last_sites(loci.groups), model_(model) {
        const std::vector<int>& probes = model.probes;
        views.push_back({model.given({})});
        if (const Eigen::MatrixXd found = factors(statistics, execution); found.cols() > 0)
            if (View adjusted{model.given(found)}; adjusted.test.degrees() > 0)
                views.push_back(std::move(adjusted));
        for (View& view : views) {
            view.columns = rotated_labels(view.test, random.fork(0));
            view.squares.setZero(1 + constants::rotations, loci.groups);
            view.balances.setZero(loci.groups);
            view.site_z.setZero(std::ssize(probes), 1 + constants::kept_rotations);
        }
        logits = scores.setZero(model.label.size(), loci.groups);
        // Tiles are worked on side by side, and then added in order, so that no thread count changes a sum.
        constexpr Index stretch = 64 * tile_rows;
        for (Index start = 0; start < std::ssize(probes); start += stretch) {
            const std::vector<int> part(probes.begin() + start,
                                        probes.begin() + std::min(start + stretch, std::ssize(probes)));
            std::vector<Tile> tiles(divide_up(std::ssize(part), tile_rows));
            for_site_blocks(
                execution, model.betas, model.setting.samples, part, [&](Index first, Block<double> x) {
                    tiles[first / tile_rows] =
                        test_tile(start + first, proportions_of(x), random.fork(1).fork(start + first));
                });
            for (const Tile& tile : tiles) add(tile, loci);
        }
        conclude(execution);
    }

private:
    struct Site {
        Index node;
        double level; ///< its mean logit
        double beta_per_logit;
        float spread; ///< of its residuals, without the label
    };

    /// Its tested sites, with a column for each in the matrices.
    struct Tile {
        std::vector<Site> sites;
        std::vector<LinearFit> fits;
        Eigen::MatrixXf residuals;
        std::vector<Eigen::MatrixXf> z; ///< by view: z |z| under each label
    };

    Eigen::MatrixXd factors(const SiteStatistics& statistics, const Execution& execution) const {
        const Scaling<float> scaling(statistics, 1, true);
        const Feed<float> feed(model_.betas, model_.probes, scaling,
                               Eigen::MatrixXd(model_.betas.sample_count(), 0));
        const SampleSpace space(SiteMatrix(feed, model_.setting.samples, execution), execution);
        const Eigen::MatrixXd nuisance = orthonormal_span(model_.setting.nuisance);
        return Factors(space, projected_out(nuisance, space.coordinates),
                       static_cast<double>(nuisance.rows() - nuisance.cols()),
                       std::ssize(model_.probes) - std::ranges::count(statistics.spread, 0.0F))
            .scores;
    }

    /// As in limma's roast, but each unit keeps its leverage: its part of the label is multiplied by a normal
    /// draw.
    static Eigen::MatrixXf rotated_labels(const LinearTest& test, Random random) {
        const Dependence& dependence = test.dependence();
        Eigen::MatrixXd columns(test.label().size(), 1 + constants::rotations + test.nuisance().cols());
        auto labels = columns.leftCols(1 + constants::rotations);
        std::vector<double> draws(dependence.units, 1);
        for (auto label : labels.colwise()) {
            label = test.label().cwiseProduct(as_vector(take(draws, dependence.unit_of)));
            for (double& draw : draws) draw = random.normal();
        }
        labels = projected_out(test.nuisance(), labels);
        for (auto label : labels.colwise()) label /= label.norm() + 1e-100;
        columns.rightCols(test.nuisance().cols()) = test.nuisance();
        return columns.cast<float>();
    }

    Tile test_tile(Index first, const Eigen::MatrixXd& proportions, Random random) const {
        const Eigen::MatrixXd x = logits_of(proportions);
        const VariancePrior& prior = views[0].prior;
        Tile tile{{}, {}, Eigen::MatrixXf(x.rows(), x.cols()), {}};
        views[0].test.for_each(x, [&](Index j, const LinearTest& test, const Eigen::VectorXd& left) {
            const LinearFit fit = test.fit(left);
            if (fit.degrees == 0) return;
            const double level = mean_seen(column(x, j));
            const double spread = std::sqrt((left.squaredNorm() + prior.degrees * prior.variance_at(level)) /
                                            (fit.degrees + 1 + prior.degrees));
            auto residuals = tile.residuals.col(std::ssize(tile.sites)) = left.cast<float>();
            // A constant in the gaps would carry whatever decided who has them. Noise carries nothing.
            for (Index i = 0; i < x.rows() && &test != &views[0].test; ++i)
                if (test.seen()[i] == 0) residuals[i] = static_cast<float>(spread * random.normal());
            tile.sites.push_back({first + j, level, model_.beta_per_logit(column(proportions, j), fit.slope),
                                  static_cast<float>(spread)});
            tile.fits.push_back(fit);
        });
        tile.residuals.conservativeResize(Eigen::NoChange, std::ssize(tile.sites));
        for (const View& view : views) {
            Eigen::MatrixXf& z = tile.z.emplace_back(single::cross_product(view.columns, tile.residuals));
            const auto degrees = static_cast<float>(view.test.degrees() + view.prior.degrees);
            for (Index j = 0; j < z.cols(); ++j) {
                const float all = tile.residuals.col(j).squaredNorm();
                const float squares =
                    std::max(1e-5F * all, all - z.col(j).tail(view.test.nuisance().cols()).squaredNorm()) +
                    static_cast<float>(view.prior.degrees * view.prior.variance_at(tile.sites[j].level));
                // z² ≈ (ν − ½) log(1 + t² / ν) for the moderated t (Hill 1970).
                auto along = z.col(j).head(1 + constants::rotations).array();
                along = (0.5F - degrees) * (1 - along.square() / squares).max(1e-7F).log() * along /
                        (along.abs() + 1e-30F);
            }
        }
        return tile;
    }

    void add(const Tile& tile, const Loci& loci) {
        append(tested_, tile.sites);
        append(fits_, tile.fits);
        for (Index j = 0; j < std::ssize(tile.sites); ++j) {
            const Index site = tile.sites[j].node;
            for (const int group : loci.groups_of_site[site]) {
                ++sizes[group];
                last_sites[group] = site;
                scores.col(group) += tile.residuals.col(j) / tile.sites[j].spread;
                logits.col(group) += tile.residuals.col(j);
                for (std::size_t v = 0; v < views.size(); ++v) {
                    views[v].squares.col(group) += tile.z[v].col(j).head(1 + constants::rotations).cwiseAbs();
                    views[v].balances[group] += tile.z[v](0, j);
                }
            }
            for (std::size_t v = 0; v < views.size(); ++v)
                for (Index b = 0; b <= constants::kept_rotations; ++b)
                    views[v].site_z(site, b) =
                        std::copysign(std::sqrt(std::abs(tile.z[v](b, j))), tile.z[v](b, j));
        }
    }

    void conclude(const Execution& execution) {
        const VariancePrior& prior = views[0].prior;
        const std::vector<double> is_unusual = unusual_variances(fits_);
        sites.resize(fits_.size(), {-1});
        parallel_for(execution.workers(1000 * std::ssize(sites)), std::ssize(sites), [&](Index k, int) {
            const auto [node, level, beta, spread] = tested_[k];
            const ModeratedT t(fits_[k], prior.degrees, prior.variance_at(level), is_unusual[k]);
            sites[k] = {.node = node,
                        .effect = beta * t.slope,
                        .lower = beta * (t.slope - t.reach()),
                        .upper = beta * (t.slope + t.reach()),
                        .z_common = t.z,
                        .se = beta * t.error,
                        .logit_effect = t.slope};
            sites[k].combine(false);
            views[0].site_z(node, 0) = static_cast<float>(t.z);
        });
    }

    const SiteModel& model_;
    std::vector<Site> tested_;
    std::vector<LinearFit> fits_;
};

} // namespace miracle::detail
