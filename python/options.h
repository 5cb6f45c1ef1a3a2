#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Defines Options and its enums.
void define_options(nanobind::module_& module);

}  // namespace kiln::python
