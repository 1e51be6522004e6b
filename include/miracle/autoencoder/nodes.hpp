#pragma once

#include <miracle/autoencoder/pathway_search.hpp>
#include <miracle/core/algebra/cholesky.hpp>

namespace miracle {

/// The autoencoder's linear decoder: x = loadingsᵀ z + noise, with z ~ N(0, I) and independent noise at each
/// site. A free node sees every site, and a pathway's node only that pathway's.
struct Decoder {
    Eigen::MatrixXf loadings; ///< nodes × sites, the free nodes first
    Indices pathways{};       ///< in the ontology, of the other nodes

    Index nodes() const { return loadings.rows(); }
    Index free_nodes() const { return nodes() - std::ssize(pathways); }
};

namespace detail {

/// The nodes that some samples show, and those samples' values on them. No label enters.
class NodeFit {
public:
    /// The matrix must outlive it. `degrees` and `sites` are as for Components.
    NodeFit(const SiteMatrix& x, double degrees, double sites, const SiteSets& sets,
            const Execution& execution)
        : x_(x) {
        constexpr Index least_free_nodes = 2;    // so that there is always something to plot
        constexpr double least_shrinkage = 0.02; // and so that those are not zero
        Components components(x, degrees, sites);
        pathways_ = PathwaySearch(x, components, sets, execution).nodes();
        Eigen::MatrixXd of_pathways(x.samples(), 0);
        if (!pathways_.empty()) {
            Eigen::MatrixXf directions = Eigen::MatrixXf::Zero(x.sites(), std::ssize(pathways_));
            for (Index k = 0; k < directions.cols(); ++k)
                directions(pathways_[k].sites, k) = pathways_[k].direction.normalized();
            of_pathways = x.times(directions);
            const Spectrum overlaps(single::cross_product(directions, directions).cast<double>());
            components.leave_out(product(of_pathways, overlaps.whitening(1e-4)));
        }
        free_ = std::max(components.above_noise(),
                         std::clamp<Index>(components.available(), 1, least_free_nodes));
        scores_.resize(x.samples(), free_ + of_pathways.cols());
        scores_.leftCols(free_) = components.scores(free_);
        scores_.rightCols(of_pathways.cols()) = projected_out(components.scores(free_), of_pathways);
        shrinkage_.resize(scores_.cols());
        for (Index k = 0; k < scores_.cols(); ++k) {
            scores_.col(k) *= std::sqrt(degrees) / (scores_.col(k).norm() + 1e-100);
            shrinkage_[k] = k < free_ ? std::max(least_shrinkage, components.shrinkage(k))
                                      : pathways_[k - free_].shrinkage;
        }
    }

    /// samples × nodes, each of variance 1.
    const Eigen::MatrixXd& scores() const { return scores_; }
    /// What each node's least-squares loadings were multiplied by.
    const Eigen::VectorXd& shrinkage() const { return shrinkage_; }

    /// Regresses each site on its nodes, in some of the samples. So every fold has the same nodes, with
    /// loadings that owe nothing to its held-out samples' sites.
    Decoder decoder(const Indices& rows) const {
        const Eigen::MatrixXd free = scores_(rows, Eigen::seqN(0, free_));
        Eigen::MatrixXd moments = cross_product(free, free);
        moments.diagonal().array() += 1e-3 * static_cast<double>(rows.size());
        Eigen::MatrixXd dual = Eigen::MatrixXd::Zero(x_.samples(), scores_.cols());
        const Eigen::MatrixXd of_free = solve_symmetric(moments, free.transpose()).transpose();
        dual(rows, Eigen::seqN(0, free_)) = of_free;
        for (Index k = free_; k < scores_.cols(); ++k) {
            Eigen::VectorXd own = scores_(rows, k);
            own -= product(free, cross_product(of_free, own));
            dual(rows, k) = own / (own.squaredNorm() + 1e-3 * static_cast<double>(rows.size()));
        }
        Decoder found{regress(dual, rows), each_of(pathways_, &PathwayNode::pathway)};
        std::vector<Eigen::VectorXf> own;
        own.reserve(pathways_.size());
        for (const PathwayNode& node : pathways_)
            own.push_back(node.loadings.size() > 0
                              ? node.loadings
                              : found.loadings(free_ + std::ssize(own), node.sites).transpose());
        found.loadings.bottomRows(std::ssize(own)).setZero();
        for (Index k = 0; k < std::ssize(own); ++k)
            found.loadings(free_ + k, pathways_[k].sites) = own[k].transpose();
        return found;
    }

private:
    /// shrinkage · dualᵀ X, made up for the share of each node's variance that falls in a site's gaps.
    Eigen::MatrixXf regress(const Eigen::MatrixXd& dual, const Indices& rows) const {
        constexpr float least_share = 0.2F; // a site that few samples have is left shrunk
        const Eigen::MatrixXf weights = (dual * shrinkage_.asDiagonal()).cast<float>();
        Eigen::MatrixXf shares = Eigen::MatrixXf::Zero(dual.rows(), dual.cols());
        shares(rows, every) = scores_(rows, every).cwiseAbs2().cast<float>();
        for (Index k = 0; k < shares.cols(); ++k) shares.col(k) /= shares.col(k).sum() + 1e-20F;
        Eigen::MatrixXf loadings(dual.cols(), x_.sites());
        x_.for_runs([&](Index first, const single::View& run) {
            auto own = loadings.middleCols(first, run.cols());
            own = single::cross_product(weights, run);
            if (has_gaps(run))
                own.array() /= single::cross_product(shares, measured(run)).array().max(least_share);
        });
        return loadings;
    }

    const SiteMatrix& x_;
    std::vector<PathwayNode> pathways_;
    Index free_ = 0;
    Eigen::MatrixXd scores_;
    Eigen::VectorXd shrinkage_;
};

} // namespace detail

} // namespace miracle
