#pragma once

#include <miracle/network/request.hpp>
#include <miracle/ontology/ontology.hpp>

namespace miracle::detail {

/// What a predictor says of a request's samples, for one task or for all the classes of its label.
struct Judgement {
    Eigen::MatrixXd values; ///< samples × those tasks; the neutral ones for a sample that is not judged
    Eigen::VectorXd coverage;
    Eigen::VectorXd distance; ///< from the training samples, where 1 is usual among them
    std::vector<bool> is_judged;
};

/// One sample's logit, split among an ontology's nodes. Each level adds up to logit − baseline.
struct Shares {
    double logit = 0;
    double baseline = 0;
    Eigen::VectorXd sites{};
    Eigen::VectorXd genes{};
    Eigen::VectorXd pathways{};
    Eigen::VectorXd
        loose{}; ///< the part of the genes' that passes through no pathway's node; empty if none does

    /// Adds shares of sites that pass through no node of their own. Each is split among its site's genes, and
    /// then among their pathways, by the edges' strengths.
    void add_sites(const Ontology& ontology, const Eigen::VectorXd& own) {
        const Eigen::VectorXd of_genes = among_genes(ontology, own);
        sites += own;
        genes += of_genes;
        loose = loose.size() > 0 ? loose + of_genes : of_genes;
        pathways += among_pathways(ontology, of_genes);
    }

    static Eigen::VectorXd among_genes(const Ontology& ontology, const Eigen::VectorXd& of_sites) {
        Eigen::VectorXd of_genes = Eigen::VectorXd::Zero(ontology.gene_nodes());
        const SparseMatrix<float>& edges = ontology.site_gene;
        for (Index site = 0; site < edges.rows(); ++site) {
            double total = 0;
            for (SparseMatrix<float>::InnerIterator edge(edges, site); edge; ++edge) total += edge.value();
            for (SparseMatrix<float>::InnerIterator edge(edges, site); edge; ++edge)
                of_genes[edge.col()] += of_sites[site] * edge.value() / total;
        }
        return of_genes;
    }

    static Eigen::VectorXd among_pathways(const Ontology& ontology, const Eigen::VectorXd& of_genes) {
        Eigen::VectorXd totals = Eigen::VectorXd::Zero(ontology.gene_nodes());
        Eigen::VectorXd of_pathways = Eigen::VectorXd::Zero(ontology.pathway_nodes());
        const SparseMatrix<float>& edges = ontology.pathway_gene;
        for (Index p = 0; p < edges.rows(); ++p)
            for (SparseMatrix<float>::InnerIterator edge(edges, p); edge; ++edge)
                totals[edge.col()] += edge.value();
        for (Index p = 0; p < edges.rows(); ++p)
            for (SparseMatrix<float>::InnerIterator edge(edges, p); edge; ++edge)
                of_pathways[p] += of_genes[edge.col()] * edge.value() / totals[edge.col()];
        return of_pathways;
    }

    /// Stretches the shares to run from `from` to `to`, as a calibration or a link does to the logit.
    void map_to(double from, double to) {
        const double factor = logit == baseline ? 0 : (to - from) / (logit - baseline);
        for (Eigen::VectorXd* level : {&sites, &genes, &pathways, &loose}) *level *= factor;
        std::tie(baseline, logit) = std::pair(from, to);
    }
};

/// A trained model of some tasks, which it numbers from 0. Its functions may run concurrently.
class Predictor {
public:
    /// Gets a position among the request's samples. An ensemble calls it for each member, and their shares
    /// add up. Calls for different samples may come from different threads.
    using SharesVisitor = std::function<void(Index, const Ontology&, const Shares&)>;
    /// Gets such a position too, and a beta for each of the ontology's sites.
    using BetasVisitor = std::function<void(Index, const Ontology&, const Eigen::VectorXf&)>;

    std::vector<Task> tasks;

    Predictor() = default;
    Predictor(const Predictor&) = delete;
    Predictor& operator=(const Predictor&) = delete;
    virtual ~Predictor() = default;

    /// A task, or all the classes of its label.
    Indices rivals(Index task) const { return rivals_among(tasks, task); }

    /// One for each member of an ensemble.
    virtual std::vector<std::shared_ptr<const Ontology>> ontologies() const = 0;
    virtual Names node_names() const = 0;
    virtual bool reads_sequencing() const = 0;
    /// The fewest standard deviations by which any task's mean at a site of the first ontology lies above a
    /// beta of 0.
    virtual double distance_from_zero(Index site) const = 0;

    virtual Judgement predict(const Request& request, Index task) const = 0;
    /// Each sample's share of the task's sites. It fails if that is too small.
    virtual Eigen::VectorXd coverage(const Request& request, Index task) const = 0;
    /// samples × node_names()
    virtual Eigen::MatrixXd embed(const Request& request, Index task) const = 0;
    virtual void restore(const Request& request, Index task, const BetasVisitor& visit) const = 0;
    /// By integrated gradients from the training mean. With `is_rough`, one step stands for the integral.
    virtual void attribute(const Request& request, Index task, bool is_rough,
                           const SharesVisitor& visit) const = 0;

protected:
    /// distance_from_zero() among some scalings; 0 if none has the site.
    template <class Scalings>
    static double least_distance_from_zero(const Scalings& scalings, Index site) {
        double least = missing;
        for (const auto& scaling : scalings) {
            const double zero =
                scaling.is_logit ? std::log(logit_margin / (1 + logit_margin)) / logit_unit : 0;
            const double own = (scaling.mean[site] - zero) * scaling.factor[site];
            if (scaling.factor[site] != 0 && (is_missing(least) || own < least)) least = own;
        }
        return is_missing(least) ? 0 : least;
    }
};

} // namespace miracle::detail
