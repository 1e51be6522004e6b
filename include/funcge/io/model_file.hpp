#pragma once

#include <funcge/basis/b_spline.hpp>
#include <funcge/basis/exponential.hpp>
#include <funcge/basis/fourier.hpp>
#include <funcge/basis/wavelet.hpp>
#include <funcge/networks/model.hpp>
#include <miracle/formats/perceptron_entry.hpp>

namespace funcge::io {

using namespace miracle::io;

namespace detail {
inline constexpr std::string_view model_kind = "FuncGE model";

inline AnyBasis basis_from(const BasisRecipe& recipe) {
    const std::vector<double>& n = recipe.numbers;
    require(n.size() >= (recipe.kind == "bspline" || recipe.kind == "fourier" ? 3 : 4),
            "the basis is incomplete");
    const auto whole = [](double value) { return static_cast<int>(std::clamp(value, -1.0, 1e6)); };
    if (recipe.kind == "bspline") return BSpline({n.begin(), n.end() - 1}, whole(n.back()));
    if (recipe.kind == "fourier") return Fourier({n[0], n[1]}, whole(n[2]));
    if (recipe.kind == "wavelet") return Wavelet({n[0], n[1]}, whole(n[2]), whole(n[3]));
    if (recipe.kind == "power") return Power({n[0], n[1]}, {n.begin() + 4, n.end()}, {n[2], n[3]});
    require(recipe.kind == "exponential", "unknown basis '", recipe.kind, "'");
    return Exponential({n[0], n[1]}, {n.begin() + 4, n.end()}, {n[2], n[3]});
}

inline Json write_panel(ArchiveWriter& out, const Panel& panel) {
    Names counted;
    Names other;
    Names ids;
    for (const Variant& variant : panel.variants) {
        counted.push_back(variant.counted);
        other.push_back(variant.other);
        ids.push_back(variant.id);
    }
    return {{"chromosome", out.names({panel.chromosome})},
            {"positions", out.array(panel.positions())},
            {"counted", out.names(counted)},
            {"other", out.names(other)},
            {"ids", out.names(ids)},
            {"genes", out.names(panel.genes)},
            {"means", out.array(panel.means)}};
}

inline Panel read_panel(const Archive& in, const Json& entry) {
    Panel panel{
        in.name(entry.at("chromosome")), {}, in.names(entry.at("genes")), in.numbers(entry.at("means"))};
    const std::vector<double> positions = in.numbers(entry.at("positions"));
    const Names counted = in.names(entry.at("counted"));
    const Names other = in.names(entry.at("other"));
    const Names ids = in.names(entry.at("ids"));
    require(counted.size() == positions.size() && other.size() == positions.size() &&
                ids.size() == positions.size() && (positions.empty() || panel.genes.empty()) &&
                positions.size() + panel.genes.size() == panel.means.size(),
            "the variants are incomplete");
    for (std::size_t j = 0; j < positions.size(); ++j)
        panel.variants.push_back({positions[j], counted[j], other[j], ids[j]});
    return panel;
}

inline void read_anchors(const Archive& in, const Json& entry, Panel& panel) {
    const auto neighbours = in.view<std::int64_t>(entry.at("neighbours"));
    const std::vector<double> correlations = in.numbers(entry.at("correlations"));
    require(neighbours.size() == correlations.size() &&
                (neighbours.empty() || neighbours.size() == panel.variants.size()),
            "the strand anchors and the variants differ in number");
    for (std::size_t j = 0; j < correlations.size(); ++j) {
        require(neighbours[j] < std::ssize(panel.variants), "a strand anchor does not exist");
        panel.anchors.push_back({neighbours[j], correlations[j]});
    }
}

inline VectorXd read_vector(const Archive& in, const Json& entry, Index size) {
    const std::vector<double> values = in.numbers(entry);
    require(std::ssize(values) == size, "an array has ", values.size(), " values, not ", size);
    return as_vector(values);
}

inline GenomeScores read_genome(const Archive& in, const Json& entry) {
    GenomeScores genome;
    Index variants = 0;
    for (const Json& chromosome : entry.at("chromosomes")) {
        Panel& panel = genome.chromosomes.emplace_back(read_panel(in, chromosome));
        require(!panel.variants.empty(), "a chromosome has no variants");
        panel.anchors.resize(panel.variants.size());
        variants += std::ssize(panel.variants);
    }
    const std::vector<double> weights = in.numbers(entry.at("weights"));
    require(variants > 0 && !weights.empty() && std::ssize(weights) % variants == 0,
            "the weights do not fit the variants");
    genome.weights = as_vector(weights).reshaped(variants, std::ssize(weights) / variants);
    return genome;
}

inline Predictor read_predictor(const Archive& in, const Json& index, Index size) {
    const auto inputs = in.view<std::int64_t>(index.at("network_inputs"));
    Predictor predictor{enumerator<Form>(index.at("form"), form_names),
                        read_vector(in, index.at("linear"), size),
                        {inputs.begin(), inputs.end()}};
    for (const Index input : inputs) require(input >= 0 && input < size, "a network's input does not exist");
    for (const Json& network : index.at("networks"))
        predictor.networks.push_back(read_perceptron<double>(in, network, std::ssize(inputs)));
    return predictor;
}
} // namespace detail

/// Writes all that prediction needs, but for a basis or a family of your own, which load_model then takes.
/// The caller commits the file.
inline void save_model(const Model& model, OutputFile& file) {
    const GenomeScores& genome = model.projection.genome;
    ArchiveWriter out(file, genome.empty() ? 1 : 3);
    const Standardisation& scaling = model.standardisation;
    Json index{{"family", name(model.family)},
               {"panel", detail::write_panel(out, model.projection.panel)},
               {"exposures", out.coding(scaling.exposures)},
               {"covariates", out.coding(scaling.covariates)},
               {"exposure_scales", out.array(scaling.exposure_scales)},
               {"covariate_scales", out.array(scaling.covariate_scales)},
               {"input_means", out.array(scaling.input_means)},
               {"input_scales", out.array(scaling.input_scales)},
               {"outcome_mean", model.outcome_mean},
               {"outcome_scale", model.outcome_scale},
               {"form", name(model.predictor.form)},
               {"linear", out.array(model.predictor.linear)},
               {"network_inputs", out.array(model.predictor.inputs)},
               {"networks", Json::array()},
               {"baseline_times", out.array(model.baseline.times)},
               {"baseline_hazard", out.array(model.baseline.cumulative)},
               {"positions", out.array(model.positions)},
               {"terms", out.names(model.effects.terms)},
               {"effects", out.array(model.effects.coefficients)},
               {"scalar_names", out.names(model.effects.scalar_names)},
               {"scalars", out.array(model.effects.scalars)}};
    for (const auto& network : model.predictor.networks)
        index["networks"].push_back(write_perceptron(out, network));
    index["measure"] = out.names({model.measure});
    index["needs_whole_curves"] = model.needs_whole_curves;
    Indices neighbours;
    std::vector<double> correlations;
    for (const auto& [neighbour, correlation] : model.projection.panel.anchors) {
        neighbours.push_back(neighbour);
        correlations.push_back(correlation);
    }
    index["strand_anchors"] = {{"neighbours", out.array(neighbours)},
                               {"correlations", out.array(correlations)}};
    for (const Panel& panel : genome.chromosomes)
        index["genome"]["chromosomes"].push_back(detail::write_panel(out, panel));
    if (!genome.empty()) index["genome"]["weights"] = out.array(genome.weights);
    if (const auto& basis = model.projection.basis)
        index["basis"] = {{"kind", basis->recipe().kind}, {"numbers", out.array(basis->recipe().numbers)}};
    out.finish(detail::model_kind, std::move(index));
}

inline void save_model(const Model& model, const Path& path) {
    OutputFile file(path);
    save_model(model, file);
    file.commit();
}

inline Model load_model(const Path& path, const std::optional<AnyBasis>& own_basis = {},
                        const std::vector<Family>& own_families = {}) {
    return Archive::open(path, detail::model_kind, [&](const Archive& in, const Json& index) {
        Model model;
        model.family = stored_family(path, index.at("family"), own_families);
        model.projection.panel = detail::read_panel(in, index.at("panel"));
        if (index.contains("basis")) {
            const BasisRecipe recipe{index.at("basis").at("kind").get<std::string>(),
                                     in.numbers(index.at("basis").at("numbers"))};
            if (recipe.kind.empty() && !own_basis)
                fail(path.string(), ": the model has a basis of its author's own; pass it to load_model");
            model.projection.basis = recipe.kind.empty() ? own_basis : detail::basis_from(recipe);
        }
        if (index.contains("genome")) model.projection.genome = detail::read_genome(in, index.at("genome"));
        require(int{model.projection.basis.has_value()} + int{!model.projection.panel.genes.empty()} +
                        int{!model.projection.genome.empty()} ==
                    1,
                "the model has no inputs");
        const Index inputs = model.projection.width();
        Standardisation& scaling = model.standardisation;
        scaling.exposures = in.coding(index.at("exposures"));
        scaling.covariates = in.coding(index.at("covariates"));
        scaling.exposure_scales =
            detail::read_vector(in, index.at("exposure_scales"), scaling.exposures.width());
        scaling.covariate_scales =
            detail::read_vector(in, index.at("covariate_scales"), scaling.covariates.width());
        scaling.input_means = detail::read_vector(in, index.at("input_means"), inputs);
        scaling.input_scales = detail::read_vector(in, index.at("input_scales"), inputs);
        model.outcome_mean = index.at("outcome_mean").get<double>();
        model.outcome_scale = index.at("outcome_scale").get<double>();
        const Index terms = scaling.exposures.width() + 1;
        const Index base = terms * (scaling.covariates.width() + 1);
        model.predictor = detail::read_predictor(in, index, base + terms * inputs);
        model.baseline = {in.numbers(index.at("baseline_times")), in.numbers(index.at("baseline_hazard"))};
        model.positions = in.numbers(index.at("positions"));
        if (index.contains("measure")) model.measure = in.name(index.at("measure"));
        model.needs_whole_curves = index.value("needs_whole_curves", false) && !model.positions.empty();
        if (index.contains("strand_anchors"))
            detail::read_anchors(in, index.at("strand_anchors"), model.projection.panel);
        model.effects = {in.names(index.at("terms")),
                         detail::read_vector(in, index.at("effects"), terms * inputs).reshaped(terms, inputs),
                         in.names(index.at("scalar_names")),
                         detail::read_vector(in, index.at("scalars"), base)};
        require(model.baseline.times.size() == model.baseline.cumulative.size() &&
                    model.baseline.times.empty() == (model.family.range != Range::time) &&
                    std::ssize(model.effects.terms) == terms &&
                    std::ssize(model.effects.scalar_names) == base,
                "the effects or the baseline are incomplete");
        return model;
    });
}

} // namespace funcge::io
