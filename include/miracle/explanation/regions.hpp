#pragma once

#include <miracle/explanation/findings.hpp>
#include <miracle/explanation/site_model.hpp>

// Differentially methylated regions, by dmrff's meta-analysis of neighbouring sites (Suderman et al. 2018).
namespace miracle::detail {

class RegionSearch {
public:
    /// `test` is the model's given its covariates, and `found` has its sites.
    RegionSearch(const SiteModel& model, const LinearTest& test, const Findings& found,
                 const SitePlaces& places, const Execution& execution)
        : places_(places) {
        for (const Finding& site : found)
            if (places.has(site.node)) sites_.push_back(&site);
        sites_ = take(sites_, sorted_order(each_of(sites_, [&](const Finding* site) {
                          return std::array{static_cast<double>(places.chromosome_of[site->node]),
                                            static_cast<double>(places.bases[site->node]), 0.0};
                      })));
        list_windows();
        correlate(model, test, execution);
        for (Window& window : windows_)
            window.p = t_two_sided(window.sum / std::sqrt(variance_of(window)), test.degrees());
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
        double sum; ///< of its sites' t
        double p = 1;
    };

    bool follows(std::size_t k) const {
        const Index a = sites_[k - 1]->node;
        const Index b = sites_[k]->node;
        return places_.chromosome_of[a] == places_.chromosome_of[b] &&
               places_.bases[b] - places_.bases[a] <= constants::largest_gap;
    }

    /// Counts all windows, and keeps those that would pass if their sites were independent.
    void list_windows() {
        std::vector<double> sums{0};
        Indices runs; // of neighbours, up to each site
        for (std::size_t k = 0; k < sites_.size(); ++k) {
            sums.push_back(sums.back() + sites_[k]->effect / sites_[k]->se);
            runs.push_back(k > 0 && follows(k) ? runs.back() + 1 : 1);
            tests_ += static_cast<double>(std::ranges::upper_bound(constants::window_sites, runs[k]) -
                                          constants::window_sites.begin());
        }
        const double least = two_sided_z(level / std::max(1.0, tests_));
        for (Index end = 1; end <= std::ssize(sites_); ++end)
            for (const Index count : constants::window_sites)
                if (count <= runs[end - 1] &&
                    std::abs(sums[end] - sums[end - count]) > least * std::sqrt(count))
                    windows_.push_back({end - count, count, sums[end] - sums[end - count]});
    }

    /// The correlations of the errors of those windows' sites with the ones that follow.
    void correlate(const SiteModel& model, const LinearTest& test, const Execution& execution) {
        constexpr Index at_once = 512;
        std::vector<bool> is_used(sites_.size());
        for (const Window& window : windows_) std::fill_n(is_used.begin() + window.first, window.count, true);
        std::vector<int> probes;
        for (std::size_t k = 0; k < sites_.size(); ++k) {
            columns_.push_back(std::ssize(probes));
            if (is_used[k]) probes.push_back(model.probes[sites_[k]->node]);
        }
        correlations_.setZero(longest, std::ssize(probes));
        parallel_jobs(execution, divide_up(std::ssize(probes), at_once), [&](Index part) {
            const Index first = part * at_once;
            Eigen::MatrixXd x =
                read_logits(model.betas, model.setting.samples,
                            {probes.begin() + first,
                             probes.begin() + std::min(first + at_once + longest, std::ssize(probes))},
                            execution);
            test.for_each(Eigen::MatrixXd(x),
                          [&](Index j, const LinearTest& own, const Eigen::VectorXd& left) {
                              x.col(j) = own.errors(left).normalized();
                          });
            for (Index j = 0; j < std::min(at_once, x.cols()); ++j)
                for (Index lag = 1; lag < std::min(longest, x.cols() - j); ++lag)
                    correlations_(lag, first + j) = static_cast<float>(x.col(j).dot(x.col(j + lag)));
        });
    }

    /// Of its sum. Neighbours are taken not to be opposed on the whole.
    double variance_of(const Window& window) const {
        double pairs = 0;
        for (Index k = 0; k < window.count; ++k)
            pairs += correlations_.col(columns_[window.first] + k).head(window.count - k).sum();
        return static_cast<double>(window.count) + 2 * std::max(0.0, pairs);
    }

    const SitePlaces& places_;
    std::vector<const Finding*> sites_; ///< along the genome
    std::vector<Window> windows_;
    double tests_ = 0;
    Indices columns_;              ///< each site's, if a window has it
    Eigen::MatrixXf correlations_; ///< lags × columns
};

} // namespace miracle::detail
