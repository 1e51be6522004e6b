#pragma once

#include <miracle/autoencoder/constants.hpp>
#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/data/passes.hpp>

// Principal components under the spiked covariance model: noise of one variance, and a few directions above
// it.
namespace miracle::detail {

/// The largest variance that a component of pure noise reaches, over the noise's own (Marchenko and Pastur).
inline double noise_edge(double sites, double degrees) { return std::pow(1 + std::sqrt(sites / degrees), 2); }

/// The variance beyond the noise's that new samples have along a component, given the training samples' own,
/// both over the noise's. It is the optimal shrinker of Donoho, Gavish and Johnstone (2018).
inline double lasting_variance(double variance, double sites, double degrees) {
    if (variance <= noise_edge(sites, degrees)) return 0;
    const double ratio = sites / degrees;
    const double middle = (variance + 1 - ratio) / 2;
    const double spike = middle + std::sqrt(std::max(0.0, middle * middle - variance)) - 1;
    return std::max(0.0, (spike - ratio / spike) / (1 + ratio / spike));
}

/// The leading eigenpairs of X Xᵀ.
class Components {
public:
    /// `degrees` are the samples' after centring, and `sites` those that vary.
    Components(const SiteMatrix& x, double degrees, double sites) : degrees_(degrees), sites_(sites) {
        constexpr Index most_gram_samples = 1000; // past this, X Xᵀ costs more than the passes that it saves
        const Index wanted =
            std::min(x.samples(), constants::most_free_nodes + constants::most_pathway_nodes);
        if (x.samples() <= most_gram_samples) {
            const Eigen::MatrixXd& gram = x.gram();
            total_ = gram.trace();
            spectrum_ = Spectrum::leading(gram, constants::most_free_nodes);
        } else {
            iterate(x, wanted);
        }
        spectrum_.values.conservativeResize(std::min(wanted, spectrum_.values.size()));
        spectrum_.vectors.conservativeResize(Eigen::NoChange, spectrum_.values.size());
        count_above_noise();
    }

    /// Those of X (I − D Dᵀ), given X D for orthonormal D.
    void leave_out(const Eigen::MatrixXd& along) {
        const Eigen::MatrixXd inner = cross_product(spectrum_.vectors, along);
        Eigen::MatrixXd rest = -product_transposed(inner, inner);
        rest.diagonal() += spectrum_.values;
        Spectrum found(rest);
        found.vectors = product(spectrum_.vectors, found.vectors);
        spectrum_ = std::move(found);
        total_ -= along.squaredNorm();
        count_above_noise();
    }

    Index available() const { return (spectrum_.values.array() > 1e-6 * total_).count(); }
    Index above_noise() const { return above_; }
    /// samples × count, orthonormal
    Eigen::MatrixXd scores(Index count) const { return spectrum_.vectors.leftCols(count); }

    /// The factor on a component's loadings that leaves what new samples will show of it.
    double shrinkage(Index k) const {
        const double variance = spectrum_.values[k] / (degrees_ * noise());
        return std::sqrt(lasting_variance(variance, left(sites_), left(degrees_)) / variance);
    }

    /// The factor that brings a component down to the mean size of the noise's, or to
    /// constants::trimmed_variance.
    double trimming(Index k) const {
        return std::sqrt(
            std::min(1.0, noise() * left(degrees_) * (bulk() + surplus() * sites_) / spectrum_.values[k]));
    }

    /// What a trimmed component that is spread evenly over the sites adds to the variance of some, for each.
    double surplus() const {
        return above_ > 0 ? std::max(0.0, constants::trimmed_variance - bulk()) / sites_ : 0;
    }

private:
    /// The mean variance of the noise's components, over a site's.
    double bulk() const { return std::max(1.0, left(sites_) / left(degrees_)); }
    double left(double count) const { return std::max(1.0, count - static_cast<double>(above_)); }

    /// A site's variance beside the components above the noise.
    double noise() const {
        return std::max(total_ - spectrum_.values.head(above_).sum(), 1e-6 * total_) /
               (left(sites_) * left(degrees_));
    }

    void count_above_noise() {
        const Index most = std::min({constants::most_free_nodes, static_cast<Index>(degrees_ / 4),
                                     static_cast<Index>(sites_ / 2), available()});
        for (above_ = 0; above_ < most; ++above_)
            if (spectrum_.values[above_] <= constants::free_node_margin * noise() * left(degrees_) *
                                                noise_edge(left(sites_), left(degrees_)))
                return;
    }

    /// Subspace iteration from a random start (Halko, Martinsson and Tropp 2011).
    void iterate(const SiteMatrix& x, Index wanted) {
        constexpr int passes = 4;
        Random random(1);
        Eigen::MatrixXd image =
            Eigen::MatrixXd::NullaryExpr(x.samples(), wanted, [&] { return random.normal(); });
        Eigen::MatrixXd basis;
        for (int pass = 0; pass < passes; ++pass) {
            basis = product(image, Spectrum(cross_product(image, image)).whitening(1e-13));
            const Eigen::MatrixXf columns = basis.cast<float>();
            image = x.sum([&](Index, const single::View& run) {
                return single::product(run, single::cross_product(run, columns));
            });
        }
        total_ = x.sum([](Index, const single::View& run) {
            return Eigen::MatrixXf::Constant(1, 1, run.squaredNorm());
        })(0, 0);
        spectrum_ = Spectrum(cross_product(basis, image));
        spectrum_.vectors = product(basis, spectrum_.vectors);
    }

    double degrees_;
    double sites_;
    double total_ = 0;
    Spectrum spectrum_{Eigen::MatrixXd()};
    Index above_ = 0;
};

} // namespace miracle::detail
