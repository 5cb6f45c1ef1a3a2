#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Defines the function `verify`.
void define_verify(nanobind::module_& module);

}  // namespace kiln::python
