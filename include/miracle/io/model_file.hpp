#pragma once

#include <miracle/formats/perceptron_entry.hpp>
#include <miracle/network/model.hpp>

namespace miracle::io {

namespace detail {
inline constexpr std::string_view model_kind = "MIRACLE model";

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

/// A file holds weights in their mask's order. This calls visit(key, name, parameter, places), where `places`
/// are the file's values among the parameter's, or null if they are the same.
template <class AnyNetwork, class Visit>
void for_each_parameter(AnyNetwork& network, const Visit& visit) {
    const auto& slices = *network.to_genes.slices();
    const auto visit_layer = [&](const char* key, auto& layer, const std::vector<int>* edges = nullptr,
                                 const std::vector<int>* rows = nullptr) {
        visit(key, "weights", layer.weights, edges);
        visit(key, "bias", layer.bias, rows);
    };
    if (network.evidence) {
        visit("evidence", "to_genes", network.evidence->to_genes.weights, &slices.edge_places);
        visit("evidence", "to_pathways", network.evidence->to_pathways.weights, nullptr);
    }
    visit_layer("to_genes", network.to_genes, &slices.edge_places);
    visit_layer("to_mean", network.to_mean);
    visit_layer("to_log_variance", network.to_log_variance);
    visit_layer("from_pathways", network.from_pathways);
    visit_layer("to_sites", network.to_sites, &slices.edge_places, &slices.row_places);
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

/// The keys of a task's scaling that format 1 lacks.
template <class T>
void write_task_parts(ArchiveWriter& out, const Member<T>& member, std::size_t task, Json& entry) {
    const Scaling<T>& scaling = member.scalings[task];
    entry["logits"] = scaling.is_logit;
    entry["levelled"] = scaling.is_levelled;
    if (const auto& head = member.network.heads[task]) {
        Eigen::VectorXd strengths = Eigen::VectorXd::Zero(member.network.pathways());
        head->spread.mask().for_each_edge([&](Index edge, Index, Index p) {
            strengths[p] = head->spread.mask().matrix().valuePtr()[edge];
        });
        entry["gate"] = out.array(scaling.gate.data(), std::ssize(member.ontology->sites));
        entry["spread_strengths"] = out.array(strengths);
        for (const auto* parameter :
             {&head->gated.weights, &head->gated.bias, &head->spread.weights, &head->spread.bias})
            entry["head"].push_back(out.array(parameter->values()));
    }
    if (const ControlProfile& controls = member.controls[task]; !controls.centre.empty())
        entry["controls"] = {{"centre", out.array(controls.centre)}, {"variance", controls.variance}};
    if (const SharedVariation& shared = member.variation[task]; shared.loadings.size() > 0)
        entry["shared_variation"] = {{"to_factors", write_matrix(out, shared.to_factors)},
                                     {"centres", out.array(shared.centres)},
                                     {"loadings", write_matrix(out, shared.loadings)}};
}

template <class T>
void read_task_parts(const Archive& in, const Json& entry, Member<T>& member) {
    const Index sites = std::ssize(member.ontology->sites);
    Scaling<T>& scaling = member.scalings.back();
    scaling.is_logit = entry.value("logits", false);
    scaling.is_levelled = entry.value("levelled", false);
    auto& head = member.network.heads.emplace_back();
    if (entry.contains("gate")) {
        require(member.network.evidence.has_value(), "a gate has no layers");
        scaling.gate.resize(scaling.mean.size());
        in.fill(entry.at("gate"), std::span(scaling.gate).first(sites));
        Eigen::VectorXd strengths(member.network.pathways());
        in.fill(entry.at("spread_strengths"), strengths);
        std::size_t next = 0;
        for (auto* parameter : head.emplace(strengths).parameters())
            in.fill(entry.at("head").at(next++), parameter->values());
    }
    ControlProfile& controls = member.controls.emplace_back();
    if (entry.contains("controls")) {
        const auto centre = in.view<double>(entry.at("controls").at("centre"));
        require(std::ssize(centre) == sites, "the controls do not fit the sites");
        controls = {{centre.begin(), centre.end()}, entry.at("controls").at("variance").get<double>()};
    }
    SharedVariation& shared = member.variation.emplace_back();
    if (!entry.contains("shared_variation")) return;
    const Json& stored = entry.at("shared_variation");
    shared.to_factors = read_matrix<float>(in, stored.at("to_factors"), member.network.pathways());
    shared.centres.resize(shared.to_factors.cols());
    in.fill(stored.at("centres"), shared.centres);
    shared.loadings = read_matrix<float>(in, stored.at("loadings"), sites);
    require(shared.loadings.cols() == 1 + shared.centres.size(), "the loadings do not fit the factors");
}

inline Json write_task(ArchiveWriter& out, const Task& task) {
    Json entry{{"name", out.names({task.name})},
               {"family", name(task.family)},
               {"covariates", out.coding(task.covariates)},
               {"intercept", task.intercept},
               {"slope", task.slope}};
    entry["neutral"] = task.neutral;
    entry["separation"] = task.separation;
    if (const Familiarity& known = task.familiarity; known.is_known()) {
        entry["familiarity"] = {{"scales", out.array(known.scales)},
                                {"axes", write_matrix(out, known.axes)},
                                {"limit", known.limit}};
        for (const auto& [size, usual, spread] : known.classes)
            entry["familiarity"]["classes"].push_back({size, usual, spread});
    }
    if (task.cells)
        entry["cells"] = {{"names", out.names(task.cells->cells)},
                          {"probes", out.names(task.cells->probes)},
                          {"betas", write_matrix(out, task.cells->betas)}};
    if (!task.class_of.empty()) entry["class_of"] = out.names({task.class_of});
    return entry;
}

inline Task read_task(const Archive& in, const Json& entry, const Family& family) {
    Task task{in.name(entry.at("name")), family, in.coding(entry.at("covariates")),
              entry.at("intercept").get<double>(), entry.at("slope").get<double>()};
    task.neutral = entry.value("neutral", 0.0);
    task.separation = entry.value("separation", 0.0);
    if (const auto stored = entry.find("familiarity"); stored != entry.end()) {
        Familiarity& known = task.familiarity;
        known.scales = as_vector(in.numbers(stored->at("scales"))).cast<float>();
        known.axes = read_matrix<float>(in, stored->at("axes"), known.scales.size());
        known.limit = stored->at("limit").get<double>();
        for (const std::size_t c : {0, 1}) {
            const auto [size, usual, spread] = stored->at("classes").at(c).get<std::array<double, 3>>();
            known.classes[c] = {size, usual, spread};
        }
    }
    if (const auto stored = entry.find("cells"); stored != entry.end()) {
        const Names probes = in.names(stored->at("probes"));
        task.cells = std::make_shared<const CellReference>(
            CellReference{in.names(stored->at("names")), probes,
                          read_matrix<double>(in, stored->at("betas"), std::ssize(probes))});
    }
    if (entry.contains("class_of")) task.class_of = in.name(entry.at("class_of"));
    return task;
}

template <class T>
Json write_member(ArchiveWriter& out, const Member<T>& member) {
    const Index sites = std::ssize(member.ontology->sites);
    const Architecture& shape = member.network.architecture;
    Json entry{{"variant", name(shape.variant)}, {"activation", name(shape.activation)}};
    for (const Scaling<T>& scaling : member.scalings)
        entry["scalings"].push_back({{"mean", out.array(scaling.mean.data(), sites)},
                                     {"factor", out.array(scaling.factor.data(), sites)},
                                     {"slopes", out.array(Matrix<T>(scaling.slopes.topRows(sites)))}});
    for (std::size_t task = 0; task < member.scalings.size(); ++task)
        write_task_parts(out, member, task, entry["scalings"][task]);
    for_each_parameter(member.network, [&](const char* key, const char* part, const Parameter<T>& parameter,
                                           const std::vector<int>* places) {
        entry[key][part] = places != nullptr ? out.array(Vector<T>(parameter.values()(*places)))
                                             : out.array(parameter.values());
    });
    for (const auto& classifier : member.network.classifiers)
        entry["classifiers"].push_back(write_perceptron(out, classifier));
    return entry;
}

template <class T>
Member<T> read_member(const Archive& in, const Json& entry, const std::shared_ptr<const Ontology>& ontology,
                      const std::vector<Task>& tasks) {
    const Architecture shape{enumerator<Variant>(entry.at("variant"), variant_names),
                             enumerator<Activation>(entry.at("activation"), activation_names)};
    Member<T> member{ontology, {}, Network<T>(*ontology, shape)};
    const Index sites = std::ssize(ontology->sites);
    if (entry.contains("evidence")) member.network.add_evidence_layers();
    for_each_parameter(member.network, [&](const char* key, const char* part, Parameter<T>& parameter,
                                           const std::vector<int>* places) {
        if (places == nullptr) return in.fill(entry.at(key).at(part), parameter.values());
        Vector<T> stored(places->size());
        in.fill(entry.at(key).at(part), stored);
        parameter.values()(*places) = stored;
    });
    for (std::size_t task = 0; task < tasks.size(); ++task) {
        const Json& stored = entry.at("scalings").at(task);
        const std::vector<T> slopes = in.numbers<T>(stored.at("slopes"));
        const Index covariates = tasks[task].covariates.width();
        require(std::ssize(slopes) == sites * covariates, "the slopes do not fit the covariates");
        Scaling<T>& scaling = member.scalings.emplace_back(sites, covariates);
        in.fill(stored.at("mean"), std::span(scaling.mean).first(sites));
        in.fill(stored.at("factor"), std::span(scaling.factor).first(sites));
        scaling.slopes.topRows(sites) = Eigen::Map<const Matrix<T>>(slopes.data(), sites, covariates);
        read_task_parts(in, stored, member);
        member.network.classifiers.push_back(
            read_perceptron<T>(in, entry.at("classifiers").at(task), ontology->pathway_nodes()));
    }
    return member;
}
} // namespace detail

/// Writes all that prediction needs. The caller commits the file.
template <class T>
void save_model(const Model<T>& model, OutputFile& file) {
    ArchiveWriter out(file, 2);
    Json index;
    for (const Task& task : model.tasks) index["tasks"].push_back(detail::write_task(out, task));
    std::vector<const Ontology*> written;
    for (const Member<T>& member : model.members) {
        const auto position = std::ranges::find(written, member.ontology.get()) - written.begin();
        if (position == std::ssize(written))
            index["ontologies"].push_back(
                detail::write_ontology(out, *written.emplace_back(member.ontology.get())));
        Json entry = detail::write_member(out, member);
        entry["ontology"] = position;
        index["members"].push_back(std::move(entry));
    }
    out.finish(detail::model_kind, std::move(index));
}

template <class T>
void save_model(const Model<T>& model, const Path& path) {
    OutputFile file(path);
    save_model(model, file);
    file.commit();
}

/// A model saved in either precision opens in either. A task of a family of your own needs that family.
template <class T = float>
Model<T> load_model(const Path& path, const std::vector<Family>& own_families = {}) {
    return Archive::open(path, detail::model_kind, [&](const Archive& in, const Json& index) {
        Model<T> model;
        for (const Json& task : index.at("tasks"))
            model.tasks.push_back(
                detail::read_task(in, task, stored_family(path, task.at("family"), own_families)));
        std::vector<std::shared_ptr<const Ontology>> ontologies;
        for (const Json& ontology : index.at("ontologies"))
            ontologies.push_back(detail::read_ontology(in, ontology));
        for (const Json& member : index.at("members")) {
            const auto ontology = member.at("ontology").get<std::size_t>();
            require(ontology < ontologies.size(), "a network has no ontology");
            model.members.push_back(detail::read_member<T>(in, member, ontologies[ontology], model.tasks));
        }
        require(!model.tasks.empty() && !model.members.empty(), "the model is empty");
        const Index telling =
            tile_rows * std::ssize(telling_tiles(std::ssize(model.members[0].ontology->sites)));
        for (const Task& task : model.tasks)
            require(!task.familiarity.is_known() || task.familiarity.scales.size() == telling,
                    "a task's distances do not fit the sites");
        return model;
    });
}

} // namespace miracle::io
