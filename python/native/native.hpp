#pragma once

#include "common/command_line.hpp"

#include <miracle/formats/table.hpp>

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace native {

namespace py = pybind11;
using miracle::Index;
using miracle::Names;

/// What stands in for a file. `owner` keeps alive the array that `value` may point into.
struct Given {
    std::any value;
    py::object owner{};
};

/// Names need not be UTF-8, so Python gets them as it gets the names of files.
py::str text(const std::string& bytes);
py::list texts(const Names& names);

/// Runs work() without the interpreter's lock.
template <class Work>
auto unlocked(const Work& work) {
    const py::gil_scoped_release released;
    return work();
}

/// A view of a two-axis array of float32 or float64.
tools::GivenMatrix matrix_of(const py::array& values, Names rows, Names columns);

/// A sheet's header, and its columns: strings for the ids, and numbers where there are no words.
py::tuple cells_of(const miracle::io::Table& sheet);

void bind_miracle(py::module_& module);
void bind_funcge(py::module_& module);

} // namespace native
