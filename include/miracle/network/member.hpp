#pragma once

#include <miracle/data/batch.hpp>
#include <miracle/data/passes.hpp>
#include <miracle/network/network.hpp>

namespace miracle {

/// Where some controls lie, on a scaling's own scale and after its adjustment.
struct ControlProfile {
    std::vector<double> centre; ///< by site; `missing` where none was measured. Empty without controls
    double variance = 0;        ///< around it, in scaled units, averaged over the sites

    template <class T>
    static ControlProfile of(const Feed<T>& feed, const Indices& controls, const Execution& execution) {
        const SiteStatistics found = site_statistics(execution, feed.betas(), controls, feed.probes(),
                                                     std::vector<double>(controls.size()),
                                                     Eigen::MatrixXd(controls.size(), 0), feed.reading());
        const Scaling<T>& scaling = feed.scaling();
        const Eigen::MatrixXd design = feed.design()(controls, every);
        const Eigen::MatrixXd expected =
            product(scaling.slopes.template cast<double>(), design.colwise().mean().transpose());
        ControlProfile profile;
        double sites = 0;
        for (Index site = 0; site < feed.sites(); ++site) {
            profile.centre.push_back(found.degrees[site] >= -1 ? found.mean[site] - expected(site) : missing);
            const double spread = found.spread[site] * scaling.factor[site];
            profile.variance += spread * spread;
            sites += spread > 0 ? 1 : 0;
        }
        profile.variance /= std::max(1.0, sites);
        return profile;
    }
};

/// The decoder's layer for variation that sites share across the ontology, such as cell composition: it adds
/// loadings · (1, μᵀ to_factors − centres) to the restored betas.
struct SharedVariation {
    Eigen::MatrixXf to_factors; ///< pathways × factors
    Eigen::VectorXf centres;
    Eigen::MatrixXf loadings; ///< sites × (1 + factors); empty without this layer
};

/// One network with the sites and the scaling that its own training samples gave it.
template <class T>
struct Member {
    std::shared_ptr<const Ontology> ontology;
    std::vector<Scaling<T>> scalings; ///< by task
    Network<T> network;
    std::vector<ControlProfile> controls{};   ///< by task
    std::vector<SharedVariation> variation{}; ///< by task

    Eigen::VectorXd scores(Tape<T>& tape, const SlicedFeed<T>& feed, Index task,
                           const Indices& samples) const {
        Eigen::VectorXd result(samples.size());
        for_batches(tape, feed, samples, [&](Index first, const Batch<T>& batch) {
            typename Network<T>::Bottleneck pathways{network.embed(tape, batch.whole())};
            network.complete(tape, pathways, batch, task);
            const Var<T> score = network.score(tape, pathways, task);
            std::copy_n(score.block().data, score.cols(), &result[first]);
        });
        return result;
    }
};

} // namespace miracle
