#pragma once

#include <miracle/explanation/site_pass.hpp>

// Differentially methylated regions, by dmrff's meta-analysis of neighbouring sites (Suderman et al. 2018).
namespace miracle::detail {

class RegionSearch {
public:
    /// Windows are tested in each of the pass's views.
    RegionSearch(const SiteModel& model, const SitePass& pass, const SitePlaces& places,
                 const Execution& execution)
        : places_(places) {
        for (const Finding& site : pass.sites)
            if (places.has(site.node)) sites_.push_back(&site);
        sites_ = take(sites_, sorted_order(each_of(sites_, [&](const Finding* site) {
                          return std::array{static_cast<double>(places.chromosome_of[site->node]),
                                            static_cast<double>(places.bases[site->node]), 0.0};
                      })));
        for (std::size_t k = 0; k < sites_.size(); ++k) {
            runs_.push_back(k > 0 && follows(k) ? runs_.back() + 1 : 1);
            const auto lengths =
                std::ranges::upper_bound(constants::window_sites, runs_[k]) - constants::window_sites.begin();
            tests_ += static_cast<double>(lengths * std::ssize(pass.views));
        }
        for (const View& view : pass.views)
            append(windows_, tested(candidates(view), model, view, execution));
    }

    /// The strongest windows that overlap no stronger one and no stronger single site, if they pass
    /// Bonferroni's limit for all windows. Those that touch and agree are joined. The strongest come first.
    std::vector<Region> regions() const {
        std::vector<const Window*> owners(sites_.size());
        for (const Index w : sorted_order(each_of(windows_, &Window::p))) {
            const Window& window = windows_[w];
            if (window.p * tests_ >= level) break;
            const auto own = std::span(owners).subspan(window.first, window.count);
            const bool is_one_site =
                std::ranges::any_of(std::span(sites_).subspan(window.first, window.count),
                                    [&](const Finding* site) { return site->p < window.p; });
            const auto is_taken = [](const Window* owner) { return owner != nullptr; };
            if (!is_one_site && std::ranges::none_of(own, is_taken)) std::ranges::fill(own, &window);
        }
        std::vector<Region> all;
        for (std::size_t k = 0; k < owners.size(); ++k) {
            if (owners[k] == nullptr) continue;
            if (k == 0 || owners[k - 1] == nullptr || !follows(k) || owners[k - 1]->sum * owners[k]->sum < 0)
                all.emplace_back();
            Region& region = all.back();
            region.sites.push_back(sites_[k]->node);
            region.effect += (sites_[k]->effect - region.effect) / static_cast<double>(region.sites.size());
            region.p = std::min(region.p, std::max(1e-300, owners[k]->p));
            region.q = region.p * tests_;
        }
        return take(all, sorted_order(each_of(all, &Region::p)));
    }

private:
    static constexpr double level = 0.05;
    static constexpr Index longest = constants::window_sites.back();

    struct Window {
        Index first;
        Index count;
        double sum = 0; ///< of its sites' t
        double p = 1;
    };

    bool follows(std::size_t k) const {
        const Index a = sites_[k - 1]->node;
        const Index b = sites_[k]->node;
        return places_.chromosome_of[a] == places_.chromosome_of[b] &&
               places_.bases[b] - places_.bases[a] <= constants::largest_gap;
    }

    /// The windows that would pass if their sites were independent.
    std::vector<Window> candidates(const View& view) const {
        const double least = two_sided_z(level / std::max(1.0, tests_));
        std::vector<Window> found;
        std::vector<double> sums{0};
        for (Index end = 1; end <= std::ssize(sites_); ++end) {
            sums.push_back(sums.back() + view.site_z(sites_[end - 1]->node, 0));
            for (const Index count : constants::window_sites)
                if (count <= runs_[end - 1] &&
                    std::abs(sums[end] - sums[end - count]) > least * std::sqrt(count))
                    found.push_back({end - count, count});
        }
        return found;
    }

    /// Reads their sites again, for the correlations of the errors. Neighbours are taken not to be opposed on
    /// the whole.
    std::vector<Window> tested(std::vector<Window> windows, const SiteModel& model, const View& view,
                               const Execution& execution) const {
        constexpr Index at_once = 512;
        std::vector<bool> is_used(sites_.size());
        for (const Window& window : windows) std::fill_n(is_used.begin() + window.first, window.count, true);
        std::vector<int> probes;
        Indices columns;
        for (std::size_t k = 0; k < sites_.size(); ++k) {
            columns.push_back(std::ssize(probes));
            if (is_used[k]) probes.push_back(model.probes[sites_[k]->node]);
        }
        Eigen::VectorXd t(probes.size());
        Eigen::MatrixXf correlations = Eigen::MatrixXf::Zero(longest, t.size()); // by lag
        parallel_jobs(execution, divide_up(t.size(), at_once), [&](Index part) {
            const Index first = part * at_once;
            const Eigen::MatrixXd x = read_logits(
                model.betas, model.setting.samples,
                {probes.begin() + first, probes.begin() + std::min(first + at_once + longest, t.size())},
                execution);
            Eigen::MatrixXd errors(x.rows(), x.cols());
            view.test.for_each(x, [&](Index j, const LinearTest& own, const Eigen::VectorXd& left) {
                errors.col(j) = own.errors(left).normalized();
                const ModeratedT one(own.fit(left), view.prior.degrees,
                                     view.prior.variance_at(mean_seen(column(x, j))), 1);
                if (j < at_once) t[first + j] = one.slope / one.error;
            });
            for (Index j = 0; j < std::min(at_once, x.cols()); ++j)
                for (Index lag = 1; lag < std::min(longest, x.cols() - j); ++lag)
                    correlations(lag, first + j) = static_cast<float>(errors.col(j).dot(errors.col(j + lag)));
        });
        for (Window& window : windows) {
            double pairs = 0;
            for (Index k = 0; k < window.count; ++k)
                pairs += correlations.col(columns[window.first] + k).head(window.count - k).sum();
            window.sum = t.segment(columns[window.first], window.count).sum();
            window.p = t_two_sided(
                window.sum / std::sqrt(static_cast<double>(window.count) + 2 * std::max(0.0, pairs)),
                view.test.degrees());
        }
        return windows;
    }

    const SitePlaces& places_;
    std::vector<const Finding*> sites_; ///< along the genome
    std::vector<Window> windows_;
    double tests_ = 0;
    Indices runs_; ///< of neighbours, up to each site
};

} // namespace miracle::detail
