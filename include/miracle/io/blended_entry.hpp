#pragma once

#include <miracle/io/model_entries.hpp>
#include <miracle/network/blended.hpp>

// The default model in a model file.
namespace miracle::io::detail {

using miracle::detail::BlendedPredictor;
using miracle::detail::Head;
using miracle::detail::NodeNetwork;
using Decoders = std::vector<std::shared_ptr<const Decoder>>;

/// A pathway's node is stored at its own sites alone.
inline Json write_decoder(ArchiveWriter& out, const Decoder& decoder) {
    Json entry{{"free", write_matrix(out, Eigen::MatrixXf(decoder.loadings.topRows(decoder.free_nodes())))},
               {"pathways", Json::array()}};
    for (Index node = decoder.free_nodes(); node < decoder.nodes(); ++node) {
        std::vector<std::int32_t> sites;
        for (std::int32_t site = 0; site < decoder.loadings.cols(); ++site)
            if (decoder.loadings(node, site) != 0) sites.push_back(site);
        entry["pathways"].push_back(
            {{"pathway", decoder.pathways[node - decoder.free_nodes()]},
             {"sites", out.array(sites)},
             {"loadings", out.array(Eigen::VectorXf(decoder.loadings(node, sites)))}});
    }
    return entry;
}

inline std::shared_ptr<const Decoder> read_decoder(const Archive& in, const Json& entry) {
    const Eigen::MatrixXf free =
        read_matrix<float>(in, entry.at("free"), entry.at("free").at("rows").get<Index>());
    const Json& pathways = entry.at("pathways");
    require(free.rows() <= constants::most_free_nodes &&
                std::ssize(pathways) <= constants::most_pathway_nodes,
            "the decoder has too many nodes");
    Decoder decoder{Eigen::MatrixXf::Zero(free.rows() + std::ssize(pathways), free.cols())};
    decoder.loadings.topRows(free.rows()) = free;
    for (const Json& stored : pathways) {
        const auto sites = in.view<std::int32_t>(stored.at("sites"));
        const Eigen::VectorXf loadings = read_vector<float>(in, stored.at("loadings"), std::ssize(sites));
        for (Index k = 0; k < loadings.size(); ++k) {
            require(sites[k] >= 0 && sites[k] < free.cols(), "a node's site is out of place");
            decoder.loadings(free.rows() + std::ssize(decoder.pathways), sites[k]) = loadings[k];
        }
        decoder.pathways.push_back(stored.at("pathway").get<Index>());
    }
    return std::make_shared<const Decoder>(std::move(decoder));
}

inline Json write_head(ArchiveWriter& out, const Head& head) {
    Json entry{{"tasks", head.tasks},
               {"scaling", write_scaling(out, head.scaling, head.controls, head.profile.noise.size())},
               {"sequenced", head.profile.is_sequenced},
               {"neutral", out.array(head.neutral)},
               {"limit", write_limit(head.limit)},
               {"shares", out.array(head.blend.shares)}};
    for (const auto& [key, array] : SiteProfile::arrays()) entry[key] = out.array(head.profile.*array);
    for (const auto& [key, rule] :
         {std::pair("outlier_rule", &head.rules.outliers), {"site_rules", &head.rules.linear}})
        entry[key] = {{"weights", out.array(rule->weights)}, {"offsets", out.array(rule->offsets)}};
    for (std::size_t kind = 0; kind < head.blend.knots.size(); ++kind)
        for (const auto& [known, stack] : head.blend.knots[kind])
            entry["blend"][kind].push_back({{"known", known},
                                            {"weights", out.array(stack.weights)},
                                            {"intercepts", out.array(stack.intercepts)}});
    return entry;
}

inline Head read_head(const Archive& in, const Json& entry, const std::vector<Task>& tasks, Index sites) {
    const auto own = entry.at("tasks").get<Indices>();
    require(!own.empty() && own[0] >= 0 && own[0] < std::ssize(tasks) && own == rivals_among(tasks, own[0]),
            "a classifier does not fit its tasks");
    const Index outputs = std::ssize(own);
    Head head{own, read_scaling<float>(in, entry.at("scaling"), tasks[own[0]], sites)};
    head.controls = read_controls(in, entry.at("scaling"), sites);
    head.neutral = read_vector<double>(in, entry.at("neutral"), outputs);
    head.limit = read_limit(entry.at("limit"));
    head.profile.is_sequenced = entry.at("sequenced").get<bool>();
    for (const auto& [key, array] : SiteProfile::arrays())
        head.profile.*array = read_vector<float>(in, entry.at(key), sites);
    require((head.profile.low.array() <= head.profile.high.array()).all(), "a site's range is out of order");
    const auto read_rule = [&](const Json& stored, Index parts) {
        const auto weights = in.numbers<float>(stored.at("weights"));
        require(parts >= 0 && std::ssize(weights) == parts * outputs * sites,
                "a rule does not fit the sites");
        return miracle::detail::LinearRule{
            Eigen::Map<const Eigen::MatrixXf>(weights.data(), parts * outputs, sites),
            read_vector<float>(in, stored.at("offsets"), parts * outputs)};
    };
    head.blend.shares = as_vector(in.numbers(entry.at("shares")));
    const Index parts = head.blend.shares.size();
    head.rules = {read_rule(entry.at("outlier_rule"), 1),
                  read_rule(entry.at("site_rules"), parts - miracle::detail::SiteRules::first_linear_part)};
    for (std::size_t kind = 0; kind < head.blend.knots.size(); ++kind) {
        for (const Json& knot : entry.at("blend").at(kind))
            head.blend.knots[kind].push_back({knot.at("known").get<double>(),
                                              {read_vector<double>(in, knot.at("weights"), parts),
                                               read_vector<double>(in, knot.at("intercepts"), outputs)}});
        require(!head.blend.knots[kind].empty(), "a task has no blend");
    }
    return head;
}

template <class T>
Json write_blended(ArchiveWriter& out, const BlendedPredictor<T>& model, Ontologies& ontologies,
                   Decoders& decoders) {
    Json whole{{"ontology", position_among(ontologies, model.ontology)},
               {"decoder", position_among(decoders, model.decoder)}};
    for (const Head& head : model.heads) whole["heads"].push_back(write_head(out, head));
    for (const NodeNetwork<T>& network : model.networks) {
        Json entry{{"variant", name(network.variant)},
                   {"activation", name(network.activation)},
                   {"to_hidden", write_layer(out, network.to_hidden)},
                   {"to_mean", write_layer(out, network.to_mean)},
                   {"to_log_variance", write_layer(out, network.to_log_variance)}};
        for (const auto& layer : network.shared) entry["shared"].push_back(write_layer(out, layer));
        for (const auto& layer : network.heads) entry["heads"].push_back(write_layer(out, layer));
        whole["networks"].push_back(std::move(entry));
    }
    return whole;
}

template <class T>
NodeNetwork<T> read_node_network(const Archive& in, const Json& entry, Index nodes,
                                 const std::vector<Head>& heads) {
    const DenseLayer<T> to_hidden = read_layer<T>(in, entry.at("to_hidden"), nodes + 1);
    NodeNetwork<T> network{enumerator<Variant>(entry.at("variant"), variant_names),
                           enumerator<Activation>(entry.at("activation"), activation_names), to_hidden,
                           read_layer<T>(in, entry.at("to_mean"), to_hidden.outputs()),
                           read_layer<T>(in, entry.at("to_log_variance"), to_hidden.outputs())};
    require(network.nodes() == nodes, "a network does not fit the nodes");
    Index inputs = nodes;
    for (const Json& stored : entry.at("shared"))
        inputs = network.shared.emplace_back(read_layer<T>(in, stored, inputs)).outputs();
    for (const Head& head : heads) {
        network.heads.push_back(read_layer<T>(in, entry.at("heads").at(network.heads.size()), inputs));
        require(network.heads.back().outputs() == std::ssize(head.tasks),
                "a classifier does not fit its tasks");
    }
    return network;
}

/// The model has its tasks already.
template <class T>
void read_blended(const Archive& in, const Json& whole, const Ontologies& ontologies,
                  const Decoders& decoders, BlendedPredictor<T>& model) {
    model.ontology = referred_to(ontologies, whole.at("ontology"));
    model.decoder = referred_to(decoders, whole.at("decoder"));
    const Index sites = std::ssize(model.ontology->sites);
    require(
        model.decoder->loadings.cols() == sites &&
            std::ranges::all_of(model.decoder->pathways,
                                [&](Index p) { return p >= 0 && p < std::ssize(model.ontology->pathways); }),
        "the decoder does not fit the ontology");
    Indices served;
    for (const Json& entry : whole.at("heads"))
        append(served, model.heads.emplace_back(read_head(in, entry, model.tasks, sites)).tasks);
    for (const Json& entry : whole.at("networks"))
        model.networks.push_back(read_node_network<T>(in, entry, model.decoder->nodes(), model.heads));
    require(distinct(served).size() == model.tasks.size() && !model.networks.empty(), "the model is empty");
}

} // namespace miracle::io::detail
