#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Defines the function `quantize`.
void define_quantize(nanobind::module_& module);

}  // namespace kiln::python
