#pragma once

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
/// Adds up restored betas by site or by gene, over any ontologies.
class RestoredSums {
public:
    /// The result's names are set here.
    RestoredSums(Reconstruction& result, const std::vector<std::shared_ptr<const Ontology>>& ontologies,
                 const Betas* measured)
        : result_(result), measured_(measured) {
        const auto names_of = [&](const Ontology& ontology) -> const Names& {
            return result.level == Resolution::sites ? ontology.sites : ontology.genes;
        };
        for (const auto& ontology : distinct(ontologies)) append(result.names, names_of(*ontology));
        result.names = distinct(std::move(result.names));
        result.values.setZero(std::ssize(result.names), std::ssize(result.samples));
        counts_ = result.values;
        for (const auto& ontology : distinct(ontologies)) {
            Sources& own = sources_[ontology.get()];
            if (measured != nullptr) own.probes = positions_in(measured->probes(), ontology->sites);
            const Indices rows = positions_in(result.names, names_of(*ontology));
            for (Index site = 0; site < std::ssize(ontology->sites); ++site) {
                if (result.level == Resolution::sites) own.links.emplace_back(rows[site], site);
                else
                    for (SparseMatrix<float>::InnerIterator edge(ontology->site_gene, site); edge; ++edge)
                        if (edge.col() < std::ssize(rows)) own.links.emplace_back(rows[edge.col()], site);
            }
        }
    }

    /// Different columns may be added to at the same time. `sample` is the column's in the measured betas.
    void add(Index column, Index sample, const Ontology& ontology, const Eigen::VectorXf& betas) {
        const Sources& own = sources_.at(&ontology);
        for (const auto& [row, site] : own.links) {
            const double given = measured_ != nullptr && own.probes[site] >= 0
                                     ? (*measured_)(sample, own.probes[site])
                                     : missing;
            result_.values(row, column) +=
                is_missing(given) ? std::clamp(betas[site], 0.0F, 1.0F) : static_cast<float>(given);
            ++counts_(row, column);
        }
    }

    /// A name that a sample's own task lacks is left `missing`.
    void finish() {
        result_.values = (counts_.array() > 0).select(result_.values.cwiseQuotient(counts_), float(missing));
    }

private:
    struct Sources {
        std::vector<std::pair<Index, Index>> links; ///< a row of the result, and a site that counts toward it
        Indices probes;                             ///< by site
    };

    Reconstruction& result_;
    const Betas* measured_;
    Eigen::MatrixXf counts_;
    std::map<const Ontology*, Sources> sources_;
};
} // namespace detail

/// Every site or gene of the model, restored from the nodes alone; or with `keeps_measured`, only where the
/// betas have no value.
template <class T>
Reconstruction reconstruct(const Model<T>& model, const Betas& betas, Resolution level = Resolution::sites,
                           const PredictOptions& options = {}, bool keeps_measured = false) {
    const Betas codes = betas.encoded(options.execution);
    const Predictions checked = model.predict(codes, options);
    const auto groups = model.groups(options.tasks);
    Reconstruction result{level, checked.samples, {}, {}, {}};
    std::vector<std::shared_ptr<const Ontology>> ontologies;
    for (const auto& group : groups) append(ontologies, group.predictor->ontologies());
    detail::RestoredSums sums(result, ontologies, keeps_measured ? &codes : nullptr);

    std::vector<Indices> nearest_to(groups.size());
    for (Index i = 0; i < checked.distance.rows(); ++i) {
        const auto nearest = std::ranges::min_element(
            groups, {}, [&](const auto& group) { return checked.distance(i, group.columns[0]); });
        nearest_to[nearest - groups.begin()].push_back(i);
        result.tasks.push_back(checked.tasks[nearest->columns[0]]);
    }
    for (std::size_t g = 0; g < groups.size(); ++g) {
        if (nearest_to[g].empty()) continue;
        PredictOptions own = options;
        own.samples = options.samples.empty() ? nearest_to[g] : take(options.samples, nearest_to[g]);
        own.min_coverage = 0;
        groups[g].predictor->restore(detail::Request(codes, own), groups[g].tasks[0],
                                     [&](Index i, const Ontology& ontology, const Eigen::VectorXf& restored) {
                                         sums.add(nearest_to[g][i], own.samples[i], ontology, restored);
                                     });
    }
    sums.finish();
    return result;
}

} // namespace miracle
