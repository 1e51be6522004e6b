#pragma once

#include <miracle/io/model_entries.hpp>
#include <miracle/network/published.hpp>

// The paper's networks in a model file. Format 1 holds nothing else.
namespace miracle::io::detail {

using miracle::detail::Member;
using miracle::detail::PublishedPredictor;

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
    visit_layer("to_genes", network.to_genes, &slices.edge_places);
    visit_layer("to_mean", network.to_mean);
    visit_layer("to_log_variance", network.to_log_variance);
    visit_layer("from_pathways", network.from_pathways);
    visit_layer("to_sites", network.to_sites, &slices.edge_places, &slices.row_places);
}

template <class T>
Json write_published(ArchiveWriter& out, const PublishedPredictor<T>& model, Ontologies& ontologies) {
    Json whole{{"limits", each_of(model.limits, write_limit)}};
    for (const Member<T>& member : model.members) {
        Json entry{{"ontology", position_among(ontologies, member.ontology)},
                   {"variant", name(member.network.architecture.variant)},
                   {"activation", name(member.network.activation())}};
        for (std::size_t task = 0; task < member.scalings.size(); ++task) {
            entry["scalings"].push_back(write_scaling(out, member.scalings[task], member.controls[task],
                                                      std::ssize(member.ontology->sites)));
            entry["classifiers"].push_back(write_perceptron(out, member.network.classifiers[task]));
        }
        for_each_parameter(member.network, [&](const char* key, const char* part,
                                               const Parameter<T>& parameter,
                                               const std::vector<int>* places) {
            entry[key][part] = places != nullptr ? out.array(Vector<T>(parameter.values()(*places)))
                                                 : out.array(parameter.values());
        });
        whole["members"].push_back(std::move(entry));
    }
    return whole;
}

/// The model has its tasks already.
template <class T>
void read_published(const Archive& in, const Json& whole, const Ontologies& ontologies,
                    PublishedPredictor<T>& model) {
    model.limits.resize(model.tasks.size());
    for (std::size_t task = 0; whole.contains("limits") && task < model.tasks.size(); ++task)
        model.limits[task] = read_limit(whole.at("limits").at(task));
    for (const Json& entry : whole.at("members")) {
        const auto& ontology = referred_to(ontologies, entry.at("ontology"));
        const Architecture shape{enumerator<Variant>(entry.at("variant"), variant_names),
                                 enumerator<Activation>(entry.at("activation"), activation_names)};
        Member<T>& member = model.members.emplace_back(Member<T>{ontology, {}, Network<T>(*ontology, shape)});
        for_each_parameter(member.network, [&](const char* key, const char* part, Parameter<T>& parameter,
                                               const std::vector<int>* places) {
            if (places == nullptr) in.fill(entry.at(key).at(part), parameter.values());
            else
                parameter.values()(*places) = read_vector<T>(in, entry.at(key).at(part), std::ssize(*places));
        });
        for (std::size_t task = 0; task < model.tasks.size(); ++task) {
            const Json& stored = entry.at("scalings").at(task);
            member.scalings.push_back(
                read_scaling<T>(in, stored, model.tasks[task], std::ssize(ontology->sites)));
            member.controls.push_back(read_controls(in, stored, std::ssize(ontology->sites)));
            member.network.classifiers.push_back(
                read_perceptron<T>(in, entry.at("classifiers").at(task), ontology->pathway_nodes()));
        }
    }
    require(!model.members.empty(), "the model is empty");
}

} // namespace miracle::io::detail
