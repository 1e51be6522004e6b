// FuncGE's models, inputs and readers.

#include "native.hpp"

#include <funcge/io.hpp>

namespace native {
namespace {

using funcge::MatrixXd;
using funcge::io::NamedInput;
using Numbers = std::vector<double>;

struct FuncgeModel {
    std::shared_ptr<const funcge::Model> held;
};

MatrixXd copy_of(const tools::GivenMatrix& given, const std::string& name) {

    MatrixXd values = MatrixXd::NullaryExpr(std::ssize(given.rows), std::ssize(given.columns),
                                            [&](Index i, Index j) { return given(i, j); });
    if (values.array().isInf().any()) miracle::fail(name, " has an infinite value");
    return values;
}

py::array array_of(const MatrixXd& values) {
    return py::array_t<double, py::array::f_style>({values.rows(), values.cols()}, values.data());
}

Given curves(const py::array& values, const Names& samples, const Numbers& positions) {
    miracle::require_unique(samples, "sample");
    const tools::GivenMatrix given = matrix_of(values, samples, Names(positions.size()));
    return {NamedInput{"the curves", samples, funcge::Curves{positions, copy_of(given, "the curves")}}};
}

Given genes(const py::array& values, const Names& samples, const Names& names) {
    miracle::require_unique(samples, "sample");
    miracle::require_unique(names, "gene");
    return {NamedInput{"the genes", samples,
                       funcge::Genes{names, copy_of(matrix_of(values, samples, names), "the genes")}}};
}

Given long_curves(const Given& table, const std::string& value, const std::string& position) {
    return {
        funcge::io::long_curves(std::any_cast<const funcge::io::Table&>(table.value), 0, {value, position})};
}

/// The dosages are read in place. A variant is its column, chromosome, position, counted allele, other allele
/// and id.
Given genome(const py::array& dosages, const Names& samples,
             const std::vector<std::tuple<Index, std::string, double, std::string, std::string, std::string>>&
                 variants) {
    miracle::require_unique(samples, "sample");
    const auto for_each = [given = matrix_of(dosages, samples, Names(variants.size())),
                           variants](const funcge::Genome::Visitor& visit) {
        for (const auto& [column, chromosome, position, counted, other, id] : variants) {
            using funcge::io::detail::allele_name;
            visit(funcge::io::chromosome_name(chromosome),
                  {position, allele_name(counted), allele_name(other), id},
                  [&, &j = column, &name = id](std::span<double> out) {
                      for (Index i = 0; i < std::ssize(out); ++i)
                          if ((out[i] = given(i, j)) < 0 || out[i] > 2)
                              miracle::fail("sample '", given.rows[i], "' has the dosage ", out[i], " at '",
                                            name, "'; a dosage lies from 0 to 2, and a gap is NaN");
                  });
        }
    };
    return {NamedInput{"the genotypes", samples, funcge::Genome{std::ssize(samples), for_each}}, dosages};
}

/// For an estimator, whose rows are already matched: the predictions or, given times, the chances of
/// surviving.
py::array predict_rows(const FuncgeModel& fitted, const py::array& values, const Numbers& positions,
                       const Names& genes, const Given* variables, const Numbers& times, int threads) {
    const tools::GivenMatrix given =
        matrix_of(values, Names(values.shape(0)), Names(positions.size() + genes.size()));
    return array_of(unlocked([&]() -> MatrixXd {
        const funcge::Model& model = *fitted.held;
        funcge::Data data;
        if (genes.empty()) data.input = funcge::Curves{positions, copy_of(given, "X")};
        else data.input = funcge::Genes{genes, copy_of(given, "X")};
        if (variables != nullptr)
            funcge::io::add_variables_for(model, std::any_cast<const funcge::io::Table&>(variables->value),
                                          data);
        const funcge::PredictOptions options{.execution = {.threads = threads}};
        if (times.empty()) return model.predict(data, options);
        return model.survival(data, times, options);
    }));
}

py::tuple read_genotypes(const std::string& path, const std::string& region) {
    const NamedInput found =
        unlocked([&] { return funcge::io::read_genotypes(path, funcge::io::Region::parse(region)); });
    const auto& calls = std::get<funcge::Genotypes>(found.input);
    py::list variants;
    for (const auto& [position, counted, other, id] : calls.variants)
        variants.append(
            py::make_tuple(text(calls.chromosome), position, text(counted), text(other), text(id)));
    return py::make_tuple(array_of(calls.dosages), texts(found.samples), variants);
}

/// A wide table's values, samples and headings; or a long one's points, samples and measure.
py::tuple read_input(const std::string& path, bool has_genes, const std::string& value,
                     const std::string& position) {
    const NamedInput found = unlocked([&] {
        return has_genes ? funcge::io::read_genes(path) : funcge::io::read_curves(path, {value, position});
    });
    const py::list samples = texts(found.samples);
    if (const auto* wide = std::get_if<funcge::Genes>(&found.input))
        return py::make_tuple(array_of(wide->values), samples, texts(wide->names));
    if (const auto* wide = std::get_if<funcge::Curves>(&found.input))
        return py::make_tuple(array_of(wide->values), samples, wide->positions);
    py::list points;
    Index sample = 0;
    for (const auto& [positions, values] : std::get<funcge::Sequences>(found.input)) {
        for (std::size_t k = 0; k < values.size(); ++k)
            points.append(py::make_tuple(samples[sample], positions[k], values[k]));
        ++sample;
    }
    return py::make_tuple(points, samples, text(found.measure));
}

} // namespace

void bind_funcge(py::module_& module) {
    using funcge::Model;
    py::class_<FuncgeModel>(module, "FuncgeModel")
        .def(py::init([](const tools::Caller& caller) {
            return FuncgeModel{std::any_cast<std::shared_ptr<const Model>>(caller.model)};
        }))
        .def(py::init([](const std::string& path) {
            return FuncgeModel{std::make_shared<Model>(funcge::io::load_model(path))};
        }))
        .def("save", [](const FuncgeModel& model,
                        const std::string& path) { funcge::io::save_model(*model.held, path); })
        .def("predict_rows", predict_rows)
        .def("given", [](const FuncgeModel& model) { return Given{model.held}; });
    module.def("curves", curves);
    module.def("genes", genes);
    module.def("long_curves", long_curves);
    module.def("genome", genome);
    module.def("read_genotypes", read_genotypes);
    module.def("read_input", read_input);
    module.def("read_phenotypes",
               [](const std::string& path) { return cells_of(funcge::io::read_phenotypes(path)); });
    module.def("score", [](const std::string& family, const Numbers& predictions, const Numbers& values,
                           const Numbers& events) {
        miracle::require(predictions.size() == values.size(), "there are ", predictions.size(),
                         " predictions for ", values.size(), " outcomes");
        return funcge::family_named(family).metric.of(predictions, funcge::Outcome(values, events));
    });
}

} // namespace native
