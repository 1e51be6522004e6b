// Runs the programs' commands on objects in memory.

#include "native.hpp"

#include <miracle/core/support/version.hpp>

#include <pthread.h>

#include <charconv>
#include <future>

namespace native {

py::str text(const std::string& bytes) {
    return py::reinterpret_steal<py::str>(
        PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape"));
}

py::list texts(const Names& names) {
    py::list all;
    for (const auto& name : names) all.append(text(name));
    return all;
}

tools::GivenMatrix matrix_of(const py::array& values, Names rows, Names columns) {
    const bool is_double = values.dtype().equal(py::dtype::of<double>());
    miracle::require(is_double || values.dtype().equal(py::dtype::of<float>()), "a matrix must hold floats");
    miracle::require(
        values.ndim() == 2 && values.shape(0) == std::ssize(rows) && values.shape(1) == std::ssize(columns),
        "the matrix does not have ", rows.size(), " rows and ", columns.size(), " columns, as its names do");
    const Index size = values.itemsize();
    miracle::require(values.strides(0) % size == 0 && values.strides(1) % size == 0,
                     "the matrix is not aligned");
    return {values.data(),   is_double,         values.strides(0) / size, values.strides(1) / size,
            std::move(rows), std::move(columns)};
}

py::tuple cells_of(const miracle::io::Table& sheet) {
    py::list columns;
    for (const Names& cells : sheet.columns) {
        const std::string& heading = sheet.header[columns.size()];
        const bool is_id = &cells == &sheet.columns[0] || cells.data() == &sheet.id(0);
        const bool has_numbers = !is_id && std::ranges::all_of(cells, [](const std::string& cell) {
            const bool is_code = cell.size() > 1 && cell[0] == '0' && miracle::io::is_digit(cell[1]);
            return miracle::io::spells_missing(cell) ||
                   (!is_code && miracle::io::parse_with_either_mark(cell));
        });
        if (has_numbers) columns.append(py::cast(sheet.numbers(heading)));
        else columns.append(texts(cells));
    }
    return py::make_tuple(texts(sheet.header), columns);
}

namespace {

tools::Command command_named(const std::string& program, const std::string& name) {
    const auto commands = program == "miracle" ? tools::miracle_commands() : tools::funcge_commands();
    const Names names = miracle::each_of(commands, &tools::Command::name);
    return commands.at(std::ranges::find(names, name) - names.begin());
}

/// The shortest text that reads back as the same number.
std::string number_text(double number) {
    if (miracle::is_missing(number)) return "";
    std::array<char, 32> room{};
    char* const end = room.data() + room.size();
    const bool is_whole = std::abs(number) < 1e18 && number == std::round(number);
    return {room.data(), is_whole ? std::to_chars(room.data(), end, static_cast<long>(number)).ptr
                                  : std::to_chars(room.data(), end, number).ptr};
}

/// Each column is an array of numbers or a list of strings.
Given table(const std::string& name, Names header, const py::list& columns) {
    miracle::io::Table found{name, '\t', std::move(header), {}, {}};
    for (const py::handle column : columns) {
        if (py::isinstance<py::list>(column)) {
            found.columns.push_back(column.cast<Names>());
            continue;
        }
        const auto numbers = column.cast<py::array_t<double, py::array::c_style | py::array::forcecast>>();
        found.columns.push_back(miracle::each_of(std::span(numbers.data(), numbers.size()), number_text));
    }
    for (const Names& column : found.columns)
        miracle::require(column.size() == found.columns[0].size() && !column.empty(), name,
                         " has no rows, or columns that differ in length");
    for (Index row = 0; row < std::ssize(found.columns.at(0)); ++row) found.lines.push_back(row + 1);
    return {std::move(found)};
}

py::dict tables_of(const tools::Caller& caller) {
    py::dict tables;
    for (const auto& [name, result] : caller.tables) {
        py::list columns;
        for (const auto& column : result.columns())
            std::visit(
                [&]<class T>(const std::vector<T>& values) {
                    if constexpr (std::is_same_v<T, std::string>) columns.append(texts(values));
                    else columns.append(py::array_t<T>(std::ssize(values), values.data()));
                },
                column);
        tables[text(name)] = py::make_tuple(texts(result.header()), columns);
    }
    return tables;
}

/// The work has a thread of its own, so that this one can take signals and show progress.
void watch(const std::function<void()>& work, tools::Caller& caller, const py::object& progress) {
    std::future<void> done = std::async(std::launch::async, work);
    try {
        while (unlocked([&] { return done.wait_for(std::chrono::milliseconds(100)); }) !=
               std::future_status::ready) {
            if (PyErr_CheckSignals() != 0) throw py::error_already_set();
            progress(caller.progress.load());
        }
    } catch (const py::error_already_set&) {
        caller.stop = true;
        unlocked([&] { done.wait(); });
        throw;
    }
    done.get();
}

/// It uses up the objects. Without `progress`, the work is taken to be brief.
std::unique_ptr<tools::Caller> run(const std::string& program, const std::string& name, const Names& words,
                                   const std::map<std::string, Given*>& objects, bool wants_only_model,
                                   const py::object& progress) {
    auto caller = std::make_unique<tools::Caller>();
    for (const auto& [key, given] : objects) caller->objects[key] = std::move(given->value);
    caller->wants_only_model = wants_only_model;
    const auto work = [&] { tools::call(program, command_named(program, name), words, *caller); };
    if (progress.is_none()) unlocked(work);
    else watch(work, *caller, progress);
    caller->objects.clear();
    return caller;
}

py::list options(const std::string& program, const std::string& name) {
    py::list all;
    for (const tools::OptionHelp& one : tools::options_of(command_named(program, name)))
        all.append(py::make_tuple(one.name, one.group, one.help, one.initial, one.is_flag));
    return all;
}

void translate(
    std::exception_ptr thrown) { // NOLINT(performance-unnecessary-value-param): pybind11's signature
    try {
        if (thrown) std::rethrow_exception(thrown);
    } catch (const miracle::DataError& error) {
        PyErr_SetObject(PyExc_ValueError, text(error.what()).ptr());
    } catch (const std::invalid_argument& error) {
        PyErr_SetObject(PyExc_ValueError, text(error.what()).ptr());
    }
}

} // namespace
} // namespace native

PYBIND11_MODULE(_native, module) {
    using namespace native;
    using tools::Caller;
#ifdef _OPENMP
    // A forked child would wait for ever for its parent's threads.
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
#endif
    py::register_local_exception_translator(translate);
    module.attr("version") = std::string(miracle::version);
    const py::class_<Given> given(module, "Given");
    py::class_<Caller>(module, "Finished")
        .def("tables", tables_of)
        .def("metrics", [](const Caller& caller) { return text(caller.metrics); })
        .def("summary", [](const Caller& caller) { return text(caller.console.summary); })
        .def("notes", [](const Caller& caller) { return texts(caller.console.noted()); })
        .def("cautions", [](const Caller& caller) { return texts(caller.console.cautions); })
        .def("report", [](const Caller& caller) { return text(caller.report ? caller.report() : ""); });
    module.def("run", run);
    module.def("options", options);
    module.def("table", table);
    module.def("names", [](Names names) { return Given{std::move(names)}; });
    module.def("matrix", [](const py::array& values, Names rows, Names columns) {
        return Given{matrix_of(values, std::move(rows), std::move(columns)), values};
    });
    bind_miracle(module);
    bind_funcge(module);
}
