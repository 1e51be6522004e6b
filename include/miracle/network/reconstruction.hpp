#pragma once

#include <miracle/core/algebra/spectrum.hpp>
#include <miracle/network/model.hpp>

namespace miracle {

/// What reconstruct() restores.
enum class Resolution { sites, genes };

inline constexpr std::array<std::string_view, 2> resolution_names{"sites", "genes"};

struct Reconstruction {
    Resolution level;
    Names samples;
    Names names;            ///< of the sites or the genes
    Eigen::MatrixXf values; ///< names × samples, as betas. A gene's is the mean of its sites
    Names tasks; ///< for each sample, the task whose scaling it lay nearest to, and was restored under
};

namespace detail {
/// samples × (1 + factors), from μ of pathways × samples.
inline Eigen::MatrixXf factor_scores(const SharedVariation& layer, const Eigen::MatrixXf& mean) {
    Eigen::MatrixXf scores = Eigen::MatrixXf::Ones(mean.cols(), 1 + layer.centres.size());
    scores.rightCols(layer.centres.size()) =
        single::cross_product(mean, layer.to_factors).rowwise() - layer.centres.transpose();
    return scores;
}

/// sites × samples: what the decoder makes of μ. `last` is its last layer, unsliced.
template <class T>
Block<T> decoded(Tape<T>& tape, const Network<T>& network, const MaskedLayer<T>& last, Var<T> mean) {
    const Block<T> restored = last(tape, network.decoded_genes(tape, mean)).block();
    kernels::for_packs<T>(tape.execution(), restored.size(),
                          [x = restored.data]<class P>(Index i)
                              MIRACLE_KERNEL { kernels::sigmoid(P::load(x + i)).store(x + i); });
    return restored;
}

/// Regresses what the decoder misses on the first principal components of the standardised pathways.
template <class T>
SharedVariation fit_shared_variation(const Network<T>& network, const SlicedFeed<T>& feed, Indices samples,
                                     const Execution& execution) {
    constexpr Index most_factors = 16;
    constexpr Index most_samples = 640;
    Random(1).shuffle(samples);
    samples.resize(std::min(std::ssize(samples), most_samples));
    Tape<T> tape(execution);
    tape.track_parameters(false);
    Eigen::MatrixXf means(network.pathways(), std::ssize(samples));
    for_batches(tape, feed, samples, [&](Index first, const Batch<T>& batch) {
        means.middleCols(first, batch.size()) =
            network.embed(tape, batch.whole()).matrix().template cast<float>();
    });
    Eigen::MatrixXd x = centred_varying_columns(means.transpose().cast<double>());
    const Eigen::VectorXd scales = (x.colwise().norm().transpose().array() + 1e-6).inverse();
    x *= scales.asDiagonal();
    const Spectrum spectrum = Spectrum::leading(product_transposed(x, x, execution), most_factors);
    const Index factors = std::min({most_factors, x.rows() / 6, spectrum.whitening(1e-8).cols()});
    // The scores are the eigenvectors, which are orthonormal, so each loading is one product.
    SharedVariation layer;
    layer.to_factors = (scales.asDiagonal() * cross_product(x, spectrum.vectors.leftCols(factors)) *
                        spectrum.values.head(factors).cwiseInverse().asDiagonal())
                           .cast<float>();
    layer.centres = single::cross_product(layer.to_factors, means).rowwise().mean();
    Eigen::MatrixXf scores = factor_scores(layer, means);
    scores.col(0) /= static_cast<float>(scores.rows());

    layer.loadings.setZero(feed.sites(), 1 + factors);
    const MaskedLayer<T> last = network.to_sites.unsliced();
    for (Index start = 0; start < scores.rows(); start += kernels::strip_samples) {
        const Index count = std::min(kernels::strip_samples, scores.rows() - start);
        tape.reset();
        const Block<T> restored = decoded(tape, network, last, tape.constant(means.middleCols(start, count)));
        const SiteTiles<T> tiles(feed, {samples.begin() + start, samples.begin() + start + count}, execution,
                                 false);
        parallel_jobs(execution, divide_up(feed.sites(), tile_rows), [&](Index t) {
            Buffer<T> room(tile_rows * padded<T>(count));
            const Block<T> betas{room.data(), std::min(tile_rows, feed.sites() - t * tile_rows), count};
            tiles.fill(t * tile_rows, betas);
            kernels::dispatch<T>(execution.instructions, [&]<class P>() MIRACLE_KERNEL {
                for (Index i = 0; i < betas.size(); i += P::size) {
                    const P beta = P::load(betas.data + i);
                    kernels::unless_above(beta - P::load(restored.row(t * tile_rows) + i), beta,
                                          T(missing_above))
                        .store(betas.data + i);
                }
            });
            layer.loadings.middleRows(t * tile_rows, betas.rows) += single::cross_product(
                as_matrix(betas).transpose().template cast<float>(), scores.middleRows(start, count));
        });
    }
    return layer;
}
} // namespace detail

/// Every site or gene of the model, measured or not, restored from the pathways alone.
template <class T>
Reconstruction reconstruct(const Model<T>& model, const Betas& betas, Resolution level = Resolution::sites,
                           const PredictOptions& options = {}) {
    const Request<T> request = model.request(betas, options);
    Reconstruction result{level, take(betas.samples(), request.samples), {}, {}, {}};
    std::vector<Indices> nearest_to(request.tasks.size());
    for (Index i = 0; i < request.distances.rows(); ++i) {
        Index k = 0;
        request.distances.row(i).minCoeff(&k);
        nearest_to[k].push_back(i);
        result.tasks.push_back(request.task(k).name);
    }
    const auto names_of = [&](const Member<T>& member) -> const Names& {
        return level == Resolution::sites ? member.ontology->sites : member.ontology->genes;
    };
    for (const auto& member : model.members) append(result.names, names_of(member));
    result.names = distinct(std::move(result.names));

    result.values.setZero(std::ssize(result.names), std::ssize(result.samples));
    Eigen::VectorXf weights = Eigen::VectorXf::Zero(result.values.rows());
    request.for_each([&](Tape<T>& tape, const Member<T>& member, const SlicedFeed<T>& feed, Index k) {
        const Indices rows = positions_in(result.names, names_of(member));
        std::vector<std::pair<Index, Index>> sources; // a row of the result, and a site that counts toward it
        if (level == Resolution::sites)
            for (Index site = 0; site < std::ssize(rows); ++site) sources.emplace_back(rows[site], site);
        else
            member.network.to_genes.mask().for_each_edge([&](Index, Index site, Index gene) {
                if (gene < std::ssize(rows)) sources.emplace_back(rows[gene], site);
            });
        for (const auto& source : sources) weights[source.first] += k == 0 ? 1 : 0;

        const SharedVariation& shared = member.variation[request.tasks[k]];
        const MaskedLayer<T> last = member.network.to_sites.unsliced();
        for_batches(
            tape, feed, take(request.samples, nearest_to[k]), [&](Index first, const Batch<T>& batch) {
                const Var<T> mean = member.network.embed(tape, batch.whole());
                Eigen::MatrixXf restored =
                    as_matrix(detail::decoded(tape, member.network, last, mean)).template cast<float>();
                if (shared.loadings.size() > 0)
                    restored += single::product_transposed(
                        shared.loadings, detail::factor_scores(shared, mean.matrix().template cast<float>()));
                for (Index i = 0; i < restored.cols(); ++i)
                    for (const auto& [row, site] : sources)
                        result.values(row, nearest_to[k][first + i]) +=
                            std::clamp(restored(site, i), 0.0F, 1.0F);
            });
    });
    result.values = weights.cwiseInverse().asDiagonal() * result.values;
    return result;
}

} // namespace miracle
