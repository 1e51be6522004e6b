#pragma once

#include <miracle/io/blended_entry.hpp>
#include <miracle/io/format_2.hpp>
#include <miracle/network/model.hpp>

namespace miracle::io {

namespace detail {
inline constexpr std::string_view model_kind = "MIRACLE model";

template <class T>
Json write_predictor(ArchiveWriter& out, const miracle::detail::Predictor& predictor, Ontologies& ontologies,
                     Decoders& decoders) {
    if (const auto* stored = dynamic_cast<const Format2Predictor<T>*>(&predictor)) return stored->write(out);
    const auto* blended = dynamic_cast<const BlendedPredictor<T>*>(&predictor);
    Json entry =
        blended != nullptr
            ? write_blended(out, *blended, ontologies, decoders)
            : write_published(out, dynamic_cast<const PublishedPredictor<T>&>(predictor), ontologies);
    for (const Task& task : predictor.tasks) entry["tasks"].push_back(write_task(out, task));
    return entry;
}

/// An entry with ontologies of its own is the whole index of a file of format 1 or 2.
template <class T>
std::shared_ptr<const miracle::detail::Predictor>
read_predictor(const Archive& in, const Json& entry, std::vector<Task> tasks, const Ontologies& ontologies,
               const Decoders& decoders) {
    require(!tasks.empty(), "the model is empty");
    if (entry.contains("ontologies")) return std::make_shared<Format2Predictor<T>>(in, entry, tasks);
    if (entry.contains("members")) {
        const auto published = std::make_shared<PublishedPredictor<T>>();
        published->tasks = std::move(tasks);
        read_published(in, entry, ontologies, *published);
        return published;
    }
    const auto blended = std::make_shared<BlendedPredictor<T>>();
    blended->tasks = std::move(tasks);
    read_blended(in, entry, ontologies, decoders, *blended);
    return blended;
}

inline Json write_positions(ArchiveWriter& out, const Positions& positions) {
    return {{"chromosomes", out.names(positions.chromosomes)},
            {"probes", out.names(positions.probes)},
            {"chromosome_of", out.array(positions.chromosome_of)},
            {"bases", out.array(positions.bases)}};
}

inline std::shared_ptr<const Positions> read_stored_positions(const Archive& in, const Json& entry) {
    const auto numbers = in.view<std::int32_t>(entry.at("chromosome_of"));
    const auto bases = in.view<std::uint32_t>(entry.at("bases"));
    Positions positions{in.names(entry.at("chromosomes")),
                        in.names(entry.at("probes")),
                        {numbers.begin(), numbers.end()},
                        {bases.begin(), bases.end()}};
    require(numbers.size() == positions.probes.size() && bases.size() == numbers.size() &&
                std::ranges::all_of(numbers,
                                    [&](Index k) { return k >= 0 && k < std::ssize(positions.chromosomes); }),
            "the positions do not fit their probes");
    return std::make_shared<const Positions>(std::move(positions));
}
} // namespace detail

/// Writes all that prediction needs. The caller commits the file.
template <class T>
void save_model(const Model<T>& model, OutputFile& file) {
    ArchiveWriter out(file, 3);
    Json index{{"predictors", Json::array()}, {"ontologies", Json::array()}, {"decoders", Json::array()}};
    detail::Ontologies ontologies;
    detail::Decoders decoders;
    for (const auto& predictor : model.predictors)
        index["predictors"].push_back(detail::write_predictor<T>(out, *predictor, ontologies, decoders));
    for (const auto& ontology : ontologies)
        index["ontologies"].push_back(detail::write_ontology(out, *ontology));
    for (const auto& decoder : decoders) index["decoders"].push_back(detail::write_decoder(out, *decoder));
    if (model.positions) index["positions"] = detail::write_positions(out, *model.positions);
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
        detail::Ontologies ontologies;
        detail::Decoders decoders;
        const bool is_current = index.contains("predictors");
        if (is_current) {
            for (const Json& entry : index.at("ontologies"))
                ontologies.push_back(detail::read_ontology(in, entry));
            for (const Json& entry : index.at("decoders"))
                decoders.push_back(detail::read_decoder(in, entry));
        }
        Model<T> model;
        for (const Json& entry : is_current ? index.at("predictors") : Json::array({index})) {
            std::vector<Task> tasks;
            for (const Json& task : entry.at("tasks"))
                tasks.push_back(
                    detail::read_task(in, task, stored_family(path, task.at("family"), own_families)));
            model.add(detail::read_predictor<T>(in, entry, std::move(tasks), ontologies, decoders));
            require(model.predictors.back()->ontologies()[0]->sites.size() == model.ontology().sites.size(),
                    "an extension does not fit the model");
        }
        require(!model.predictors.empty(), "the model is empty");
        if (index.contains("positions"))
            model.positions = detail::read_stored_positions(in, index.at("positions"));
        return model;
    });
}

} // namespace miracle::io
