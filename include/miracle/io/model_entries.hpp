#pragma once

#include <miracle/autoencoder/limit.hpp>
#include <miracle/formats/perceptron_entry.hpp>
#include <miracle/network/predictor.hpp>

// The entries that every kind of MIRACLE model has in its file.
namespace miracle::io::detail {

using miracle::detail::ControlProfile;
using Ontologies = std::vector<std::shared_ptr<const Ontology>>;

inline Json write_mask(ArchiveWriter& out, SparseMatrix<float> mask) {
    mask.makeCompressed();
    return {{"columns", mask.cols()},
            {"starts", out.array(mask.outerIndexPtr(), mask.rows() + 1)},
            {"indices", out.array(mask.innerIndexPtr(), mask.nonZeros())},
            {"strengths", out.array(mask.valuePtr(), mask.nonZeros())}};
}

inline SparseMatrix<float> read_mask(const Archive& in, const Json& entry, Index most_columns) {
    const auto starts = in.view<int>(entry.at("starts"));
    const auto indices = in.view<int>(entry.at("indices"));
    const auto strengths = in.view<float>(entry.at("strengths"));
    const auto columns = entry.at("columns").get<Index>();
    require(starts.size() > 1 && starts.front() == 0 && starts.back() == std::ssize(indices) &&
                std::ranges::is_sorted(starts) && strengths.size() == indices.size() && columns > 0 &&
                columns <= std::max(most_columns, std::ssize(indices)),
            "a mask is malformed");
    for (std::size_t row = 0; row + 1 < starts.size(); ++row)
        for (int e = starts[row]; e < starts[row + 1]; ++e)
            require(indices[e] > (e == starts[row] ? -1 : indices[e - 1]) && indices[e] < columns,
                    "a mask's edge is out of place");
    return Eigen::Map<const SparseMatrix<float>>(std::ssize(starts) - 1, columns, std::ssize(indices),
                                                 starts.data(), indices.data(), strengths.data());
}

inline Json write_ontology(ArchiveWriter& out, const Ontology& ontology) {
    Names pathways;
    std::vector<std::int32_t> merged;
    for (const Names& node : ontology.pathways) {
        pathways.insert(pathways.end(), node.begin(), node.end());
        merged.push_back(static_cast<std::int32_t>(node.size()));
    }
    Json summary;
    for (const auto& [key, count] : OntologySummary::counts()) summary[key] = ontology.summary.*count;
    return {{"sites", out.names(ontology.sites)},
            {"genes", out.names(ontology.genes)},
            {"pathways", out.names(pathways)},
            {"pathways_per_node", out.array(merged)},
            {"site_gene", write_mask(out, ontology.site_gene)},
            {"pathway_gene", write_mask(out, ontology.pathway_gene)},
            {"summary", summary}};
}

inline std::shared_ptr<const Ontology> read_ontology(const Archive& in, const Json& entry) {
    auto ontology = std::make_shared<Ontology>();
    ontology->sites = in.names(entry.at("sites"));
    ontology->genes = in.names(entry.at("genes"));
    ontology->site_gene = read_mask(in, entry.at("site_gene"), 0);
    ontology->pathway_gene = read_mask(in, entry.at("pathway_gene"), ontology->gene_nodes());
    const Names pathways = in.names(entry.at("pathways"));
    auto next = pathways.begin();
    for (const std::int32_t count : in.view<std::int32_t>(entry.at("pathways_per_node"))) {
        require(count >= 1 && count <= pathways.end() - next, "a pathway has no name");
        ontology->pathways.emplace_back(next, next + count);
        next += count;
    }
    for (const auto& [key, count] : OntologySummary::counts())
        (*ontology).summary.*count = entry.at("summary").at(key).get<Index>();
    require(ontology->site_gene.rows() == std::ssize(ontology->sites) &&
                ontology->pathway_gene.cols() == ontology->gene_nodes() &&
                std::ssize(ontology->genes) <= ontology->gene_nodes() &&
                std::ssize(ontology->pathways) <= ontology->pathway_nodes(),
            "the masks do not fit the names");
    return ontology;
}

/// With its shape, which an array alone does not have.
template <class T>
Json write_matrix(ArchiveWriter& out, const Matrix<T>& matrix) {
    return {{"rows", matrix.rows()}, {"values", out.array(matrix)}};
}

template <class T>
Matrix<T> read_matrix(const Archive& in, const Json& entry, Index rows) {
    const std::vector<T> values = in.numbers<T>(entry.at("values"));
    require(entry.at("rows") == rows && rows > 0 && std::ssize(values) % rows == 0,
            "a matrix does not fit the model");
    return Eigen::Map<const Matrix<T>>(values.data(), rows, std::ssize(values) / rows);
}

/// Its position among those that a file holds, to which it is added if it is new.
template <class Shared>
Index position_among(std::vector<Shared>& written, const Shared& one) {
    const Index position = std::ranges::find(written, one) - written.begin();
    if (position == std::ssize(written)) written.push_back(one);
    return position;
}

template <class Shared>
const Shared& referred_to(const std::vector<Shared>& all, const Json& position) {
    require(position.get<std::size_t>() < all.size(), "a part of the model is missing");
    return all[position.get<std::size_t>()];
}

template <class T>
Vector<T> read_vector(const Archive& in, const Json& entry, Index size) {
    Vector<T> values(size);
    in.fill(entry, values);
    return values;
}

inline Json write_task(ArchiveWriter& out, const Task& task) {
    Json entry{{"name", out.names({task.name})},
               {"family", name(task.family)},
               {"covariates", out.coding(task.covariates)},
               {"intercept", task.intercept},
               {"slope", task.slope},
               {"neutral", task.neutral},
               {"separation", task.separation},
               {"link", {task.trait_link.knot, task.trait_link.offset, task.trait_link.is_non_negative}},
               {"shares", task.shares}};
    if (task.cells)
        entry["cells"] = {{"names", out.names(task.cells->cells)},
                          {"probes", out.names(task.cells->probes)},
                          {"betas", write_matrix(out, task.cells->betas)}};
    if (!task.class_of.empty()) entry["class_of"] = out.names({task.class_of});
    return entry;
}

inline Task read_task(const Archive& in, const Json& entry, const Family& family) {
    Task task{in.name(entry.at("name")),         family,
              in.coding(entry.at("covariates")), entry.at("intercept").get<double>(),
              entry.at("slope").get<double>(),   entry.value("neutral", 0.0),
              entry.value("separation", 0.0)};
    if (const auto stored = entry.find("link"); stored != entry.end())
        task.trait_link = {stored->at(0).get<double>(), stored->at(1).get<double>(),
                           stored->at(2).get<bool>()};
    task.shares = entry.value("shares", std::vector<double>{});
    if (const auto stored = entry.find("cells"); stored != entry.end()) {
        const Names probes = in.names(stored->at("probes"));
        task.cells = std::make_shared<const CellReference>(
            CellReference{in.names(stored->at("names")), probes,
                          read_matrix<double>(in, stored->at("betas"), std::ssize(probes))});
    }
    if (entry.contains("class_of")) task.class_of = in.name(entry.at("class_of"));
    return task;
}

/// With where the task's controls lay under it.
template <class T>
Json write_scaling(ArchiveWriter& out, const Scaling<T>& scaling, const ControlProfile& controls,
                   Index sites) {
    Json entry{{"mean", out.array(scaling.mean.data(), sites)},
               {"factor", out.array(scaling.factor.data(), sites)},
               {"slopes", out.array(Matrix<T>(scaling.slopes.topRows(sites)))},
               {"logits", scaling.is_logit},
               {"levelled", scaling.is_levelled}};
    if (const auto& usual = scaling.usual_levels)
        entry["usual_levels"] = {usual->least_shift, usual->most_shift, usual->least_stretch,
                                 usual->most_stretch};
    if (!controls.centre.empty())
        entry["controls"] = {{"centre", out.array(controls.centre)}, {"variance", controls.variance}};
    return entry;
}

template <class T>
Scaling<T> read_scaling(const Archive& in, const Json& entry, const Task& task, Index sites) {
    const std::vector<T> slopes = in.numbers<T>(entry.at("slopes"));
    const Index covariates = task.covariates.width();
    require(std::ssize(slopes) == sites * covariates, "the slopes do not fit the covariates");
    Scaling<T> scaling(sites, covariates);
    in.fill(entry.at("mean"), std::span(scaling.mean).first(sites));
    in.fill(entry.at("factor"), std::span(scaling.factor).first(sites));
    scaling.slopes.topRows(sites) = Eigen::Map<const Matrix<T>>(slopes.data(), sites, covariates);
    scaling.is_logit = entry.value("logits", false);
    scaling.is_levelled = entry.value("levelled", false);
    if (entry.contains("usual_levels")) {
        const auto [a, b, c, d] = entry.at("usual_levels").get<std::array<double, 4>>();
        require(a <= b && c <= d, "the usual levels are out of order");
        scaling.usual_levels = UsualLevels{a, b, c, d};
    }
    return scaling;
}

/// From a scaling's entry.
inline ControlProfile read_controls(const Archive& in, const Json& entry, Index sites) {
    if (!entry.contains("controls")) return {};
    const auto centre = in.view<double>(entry.at("controls").at("centre"));
    require(std::ssize(centre) == sites, "the controls do not fit the sites");
    return {{centre.begin(), centre.end()}, entry.at("controls").at("variance").get<double>()};
}

inline Json write_limit(const Limit& limit) {
    return {limit.median, limit.threshold, limit.samples, limit.knee, limit.tail};
}

inline Limit read_limit(const Json& entry) {
    const auto [median, threshold, samples, knee, tail] = entry.get<std::array<double, 5>>();
    return {median, threshold, samples, knee, tail};
}

} // namespace miracle::io::detail
