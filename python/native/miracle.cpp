// MIRACLE's models, knowledge and readers.

#include "native.hpp"

#include <miracle/io.hpp>

namespace native {
namespace {

struct MiracleModel {
    std::shared_ptr<const miracle::Model<float>> held;
};

struct Knowledge {
    std::shared_ptr<const miracle::Knowledge> held;
};

/// Each gene is a symbol, or a symbol and a strength.
std::vector<miracle::GeneLink> links_of(const py::handle genes) {
    if (py::isinstance<py::str>(genes)) {
        const Names symbols = miracle::io::split_list(genes.cast<std::string>(), ";");
        return {symbols.begin(), symbols.end()};
    }
    if (!py::isinstance<py::iterable>(genes) &&
        py::module_::import("pandas").attr("isna")(genes).cast<bool>())
        return {};
    std::vector<miracle::GeneLink> links;
    try {
        for (const py::handle gene : genes)
            if (py::isinstance<py::str>(gene)) links.emplace_back(gene.cast<std::string>());
            else
                links.push_back(
                    std::make_from_tuple<miracle::GeneLink>(gene.cast<std::pair<std::string, float>>()));
    } catch (const py::cast_error&) {
        miracle::fail("genes are symbols, or pairs of a symbol and a strength, not ",
                      py::repr(genes).cast<std::string>());
    }
    return links;
}

py::list genes_of(const std::vector<miracle::GeneLink>& links) {
    py::list genes;
    for (const auto& [gene, strength] : links)
        genes.append(strength == 1 ? py::object(text(gene)) : py::make_tuple(text(gene), strength));
    return genes;
}

Knowledge knowledge_of(const py::dict& annotation, const py::dict& pathways) {
    auto knowledge = std::make_shared<miracle::Knowledge>();
    for (const auto& [site, genes] : annotation)
        miracle::append(knowledge->annotation[miracle::io::probe_name(py::str(site).cast<std::string>())],
                        links_of(genes));
    for (const auto& [name, genes] : pathways)
        knowledge->pathways.push_back({py::str(name), links_of(genes)});
    return {std::move(knowledge)};
}

py::tuple contents(const Knowledge& knowledge) {
    py::dict annotation;
    py::dict pathways;
    for (const auto& [site, links] : knowledge.held->annotation) annotation[text(site)] = genes_of(links);
    for (const auto& [name, links] : knowledge.held->pathways) pathways[text(name)] = genes_of(links);
    return py::make_tuple(annotation, pathways);
}

py::tuple read_knowledge(const std::string& annotation, const std::string& pathways) {
    tools::Console console;
    console.quiet = true;
    const Knowledge knowledge{unlocked([&] {
        return std::make_shared<miracle::Knowledge>(
            miracle::io::read_knowledge(annotation, pathways, console.notes()));
    })};
    return py::make_tuple(knowledge, texts(console.noted()));
}

py::tuple read_betas(const std::string& path, bool m_values) {
    tools::Console console;
    console.quiet = true;
    const miracle::Betas betas = unlocked(
        [&] { return miracle::io::read_betas(path, {.m_values = m_values, .notes = console.notes()}); });
    py::array_t<float> values({betas.sample_count(), betas.probe_count()});
    unlocked([&, out = values.mutable_data()] {
        miracle::parallel_jobs({}, betas.sample_count(), [&](Index sample) {
            for (Index probe = 0; probe < betas.probe_count(); ++probe)
                out[sample * betas.probe_count() + probe] = static_cast<float>(betas(sample, probe));
        });
    });
    return py::make_tuple(values, texts(betas.samples()), texts(betas.probes()), texts(console.noted()));
}

} // namespace

void bind_miracle(py::module_& module) {
    using Model = miracle::Model<float>;
    py::class_<MiracleModel>(module, "MiracleModel")
        .def(py::init([](const tools::Caller& caller) {
            return MiracleModel{std::any_cast<std::shared_ptr<const Model>>(caller.model)};
        }))
        .def(py::init([](const std::string& path) {
            return MiracleModel{
                unlocked([&] { return std::make_shared<Model>(miracle::io::load_model(path)); })};
        }))
        .def("save",
             [](const MiracleModel& model, const std::string& path) {
                 unlocked([&] { miracle::io::save_model(*model.held, path); });
             })
        .def("tasks", [](const MiracleModel& model) { return texts(model.held->task_names()); })
        .def("given", [](const MiracleModel& model) { return Given{model.held}; });
    py::class_<Knowledge>(module, "Knowledge")
        .def(py::init(&knowledge_of))
        .def("contents", contents)
        .def("given", [](const Knowledge& knowledge) { return Given{knowledge.held}; });
    module.def("read_knowledge", read_knowledge);
    module.def("read_betas", read_betas);
    module.def("read_sheet", [](const std::string& path) { return cells_of(miracle::io::read_sheet(path)); });
}

} // namespace native
