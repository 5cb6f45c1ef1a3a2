#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Defines Model, and the functions that open one.
void define_model(nanobind::module_& module);

}  // namespace kiln::python
